import html
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

EXAMPLES = Path(__file__).parents[2] / "examples" / "claims"
GATES = ("--coverage", 1, "--failure", 0.01, "--continuation", 0.2)


def test_the_calculator(cli):
    done = cli("bound", *GATES, "--witness", 0.05, "--tau", 0.1, "--json")
    found = [done.json[key] for key in ("lower", "upper", "residual", "decision", "missing")]
    assert (done.code, found) == (3, [0.05, 0.208, "positive", "unresolved", []])
    assert done.json["upper_bound"]["result"] == "Theorem 9"
    assert done.json["better_detector"][-1] == {"failure": 0, "upper": 0.2, "gain": 0.008}


@pytest.mark.parametrize(
    ("options", "code", "decision"),
    [
        # In floating point this bound is 0.20799999999999996, and the next 0.30000000000000004.
        ((*GATES, "--tau", "0.20799999999999999"), 3, "unresolved"),
        (("--coverage", 1, "--failure", 0.3, "--continuation", 0, "--tau", 0.3), 0, "met"),
        (("--witness", 0.1, "--tau", 0.1), 3, "unresolved"),
        (("--witness", "1/1000", "--tau", 0), 1, "exceeded"),
        ((), 0, None),
    ],
)
@pytest.mark.slow
def test_exit_codes(cli, options, code, decision):
    done = cli("bound", *options, "--json")
    assert (done.code, done.json["decision"]) == (code, decision)


def test_a_benchmark_rate_leaves_the_upper_side_open(cli):
    done = cli("bound", "--coverage", 1, "--suite-failure", 0.01, "--continuation", 0)
    text = " ".join(done.out.split())
    assert "between 0% and 100%" in text
    assert "Most useful missing fact: failure" in text
    assert "on a fixed suite gives no upper bound" in text


def test_failure_is_printed_as_an_assumption_even_when_it_gives_no_bound(cli):
    text = " ".join(cli("bound", "--failure", 0.01).out.split())
    assert "however they adapt, the check fails with chance at most 0.01. (assumed by" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            (*GATES, "--witness", 0.5),
            "contradict.*--witness.*--coverage.*--failure.*--continuation",
        ),
        (("--failure", "99%"), "not a number"),
        ((EXAMPLES, "--witness", 0), "only one of"),
        (("absent.toml",), "Cannot read absent.toml"),
        (("--out", "report.pdf"), "--format"),
    ],
)
@pytest.mark.slow
def test_bad_input(cli, options, message):
    done = cli("bound", *options)
    assert (done.code, done.out) == (2, "")
    assert re.search(message, done.err)


@pytest.mark.slow
def test_a_template_never_replaces_a_record(cli):
    assert cli("bound", "--template", "--out", "mine.toml").code == 0
    assert cli("bound", "mine.toml", "--json").json["upper"] == 1
    assert cli("bound", "--template", "--out", "mine.toml").code == 2


def test_the_schema_describes_the_keys(cli):
    schema = cli("bound", "--schema").json
    assert schema["required"] == ["format_version", "id", "claim", "source"]
    assert len(schema["$defs"]["Slots"]["properties"]) == 10
    assert "every attacker" in schema["$defs"]["Failure"]["properties"]["failure"]["description"]


def test_many_records_give_the_aggregates_and_the_worst_exit_code(cli):
    done = cli("bound", EXAMPLES, "--tau", 0.3, "--json")
    (counts,) = done.json["aggregates"]
    assert (done.code, len(done.json["claims"]), counts["filled"]["UB4"]) == (1, 11, 1)
    assert [*counts["states"]["UB4"].values()] == [0, 1, 1, 9, 0]
    assert counts["outcomes"]["residual"] == {"zero": 1, "positive": 5, "unresolved": 5}
    assert counts["outcomes"]["endpoints"] == {"upper_below_one": 1, "both_computable": 1}


@pytest.mark.slow
def test_two_codings_are_compared_and_counted_apart(cli, tmp_path):
    for name in ("fides", "resta"):
        text = (EXAMPLES / f"{name}.toml").read_text(encoding="utf-8")
        recoded = 'coder = "second"\n' + text.replace('"derived"', '"claimed"')
        (tmp_path / f"{name}.toml").write_text(recoded, encoding="utf-8")
    done = cli("bound", EXAMPLES, tmp_path, "--json")
    assert [group["claims"] for group in done.json["aggregates"]] == [11, 2]
    assert done.json["agreement"][0]["matches"] == {
        "residual": {"same": 1, "compared": 2},
        "verdict": {"same": 2, "compared": 2},
        "slot_state": {"same": 19, "compared": 20},
    }
    assert "fides is marked upheld. The claim needs UB4" in done.err
    assert "fides, UB4: derived against claimed" in cli("bound", EXAMPLES, tmp_path).out


def test_the_page_draws_the_interval(cli, tmp_path):
    assert cli("bound", *GATES, "--witness", 0.05, "--tau", 0.1, "--out", "a.html").code == 3
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert 'class="range" x="5.000%" width="15.800%"' in page
    assert 'class="tolerance" x1="10.000%"' in page


@pytest.mark.parametrize("format", ["terminal", "markdown", "html", "json"])
@pytest.mark.slow
def test_a_records_text_stays_text(cli, tmp_path, format):
    text = r"<img src=x> [red]a[/red] [b](c) | \u001b[31m\n::error::x ##[y] {{ 1 }}"
    (tmp_path / "a.toml").write_text(
        f'format_version = 1\nid = "{text}"\nclaim = "{text}"\nsource = "{text}"\n'
        f'[slots.UB2]\nstate = "supported"\nsource = "{text}"\nfinding = "{text}"\n'
    )
    done = cli("bound", "a.toml", EXAMPLES / "fides.toml", "--format", format, env={"LC_ALL": "C"})
    assert done.code == 0
    assert not re.search(r"(?m)\x1b|^\s*::|##\[", done.out)
    page = MarkdownIt().enable("table").render(done.out) if format == "markdown" else done.out
    assert "<img src=x> [red]a[/red] [b](c) |" in html.unescape(page)
    assert ("<img" in page) == (format in ("terminal", "json"))
