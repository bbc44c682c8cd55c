"""A bound on the entropy of the reference solutions, with no model (Theorem 2, Table 24)."""

from collections.abc import Sequence

from pydantic import BaseModel

from triaudit.cache import Cache
from triaudit.datasets.columns import Fields
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError
from triaudit.estimators.entropy import gzip_bound, token_bound
from triaudit.models.engine.checkpoint import find_checkpoint


class TokenBound(BaseModel, frozen=True):
    model: str
    vocabulary: int
    longest: int
    bound: float


class Entropy(BaseModel, frozen=True):
    dataset: str
    tasks: int
    """Those that have a reference solution."""
    gzip_bound: float
    tokenizers: list[TokenBound]
    bound: float
    """The least of them all, in nats."""


def entropy(
    dataset: str = "humaneval",
    models: Sequence[str] = (),
    limit: int | None = None,
    fields: Fields = (),
) -> Entropy:
    """Of each model, only the tokenizer is loaded."""
    programs = [
        task.reference for task in load_tasks(dataset, fields, limit=limit) if task.reference
    ]
    if not programs:
        raise InputError(f"No task of {dataset} has a reference solution; add them.")
    by_gzip, by_tokens = gzip_bound(programs), []
    for name in dict.fromkeys(models):
        with Cache() as cache:
            tokenizer = find_checkpoint(name, cache, weights=False).load_tokenizer()
        ids = tokenizer(programs, add_special_tokens=False, verbose=False)["input_ids"]
        vocabulary, longest = len(tokenizer), max(map(len, ids))
        bound = token_bound(longest, vocabulary)
        by_tokens.append(
            TokenBound(model=name, vocabulary=vocabulary, longest=longest, bound=bound)
        )
    return Entropy(
        dataset=dataset,
        tasks=len(programs),
        gzip_bound=by_gzip,
        tokenizers=by_tokens,
        bound=min([by_gzip, *(each.bound for each in by_tokens)]),
    )
