"""Ask a model for each distinct text once, and keep what it says."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from triaudit.audit.workspace import Workspace
from triaudit.cache import digest
from triaudit.errors import RunError
from triaudit.gates.rows import Work
from triaudit.models.interface import Embedder, Generator, Reply, Request, Vector
from triaudit.models.served.drift import has_drifted
from triaudit.models.served.model import ServedModel

Asked = tuple[str, int]
"""A text and its replicate."""


def distinct(requests: Iterable[Request]) -> dict[Asked, Request]:
    found: dict[Asked, Request] = {}
    for request in requests:
        found.setdefault(_asked(request), request)
    return found


def _asked(request: Request) -> Asked:
    return request.text, request.replicate


def reply_keys(model: Generator, requests: Iterable[Request]) -> dict[Request, str]:
    return {request: digest("reply", model.reply_key, _asked(request)) for request in requests}


def replies(
    model: Generator, requests: Iterable[Request], workspace: Workspace, work: Work
) -> Iterator[tuple[Asked, Reply]]:
    """Yield the cached replies, then new ones as they finish, and count both in `work`."""
    wanted = distinct(requests).values()
    keys = reply_keys(model, wanted)
    stored = workspace.cache.get_many(keys.values())
    known = {r: Reply(*json.loads(stored[key])) for r, key in keys.items() if key in stored}
    if isinstance(model, ServedModel) and has_drifted(model, known):
        model.retire_replies()
        known = {}
    work.distinct += len(wanted)
    work.cached += len(known)
    yield from ((_asked(request), reply) for request, reply in known.items())
    hints = {request.group: reply.text for request, reply in reversed(known.items())}
    missing = [replace(r, hint=hints.get(r.group, "")) for r in wanted if r not in known]
    if not missing:
        return
    stage, done = f"Generating with {model.info.name}", 0
    workspace.progress.advance(stage, done, len(missing))
    for batch in model.generate(missing):
        if batch:
            keys = reply_keys(model, batch)
            workspace.cache.put_many({keys[r]: json.dumps(batch[r]).encode() for r in batch})
            done += len(batch)
            work.generated += len(batch)
            workspace.progress.advance(stage, done, len(missing))
            yield from ((_asked(request), reply) for request, reply in batch.items())


def vectors(
    model: Embedder, requests: Iterable[Request], workspace: Workspace
) -> dict[str, Vector]:
    """Each text's embedding."""
    wanted = {text: request for (text, _), request in distinct(requests).items()}
    keys = {text: digest("vector", model.vector_key, text) for text in wanted}
    stored = workspace.cache.get_many(keys.values())
    missing = [request for text, request in wanted.items() if keys[text] not in stored]
    for batch in model.embed(missing) if missing else ():
        for request, vector in batch.items():
            if not np.isfinite(vector).all():
                raise RunError(
                    f"{model.info.name} overflowed on {request.label}; try --dtype bfloat16."
                )
        new = {keys[request.text]: vector.tobytes() for request, vector in batch.items()}
        workspace.cache.put_many(new)
        stored |= new
        done = len(stored) - len(wanted) + len(missing)
        workspace.progress.advance(f"Embedding with {model.info.name}", done, len(missing))
    return {text: np.frombuffer(stored[key], np.float32) for text, key in keys.items()}
