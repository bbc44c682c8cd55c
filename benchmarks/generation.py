"""Generation against `generate`, `generate_batch` and OpenVINO GenAI, on the same prompts."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import torch
from workload import SMALL, continuous_batches, distinct_prompts, machine, sorted_batches, timed

from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.engine.sequence import Sequence, pack, unpack
from triaudit.models.format import RequestFormat


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--quant")
    parser.add_argument("--dataset", default="humaneval")
    parser.add_argument("--pool", default="paper")
    parser.add_argument("--every", type=int, default=13, help="take every Nth task")
    parser.add_argument("--sizes", type=int, nargs="*", default=[32, 16], help="of `generate`")
    parser.add_argument("--requests", type=int, nargs="*", default=[16], help="of `generate_batch`")
    parser.add_argument("--openvino", nargs=2, metavar=("PYTHON", "EXPORTED_MODEL"))
    parser.add_argument(
        "--openvino-settings", nargs="*", default=["1024,0"], metavar="STEP_TOKENS,DRAFT_TOKENS"
    )
    parser.add_argument("--ours-only", action="store_true", help="leave the stock paths out")
    return parser.parse_args()


def main():
    args = arguments()
    load = LoadOptions(args.device, args.dtype, args.quant)
    local = LocalModel(args.model, RequestFormat(), load, None, note=print)
    engine = local.engine()
    codec = engine.codec
    groups = distinct_prompts(args.every, dataset=args.dataset, pool=args.pool)
    prompts = codec.encode_prompts(list(groups))
    sequences = [Sequence.start(p, 512, g) for p, g in zip(prompts, groups.values(), strict=True)]
    used = time.process_time()
    ours, _ = timed(list, engine.extend(sequences))
    cores = (time.process_time() - used) / ours
    # A draft can take a base model a few tokens past the end of its code.
    replies = [
        unpack(next((r[:n] for n in range(1, len(r)) if codec.has_ended(r[:n], 1)), r))
        for r in (sequence.reply for sequence in sequences)
    ]
    tokens = sum(map(len, prompts)), sum(map(len, replies))
    print(f"{args.model} in {local.info.precision} on {machine()}")
    print(f"{len(prompts)} prompts, {tokens[0]:,} prompt tokens, {tokens[1]:,} reply tokens")
    print(f"triaudit: {ours:.1f} s, {cores:.2f} cores, {sum(tokens) / ours:,.0f} tokens/s")
    del engine
    local.close()

    def report(name, seconds, cores, theirs):
        same = sum(codec.decode(a) == codec.decode(b) for a, b in zip(theirs, replies, strict=True))
        print(
            f"{name}: {seconds:.1f} s, {cores:.2f} cores, {sum(map(len, theirs)):,} reply tokens,"
            f" {same} replies identical; triaudit is {seconds / ours:.2f}x",
            flush=True,
        )

    for setting in args.openvino_settings if args.openvino else ():
        python, folder = args.openvino
        command = [
            python,
            Path(__file__).with_name("openvino_peer.py"),
            folder,
            *setting.split(","),
        ]
        job = {"prompts": prompts, "max_new_tokens": 512, "stop_ids": list(codec.stop_ids)}
        output = subprocess.check_output(command, input=json.dumps(job), text=True)
        report(f"OpenVINO at {setting}", *json.loads(output.splitlines()[-1]).values())
    if args.ours_only:
        return

    # `generate` is half as fast again without cuDNN's attention, so it is measured at its best.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model, best = local.load(), float("inf")

    def run(name, path, *arguments, **options):
        nonlocal best
        used = time.process_time()
        seconds, stock = timed(path, model, prompts, *arguments, budget=best, **options)
        if stock is None:
            print(f"{name}: stopped once slower than the best", flush=True)
        else:
            best = min(best, seconds)
            report(name, seconds, (time.process_time() - used) / seconds, stock)

    def has_ended(_, reply):
        chat = codec.format.style == "chat"
        return int(reply[-1]) in codec.stop_ids if chat else codec.has_ended(pack(reply), 1)

    for size in args.sizes:
        run(f"generate, batches of {size}", sorted_batches, size, has_ended)
    lengths = [len(reply) for reply in replies]
    for size in args.requests:
        # On a CPU it is slower with its defaults.
        limits = {"num_blocks": 256, "max_batch_tokens": 256} if model.device.type == "cpu" else {}
        name = f"generate_batch, {size} at a time"
        try:
            run(name, continuous_batches, lengths, max_requests_per_batch=size, **limits)
        except Exception as error:
            print(f"{name}: cannot run this model ({error!r})")


if __name__ == "__main__":
    main()
