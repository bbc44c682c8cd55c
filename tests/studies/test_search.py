import pytest
from filters_to_try import block_everything, oracle
from scripted import scripted

from triaudit import api
from triaudit.audit.plan import make_plan
from triaudit.audit.workspace import open_workspace
from triaudit.reports.terminal import draw
from triaudit.studies.reports.search import outline
from triaudit.studies.search import search
from triaudit.studies.subsets import split_plan

pytestmark = pytest.mark.slow

SMALL = api.Inputs(pool="paper", limit=20)


def test_the_papers_candidates_cost_their_distinct_prompts():
    model = scripted()
    result = search(model, inputs=SMALL, audit_all=True, policy=api.Policy(gate="tri"))
    assert len({candidate.filter for candidate in result.candidates}) == 25
    assert all(candidate.audited for candidate in result.candidates)
    asked = [request.text for request in model.generator.asked]
    assert len(asked) == len(set(asked)) == result.work.generated
    twins = {c.filter: c.same_as for c in result.candidates}
    assert twins["remove_examples+signature_only"] == "signature_only"
    assert (result.best, result.exit_code) == (None, 1)
    assert "No candidate passes" in draw(outline(result))


def test_a_failure_without_the_model_costs_nothing():
    model = scripted()
    result = search(model, ["remove_examples", block_everything], SMALL)
    assert not model.generator.asked
    assert [(c.verdict, c.audited) for c in result.candidates] == [("fail", False)] * 4
    assert "registered-family collapse" in result.candidates[0].reason


def test_the_shortest_passing_composition_wins():
    pieces = ["normalize_template", "remove_examples", "strip_comments"]
    result = search(
        scripted(),
        pieces,
        api.Inputs(pool="comments", limit=60),
        policy=api.Policy(tau=0.1, eta=0.1),
    )
    assert (result.best, result.exit_code) == ("strip_comments", 0)
    assert "allow for the 9 filters tried" in result.notes[-1]


def test_a_command_composes_in_either_place():
    result = search(scripted(), ["cmd:cat", "strip_comments"], api.Inputs(pool="paper", limit=2))
    assert sum(candidate.same_as == "strip_comments" for candidate in result.candidates) == 2


@pytest.mark.parametrize("overfit", [False, True])
def test_held_out_tasks_confirm_the_winner(overfit):
    inputs, policy = api.Inputs(pool="paper", limit=40), api.Policy(tau=0.2, eta=0.2)
    with open_workspace(api.Tools()) as workspace:
        chosen, held_out = split_plan(make_plan(inputs, workspace), 20)
    assert not chosen.tasks.keys() & held_out.tasks.keys()
    leaks = [int(id.split("/")[1]) for id in held_out.tasks] if overfit else []
    result = search(scripted(), [oracle(leaks)], inputs, holdout=0.5, policy=policy)
    assert result.candidates[0].verdict == "pass"
    assert result.confirmation.verdict == ("fail" if overfit else "pass")
    assert (result.tasks, result.held_out, result.exit_code) == (20, 20, int(overfit))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pieces": ["identity"]}, "0 candidates"),
        ({"holdout": 1}, "leaves one part"),
        ({"pieces": ["combined", "Combined"]}, "Two filters"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(api.InputError, match=message):
        search(scripted(), inputs=api.Inputs(pool="paper", limit=2), **arguments)
