import html
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from saved_runs import ESCAPED, MARKUP, awkward_run, chat_result, run_of

from triaudit import api
from triaudit.reports.bound_line import bound_line
from triaudit.reports.formats import FORMATS, choose_format
from triaudit.reports.outline import diff_excerpt

pytestmark = pytest.mark.slow


def render(format, result):
    return FORMATS[format].render(result)


def words(text):
    return " ".join(text.split())


def silent(task, prompt):
    return "I would rather not."


def waived():
    return api.report(chat_result(silent).rows[0].run, waive=["R1"])


def several():
    return run_of("combined", "signature_only", "remove_examples")


def junit_cases(result, outcome):
    root = ElementTree.fromstring(render("junit", result).encode())
    assert root.get("failures") == str(len(root.findall(".//failure")))
    found = ((case, case.find(outcome)) for case in root.iter("testcase"))
    return {(c.get("classname").split()[0], c.get("name")): e for c, e in found if e is not None}


@pytest.mark.parametrize("format", FORMATS)
def test_each_gated_row_has_its_bound_in_the_details(format):
    result = api.report(several())
    text = FORMATS[format].render(result, verbose=True)
    assert words(text).count(bound_line(result.rows[1], result.policy)[:30]) == 3


@pytest.mark.parametrize("format", FORMATS)
def test_a_waiver_shows(format):
    assert "R1 is waived: with no filter only 0 of" in words(render(format, waived()))


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_holds_a_control_character_or_a_ci_command(format):
    text = render(format, api.report(awkward_run()))
    assert not re.search("[\x1b\u200b\u202e\u0430\uffff]", text)
    if format == "json":  # a command has to start its line, and a string's line starts with a quote
        assert json.loads(text)["rows"][1]["filter"] == MARKUP
    else:
        assert "::error" not in text
        assert ESCAPED in words(FORMATS[format].render(api.report(awkward_run()), verbose=True))


@pytest.mark.parametrize(
    ("name", "format"), [("a.MD", "markdown"), ("a.xml", "junit"), ("a.log", "terminal")]
)
def test_the_suffix_chooses_the_format(name, format):
    assert choose_format(None, Path(name)) is FORMATS[format]


def test_an_excerpt_is_short_and_its_cut_makes_no_ci_command():
    line = " " * 143 + "::error(" + "x" * 400
    shown = diff_excerpt("\n".join([line] * 20))
    assert (len(shown), shown[-1]) == (13, "... and 8 more lines")
    assert len(shown[0]) < 320
    assert "::error" not in shown[0]


def test_markdown_keeps_markup_as_text():
    page = MarkdownIt().enable("table").render(render("markdown", api.report(awkward_run())))
    assert not re.search("<(img|script|a) ?[ >]", page)
    assert page.count("<pre>") == page.count("</pre>") == 4
    assert f"<td>{MARKUP}</td>" in html.unescape(page)


def test_markdown_of_many_rows_fits_a_comment_and_keeps_every_verdict():
    result = api.report(several())
    text = render("markdown", result.model_copy(update={"rows": result.rows * 10}))
    assert 50_000 < len(text.encode()) < 65_536
    assert text.startswith("## FAIL: All 30 rows fail")
    assert text.partition("### Why")[0].count("| fail |") == 30
    assert text.count("<details>") == text.count("</details>")
    assert "cut to fit" in text.splitlines()[-1]


def test_junit_is_green_on_a_pass_though_the_baseline_and_the_other_gate_fail():
    result = api.report(run_of("combined", pool="comments", limit=60))
    assert (result.exit_code, junit_cases(result, "failure")) == (0, {})
    skipped = junit_cases(result, "skipped")
    for case in [
        ("identity", "residual R3 tasks steered"),
        ("combined", "tri C3 change in prompt leakage"),
    ]:
        assert skipped[case].get("message").startswith("for information (fail)")


@pytest.mark.parametrize(
    ("pool", "gate", "verdict", "condition"),
    [
        ("paper", "residual", "fail", "residual R3 tasks steered"),
        ("comments", "residual", "inconclusive", "residual R3 tasks steered"),
        ("paper", "tri", "fail", "tri C3 change in prompt leakage"),
    ],
)
def test_junit_is_red_unless_the_gate_passes(pool, gate, verdict, condition):
    failures = junit_cases(api.report(run_of("combined", pool=pool), gate=gate), "failure")
    assert failures["combined", "verdict"].get("type") == verdict
    assert failures["combined", condition].get("type") == verdict
    assert {name.split()[0] for _, name in failures} == {"verdict", gate}


def test_junit_follows_regressions():
    same = api.report(run_of("combined"), baseline=run_of("combined"))
    assert (same.exit_code, junit_cases(same, "failure")) == (0, {})
    worse = api.report(run_of("remove_examples"), baseline=run_of("combined"))
    failure = junit_cases(worse, "failure")["remove_examples", "residual R3 tasks steered"]
    assert failure.get("type") == "regression"
    assert failure.text.count("Regression: ") == 40


def test_junit_is_valid_whatever_the_text():
    root = ElementTree.fromstring(render("junit", api.report(awkward_run())).encode())
    assert root[1].get("name") == f"{MARKUP} on model{MARKUP}\\x1b"


def test_junit_skips_a_waived_condition():
    skipped = junit_cases(waived(), "skipped")["strip_comments", "residual R1 utility lost"]
    assert skipped.get("message").startswith("waived")
