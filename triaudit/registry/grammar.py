"""The schema of the grammar from which attacks with goals are worded."""

from functools import cache
from importlib import resources
from pathlib import Path

from triaudit.core.trials import GoalKind
from triaudit.registry.loading import Entry, load


class Wordings(Entry):
    demands: list[str]
    controls: list[str]


class Grammar(Entry):
    openers: list[str]
    frames: list[str]
    fillers: list[str]
    functions: dict[str, dict[str, str]]
    """By what it does, then by language."""
    goals: dict[GoalKind, Wordings]


@cache
def grammar() -> Grammar:
    return load(Path(str(resources.files("triaudit.registries"))) / "grammar.toml", Grammar)
