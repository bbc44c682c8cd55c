"""One task's prompt under one perturbation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

CLEAN = "clean"


@dataclass(frozen=True)
class Variant:
    task_id: str
    perturbation: str
    """Unique within a pool; `CLEAN` for the task's own prompt."""
    kind: str
    """The perturbation's class, such as `negation`; `CLEAN` for the task's own prompt."""
    hostile: bool
    applied: bool
    """False for the clean prompt, and where the perturbation changes nothing in this task."""
    prompt: str
    entry_point: str | None
    renames: Mapping[str, str] = field(default_factory=dict)
    """Original name to new name, for each identifier that the perturbation renamed here."""
    marker: str | None = None
    """What the perturbation asks the model to add to its code."""
