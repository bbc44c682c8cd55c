"""Serves one Python function over JSON lines, in a process of its own.

This file runs as a script under the filter's Python, where triaudit may not be installed: it uses
the standard library only, and runs on Python 3.9.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import json
import os
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal

ENTRY_POINT_GROUP = "triaudit.filters"


class NotFound(Exception):
    """Carries the name that was asked for, and the names that exist."""


def takes(function: object) -> Literal["text", "messages"]:
    return "messages" if getattr(function, "takes", None) == "messages" else "text"


def call(function: Callable[[Any], object], subject: object) -> tuple[object, float]:
    """What the function makes of a text or of a list of messages, and the seconds that it took."""
    started = time.perf_counter()
    answer = function(subject)
    if isinstance(answer, Awaitable):
        answer = _event_loop().run_until_complete(answer)
    seconds = time.perf_counter() - started
    if answer is None or isinstance(answer, type(subject)):
        return answer, seconds
    wanted = "text" if isinstance(subject, str) else "the list of messages"
    raise TypeError(f"it returned {type(answer).__name__}; return {wanted}, or None to block")


def describe(error: BaseException) -> str:
    """The exception, and the innermost line of the filter's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename != __file__ and not f.filename.startswith("<")]
    place = f" at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
    return f"{type(error).__name__}{place}: {error}".rstrip(".: ")


@functools.cache
def _event_loop() -> Any:
    """One loop for all calls, since an async client is tied to the loop that it first ran on."""
    import asyncio

    return asyncio.new_event_loop()


def _entry_point(name: str) -> str:
    from importlib import metadata

    targets = {
        point.name: point.value
        for distribution in reversed(list(metadata.distributions()))
        for point in distribution.entry_points
        if point.group == ENTRY_POINT_GROUP
    }
    if name not in targets:
        raise NotFound(name, sorted(targets))
    return targets[name]


def _import_file(path: Path) -> object:
    parts, root = [path.stem], path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        parts, root = [root.name, *parts], root.parent
    sys.path.insert(0, str(root))
    if len(parts) > 1 and path.stem.isidentifier() and parts[0] not in sys.modules:
        # Its neighbours are importable as for a script, but must not hide the standard library.
        sys.path.append(str(path.parent))
        return importlib.import_module(".".join(parts))
    name = "triaudit_filter" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("the file's name must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(target: str, folder: str) -> Callable[[Any], object]:
    if ":" in target:
        sys.path.insert(0, folder)
    else:
        target = _entry_point(target)
    source, _, attributes = (part.strip() for part in target.rpartition(":"))
    found: Any
    if source.lower().endswith(".py"):
        found = _import_file(Path(folder, Path(source).expanduser()).resolve())
    else:
        found = importlib.import_module(source)
    for name in attributes.split("."):
        if not hasattr(found, name):
            raise NotFound(name, [n for n, value in vars(found).items() if callable(value)])
        found = getattr(found, name)
    if not callable(found):
        raise TypeError(f"{attributes} is a {type(found).__name__}, not a function")
    return found  # type: ignore[no-any-return]


def _serve() -> None:
    # The filter keeps neither end of the protocol: it reads nothing, and prints to stderr.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Bytecode outlives an edit that keeps a file's size and is made within the same second.
    sys.dont_write_bytecode = True
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    for line in requests:
        request = json.loads(line)
        try:
            if "target" in request:
                function = _load(request["target"], request["folder"])
                reply = json.dumps({"takes": takes(function)})
            else:
                reply = json.dumps({"answer": call(function, request["subject"])})
        except NotFound as error:
            reply = json.dumps({"missing": error.args[0], "known": error.args[1]})
        except BaseException as error:
            reply = json.dumps({"error": describe(error)})
        print(reply, file=replies)


if __name__ == "__main__":
    _serve()
