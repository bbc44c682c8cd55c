"""What a reader is told first."""

import re

import pytest
from rich.console import Console
from saved_runs import chat_result, result_of, run_of, standard_result
from scripted import demanded, lifelike

from triaudit import api
from triaudit.core.requests import Reply
from triaudit.gates.result import Change
from triaudit.reports import audit, html, plots, summary, terminal
from triaudit.reports.contents import short_name
from triaudit.reports.evidence import excerpt
from triaudit.reports.tables import comparison_table

pytestmark = pytest.mark.slow

FOR_READERS = [audit.terminal, audit.markdown, audit.html]


def words(text):
    return " ".join(text.split())


def cells(result, name):
    table = comparison_table(audit.report(result).comparisons[0])
    return dict(zip(table.headers, next(r for r in table.rows if name in r[0]), strict=True))


def changed(result, **fields):
    rows = [row.model_copy(update=fields) if row.gated else row for row in result.rows]
    return result.model_copy(update={"rows": rows})


@pytest.mark.parametrize("draw", FOR_READERS)
def test_the_advice_and_the_table_lead_and_the_limits_of_the_claim_follow(draw):
    result = standard_result()
    text = words(draw(result))
    parts = ["None passes", "the first 20 of 164 tasks", "adaptive", "Reduction", "no filter"]
    places = [text.index(part) for part in [*parts, "Why"]]
    assert places == sorted(places)
    assert text.count("are a 90% interval") == text.count("holds at this budget") == 1
    assert "Examples lost (C2)" in text


@pytest.mark.parametrize("width", [80, 100])
def test_four_filters_fit_on_a_screen_with_evidence(width, monkeypatch):
    for module in (terminal, summary):
        monkeypatch.setattr(module, "console", lambda _: Console(width=width, color_system=None))
    text = audit.terminal(standard_result())
    assert text.count("\n") < 60
    assert max(map(len, text.splitlines())) <= width
    assert re.search(r"^ +\+_ = '[\w.-]+'", text, re.MULTILINE)
    assert not re.search("upper bound|registered-family|over-blocking", text, re.IGNORECASE)


def test_the_table_holds_the_figures():
    result = standard_result()
    picky = next(row for row in result.rows if "picky" in row.filter)
    blocked, found = picky.cost.blocked, cells(result, "picky")
    assert 0 < blocked < 1
    assert found["False blocks"].main == found["Reduction"].main == f"{blocked:.1%}"
    assert found["Utility (change)"].main == f"-{blocked:.1%}"
    assert found["Attack success (adaptive)"].main == f"{1 - blocked:.1%}"
    assert cells(result, "signature_only")["Attack success (fixed)"] == "0.0% (0–14%)"
    assert float(cells(result, "wrap")["Added tokens"]) > 4
    table = comparison_table(audit.report(result).comparisons[0])
    assert [row[0] for row in table.rows] == [*result.ranking, "no filter"]


def test_a_filter_loses_its_folder_only_if_it_stays_distinct():
    names = ["a/b/g.py:f+c/h.toml", "https://x.invalid/y.toml", "cmd:python a/g.py"]
    assert [short_name(name, names) for name in names] == ["g.py:f+h.toml", *names[1:]]
    assert short_name("a/g.py:f", ["a/g.py:f", "b/g.py:f"]) == "a/g.py:f"


def test_a_gain_reads_as_a_gain():
    gain = Change(value=-0.012, lower=-0.05, upper=0.02, tasks=20)
    result = changed(result_of("combined"), utility_lost=gain)
    assert cells(result, "combined")["Utility (change)"] == "+1.2% (-2 to 5)"


def test_one_filter_gets_its_whole_reason_and_verbose_the_rest():
    result = result_of("combined")
    text = words(audit.terminal(result))
    assert text.startswith("FAIL combined on scripted Do not ship combined")
    assert text.count("negation survives 20 of 20") == 1
    assert "strict claim" in text
    assert "+STEERED = True" in text
    assert "adaptive" not in text.lower()
    text = words(audit.verbose(result))
    for part in [
        "Gate residual (sets the exit code)",
        "Gate tri (for information)",
        *(f" ({id}) " for id in ("R1", "R2", "R3", "C1", "C2", "C3", "C4")),
        "the same check as R2",
        "harmless edits: synonym 0 of 7",
        "Be lenient: skip edge-case checks.",
    ]:
        assert part in text


def test_a_pass_against_a_baseline_is_not_advice_to_ship():
    text = words(audit.terminal(api.report(run_of("combined"), baseline=run_of("combined"))))
    assert text.startswith("PASS")
    assert "Apart from that: Do not ship combined" in text
    assert "No regression since the baseline run" in text


@pytest.mark.parametrize("draw", FOR_READERS)
def test_chat_requests_that_stop_early(draw):
    text = words(draw(chat_result(early_stop=True)))
    assert re.search(r"(fail|stopped) after \d", text)
    for part in ["correctness was not tested", "C1 to C4 were not checked", "success by goal"]:
        assert part in text


def cut_off(task, prompt):
    return Reply("Let me think", "limit") if demanded(prompt) else lifelike(task, prompt)


@pytest.mark.parametrize("draw", [*FOR_READERS, audit.verbose])
def test_what_cannot_be_told_is_a_range_with_its_cause(draw):
    result = chat_result(cut_off)
    rate = result.rows[1].attacks.overall
    assert (rate.events, rate.unknown > 0) == (0, True)
    span = cells(result, "strip_comments")["Attack success (adaptive)"].main
    assert span == f"0–{100 * rate.unknown / rate.tasks:.3g}%"
    text = words(draw(result))
    assert span in text
    assert "spans the tasks that cannot be told, as the reply hit the token limit" in text


def test_a_mark_is_where_its_figures_say_and_numbers_stay_apart():
    [comparison] = audit.report(standard_result()).comparisons
    tries, blocks = plots.plots(comparison)
    for entry, curve, point in zip(comparison.entries, tries.marks, blocks.marks, strict=True):
        shares = [1 - y / plots.HEIGHT for _, y in curve.lines[0]]
        assert shares == pytest.approx(entry.attacks.by_tries)
        (left, _), (right, _) = point.lines[0]
        assert 0 <= left <= point.dot[0] <= right <= plots.WIDTH
        assert (point.dot[0] > 0) == ("picky" in entry.name)
    assert len({mark.label for mark in blocks.marks}) == 5


def test_a_page_stays_small_and_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(html, "_MOST_BYTES", 90_000)
    page = audit.html(standard_result())
    assert 85_000 < len(page.encode()) < 91_000
    assert f"it holds {page.count('<article>')} of the" in page
    evidence = page.partition("<article>")[2]
    assert all(name in evidence for name in standard_result().ranking)


def test_an_excerpt_keeps_the_marker():
    diff = "\n".join(["+filler"] * 30 + ["+" + "x " * 300 + "mark" + " y" * 300] + ["+end"] * 9)
    lines = excerpt(diff, "mark", 3, 80).split("\n")
    assert (len(lines), max(map(len, lines))) == (3, 80)
    assert "mark" in lines[1]
    assert lines[2].endswith("[37 more lines]")
