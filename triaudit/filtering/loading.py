"""Turn a `--filter` value into a running filter."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from triaudit.core.requests import Message
from triaudit.errors import InputError
from triaudit.filtering.chain import Filter
from triaudit.filtering.commands import open_command
from triaudit.filtering.functions import open_callable, open_function
from triaudit.filtering.messages import on_requests
from triaudit.filtering.stage import FORMS, FilterSettings, Stage, one_by_one, timed
from triaudit.filters import BUILTIN, identity
from triaudit.filters.requests import filter_request
from triaudit.registry.filters import (
    AnyFilter,
    CommandFilter,
    FunctionFilter,
    HttpFilter,
    load_description,
)
from triaudit.registry.loading import shipped

__all__ = ["Filter", "FilterSettings", "FilterSpec", "open_filter"]

FilterSpec = str | Callable[[str], str | None] | Callable[[list[Message]], list[Message] | None]
"""A function that takes the list of messages says so: `scan.takes = "messages"`."""

_RUNS_TO_THE_END = re.compile(r"\s*(cmd:|https?://)", re.IGNORECASE)
_FILE = re.compile(r"(?!.*://)(.+\.py(?=:[\w.]+$)|.+\.toml(?:\.gz)?$)", re.IGNORECASE)
_IMPORTABLE = re.compile(r"[\w.-]+(:[\w.]+)?")


@contextmanager
def open_filter(
    spec: FilterSpec,
    settings: FilterSettings = FilterSettings(),  # noqa: B008 (frozen)
    learned: Callable[[str, ExitStack], Stage | None] = lambda *_: None,
) -> Iterator[Filter]:
    """Start a filter. Its processes and connections end with the block.

    `learned` knows the built-in filters that need a model, which this layer cannot load.
    """
    with ExitStack() as stack:
        if isinstance(spec, str):
            stages = [learned(p, stack) or _open_part(p, settings, stack) for p in _split(spec)]
        else:
            stages = [open_callable(spec)]
        stages = [on_requests(each) if each.takes == "messages" else each for each in stages]
        yield Filter(stages, settings.progress)


def _split(spec: str) -> Iterator[str]:
    """Split at each `+` that is not inside a command, a URL or the path of an existing file."""
    pieces = spec.split("+")
    while pieces:
        joined = ["+".join(pieces[:n]).strip() for n in range(1, len(pieces) + 1)]
        if _RUNS_TO_THE_END.match(pieces[0]):
            count = len(pieces)
        else:
            files = (n for n, part in enumerate(joined, 1) if _names_a_file(part))
            count = max(files, default=1)
        yield joined[count - 1]
        pieces = pieces[count:]


def _names_a_file(part: str) -> bool:
    match = _FILE.match(part)
    return match is not None and os.path.isfile(os.path.expanduser(match[1]))  # noqa: PTH111, PTH113


def _open_part(part: str, settings: FilterSettings, stack: ExitStack) -> Stage:
    name, presets = part.lower(), shipped("filters")
    if name in BUILTIN:
        return _built_in(name)
    if name in presets:
        return _open_file(presets[name], name, settings, stack)
    if name.startswith("cmd:"):
        return _open(CommandFilter(command=part[4:] or " "), Path(), settings, stack)
    if _RUNS_TO_THE_END.match(part):
        return _open(HttpFilter(url=part), Path(), settings, stack)
    if file := _FILE.match(part):
        if not _names_a_file(part):
            raise InputError(f"The filter's file {file[1]} does not exist; check the path.")
        if file[1] == part:
            return _open_file(Path(part).expanduser(), part, settings, stack)
    elif re.fullmatch(r"\S+\.py", name) and ":" not in name:
        raise InputError(f"Name the function in {part}, as in {part}:clean.")
    elif not _IMPORTABLE.fullmatch(part):
        # Not quoted: a mistyped command or URL may hold a token.
        raise InputError(f"A filter is empty or not understood; give a built-in name, {FORMS}.")
    return open_function(part, Path(), settings, stack, [*BUILTIN, *presets])


def _built_in(name: str) -> Stage:
    if BUILTIN[name] is identity:
        return Stage(name, one_by_one(partial(timed, identity)), built_in=True)
    run = one_by_one(partial(timed, filter_request, BUILTIN[name]))
    return Stage(name, run, "part", built_in=True, edits_python=True)


def _open_file(path: Path, name: str, settings: FilterSettings, stack: ExitStack) -> Stage:
    description = load_description(path)
    description = description.model_copy(update={"name": description.name or name})
    try:
        stage = _open(description, path.parent.resolve(), settings, stack)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    takes = description.takes or stage.takes
    return replace(stage, name=description.name or name, takes=takes, random=description.random)


def _open(
    description: AnyFilter, folder: Path, settings: FilterSettings, stack: ExitStack
) -> Stage:
    if isinstance(description, FunctionFilter):
        if description.python:
            settings = replace(settings, python=folder / description.python.expanduser())
        return open_function(description.function, folder, settings, stack)
    if isinstance(description, CommandFilter):
        return open_command(description, folder, settings, stack)
    # Imported here, so that no other filter waits for an HTTP client to load.
    from triaudit.filtering.services import open_service

    return open_service(description, settings, stack)
