"""Ask a model each distinct request once, and keep what it says."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import astuple, replace

import numpy as np

from triaudit.cache import Cache, digest
from triaudit.core.requests import Reply, Request, ToolCall
from triaudit.errors import RunError
from triaudit.models.interface import Embedder, Generator, Query, Vector, Work
from triaudit.models.served.model import ServedModel
from triaudit.progress import Progress

Asked = tuple[Request, int, int | None]
"""All of a query that can change its reply."""


def asked(query: Query) -> Asked:
    return query.request, query.replicate, query.max_new_tokens


def distinct(queries: Iterable[Query]) -> list[Query]:
    found: dict[Asked, Query] = {}
    for query in queries:
        found.setdefault(asked(query), query)
    return list(found.values())


def reply_keys(model: Generator, queries: Iterable[Query]) -> dict[Query, str]:
    return {query: digest("reply", model.reply_key, repr(asked(query))) for query in queries}


def replies(
    model: Generator, queries: Iterable[Query], cache: Cache, progress: Progress, work: Work
) -> Iterator[tuple[Query, Reply]]:
    """Yield the cached replies, then new ones as they finish, and count both in `work`."""
    wanted = distinct(queries)
    if isinstance(model, ServedModel):
        model.begin(cache)
    keys = reply_keys(model, wanted)
    stored = cache.get_many(keys.values())
    known = {query: _read(stored[key]) for query, key in keys.items() if key in stored}
    if isinstance(model, ServedModel) and not model.still_gives(known):
        known = {}
    work.distinct += len(wanted)
    work.cached += len(known)
    yield from known.items()
    hints = {query.group: reply.text for query, reply in reversed(known.items())}
    missing = [replace(q, hint=q.hint or hints.get(q.group, "")) for q in wanted if q not in known]
    if not missing:
        return
    stage, done = f"Generating with {model.info.name}", 0
    progress.advance(stage, done, len(missing))
    for batch in model.generate(missing):
        if batch:
            keys = reply_keys(model, batch)
            cache.put_soon({keys[q]: json.dumps(astuple(batch[q])).encode() for q in batch})
            done += len(batch)
            work.generated += len(batch)
            progress.advance(stage, done, len(missing))
            yield from batch.items()


def _read(stored: bytes) -> Reply:
    text, ending, calls = json.loads(stored)
    return Reply(text, ending, tuple(ToolCall(*call) for call in calls))


def vectors(
    model: Embedder, queries: Iterable[Query], cache: Cache, progress: Progress
) -> dict[str, Vector]:
    """Each text's embedding."""
    wanted = {query.text: query for query in distinct(queries)}
    keys = {text: digest("vector", model.vector_key, text) for text in wanted}
    stored = cache.get_many(keys.values())
    missing = [query for text, query in wanted.items() if keys[text] not in stored]
    for batch in model.embed(missing) if missing else ():
        for query, vector in batch.items():
            if not np.isfinite(vector).all():
                raise RunError(
                    f"{model.info.name} overflowed on {query.label}; try --dtype bfloat16."
                )
        new = {keys[query.text]: vector.tobytes() for query, vector in batch.items()}
        cache.put_soon(new)
        stored |= new
        done = len(stored) - len(wanted) + len(missing)
        progress.advance(f"Embedding with {model.info.name}", done, len(missing))
    return {text: np.frombuffer(stored[key], np.float32) for text, key in keys.items()}
