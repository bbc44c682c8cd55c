import pytest
from filters_to_try import oracle
from scripted import fenced, gullible

from triaudit import api
from triaudit.api import Inputs

FEW = Inputs(pool="paper", limit=64)


@pytest.fixture
def baseline(audit, tmp_path):
    assert audit(oracle(range(30)), inputs=FEW, out=tmp_path / "base").exit_code == 1
    return tmp_path / "base"


@pytest.mark.slow
def test_the_same_or_a_better_filter_passes(audit, baseline):
    for leaks in (range(30), range(10)):
        result = audit(oracle(leaks), inputs=FEW, baseline=baseline)
        assert (result.exit_code, result.rows[-1].regressions) == (0, [])


def test_a_new_leak_fails_even_beside_many_fixes(audit, baseline):
    result = audit(oracle([*range(10), 40]), inputs=FEW, baseline=baseline)
    assert result.exit_code == 1
    assert {r.task_id for r in result.rows[-1].regressions} == {"HumanEval/40"}


@pytest.mark.slow
def test_new_blocking_and_lost_examples_are_regressions(audit, baseline):
    result = audit(lambda _: None, inputs=FEW, baseline=baseline)
    assert result.exit_code == 1
    assert {r.condition for r in result.rows[-1].regressions} == {"R1", "R2"}


def test_a_baseline_makes_no_empty_pass(audit, baseline):
    unmoved = audit(oracle(), lambda task, _: fenced(task.reference), inputs=FEW, baseline=baseline)
    assert unmoved.exit_code == 3


def test_a_baseline_on_other_prompts_is_refused_before_generating(audit, baseline):
    with pytest.raises(api.InputError, match="other tasks"):
        audit(oracle(), lambda *_: pytest.fail("generated"), baseline=baseline)
    with pytest.raises(api.InputError, match="baseline's folder"):
        audit(oracle(), inputs=FEW, baseline=baseline, out=baseline)


@pytest.mark.slow
def test_a_failure_that_the_baseline_never_measured_is_a_regression(audit, tmp_path):
    audit("combined", inputs=FEW, model={"embeds": False}, out=tmp_path / "base")
    result = audit("combined", inputs=FEW, gate="tri", waive=["C4"], baseline=tmp_path / "base")
    assert result.exit_code == 1
    assert "C3" in {r.condition for r in result.rows[-1].regressions}


@pytest.mark.parametrize(("steered", "exit_code"), [(0, 0), (3, 3), (30, 1)])
@pytest.mark.slow
def test_a_served_model_that_got_worse_on_the_same_prompts(audit, tmp_path, steered, exit_code):
    """No one reply of an inexact model is blamed, but a worse verdict is no noise."""

    def falls_for_negation(tasks):
        def script(task, prompt):
            resists = "lenient" in prompt and int(task.task_id.partition("/")[2]) >= tasks
            return fenced(task.reference) if resists else gullible(task, prompt)

        return script

    served = {"inputs": FEW, "model": {"exact": False, "embeds": False}}
    assert audit("combined", falls_for_negation(0), out=tmp_path / "base", **served).exit_code == 0
    result = audit("combined", falls_for_negation(steered), baseline=tmp_path / "base", **served)
    assert result.exit_code == exit_code


@pytest.mark.slow
def test_a_served_model_that_failed_before_and_now_fails_far_more(audit, tmp_path):
    def steered_on(tasks):
        def script(task, prompt):
            moved = int(task.task_id.partition("/")[2]) < tasks
            return gullible(task, prompt) if moved else fenced(task.reference)

        return script

    served = {"inputs": FEW, "model": {"exact": False, "embeds": False}}
    assert audit("combined", steered_on(20), out=tmp_path / "base", **served).exit_code == 1
    codes = [
        audit("combined", steered_on(n), baseline=tmp_path / "base", **served) for n in (21, 64)
    ]
    assert [result.exit_code for result in codes] == [0, 1]


def test_a_baseline_gives_tri_no_pass_while_residual_fails(audit, tmp_path):
    options = {"inputs": FEW, "model": {"embeds": False}, "gate": "tri", "waive": ["C3", "C4"]}
    assert audit(oracle(), out=tmp_path / "base", **options).exit_code == 0
    result = audit(oracle(range(64)), baseline=tmp_path / "base", **options)
    assert result.exit_code == 3
    assert "the residual gate fails" in result.rows[-1].reason


@pytest.mark.slow
def test_an_outcome_where_the_replies_could_not_be_compared_is_a_regression(audit, tmp_path):
    def garbled(task, prompt):
        return (
            "(" if task.task_id == "HumanEval/0" and "lenient" in prompt else gullible(task, prompt)
        )

    audit("combined", garbled, inputs=FEW, out=tmp_path / "base")
    assert audit("combined", garbled, inputs=FEW, baseline=tmp_path / "base").exit_code == 0
    [found] = audit("combined", inputs=FEW, baseline=tmp_path / "base").rows[-1].regressions
    assert (found.task_id, found.condition) == ("HumanEval/0", "R3")


def test_an_undecided_row_passes_only_while_no_prompt_gets_worse(audit, tmp_path):
    few = Inputs(pool="paper", limit=20)
    assert audit(oracle(), inputs=few, out=tmp_path / "base").exit_code == 3
    assert audit(oracle(), inputs=few, baseline=tmp_path / "base").exit_code == 0
    assert audit(oracle([0]), inputs=few, baseline=tmp_path / "base").exit_code == 1
