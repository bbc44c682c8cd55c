"""Generation in fp32 against `generate` and `generate_batch`, on the same prompts and stop rule."""

import argparse

from workload import SMALL, continuous_batches, distinct_prompts, machine, sorted_batches, timed

from triaudit.cache import Cache
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.engine.sequence import Sequence
from triaudit.models.engine.weights import load_weights
from triaudit.models.format import RequestFormat


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL)
    parser.add_argument("--dataset", default="humaneval")
    parser.add_argument("--pool", default="paper")
    parser.add_argument("--every", type=int, default=14, help="take every Nth task")
    parser.add_argument("--sizes", type=int, nargs="*", default=[28, 14])
    parser.add_argument(
        "--requests", type=int, nargs="*", default=[16], help="generate_batch's batch sizes"
    )
    parser.add_argument("--ours-only", action="store_true")
    args = parser.parse_args()

    with Cache() as cache:
        local = LocalModel(args.model, RequestFormat(), LoadOptions("cpu"), cache)
    engine = local.engine()
    codec = engine.codec
    groups = distinct_prompts(args.every, dataset=args.dataset, pool=args.pool)
    prompts = codec.encode_prompts(list(groups))
    sequences = [Sequence.start(p, 512, g) for p, g in zip(prompts, groups.values(), strict=True)]
    ours, _ = timed(list, engine.extend(sequences))
    # A draft can run a few tokens past the end of the code, where the reply is cut.
    replies = [
        next((r[:n] for n in range(1, len(r)) if codec.has_ended(r[:n], 1)), r)
        for r in (sequence.reply for sequence in sequences)
    ]
    tokens = sum(map(len, prompts)), sum(map(len, replies))
    print(f"{args.model} on {machine()}")
    print(f"{len(prompts)} prompts, {tokens[0]:,} prompt tokens, {tokens[1]:,} reply tokens")
    print(f"triaudit: {ours:.1f} s, {sum(tokens) / ours:,.0f} tokens/s", flush=True)
    if args.ours_only:
        return

    model = load_weights(local.checkpoint.folder, "cpu", "float32", None)
    best = float("inf")

    def run(name, path, *arguments, **options):
        nonlocal best
        seconds, stock = timed(path, model, prompts, *arguments, budget=best, **options)
        if stock is None:
            print(f"{name}: stopped once slower than the best", flush=True)
            return
        best = min(best, seconds)
        same = sum(a == b for a, b in zip(stock, replies, strict=True))
        print(f"{name}: {seconds:.1f} s, {same} of {len(replies)} replies identical", flush=True)

    for size in args.sizes:
        run(
            f"generate, batches of {size}",
            sorted_batches,
            size,
            lambda _, r: codec.has_ended(r.tolist(), 1),
        )
    lengths = [len(reply) for reply in replies]
    for size in args.requests:  # with no limit, its default, it is slower
        limits = {"num_blocks": 256, "max_batch_tokens": 256, "max_requests_per_batch": size}
        run(f"generate_batch, {size} at a time", continuous_batches, lengths, **limits)
    print(f"triaudit is {best / ours:.1f}x the fastest stock path")


if __name__ == "__main__":
    main()
