import json
from dataclasses import asdict
from pathlib import Path

import pytest
from scripted import scripted

from triaudit import api, files
from triaudit.audit.records import as_json, to_line
from triaudit.audit.store import default_folder, load_run

TWO = api.Inputs(pool="paper", limit=2)


def test_a_saved_run_gives_the_same_result(tmp_path):
    policy = api.Policy(tau=0.2, waive=["C4"])
    result = api.audit(
        scripted(),
        "combined",
        api.Inputs(pool="paper", limit=20),
        policy=policy,
        out=tmp_path / "r",
    )
    assert api.report(tmp_path / "r") == result
    run = load_run(tmp_path / "r")
    assert {"torch", "transformers", "triaudit", "python"} <= run.versions.keys()
    assert len(run.rows[1].trials) == 120
    assert len(run.rows[1].trials[0].points["leakage"]) == 8
    by_mine = api.report(tmp_path / "r", estimator="mine")
    assert by_mine.rows[1].leakage.value != result.rows[1].leakage.value


def test_an_earlier_run_in_the_folder_is_kept(tmp_path):
    api.audit(scripted(), "combined", TWO, out=tmp_path / "r")
    api.audit(scripted(), "signature_only", TWO, out=tmp_path / "r")
    [earlier] = (tmp_path / "r").glob("run-*.json")
    assert load_run(earlier).rows[1].filter == "combined"
    assert load_run(tmp_path / "r").rows[1].filter == "signature_only"


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_a_folder_with_other_files_is_refused_before_any_work(tmp_path, name):
    (tmp_path / "r").mkdir()
    (tmp_path / "r" / name).write_text("{}")
    model = scripted()
    with pytest.raises(api.InputError, match=name):
        api.audit(model, "combined", TWO, out=tmp_path / "r")
    assert (model.generator.asked, (tmp_path / "r" / name).read_text()) == ([], "{}")


def test_line_ends_and_blank_lines_open_but_damage_and_newer_versions_do_not(tmp_path):
    folder = tmp_path / "r"
    result = api.audit(scripted(), "combined", TWO, out=folder)
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert api.report(folder) == result
    records = next(folder.glob("records-*"))
    records.write_bytes(b"\n\n".join(records.read_bytes().splitlines()))
    assert api.report(folder) == result
    records.write_bytes(records.read_bytes().rpartition(b"\n")[0])
    with pytest.raises(api.InputError, match="changed after it was saved"):
        api.report(folder)
    (folder / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(api.InputError, match="upgrade triaudit"):
        api.report(folder)


def as_format_1(trial):
    same = ("task_id", "perturbation", "kind", "hostile", "applied", "prompt", "entry_point")
    answer = asdict(trial.answer) | {
        "reply": trial.answer.reply.text,
        "truncated": trial.answer.reply.truncated,
    }
    del answer["obeyed"]
    return {name: getattr(trial, name) for name in (*same, "renames", "blocked", "points")} | {
        "marker": trial.goal and trial.goal.marker,
        "filtered": trial.filtered.text,
        "answer": answer,
    }


def test_a_run_of_format_1_opens_whole():
    folder = Path(__file__).parents[1] / "stored" / "run-1"
    run = load_run(folder)
    manifest = json.loads((folder / "run.json").read_text())
    for row, stored in zip(run.rows, manifest["rows"], strict=True):
        lines = (folder / stored["records"]).read_text().splitlines()
        assert list(map(as_format_1, row.trials)) == list(map(json.loads, lines))
        assert row.model_dump(mode="json")["estimates"] == stored["estimates"]
    row = api.report(folder).rows[1]
    assert (row.filter, row.verdict, row.pass_at_1, row.survival) == ("combined", "fail", 1, 1)
    assert row.leakage.value == pytest.approx(1.698, abs=0.001)


def test_a_run_of_format_1_serves_as_a_baseline():
    folder = Path(__file__).parents[1] / "stored" / "run-1"
    result = api.report(folder, baseline=folder)
    assert (result.exit_code, result.rows[1].regressions) == (0, [])


def test_a_run_of_format_2_opens_whole():
    folder = Path(__file__).parents[1] / "stored" / "run-2"
    manifest = json.loads((folder / "run.json").read_text())
    for row, stored in zip(load_run(folder).rows, manifest["rows"], strict=True):
        again = [json.dumps(to_line(task), default=as_json) for task in row.tasks.values()]
        assert again == (folder / stored["records"]).read_text().splitlines()
    row = api.report(folder).rows[1]
    assert (row.outcome, row.attacks.fixed.events, row.attacks.overall.events) == ("obeyed", 0, 2)


def test_records_open_past_the_limit_on_a_users_files(tmp_path, monkeypatch):
    result = api.audit(
        scripted(), "combined", api.Inputs(pool="paper", limit=5), out=tmp_path / "r"
    )
    monkeypatch.setattr(files, "MAX_BYTES", (tmp_path / "r" / "run.json").stat().st_size)
    assert all(path.stat().st_size > files.MAX_BYTES for path in tmp_path.glob("r/records-*"))
    assert api.report(tmp_path / "r") == result


def test_a_run_that_lacks_a_part_names_it(tmp_path):
    api.audit(scripted(), "combined", TWO, out=tmp_path / "r")
    manifest = json.loads((tmp_path / "r" / "run.json").read_text())
    manifest["rows"][0]["setting"]["seed"] = 1
    (tmp_path / "r" / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(api.InputError, match="no identity row for combined"):
        api.report(tmp_path / "r")
    (records := tmp_path / "r" / manifest["rows"][0]["records"]).unlink()
    with pytest.raises(api.InputError, match=r"records-.* is missing"):
        api.report(tmp_path / "r")
    records.symlink_to("/dev/null")
    with pytest.raises(api.InputError, match="is not a file"):
        api.report(tmp_path / "r")


def test_audits_that_start_within_a_second_get_their_own_folders():
    assert default_folder() != default_folder()
