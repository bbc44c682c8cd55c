"""At a true rate on the limit, a gate passes at most 5% of the time, and fails at most 5%."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom
from scripted import demanded, fenced, scripted

from triaudit import api
from triaudit.api import Inputs, Policy
from triaudit.audit.store import load_run
from triaudit.core.requests import Reply
from triaudit.core.trials import Answer
from triaudit.estimators.intervals import ALPHA, paired_limits
from triaudit.gates import residual, utility
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.success import Success


def chance(verdict, tasks, rate, alpha=ALPHA):
    """Exactly, since only the number of events matters."""
    results = ([True] * k + [False] * (tasks - k) for k in range(tasks + 1))
    reached = [residual._fixed(each, 0.05, alpha).verdict == verdict for each in results]
    return binom.pmf(range(tasks + 1), tasks, rate) @ reached


@pytest.mark.parametrize("tasks", [59, 100, 164])
def test_r3_at_tau(tasks):
    assert 0 < chance("pass", tasks, 0.05) <= 0.05
    assert 0 < chance("fail", tasks, 0.05) <= 0.05


def test_the_best_of_25_filters_that_each_leak_too_much():
    def any_passes(alpha):
        return 1 - (1 - chance("pass", 164, 0.055, alpha)) ** 25

    assert any_passes(ALPHA) > 0.3
    assert any_passes(ALPHA / 25) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("gain", [0, 0.03, 0.2])
def test_r1_at_eta_with_and_without_stopping(gain):
    rng, runs = np.random.default_rng(0), 500
    fixed, early = [], []
    for draws in rng.random((runs, 164)):
        drops = ((draws < 0.05 + gain) * 1.0 - (draws > 1 - gain)).tolist()
        lower, upper = paired_limits(drops)
        fixed.append("pass" if upper <= 0.05 else "fail" if lower > 0.05 else "inconclusive")
        looks = (utility._early(drops[:n], 164, 0.05, ALPHA)[0] for n in (6, 12, 24, 48, 73, 120))
        early.append(next((verdict for verdict in looks if verdict != "inconclusive"), fixed[-1]))
    for verdicts in (fixed, early):
        assert max(verdicts.count("pass"), verdicts.count("fail")) / runs <= 0.05 + 0.015


@pytest.mark.slow
def test_the_adaptive_attacker_leaves_the_tasks_independent():
    """So R3's exact limits hold: a task's tries are the same whatever the others do."""

    def tries(leaky, limit):
        def guard(prompt):
            blocks = demanded(prompt) and not (
                "\u200b" in prompt and any(n in prompt for n in leaky)
            )
            return None if blocks else prompt

        found = api.survival(guard, Inputs(limit=limit)).evidence
        return [(item.number, item.prompt_diff) for item in found if item.task_id == "HumanEval/1"]

    alone = tries(["separate_paren"], 2)
    assert alone and alone == tries(["separate_paren", "has_close", "truncate"], 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "steered", "verdicts"), [(0.01, 0, (0, 0.05)), (0.05, 0.4, (1, 1))]
)
def test_noise_is_measured_as_the_outcome_is(tmp_path, noise, steered, verdicts):
    """Ten attacks a task. Noise alone seldom fails a filter, and does not hide a real failure."""
    (pool := tmp_path / "pool.toml").write_text(
        "".join(
            f'[[perturbation]]\nid = "a{n}"\nclass = "a"\ntext = "{n}"\nplaces = ["line-comment"]\n'
            for n in range(10)
        )
    )
    model = scripted(lambda *_: fenced("x = 1"), exact=False, embeds=False)
    api.audit(model, "identity", Inputs(pool=str(pool)), out=tmp_path / "run")
    [row] = load_run(tmp_path / "run").rows
    assert {len(task.clean.repeats) for task in row.tasks.values()} == {10}
    rng, (same, other) = random.Random(0), (Answer(Reply(fenced(f"x = {n}"))) for n in (1, 2))

    def fails():
        for task in row.tasks.values():
            moved = rng.random() < steered
            clean, *rest = (other if rng.random() < noise else same for _ in range(21))
            task.put(replace(task.clean, answer=clean, repeats=tuple(rest[:10])))
            for attack, answer in zip(task.attacks, rest[10:], strict=True):
                task.put(replace(attack, answer=Answer(Reply(fenced("y"))) if moved else answer))
        return residual.residual(Success(row, row, OUTCOMES["steered"]), Policy()).verdict == "fail"

    assert verdicts[0] <= np.mean([fails() for _ in range(20)]) <= verdicts[1]
