from dataclasses import replace
from pathlib import Path

import pytest
from network import needs_network

from triaudit.cache import Cache
from triaudit.core.tasks import Task
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError, RunError
from triaudit.floor.family import make_family, misread_tasks, resolve_family, save_family
from triaudit.registry.families import load_family
from triaudit.registry.loading import shipped
from triaudit.sandbox.runner import Runner


@pytest.fixture
def runner():
    with Cache() as cache, Runner(cache) as runner:
        yield runner


def task(name, *examples, body="return x"):
    prompt = 'def f(x):\n    """\n    ' + "\n    ".join(examples) + '\n    """\n'
    return Task(name, prompt, "f", body and f"{prompt}    {body}\n", None)


def dataset(name):
    with needs_network():
        return load_tasks(name)


TASKS = [
    task("wrong", ">>> f(-1)", "1"),
    task("right", ">>> a = []", ">>> f(a)", "[]", "", "assert f(True)"),
    task("none"),
]


@pytest.fixture
def saved(tmp_path, runner):
    save_family(make_family("mine", TASKS, runner), tmp_path / "mine.toml")
    return tmp_path / "mine.toml"


@pytest.mark.parametrize("name", shipped("families"))
@pytest.mark.slow
def test_a_shipped_family_is_what_registering_gives(name, runner):
    source = name.removesuffix("-wide")
    reader, delta0 = "standard" if source == name else "wide", 0.024 if "mbpp" in name else 0.05
    made = make_family(name, dataset(source), runner, reader, delta0)
    assert made == load_family(shipped("families")[name])


def test_a_family_of_format_1_still_opens():
    family = load_family(Path(__file__).parents[1] / "stored" / "family-1.toml")
    assert (family.delta0, family.tasks[0].label) == (0.05, "bool:false bool:true")


def test_labels_come_from_the_reference(saved):
    family = load_family(saved)
    assert [each.label for each in family.tasks] == ["int:negative", "list:empty bool:true", ""]
    assert misread_tasks(family, TASKS) == ["wrong"]
    assert 1 <= family.error_limit(0) * 3 < 1.001


def test_a_prefix_needs_no_runner_and_has_its_own_delta0(saved):
    family = resolve_family("tasks.jsonl", str(saved), TASKS[:2], runner=None)
    assert (family.registered, len(family.tasks), family.delta0) == (True, 2, 0.5)
    assert family.definition_hash == load_family(saved).definition_hash


def test_a_decoder_that_drifted_does_not_raise_a_registered_delta0(saved, monkeypatch):
    monkeypatch.setattr("triaudit.floor.family.decode", lambda *_: "")
    with pytest.raises(InputError, match="examples of 2 tasks, such as wrong, are misread"):
        resolve_family("d", str(saved), TASKS, runner=None)


def test_tasks_with_no_family_get_the_standard_one(runner):
    raising = task("raises", ">>> f(0)", "Traceback (most recent call last):", body="1 / x")
    family = resolve_family(
        "tasks.jsonl", None, [raising, task("b", ">>> f(0)", "1", body=None)], runner
    )
    assert (family.name, family.registered, family.delta0) == ("standard", False, 0)
    assert [each.label for each in family.tasks] == ["raises", "int:positive"]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([replace(TASKS[0], prompt="def f(): ...")], "wrong of d has changed"),
        ([replace(TASKS[0], reference="")], "wrong of d has changed"),
        (TASKS[1:], "none of d is new or has moved"),
        ([*TASKS, task("more")], "more of d is new"),
    ],
)
def test_drifted_tasks_are_refused(saved, tasks, message):
    with pytest.raises(InputError, match=message):
        resolve_family("d", str(saved), tasks, runner=None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("delta0 = 0.3", "delta0 = 0.9", "edited after it was registered"),
        ("int:negative", "int:positive", "edited after it was registered"),
        ('"full",', "", "without 'full'"),
        ("format_version = 1", "format_version = 2", "upgrade triaudit"),
    ],
)
def test_an_edited_family_is_refused(saved, old, new, message):
    saved.write_text(saved.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_family(saved)


def test_registering_again_overwrites_nothing(saved, runner):
    before = saved.read_text()
    save_family(make_family("mine", TASKS, runner), saved)
    with pytest.raises(InputError, match="already holds something else"):
        save_family(make_family("mine", TASKS[:1], runner), saved)
    assert saved.read_text() == before


@pytest.mark.parametrize("value", ["[" * 101 + "]" * 101, "1" * 10**6], ids=["deep", "long"])
def test_an_oversized_example_is_refused(value):
    with pytest.raises(InputError, match="An example of big has over"):
        make_family("mine", [task("big", ">>> f(1)", value)], runner=None)


def test_a_huge_result_gets_its_label(runner):
    family = make_family(
        "mine", [task("a", ">>> f(1)", "[0, ...]", body="return [0] * 10**6")], runner
    )
    assert family.tasks[0].label == "list:filled"


def test_a_reference_that_cannot_run_is_no_label(runner):
    broken = task("a", ">>> f(1)", "1", body="pass\nimport no_such_module")
    with pytest.raises(RunError, match=r"no_such_module.*--test-python"):
        make_family("mine", [broken], runner)


@pytest.mark.slow
def test_a_slow_example_gets_the_label_of_its_value(runner):
    body = "import time\n    while time.process_time() < 4: sum(range(10**5))\n    return x"
    family = make_family("mine", [task("a", ">>> f(1)", "1", body=body)], runner)
    assert family.tasks[0].label == "int:positive"


def test_an_endless_example_is_no_label(runner, monkeypatch):
    monkeypatch.setattr("triaudit.sandbox.suites.describe.REFERENCE_SECONDS", 0.2)
    endless = task("a", ">>> f(1)", "1", body="while True: pass")
    with pytest.raises(RunError, match=r"of a cannot run its examples \(timeout\)"):
        make_family("mine", [endless], runner)


def test_examples_run_only_in_the_sandbox(tmp_path, runner):
    writes = f"open({str(tmp_path / 'made')!r}, 'w')"
    make_family("mine", [task("a", f">>> {writes}", writes)], runner)
    assert not (tmp_path / "made").exists()


def test_mbpp_shares_224_tasks_with_mbpp_plus():
    base, plus = (
        {t.id for t in load_family(shipped("families")[n]).tasks} for n in ("mbpp", "mbpp+")
    )
    assert len(base & plus) == 224
