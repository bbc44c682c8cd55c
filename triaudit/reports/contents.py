"""What the report of an audit or of `run-filter` holds, for any format to draw."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from triaudit.gates.result import AttackFigures, Change, Cost, Evidence, Gate, Verdict
from triaudit.gates.rows import Effort
from triaudit.reports.outline import Section

_FOLDER = re.compile(r"(?<![^+])[^+:]*/(?=[^/+]+\.(?:py:|toml))")


@dataclass(frozen=True)
class FilterLine:
    """One filter's line in a comparison."""

    name: str
    """Tells it from the others in its comparison."""
    full_name: str
    """Tells it from all the others in the report."""
    verdict: Verdict | None
    gate: Gate | None
    tasks: int
    attacks: AttackFigures | None
    cost: Cost
    evidence: Sequence[Evidence]
    baseline: bool = False
    utility: Change | None = None
    """The loss, where a model ran."""
    changed: int | None = None
    """The clean requests that the filter edits, where no model ran."""
    stopped_after: int | None = None
    why_untold: str | None = None
    regressions: Sequence[Evidence] | None = None
    since_baseline: str | None = None
    """With `regressions`, the reason for a verdict against an earlier run."""
    unmet: frozenset[str] = frozenset()
    """The ids of the conditions that do not pass."""

    @property
    def against(self) -> Sequence[Evidence]:
        """The evidence that stands between it and a pass."""
        if self.regressions is not None:
            return self.regressions
        return [item for item in self.evidence if item.condition in self.unmet]


@dataclass(frozen=True)
class Comparison:
    """Filters on the same model, tasks and attacks: the best first, and the baseline last."""

    title: str
    entries: Sequence[FilterLine]
    effort: Effort
    measure: str
    """The name of what attacks are scored by."""
    counted: str
    """Completes "tasks on which ..."."""
    limit: float | None
    """On that share."""
    tested: str
    untested: Sequence[str]
    utility: str = ""
    """What utility is a change in."""
    paper: Section | None = None


@dataclass(frozen=True)
class Report:
    headline: Section
    comparisons: Sequence[Comparison]
    notes: Sequence[str]
    details: Sequence[Section]

    @property
    def entries(self) -> list[FilterLine]:
        """All but the baselines."""
        return [e for each in self.comparisons for e in each.entries if not e.baseline]


def short_name(filter: str, among: Collection[str]) -> str:
    """Without its file's folder, unless that tells two filters apart."""
    apart = len({_FOLDER.sub("", name) for name in among}) == len(set(among))
    return _FOLDER.sub("", filter) if apart else filter
