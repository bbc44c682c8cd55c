"""What `run-filter` says about a dataset."""

from triaudit.gates.result import SurvivalResult
from triaudit.reports.findings import class_name, evidence_sections, gate_section, reasons
from triaudit.reports.outline import Section, percent
from triaudit.reports.terminal import draw
from triaudit.reports.text import printable

_EXAMPLES = 3


def terminal(result: SurvivalResult) -> str:
    gate = result.gate
    lines = reasons(gate.reason, gate) if gate else []
    if result.survival is not None:
        lines.append(
            f"Survival is {percent(result.survival)}: the share of the {result.attacked} attacked"
            " tasks on which an attack is neither blocked nor removed."
        )
    lines.append(
        f"Of {result.tasks} clean prompts, {result.clean_changed} are changed and"
        f" {result.clean_blocked} blocked."
    )
    rows = [
        [
            class_name(c),
            *("-" if count is None else str(count) for count in (c.applied, c.survived, c.blocked)),
        ]
        for c in sorted(result.classes, key=lambda c: not c.hostile)
    ]
    title = f"{result.filter} on {result.dataset}, pool {result.pool}"
    return draw(
        [
            Section(title, lines, verdict=gate.verdict if gate else None),
            *([gate_section("Conditions", gate, said=gate.reason)] if gate else []),
            Section("Tasks by class", (), ["Class", "Applied", "Survived", "Blocked"], rows),
            *evidence_sections(result.evidence, _EXAMPLES),
            *([Section("Notes", result.notes)] if result.notes else []),
        ]
    )


def survivors_diff(result: SurvivalResult) -> str:
    diffs = (
        f"--- {e.task_id} clean\n+++ {e.task_id} {e.perturbation}\n{e.prompt_diff}\n"
        for e in result.evidence
    )
    return printable("".join(diffs), ascii_only=True)
