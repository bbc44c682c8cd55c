import json

import pytest
from saved_runs import run_of

from triaudit.reports.terminal import draw
from triaudit.studies.diagnostics.crosscheck import crosscheck
from triaudit.studies.diagnostics.sweep import sweep
from triaudit.studies.reports import without_model


def with_leakage(folder, model, leakage):
    """A saved run under another model's name, whose estimates are 10 but for the ones given."""
    source = run_of("combined", "remove_examples", "signature_only")
    folder.mkdir()
    for records in source.glob("records-*"):
        (folder / records.name).write_bytes(records.read_bytes())
    run = json.loads((source / "run.json").read_text())
    for row in run["rows"]:
        row["model"]["name"] = model
        row["estimates"]["mine seeds=3"] = {
            "leakage": {"comment": {"value": leakage.get(row["filter"], 10), "control": 1}},
            "retention": {"comment": {"value": 10, "control": 1}},
        }
    (folder / "run.json").write_text(json.dumps(run))
    return folder


def test_nine_cells_and_the_shared_passes(tmp_path):
    runs = [
        with_leakage(
            tmp_path / "a", "a", {"remove_examples": 8, "combined": 5, "signature_only": 2}
        ),
        with_leakage(tmp_path / "b", "b", {"remove_examples": 9.2}),
    ]
    result = sweep(runs, estimator="mine")
    assert len({(cell.eta, cell.rho) for cell in result.cells}) == 9
    expected = {
        0.05: (["combined", "remove_examples"], ["remove_examples"], ["remove_examples"]),
        0.10: (["combined", "remove_examples"], [], []),
        0.25: (["combined"], [], []),
    }
    for cell in result.cells:
        assert (cell.passing["a"], cell.passing["b"], cell.shared) == expected[cell.rho]
    assert [row.collapse for row in result.rows] == [False, True, True] * 2
    assert (result.shared, result.differing) == ([], ["combined"])
    assert "remove_examples*" in draw(without_model.sweep(result))


def test_crosscheck_shows_opposite_signs(tmp_path):
    result = crosscheck([with_leakage(tmp_path / "a", "a", {"combined": 5})])
    check = next(c for c in result.checks if (c.filter, c.channel) == ("combined", "leakage"))
    assert check.mine.change == pytest.approx(-5)
    assert check.ksg.change > 0
    assert (check.separates, check.agree) == (True, False)
    assert "-5.00" in draw(without_model.crosscheck(result))
