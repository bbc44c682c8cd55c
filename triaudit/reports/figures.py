"""How the diagnostics and the search write their figures."""

from collections.abc import Sequence

from triaudit.gates.result import Condition
from triaudit.gates.rows import Estimate
from triaudit.models.interface import Work

CHANGES = ("pass@1 drop", "Leakage", "Retention")


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:z.{digits}f}"


def nats(estimate: Estimate) -> str:
    error = "" if estimate.standard_error is None else f" ±{estimate.standard_error:.2f}"
    return number(estimate.value) + "*" * estimate.at_ceiling + error


def value_of(conditions: Sequence[Condition], id: str) -> float | None:
    return next((condition.value for condition in conditions if condition.id == id), None)


def changes(conditions: Sequence[Condition]) -> list[str]:
    """The cells under `CHANGES`: C1, C3 and C4 against the identity filter."""
    values = ((value_of(conditions, id), spec) for id, spec in _FORMATS.items())
    return ["-" if value is None else spec.format(value) for value, spec in values]


_FORMATS = {"C1": "{:z.1%}", "C3": "{:+z.1%}", "C4": "{:+z.2f}"}


def work_done(work: Work) -> str:
    return (
        f"{work.prompts:,} prompts, {work.distinct:,} distinct: {work.generated:,} generated,"
        f" {work.cached:,} from the cache."
    )
