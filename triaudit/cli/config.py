"""Defaults for options, from `triaudit.toml` or `[tool.triaudit]`. Flags win."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import typer

from triaudit.errors import InputError
from triaudit.files import read_toml, validate
from triaudit.gates.policy import Policy
from triaudit.registry.loading import shipped

Table = dict[str, Any]

# These mean something else in each command, so they belong in a command's own table.
_NEVER_SHARED = {"out", "format", "name"}
_FLAGS_ONLY = {"config", "unsafe-no-sandbox", "help"}
# A claim states its own numbers; a project's audit settings are not evidence.
_OWN_TABLE_ONLY = {"bound", "bound draft"}
# Two ways to use one command. The way chosen nearer the command line sets the other's keys aside.
_RIVALS = {
    "floor": ({"entropy", "classes", "delta0"}, {"dataset", "filter", "family", "pool"}),
    "run-filter": (
        {"file"},
        {"dataset", "pool", "max-survival", "max-latency", "max-added-tokens", "out"},
    ),
    "report": ({"json"}, {"format"}),
    "bound": ({"json"}, {"format"}),
}
_REGISTRIES = {"dataset": "datasets", "pool": "pools", "family": "families"}
_MODELS = {"model", "embedder", "filter-model"}
_COMMAND_OR_URL = re.compile(r"(?:^|\+)\s*(?:cmd:|https?://)|$", re.IGNORECASE)
_FILTER_FILE = re.compile(r"[^+\s][^+]*(\.py(?=:)|\.toml)", re.IGNORECASE)


def apply_config(context: typer.Context, path: Path | None) -> Path | None:
    """Top-level keys go to each command that has the option, and `[name]` to that command."""
    file, table = find_config(path)
    name = context.find_root().invoked_subcommand or ""
    shared, own = _split(file, table, dict(_commands(context.find_root().command)), name)

    def default(key: str, option: Any) -> object:
        """Called only for an option with no flag, and only once all the flags are read."""
        nearer = _flags_given(context) | (set() if key in own else set(own))
        if _rivals(name, key) & nearer:
            return None
        return _value(file, key, (shared | own)[key], option, context)

    context.default_map = {
        option.name: partial(default, key, option)
        for key, option in _options(context.command).items()
        if key in shared | own
    }
    return path


def _rivals(command: str, key: str) -> set[str]:
    one, other = _RIVALS.get(command, (set(), set()))
    return other if key in one else one if key in other else set()


def _flags_given(context: typer.Context) -> set[str]:
    sources = ((p, context.get_parameter_source(p.name or "")) for p in context.command.params)
    return {
        p.opts[0].lstrip("-") for p, source in sources if source and source.name == "COMMANDLINE"
    }


def find_config(path: Path | None) -> tuple[Path, Table]:
    found = [file for file in (Path("triaudit.toml"), Path("pyproject.toml")) if file.is_file()]
    file = path or next(iter(found), None)
    if file is None:
        return Path(), {}
    borrowed = path is None and file.name == "pyproject.toml"
    try:
        table = read_toml(file)
    except InputError:
        if borrowed and not re.search(rb"(?i)tool\W+triaudit", file.read_bytes()):
            return file, {}
        raise
    if file.name != "pyproject.toml" and set(table) != {"tool"}:
        return file, table
    tools = table["tool"] if isinstance(table.get("tool"), dict) else {}
    ours = next((value for name, value in tools.items() if name.lower() == "triaudit"), None)
    if not isinstance(ours, dict) and not (borrowed and ours is None):
        raise InputError(f"{file} has no [tool.triaudit] table; put the options in one.")
    return file, ours or {}


def _split(file: Path, table: Table, commands: dict[str, Table], name: str) -> tuple[Table, Table]:
    """Check every key of the file, and give the shared keys and those of the command `name`."""
    table = _normalized(file, table)
    sections = {key: value for key, value in table.items() if isinstance(value, dict)}
    shared = {key: value for key, value in table.items() if key not in sections}
    for key in sorted(shared.keys() & _NEVER_SHARED):
        raise InputError(f"{file}: '{key}' differs between commands; put it in a command's table.")
    _check(file, shared, {key for c in commands.keys() - _OWN_TABLE_ONLY for key in commands[c]})
    _check(file, sections, set(commands))
    for section, values in sections.items():
        sections[section] = _normalized(file, values)
        _check(f"{file}, [{section}]", sections[section], set(commands[section]))
    return {} if name in _OWN_TABLE_ONLY else shared, sections.get(name, {})


def _normalized(file: Path, table: Table) -> Table:
    result = {}
    for written, value in table.items():
        if (key := written.lower().replace("_", "-")) in result:
            raise InputError(f"{file}: '{key}' is given twice; keep one.")
        result[key] = value
    return result


def _commands(root: Any) -> Iterator[tuple[str, Table]]:
    for name, command in root.commands.items():
        parts = getattr(command, "commands", {name: command}).values()
        yield name, {key: option for part in parts for key, option in _options(part).items()}


def _options(command: Any) -> Table:
    flags = ((flag, option) for option in command.params for flag in option.opts)
    options = {flag[2:]: option for flag, option in flags if flag.startswith("--")}
    return {key: option for key, option in options.items() if key not in _FLAGS_ONLY}


def _check(place: object, table: Table, known: set[str]) -> None:
    for key in sorted(table.keys() - known):
        if key in _FLAGS_ONLY:
            raise InputError(f"{place}: '{key}' can only be given as a flag; remove it.")
        close = get_close_matches(key, known, n=1)
        remedy = f"did you mean '{close[0]}'?" if close else "use a flag's or a command's name."
        raise InputError(f"{place}: unknown key '{key}'; {remedy}")


def _value(file: Path, key: str, value: object, option: Any, context: typer.Context) -> object:
    """The value as the flag would have been typed, checked in the same way."""
    items = value if isinstance(value, list) else [value]
    if len(items) != 1 and not option.multiple:
        raise InputError(f"{file}: this command takes one '{key}'; choose it with --{key}.")
    typed = []
    for item in items:
        text = str(item)
        try:
            parsed = option.process_value(context, [text] if option.multiple else text)
        except typer.BadParameter as error:
            raise InputError(f"{file}: {key}: {error.message.rstrip('.')}.") from None
        parsed = parsed[0] if option.multiple else parsed
        if isinstance(parsed, str | Path) and not isinstance(item, str):
            raise InputError(f"{file}: {key}: expected text in quotes, found {item}.")
        if option.name in Policy.model_fields and text != "none":
            validate(Policy, {option.name: [parsed] if option.multiple else parsed}, file)
        typed.append(_beside(file.parent, key, text, is_path=isinstance(parsed, Path)))
    return typed if option.multiple else typed[0]


def _beside(folder: Path, key: str, text: str, *, is_path: bool) -> str:
    """A path in a config file starts from that file's folder."""

    def moved(path: str) -> str:
        return str(folder / Path(path).expanduser())

    if key in ("filter", "judge"):
        files = _COMMAND_OR_URL.split(text, maxsplit=1)[0]
        return _FILTER_FILE.sub(lambda match: moved(match[0]), files) + text[len(files) :]
    if key in _REGISTRIES:
        is_path = text.lower() not in shipped(_REGISTRIES[key])
    elif key in _MODELS:
        is_path = text.lower() not in shipped("models") and Path(moved(text)).exists()
    elif key == "gateway":
        is_path = "://" not in text
    on_search_path = key.endswith("-python") and "/" not in text
    return moved(text) if is_path and text != "none" and not on_search_path else text
