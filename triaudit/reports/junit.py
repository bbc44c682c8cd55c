"""An audit's report as JUnit XML, which is red exactly when the exit code is not 0."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from triaudit.gates.policy import GateName
from triaudit.gates.result import Condition, Result, RowResult
from triaudit.reports.audit import entry, row_name
from triaudit.reports.bound_line import bound_line
from triaudit.reports.evidence import described, evidence_sections
from triaudit.reports.findings import explained
from triaudit.reports.outline import diff_excerpt
from triaudit.reports.text import printable

_EXAMPLES = 3
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(result: Result) -> str:
    """A suite for each row, with a case for its verdict and one for each condition."""
    root = Element("testsuites", name="triaudit")
    root.extend([_suite(row, result) for row in result.rows])
    for group in (root, *root):
        group.attrib |= {key: str(len([*group.iter(tag)])) for key, tag in _COUNTED.items()}
    for element in root.iter():  # XML cannot hold control characters, even escaped
        element.attrib = {key: printable(value) for key, value in element.attrib.items()}
        element.text = element.text and printable(element.text)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(row: RowResult, result: Result) -> Element:
    suite = Element("testsuite", name=row_name(row, result))
    if row.gated:
        failure = Element("failure", type=row.verdict, message=row.reason)
        _case(suite, "verdict", row.reason, [failure] * (row.verdict != "pass"))
    for name, gate in row.gates.items():
        for c in gate.conditions:
            outcome = [] if c.verdict == "pass" else [_unmet(c, name, row, result)]
            _case(suite, f"{name} {c.id} {c.name}", explained(c), outcome)
    if row.gated:
        SubElement(suite, "system-out").text = "\n".join(
            [bound_line(row, result.policy), *row.notes]
        )
    return suite


def _case(suite: Element, name: str, said: str, outcome: list[Element]) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    case.extend(outcome)
    SubElement(case, "system-out").text = said


def _unmet(condition: Condition, gate: GateName, row: RowResult, result: Result) -> Element:
    """A failure if the condition bears on the exit code, and otherwise a skip that says why not."""
    if condition.waived:
        excuse = "waived"
    elif not row.gated or gate != result.policy.gate:
        excuse = "for information"
    elif row.regressions is not None and all(e.condition != condition.id for e in row.regressions):
        excuse = "no regression"
    else:
        kind = "regression" if row.regressions else condition.verdict
        failure = Element("failure", type=kind, message=explained(condition))
        failure.text = _evidence(condition, row, result)
        return failure
    return Element("skipped", message=f"{excuse} ({condition.verdict}): {explained(condition)}")


def _evidence(condition: Condition, row: RowResult, result: Result) -> str:
    evidence = [item for item in entry(row, result).against if item.condition == condition.id]
    lines = [f"Regression: {described(item)}" for item in evidence if row.regressions]
    for section in evidence_sections(evidence, _EXAMPLES):
        lines += ["", section.title]
        for caption, diff in section.diffs:
            lines += [caption, *diff_excerpt(diff)]
    return "\n".join(lines).strip()
