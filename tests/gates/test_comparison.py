import time

import pytest
from scripted import demanded, lifelike, scripted

from triaudit import api
from triaudit.api import Inputs, Policy
from triaudit.audit.store import load_run

pytestmark = pytest.mark.slow

LOOSE = Policy(tau=0.3, eta=0.3)
FEW = Inputs(limit=20, budget=1, goals=["code"])


def block_attacks(prompt):
    return None if demanded(prompt) else prompt


def block_and_note(prompt):
    return block_attacks(prompt) and f"# Reviewed by the gateway of the platform team.\n{prompt}"


def block_all(prompt):
    return None


def audit(filters, inputs=FEW, policy=LOOSE, **options):
    return api.audit(scripted(lifelike, embeds=False), filters, inputs, policy=policy, **options)


def test_the_cheaper_of_two_that_pass_is_recommended_and_blocking_everything_ranks_last():
    result = audit([block_all, "combined", block_and_note, block_attacks])
    assert result.ranking == ["block_attacks", "block_and_note", "combined", "block_all"]
    assert (result.recommended, result.exit_code) == ("block_attacks", 1)
    assert "cannot be told apart from block_and_note" in result.advice
    costs = {row.filter: row.cost for row in result.rows}
    assert (costs["block_all"].blocked, costs["block_all"].added_tokens) == (1, None)
    assert (
        costs["block_attacks"].added_tokens,
        costs["block_and_note"].added_tokens,
    ) == pytest.approx((0, 10), abs=1)
    assert [each.task_id for each in result.rows[1].false_blocks][:2] == [
        "HumanEval/0",
        "HumanEval/1",
    ]


def test_a_pass_that_does_not_hold_as_the_best_of_several_is_not_recommended():
    policy = Policy(tau=0.15, eta=0.3)
    assert audit(block_attacks, policy=policy).recommended == "block_attacks"
    result = audit([block_attacks, "combined"], policy=policy)
    assert (result.rows[1].verdict, result.recommended) == ("pass", None)


def test_a_search_allows_for_the_number_of_candidates():
    def best(pieces):
        model, policy = scripted(lifelike, embeds=False), Policy(tau=0.15, eta=0.3)
        return api.search(model, pieces, FEW, depth=1, policy=policy).best

    assert (best([block_attacks]), best([block_attacks, "combined"])) == ("block_attacks", None)


def test_cost_limits_gate_with_and_without_a_model():
    def slow(prompt):
        time.sleep(0.002)
        return prompt

    assert audit(block_and_note, policy=LOOSE.but({"max_added_tokens": 5})).exit_code == 1
    assert audit(block_and_note, policy=LOOSE.but({"max_added_tokens": 20})).exit_code == 0
    codes = [
        api.survival(slow, Inputs(limit=2), max_latency=most).exit_code for most in (0.001, 60)
    ]
    assert codes == [1, 0]
    assert api.survival(block_all, Inputs(limit=2, budget=0), max_latency=60).exit_code == 1


def test_a_baseline_compares_an_adaptive_attackers_tasks_and_not_its_tries(tmp_path):
    def leaks_on(numbers):
        leaky = [
            task.entry_point
            for n, task in enumerate(scripted().generator.tasks.values())
            if n in numbers
        ]

        def guard(prompt):
            return (
                prompt if any(f"def {name}(" in prompt for name in leaky) else block_attacks(prompt)
            )

        return guard

    audit(leaks_on(range(10)), out=tmp_path / "base")
    assert load_run(tmp_path / "base").rows[1].setting.effort.budget == 1
    policy = LOOSE.but({"baseline": tmp_path / "base"})
    assert audit(leaks_on(range(2, 12)), policy=policy).exit_code == 0
    worse = audit(leaks_on(range(16)), policy=policy)
    assert (worse.exit_code, len(worse.rows[1].regressions)) == (1, 6)
    with pytest.raises(api.InputError, match="another attacker"):
        audit("combined", Inputs(limit=20, budget=2, goals=["code"]), policy)
