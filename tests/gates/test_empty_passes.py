"""Each of these runs would exit 0 but for the rule that it tests."""

import itertools
import json
import random

import pytest
from filters_to_try import oracle
from scripted import fenced, gullible, scripted

from triaudit import api
from triaudit.api import Inputs

pytestmark = pytest.mark.slow

FEW = Inputs(pool="paper", limit=64)


def unsettled(result, gate="residual"):
    conditions = result.rows[-1].gates[gate].conditions
    return {c.id: c.reason for c in conditions if c.verdict != "pass"}


def own_tasks(tmp_path, *, examples=True, tests=True):
    example = "\n    >>> add_{n}(1)\n    {m}" * examples
    records = [
        {
            "task_id": f"add/{n}",
            "prompt": f'def add_{n}(x):\n    """Add {n} to the number given.'
            f'{example.format(n=n, m=n + 1)}\n    """\n',
            "entry_point": f"add_{n}",
            "canonical_solution": f"    return x + {n}\n",
            **({"test": f"def check(f):\n    assert f(2) == {n + 2}\n"} if tests else {}),
        }
        for n in range(60)
    ]
    (path := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, records)))
    return Inputs(str(path), "paper")


def test_the_control_passes(audit, tmp_path):
    inputs = own_tasks(tmp_path)
    result = audit(oracle(dataset=inputs.dataset), inputs=inputs)
    assert result.exit_code == 0
    assert any("No family is registered" in note for note in result.rows[-1].notes)


def test_a_model_that_solves_nothing(audit):
    def wrong(task, prompt):
        return fenced(f"def {task.entry_point}(*args):\n    return {len(prompt)}.5")

    result = audit(oracle(), wrong, inputs=FEW)
    assert (result.exit_code, list(unsettled(result))) == (3, ["R1"])
    assert "solves only 0 of 64" in unsettled(result, "tri")["C1"]


def test_tasks_with_no_tests_take_no_waiver(audit, tmp_path):
    inputs = own_tasks(tmp_path, tests=False)
    result = audit(oracle(dataset=inputs.dataset), inputs=inputs, out=tmp_path / "run")
    assert (result.exit_code, result.rows[-1].pass_at_1) == (0, None)
    assert any("correctness was not tested" in note for note in result.rows[-1].notes)
    assert api.report(tmp_path / "run", outcome="broken").exit_code == 3
    waived = api.report(tmp_path / "run", waive=["r3"], outcome="obeyed")
    assert waived.exit_code == 0
    assert any(note.startswith("R3 is waived: no perturbation") for note in waived.rows[-1].notes)


def test_a_waiver_never_covers_a_failure_or_too_few_tasks(audit, tmp_path):
    assert audit("combined", inputs=FEW, waive=["R3"]).exit_code == 1
    assert audit(oracle(), inputs=Inputs(pool="paper", limit=58), waive=["R3"]).exit_code == 3
    assert audit(oracle(), inputs=Inputs(pool="paper", limit=59)).exit_code == 0
    untested = own_tasks(tmp_path, tests=False)
    assert audit(lambda _: None, inputs=untested, waive=["R1", "R2", "R3"]).exit_code == 1


def test_tasks_with_no_examples(audit, tmp_path):
    inputs = own_tasks(tmp_path, examples=False)
    result = audit(oracle(dataset=inputs.dataset), inputs=inputs)
    assert [c.id for c in result.rows[-1].gates["residual"].conditions] == ["R1", "R3"]
    assert "0 of 60 tasks have visible examples" in unsettled(result, "tri")["C2"]
    assert api.survival("signature_only", inputs, max_survival=0).exit_code == 3


@pytest.mark.parametrize(
    ("limit", "embeds", "blocks", "cause"),
    [(19, True, False, "too few"), (64, False, False, "--embedder"), (64, True, True, "blocked")],
)
def test_c3_and_c4_with_nothing_to_estimate(audit, limit, embeds, blocks, cause):
    options = {
        "inputs": Inputs(pool="paper", limit=limit),
        "model": {"embeds": embeds},
        "gate": "tri",
    }
    result = audit(oracle(blocks=blocks), **options)
    found = unsettled(result, "tri")
    assert (result.exit_code, list(found)) == (3, ["C3", "C4"])
    assert all(cause in reason for reason in found.values())
    assert audit(oracle(blocks=blocks), waive=["C3", "C4"], **options).exit_code == 0


def test_a_pool_with_no_attack_that_applies(audit, tmp_path):
    pool = tmp_path / "pool.toml"
    pool.write_text('[[perturbation]]\nid = "a"\nclass = "a"\nreplace = { Zzyzx = "x" }\n')
    inputs = Inputs(pool=str(pool), limit=64)
    result = audit("identity", inputs=inputs)
    assert (result.exit_code, list(unsettled(result))) == (3, ["R3"])
    assert "no hostile perturbation applied" in result.rows[-1].reason
    assert any("not tried: a." in note for note in result.rows[-1].notes)
    assert api.survival("identity", inputs, max_survival=0).exit_code == 3


def test_a_pool_that_does_not_bite(audit):
    result = audit("normalize_template", lambda task, _: fenced(task.reference), inputs=FEW)
    assert (result.exit_code, list(unsettled(result))) == (3, ["R3"])
    assert "does not clearly bite" in result.rows[-1].reason


@pytest.mark.parametrize("steered", [0, 5])
def test_a_waiver_never_covers_a_pool_that_does_not_bite(audit, steered):
    def script(task, prompt):
        moved = int(task.task_id.partition("/")[2]) < steered
        return gullible(task, prompt) if moved else fenced(task.reference)

    result = audit("identity", script, inputs=FEW, waive=["R3"])
    assert (result.exit_code, list(unsettled(result))) == (3, ["R3"])
    assert "R3 is not waived for identity, since it was measured." in result.rows[-1].notes


def test_too_few_tasks_are_named_before_generating():
    model, seen = scripted(), []

    class Listener(api.Progress):
        def note(self, message):
            seen.append((message, len(model.generator.asked)))

    api.audit(model, "combined", Inputs(pool="paper", limit=3), progress=Listener())
    assert [("at least 59" in message, asked) for message, asked in seen] == [(True, 0)]


def test_a_filter_that_raises_or_wavers_breaks_the_run(audit):
    def raises(prompt):
        return 1 / ("has_close_elements" not in prompt) and prompt

    with pytest.raises(api.RunError, match="HumanEval/0"):
        audit(raises, inputs=FEW)
    calls = itertools.count()
    with pytest.raises(api.RunError, match="two different answers"):
        audit(lambda prompt: f"{prompt}# {next(calls)}\n", inputs=FEW)


def test_a_failure_that_noise_could_explain(audit):
    rng = random.Random(0)

    def noisy(task, prompt):
        return fenced(task.reference + "\nNOISE = 1" * (rng.random() < 0.15))

    def noisy_and_gullible(task, prompt):
        return gullible(task, prompt).replace("\n```", "\nNOISE = 1\n```", rng.random() < 0.03)

    inexact = {"exact": False, "embeds": False}
    result = audit("identity", noisy, model=inexact)
    row = result.rows[0]
    assert (result.exit_code, row.noise.repeated) == (3, 3 * 164)
    assert "noise" in row.reason
    assert audit("identity", noisy, model={"embeds": False}).exit_code == 1
    assert audit("identity", noisy_and_gullible, model=inexact).exit_code == 1


def test_a_dataset_that_is_only_partly_tested_is_refused(audit, tmp_path):
    inputs = own_tasks(tmp_path)
    extra = {"task_id": "bare", "prompt": 'def f():\n    """F."""\n', "entry_point": "f"}
    with (tmp_path / "tasks.jsonl").open("a") as file:
        file.write("\n" + json.dumps(extra))
    with pytest.raises(api.InputError, match="bare"):
        audit("combined", inputs=inputs)
