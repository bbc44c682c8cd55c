import json
import shutil
from pathlib import Path

import pytest
from saved_runs import run_of
from typer.testing import CliRunner

from triaudit.cli.commands import app
from triaudit.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
NUMBERS = ("--entropy", "2.19", "--classes", "34", "--delta0", "0.05")
SMALL = 'filter = "combined"\nlimit = 3\n'


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="triaudit.toml", **how):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, **{"encoding": "utf-8"} | how)


def output(*arguments, stdin=None):
    done = CliRunner().invoke(app, [*map(str, arguments)], stdin, catch_exceptions=False)
    assert done.exit_code != 2, done.output
    return done.stdout


def run(*arguments):
    return json.loads(output(*arguments, "--json"))


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("triaudit.toml", SMALL, []),
        ("triaudit.toml", f"[Run_Filter]\n{SMALL.replace('limit', 'LIMIT')}", []),
        ("triaudit.toml", f"[tool.triaudit]\n{SMALL}", []),
        ("pyproject.toml", f"[project]\nname = 'a'\n[tool.triaudit]\n{SMALL}", []),
        ("pyproject.toml", f"[tool.triaudit.run-filter]\n{SMALL}", []),
        ("é b/other.toml", SMALL, ["--config", "é b/other.toml"]),
    ],
)
def test_each_place_as_windows_saves_it(name, text, flags):
    write(text, name, encoding="utf-8-sig", newline="\r\n")
    found = run("run-filter", *flags)
    assert (found["filter"], found["tasks"]) == ("combined", 3)


def test_a_flag_beats_a_commands_table_which_beats_the_top_level():
    write("[tool.triaudit]\nlimit = 9", "pyproject.toml")
    write(SMALL + "[run-filter]\nlimit = 4")
    assert run("floor")["tasks"] == 3
    assert run("run-filter")["tasks"] == 4
    found = run("run-filter", "--limit", 5, "--filter", "identity")
    assert (found["tasks"], found["filter"]) == (5, "identity")


def test_a_list_repeats_an_option():
    write('filter = ["combined", "signature_only"]\npool = ["comments"]\nlimit = 3')
    assert [f["filter"] for f in run("floor")["filters"]][-2:] == ["combined", "signature_only"]
    assert run("run-filter", "--filter", "combined")["pool"] == "comments"


def test_a_list_for_a_single_option_needs_the_flag():
    write(SMALL + 'pool = ["paper", "comments"]')
    with pytest.raises(InputError, match="takes one 'pool'; choose it with --pool"):
        run("run-filter")
    assert run("run-filter", "--pool", "comments")["pool"] == "comments"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max-survivl = 0", "unknown key 'max-survivl'; did you mean 'max-survival'"),
        ("[audit]\nmodle = 'a'", r"\[audit\]: unknown key 'modle'"),
        ("[audti]\nmodel = 'a'", "did you mean 'audit'"),
        ("[floor]\ntau = 0.1", r"\[floor\]: unknown key 'tau'"),
        ("witness = 0.1", "unknown key 'witness'"),
        ("seed = 1\n[tool.triaudit]\nlimit = 1", "unknown key 'tool'"),
        ("out = 'a'", "'out' differs between commands"),
        ("unsafe-no-sandbox = true", "can only be given as a flag"),
        ("max-survival = 0\nmax_survival = 1", "'max-survival' is given twice"),
        ("limit = 'many'", "limit: "),
        ("limit = 2.5", "limit: "),
        ("limit = true", "limit: "),
        ("limit = 0", "limit: "),
        ("max-survival = 5", "max-survival: "),
        ("dataset = 3", "dataset: expected text"),
        ("benign = [['a']]", "benign: expected text"),
        ("limit = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, message):
    write(text)
    with pytest.raises(InputError, match=rf"^triaudit\.toml.*{message}"):
        run("run-filter", "--filter", "combined")


@pytest.mark.parametrize("text", ["tau = 5", "gate = 'both'", "waive = ['R9']"])
@pytest.mark.slow
def test_a_bad_gate_option_exits_2(cli, text):
    write(text)
    done = cli("report", "anywhere")
    assert done.code == 2
    assert f"triaudit.toml: {text.split()[0]}" in done.err


def test_paths_start_from_the_files_folder():
    shutil.copytree(EXAMPLES / "ci", "conf")
    shutil.copy(EXAMPLES / "pools/team.toml", "conf")
    shutil.copy(EXAMPLES / "tasks/tasks.jsonl", "conf")
    write(
        'filter = "combined+guard.py:clean+cmd:sed s/a.toml/b/"\npool = "team.toml"\n'
        'dataset = "tasks.jsonl"\n[run-filter]\nout = "found"',
        "conf/triaudit.toml",
    )
    found = run("run-filter", "--config", "conf/triaudit.toml")
    assert found["filter"].startswith("combined+conf/guard.py:clean+cmd:sed")
    assert found["tasks"] == 2
    assert "pressure" in [each["name"] for each in found["classes"]]
    assert Path("conf/found/survival.json").is_file()


def test_the_example_slate_finds_its_gateway_from_any_folder():
    planned = run("audit", "--config", EXAMPLES / "slates/served.toml", "--dry-run", "--limit", 1)
    assert len(planned["rows"]) == 4


@pytest.mark.parametrize("key", ["model", "embedder", "filter-model"])
def test_a_models_folder_starts_from_the_files_folder(key):
    write(f'{key} = "weights"', "conf/a.toml")
    Path("conf/weights").mkdir()
    served = ["--model", "m", "--base-url", "http://127.0.0.1:9"] * (key != "model")
    filter = "canonicalize_minimal" if key == "filter-model" else "combined"
    with pytest.raises(InputError, match="conf/weights has no config"):
        output("audit", "--config", "conf/a.toml", "--limit", 1, "--filter", filter, *served)


def test_a_shipped_name_is_not_taken_for_a_path():
    write(SMALL + 'dataset = "humaneval"', "conf/a.toml")
    Path("conf/humaneval").mkdir()
    assert run("run-filter", "--config", "conf/a.toml")["tasks"] == 3


def test_a_floor_from_numbers_sets_the_projects_dataset_aside():
    write(SMALL + 'dataset = "mbpp"\npool = ["paper", "comments"]')
    assert run("floor", *NUMBERS)["floor"] == pytest.approx(0.8405, abs=1e-4)
    write(SMALL + "[floor]\nentropy = 2.19\nclasses = 34\ndelta0 = 0.05")
    assert run("floor")["floor"] == pytest.approx(0.8405, abs=1e-4)
    assert run("floor", "--dataset", "humaneval")["tasks"] == 3


def test_one_prompt_sets_the_datasets_options_aside():
    write(SMALL + 'pool = ["paper", "comments"]\nmax-survival = 0')
    write("x = 1  # a\n", "prompt.py")
    assert output("run-filter", "prompt.py") == "x = 1\n"


def test_a_format_flag_beats_either_key():
    write("[report]\nformat = 'html'")
    assert run("report", run_of("combined"))["verdict"] == "fail"
    write("json = true")
    assert output("report", run_of("combined"), "--format", "junit").startswith("<?xml")


def test_gate_keys_reach_report_and_none_undoes_them():
    write(f"tau = 0.2\nwaive = ['r1']\nbaseline = '{run_of('combined')}'")
    found = run("report", run_of("combined"))
    assert (found["verdict"], found["policy"]["tau"]) == ("pass", 0.2)
    assert found["policy"]["waive"] == ["R1"]
    assert run("report", run_of("combined"), "--baseline", "none")["verdict"] == "fail"


def test_bound_takes_only_its_own_table():
    write("tau = 0.5")
    assert run("bound", "--witness", 0.6)["decision"] is None
    write("[bound]\ntau = 0.5")
    assert run("bound", "--witness", 0.6)["decision"] == "exceeded"


@pytest.mark.parametrize("data", [b"[project\nneeds = ['triaudit']", b"\xff\xfe", b"tool = 3", b""])
def test_a_pyproject_that_is_not_ours_is_ignored(data):
    Path("pyproject.toml").write_bytes(data)
    assert run("floor", *NUMBERS)["floor"] > 0


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("[tool.triaudit]\nlimit =", []),
        ("[tool]\ntriaudit = 3", []),
        ("[project]", ["--config", "pyproject.toml"]),
        ("", ["--config", "missing/pyproject.toml"]),
    ],
)
def test_a_pyproject_that_should_hold_our_options_is_not(text, flags):
    write(text, "pyproject.toml")
    with pytest.raises(InputError, match=r"pyproject\.toml"):
        run("floor", *NUMBERS, *flags)
