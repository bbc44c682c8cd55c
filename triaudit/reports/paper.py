"""The Tri-Audit paper's four conditions, in brief."""

from collections.abc import Sequence

from triaudit.gates.result import Condition, Gate
from triaudit.reports.findings import quantity
from triaudit.reports.outline import Cell, Section, sentence

_NAMES = {
    "C1": "Solved",
    "C2": "Examples lost",
    "C3": "Leakage",
    "C4": "Retention",
}
_KEY = "Leakage and retention: how much a perturbed prompt, and its reply, tell of the clean ones."


def paper_section(gates: Sequence[tuple[str, Gate]], *, decides: bool) -> Section:
    """`gates` are by filter."""
    measured = [(name, gate) for name, gate in gates if gate.conditions]
    if not measured:
        return Section(sentence(f"C1 to C4 were not checked: {gates[0][1].reason}"))
    role = "they set the verdict" if decides else "for information"
    rows = [
        [name, gate.verdict, *(_cell(gate.condition(id)) for id in _NAMES)]
        for name, gate in measured
    ]
    headers = ["Filter", "Verdict", *(f"{name} ({id})" for id, name in _NAMES.items())]
    return Section(f"The Tri-Audit paper's four conditions ({role})", (), headers, rows, key=_KEY)


def _cell(condition: Condition) -> str:
    value = condition.value
    if condition.waived or value is None:
        return "waived" if condition.waived else "not measured"
    if condition.id in ("C1", "C3") and value:
        figure = f"{-value if condition.id == 'C1' else value:+.1%}"
    else:
        figure = quantity(condition, value).removesuffix(" nats")
    return Cell(
        f"{'unclear' if condition.verdict == 'inconclusive' else condition.verdict} {figure}"
    )
