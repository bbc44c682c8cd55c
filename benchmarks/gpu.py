"""Generation on a GPU at Qwen2.5-Coder-7B's shape, against `generate` and `generate_batch`.

The weights are random, so the replies are replayed from replay.json.gz: every forward pass and
every logit is really computed, and then the recorded token is taken in place of the best one.
The recording is tiled. Each copy has its own token ids after the chat preamble, so that copies
share no prefix and no draft. The stock paths run on the first number of copies.
"""

import argparse
import gc
import gzip
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from workload import continuous_batches, machine, sorted_batches, timed

from triaudit.models.engine import scheduler
from triaudit.models.engine.drafts import Drafter
from triaudit.models.engine.kernels import use_faster_kernels
from triaudit.models.engine.sequence import Sequence, common_length, pack
from triaudit.models.engine.trial import packed_model
from triaudit.models.engine.weights import load_weights

SHAPE = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "max_position_embeddings": 32768,
}
END = SHAPE["vocab_size"] - 1


class Replay:
    """In place of a packed model's `predict`."""

    def __init__(self, predict, scripts):
        self.predict, self.scripts, self.steps, self.computed = predict, scripts, 0, 0

    def __call__(self, spans):
        self.predict(spans)
        self.steps += 1
        chosen = []
        for sequence, tokens, read in spans:
            self.computed += len(tokens)
            end = sequence.cached + len(tokens) + 1
            chosen.append(self.scripts[sequence][end - read : end].ljust(read, chr(END)))
        return "".join(chosen)


def workload(copies):
    """(group, prompt, reply) for each request. A reply's last token ends it."""
    path = Path(__file__).with_name("replay.json.gz")
    requests = json.loads(gzip.decompress(path.read_bytes()))["requests"]
    preamble = min(common_length(pack(requests[0]["prompt"]), pack(r["prompt"])) for r in requests)
    width = 1 + max(max(request["prompt"] + request["reply"]) for request in requests)
    return [
        (
            f"{copy}/{r['group']}",
            r["prompt"][:preamble] + [token + copy * width for token in r["prompt"][preamble:]],
            [token + copy * width for token in r["reply"][:-1]] + [END],
        )
        for copy in range(copies)
        for r in requests
    ]


def ours(packed, requests):
    scripts = {Sequence.start(p, 512, group): pack(p + reply) for group, p, reply in requests}
    replay = Replay(packed.predict, scripts)
    ended = lambda reply, _: reply[-1] == chr(END)  # noqa: E731
    with patch.object(packed, "predict", replay):
        list(scheduler.generate(packed, list(scripts), frozenset([END]), ended, drafter=Drafter()))
    assert all(sequence.tokens == script for sequence, script in scripts.items())
    return f"{replay.steps} steps, {replay.computed:,} tokens computed"


@torch.no_grad()
def forward_rate(model):
    """Tokens a second in plain forward passes of 16 x 512 tokens, logits included."""
    ids = torch.randint(END, (16, 512), device="cuda")
    timed(model, ids, use_cache=False)
    return 5 * ids.numel() / sum(timed(model, ids, use_cache=False)[0] for _ in range(5))


def build(quant):
    with torch.device("cuda"):
        config = transformers.Qwen2Config(**SHAPE)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    if not quant:
        return model.eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        return load_weights(Path(folder), "cuda", "bfloat16", quant)


def release():
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--quant", choices=["nf4"])
    parser.add_argument("--copies", type=int, nargs="+", default=[7, 28])
    parser.add_argument("--sizes", type=int, nargs="*", default=[154, 77, 231])
    parser.add_argument("--ours-only", action="store_true")
    parser.add_argument("--cudnn", action="store_true", help="leave torch's default attention on")
    parser.add_argument("--cap", type=float, help="allow torch only this many GB of the GPU")
    args = parser.parse_args()

    # `generate` is half as fast again without cuDNN's attention, so it is measured at its best.
    torch.backends.cuda.enable_cudnn_sdp(args.cudnn)
    if args.cap:
        total = torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction(args.cap * 1e9 / total)
    model = build(args.quant)
    plain = forward_rate(model)
    print(f"{args.quant or 'bf16'} on {machine()}")
    print(f"a plain forward pass: {plain:,.0f} tokens/s")

    def report(name, requests, seconds, detail=""):
        rate = sum(len(prompt) + len(reply) for _, prompt, reply in requests) / seconds
        speed = f"{rate:,.0f} tokens/s ({rate / plain:.0%})"
        peak = torch.cuda.max_memory_reserved() / 1e9
        print(f"{name}: {seconds:.2f} s, {speed}, {peak:.1f} GB {detail}", flush=True)

    use_faster_kernels(model)
    for requests in map(workload, args.copies):
        release()
        packed = packed_model(model, requests[0][1])  # with no graph, prefix or cost known
        name = f"triaudit, {len(requests):,} prompts"
        report(name, requests, *timed(ours, packed, requests))
        del packed
    if args.ours_only:
        return

    del model
    release()
    model, requests = build(args.quant), workload(args.copies[0])
    prompts, lengths = [r[1] for r in requests], [len(r[2]) for r in requests]
    paths = {
        f"generate, batches of {size}": (sorted_batches, size, lambda n, r: len(r) == lengths[n])
        for size in args.sizes
    }
    best = float("inf")
    for name, (path, *rest) in (paths | {"generate_batch": (continuous_batches, lengths)}).items():
        release()
        try:
            seconds, replies = timed(path, model, prompts, *rest, budget=best)
        except torch.OutOfMemoryError:
            print(f"{name}: out of memory")
            continue
        if replies is None:
            print(f"{name}: stopped once slower than the best", flush=True)
        else:
            best = min(best, seconds)
            report(name, requests, seconds)


if __name__ == "__main__":
    main()
