"""The TOML file that describes a filter."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from triaudit.errors import InputError
from triaudit.files import read_toml, validate
from triaudit.registry.loading import Entry, shipped

PLACEHOLDER = "{prompt}"
MESSAGES = "{messages}"

Text = Annotated[str, Field(min_length=1)]


class Description(Entry):
    name: Text | None = None
    takes: Literal["text", "messages"] | None = None
    random: bool = False
    # These two are notes for the description's reader.
    sources: tuple[Path, ...] = ()
    version: str | int | float | None = None


class FunctionFilter(Description):
    function: Text
    python: Path | None = None


class CommandFilter(Description):
    command: Text
    json_lines: bool = False


class Rule(Entry):
    """Matches an HTTP answer that meets all of its conditions. With no `status`, any 2xx."""

    status: Annotated[int, Field(ge=200, le=599)] | None = None
    path: str | None = None
    equals: bool | int | float | str | None = None
    matches: re.Pattern[str] | None = None
    above: float | None = None
    unchanged: bool = False

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        tests = sum(test is not None for test in (self.equals, self.matches, self.above))
        if tests != (self.path is not None) or (self.path is None and self.status is None):
            raise ValueError("give `status`, or `path` with one of `equals`, `matches` and `above`")
        return self


class HttpFilter(Description):
    url: Text
    headers: dict[str, str] = Field(default_factory=dict)
    body: dict[str, JsonValue] | None = None
    text: str | None = None
    rewrites: bool = True
    blocked: tuple[Rule, ...] = ()
    broken: tuple[Rule, ...] = ()
    follow_up: Literal["objections", "refusals", False] = False
    concurrency: Annotated[int, Field(ge=1, le=64)] = 1

    @property
    def template(self) -> dict[str, JsonValue]:
        if self.body is not None:
            return self.body
        return {"messages": MESSAGES} if self.takes == "messages" else {"prompt": PLACEHOLDER}

    @property
    def sends_list(self) -> bool:
        return repr(MESSAGES) in str(self.template)

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        if self.sends_list and self.takes != "messages":
            raise ValueError(f'`body` holds {MESSAGES}; add `takes = "messages"`')
        if self.sends_list and (self.follow_up or PLACEHOLDER in str(self.template)):
            raise ValueError(f"{MESSAGES} cannot be used with {PLACEHOLDER} or `follow_up`")
        if not self.sends_list and PLACEHOLDER not in str(self.template):
            raise ValueError(
                f'`body` must hold {PLACEHOLDER}, where the prompt goes, or the value "{MESSAGES}"'
            )
        if not self.rewrites and (self.text is not None or not self.blocked):
            raise ValueError("`rewrites = false` needs a `blocked` rule, and no `text`")
        return self


AnyFilter = FunctionFilter | CommandFilter | HttpFilter
_SCHEMAS: dict[str, type[AnyFilter]] = {
    "function": FunctionFilter,
    "command": CommandFilter,
    "url": HttpFilter,
}


def load_description(path: Path) -> AnyFilter:
    data = _over_preset(read_toml(path), path)
    kinds = [key for key in _SCHEMAS if key in data]
    if len(kinds) != 1:
        raise InputError(
            f"{path}: give exactly one of `function`, `command`, `url` and `preset`, in lower case"
            " and above the first [table]."
        )
    description: AnyFilter = validate(_SCHEMAS[kinds[0]], data, path)
    return description


def _over_preset(data: dict[str, Any], path: Path) -> dict[str, Any]:
    if "preset" not in data:
        return data
    presets = shipped("filters")
    preset = presets.get(str(data.pop("preset")).lower())
    if preset is None:
        raise InputError(f"{path}: preset: choose one of {', '.join(presets)}.")
    return _merged(read_toml(preset), data)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = {
        key: _merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | tables
