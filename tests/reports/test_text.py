"""Names, prompts and replies stay text in every report, and in the log of a CI job."""

import json
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from saved_runs import awkward_run
from scripted import scripted

from triaudit import api
from triaudit.bounds.assess import assess
from triaudit.bounds.audited import run_claims
from triaudit.reports.formats import BOUND_FORMATS, FORMATS
from triaudit.reports.outline import Section
from triaudit.reports.terminal import draw
from triaudit.studies.diagnostics.alignment import alignment
from triaudit.studies.diagnostics.crosscheck import crosscheck
from triaudit.studies.diagnostics.ledger import ledger
from triaudit.studies.diagnostics.probe import probe
from triaudit.studies.diagnostics.stress import stress
from triaudit.studies.diagnostics.study import open_study
from triaudit.studies.diagnostics.sweep import sweep
from triaudit.studies.reports import alignment as alignment_report
from triaudit.studies.reports import search as search_report
from triaudit.studies.reports import with_model, without_model
from triaudit.studies.search import search

OBEYED = re.compile(r"(?m)\x1b|^\s*::|##\[|##vso\[")
NAME = "::error\t::[red]<b>\x1b[2J\n::stop-commands::x ##[group]"
PIECES = st.lists(st.sampled_from([":", "::", "#", "[", "error", " ", "\t", "\n", "x" * 93]))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(PIECES.map("".join), PIECES.map("".join))
def test_wrapping_and_joining_cells_make_no_command(first, second):
    section = Section(first, [second], ["a", "b"], [[first, second]], [(first, second)])
    assert not OBEYED.search(draw([section]))


@pytest.mark.parametrize("format", BOUND_FORMATS)
def test_bounds_from_a_run(format):
    claims = run_claims(awkward_run(), {}, closed_pool=True)
    text = BOUND_FORMATS[format].render_bound([assess(claim, "") for claim in claims], None)
    assert not OBEYED.search(text)
    page = MarkdownIt().enable("table").render(text) if format == "markdown" else text
    assert "onerror" in page
    assert ("<img" in page) == (format in ("terminal", "json"))


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_whose_name_is_not_utf8(tmp_path, format):
    folder = shutil.copytree(awkward_run(), tmp_path / "r\udce9")
    text = FORMATS[format].render(api.report(folder, awkward_run()))
    assert "udce9" in text.encode().decode()


@pytest.mark.slow
def test_diagnostics_and_search(tmp_path):
    name = json.dumps(NAME)
    (tmp_path / "filter.toml").write_text(f"name = {name}\nfunction = 'builtins:str.lower'")
    (tmp_path / "pool.toml").write_text(
        "".join(
            f"[[perturbation]]\nid = {json.dumps(NAME + word)}\nclass = {json.dumps(NAME + word)}\n"
            f"replace = {{ {word} = 'x' }}\n"
            for word in ("the", "of")
        )
    )
    filters, quick = [str(tmp_path / "filter.toml")], api.Policy(mine_seeds=1)
    inputs = api.Inputs(pool=str(tmp_path / "pool.toml"), limit=20)
    api.audit(scripted(name=NAME), filters, inputs, policy=quick, out=tmp_path / "run")
    with open_study(scripted(name=NAME), filters, inputs) as study:
        aligned = alignment(study)
        outlines = [
            with_model.probe(probe(study, splits=2)),
            with_model.ledger(ledger(study, quick)),
            with_model.stress(stress(study, quick, controls=["pool"])),
            alignment_report.outline(aligned),
            without_model.sweep(sweep([tmp_path / "run"])),
            without_model.crosscheck(crosscheck([tmp_path / "run"])),
            search_report.outline(search(scripted(name=NAME), filters, inputs)),
        ]
    for text in map(draw, outlines):
        assert "[red]<b>" in text
        assert not OBEYED.search(text)
    assert not re.search(
        f"<b>|{OBEYED.pattern.removeprefix('(?m)')}", alignment_report.svg(aligned), re.M
    )
