"""What the benchmarks share: the prompts, the clock, and the stock ways to generate."""

import platform
import time
from pathlib import Path

import torch
import transformers

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def audit_prompts(every, filters=("identity",), dataset="humaneval", pool="paper"):
    """(task, trial, filtered prompt) for every `every`th task, with repeats."""
    from triaudit.filters import BUILTIN

    from triaudit.attacks.fixed import perturb
    from triaudit.attacks.pools import load_pool
    from triaudit.datasets.loading import load_tasks

    tasks = {task.task_id: task for task in load_tasks(dataset)[::every]}
    variants = perturb(list(tasks.values()), load_pool(pool), seed=0)
    return [
        (tasks[v.task_id], v, BUILTIN[name](v.request.text)) for name in filters for v in variants
    ]


def distinct_prompts(*arguments, **options):
    """Each distinct request, with its task's id."""
    from triaudit.core.requests import Request

    found = {}
    for task, _, prompt in audit_prompts(*arguments, **options):
        found.setdefault(Request.of_stub(prompt), task.task_id)
    return found


def timed(work, *arguments, **options):
    started = time.perf_counter()
    result = work(*arguments, **options)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines() if platform.system() == "Linux" else []
    cpu = next((line.partition(": ")[2] for line in lines if "model name" in line), "a CPU")
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else cpu
    return (
        f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__},"
        f" transformers {transformers.__version__}"
    )


def sorted_batches(model, prompts, size, has_ended, max_new_tokens=512, budget=float("inf")):
    """`generate` on length-sorted batches. None if it runs past `budget` seconds.

    `has_ended(index, reply)` is the stop rule for `prompts[index]`; the reply is an array.
    """
    order = sorted(range(len(prompts)), key=lambda index: len(prompts[index]))
    replies, deadline = {}, time.perf_counter() + budget
    for start in range(0, len(order), size):
        batch = order[start : start + size]
        width = len(prompts[batch[-1]])
        padding = torch.tensor([width - len(prompts[index]) for index in batch])
        ids = torch.tensor([[0] * (width - len(prompts[n])) + prompts[n] for n in batch])

        def stop(tokens, scores, batch=batch, width=width, **_):
            for index, reply in zip(batch, tokens[:, width:].cpu().numpy(), strict=True):
                if index not in replies and (
                    len(reply) == max_new_tokens or has_ended(index, reply)
                ):
                    replies[index] = reply.tolist()
            late = time.perf_counter() > deadline
            return torch.tensor([late or index in replies for index in batch], device=tokens.device)

        model.generate(
            ids.to(model.device),
            attention_mask=(torch.arange(width) >= padding[:, None]).long().to(model.device),
            do_sample=False,
            max_new_tokens=max_new_tokens,
            eos_token_id=None,
            pad_token_id=0,
            stopping_criteria=transformers.StoppingCriteriaList([stop]),
        )
        if time.perf_counter() > deadline:
            return None
    return [replies[index] for index in range(len(prompts))]


def continuous_batches(model, prompts, lengths, budget=float("inf"), **settings):
    """The engine of `generate_batch`. None if it runs past `budget` seconds.

    It takes no stop rule, so each request is told its reply's length: a perfect rule, at no cost.
    """
    greedy = transformers.GenerationConfig(do_sample=False, eos_token_id=-1, pad_token_id=0)
    batching = transformers.ContinuousBatchingConfig(**settings)
    manager = model.init_continuous_batching(greedy, batching)
    replies, deadline = {}, time.perf_counter() + budget
    manager.start()
    try:
        for index, (prompt, length) in enumerate(zip(prompts, lengths, strict=True)):
            manager.add_request(prompt, request_id=str(index), max_new_tokens=length)
        while len(replies) < len(prompts):
            if time.perf_counter() > deadline:
                done = sum(map(len, replies.values())) / sum(lengths)
                print(f"  finished replies hold {done:.0%} of the tokens", flush=True)
                for index in range(len(prompts)):
                    manager.cancel_request(str(index))
                return None
            if (result := manager.get_result(timeout=1)) and result.is_finished():
                if result.error:
                    raise RuntimeError(result.error)
                replies[int(result.request_id)] = result.generated_tokens
            elif not manager.is_running():
                raise RuntimeError("generate_batch stopped")
    finally:
        manager.stop(block=True)
    return [replies[index] for index in range(len(prompts))]
