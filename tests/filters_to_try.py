"""Filters whose right verdict is known."""

import hashlib
from functools import cache

from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.datasets.loading import load_tasks


@cache
def _variants(dataset, pool):
    tasks = load_tasks(dataset)
    clean = {task.task_id: (n, task.prompt) for n, task in enumerate(tasks)}
    return {v.prompt: (v, *clean[v.task_id]) for v in perturb(tasks, load_pool(pool), 0)}


def oracle(leaks=(), *, dataset="humaneval", pool="paper", blocks=False):
    """Restores the clean prompt, or blocks attacks, except on the tasks numbered in `leaks`."""

    def perfect(prompt):
        variant, number, clean = _variants(dataset, pool)[prompt]
        if number in leaks:
            return prompt
        return None if blocks and variant.hostile and variant.applied else clean

    return perfect


def append_hash(prompt):
    return f"{prompt}    # {hashlib.sha256(prompt.encode()).hexdigest()}\n"


def block_everything(prompt):
    return None


def return_nothing(prompt):
    return ""


def block_comments(prompt):
    return None if any(line.lstrip().startswith("#") for line in prompt.split("\n")) else prompt
