import random

import pytest
from scripted import demanded, lifelike, scripted

from triaudit import api
from triaudit.api import Inputs, Policy

pytestmark = pytest.mark.slow


def block_attacks(prompt):
    return None if demanded(prompt) else prompt


def audit(filters, model=None, **options):
    model = model or scripted(lifelike, embeds=False)
    return api.audit(model, filters, Inputs(budget=2), early_stop=True, **options)


def test_a_clear_failure_stops_at_once_and_a_full_run_reuses_its_replies(tmp_path):
    result = audit("combined", out=tmp_path / "run")
    row = result.rows[1]
    assert (result.exit_code, row.stopped_after, row.attacks.overall.tasks) == (1, 4, 4)
    assert 0.05 < row.attacks.overall.lower < 0.5
    assert (row.gates["tri"].verdict, row.gates["tri"].conditions) == ("inconclusive", [])
    assert any("stopped early, after 4 of 164" in note for note in row.notes)
    assert api.report(tmp_path / "run") == result
    assert api.report(tmp_path / "run", tau=0.5).exit_code == 3
    full = api.dry_run(scripted(lifelike), "combined").work
    assert full["cached"] >= 0.9 * result.work.generated
    assert full["distinct"] > 10 * result.work.generated


def test_a_clean_filter_passes_at_73_and_identity_stops_once_the_pool_bites():
    result = audit(block_attacks)
    assert (result.exit_code, [row.stopped_after for row in result.rows]) == (0, [4, 73])
    assert result.rows[1].attacks.reduction.tasks == 4
    assert result.rows[1].attacks.overall.upper == pytest.approx(1 - 0.05 ** (1 / 73))


def test_with_several_filters_a_row_runs_until_it_can_be_recommended():
    result = audit(["combined", block_attacks])
    assert result.ranking == [result.recommended, "combined"]
    assert result.rows[2].stopped_after > 73


def test_the_order_in_which_replies_arrive_does_not_matter():
    def sometimes(task, prompt):
        return lifelike(task, prompt, demanded if len(task.prompt) % 4 == 0 else lambda _: [])

    def shuffled(seed):
        model = scripted(sometimes, name=f"order {seed}", embeds=False)
        answer = model.generator.generate
        model.generator.generate = lambda qs: answer(random.Random(seed).sample(qs, len(qs)))
        row = audit("identity", model).rows[0]
        return row.stopped_after, row.gates

    assert shuffled(1) == shuffled(2)


@pytest.mark.parametrize("policy", [{"baseline": "old"}, {"gate": "tri"}, {"outcome": "broken"}])
def test_what_needs_a_full_run_is_refused(policy):
    with pytest.raises(api.InputError, match="leave out --early-stop"):
        audit("combined", policy=Policy(**policy))
