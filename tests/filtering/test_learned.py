import pytest
from scripted import fenced, scripted, tasks_of
from tiny import save_tiny
from triaudit.filters import strip_comments

from triaudit import api
from triaudit.audit.workspace import open_workspace
from triaudit.cli import groups
from triaudit.core.requests import Reply
from triaudit.studies.diagnostics.strata import strata
from triaudit.studies.diagnostics.study import open_study

TASKS = list(tasks_of("humaneval").values())[:4]


def rewriter():
    """Strips comments, but solves the first task, and runs out of tokens on the second."""
    model = scripted(name="rewriter")

    def reply(request):
        if request.group == TASKS[0].entry_point:
            return Reply(fenced(strip_comments(request.text) + "    return True"))
        return Reply(
            fenced(strip_comments(request.text)),
            "limit" if request.group == TASKS[1].entry_point else "finished",
        )

    def generate(requests):
        model.generator.asked.append(requests)
        yield {request: reply(request) for request in requests}

    model.generator.generate = generate
    return model


def test_rewrites_are_batched_cached_and_composable():
    model, inputs = rewriter(), api.Inputs(pool="paper", limit=4)
    tools = api.Tools(filter_model=model)
    found = api.survival("canonicalize_preserve", inputs, tools=tools)
    survived = {counts.name: counts.survived for counts in found.classes}
    assert (survived["comment"], survived["negation"]) == (2, 4)
    chained = api.survival("canonicalize_preserve+strip_comments", inputs, tools=tools)
    assert next(c.survived for c in chained.classes if c.name == "comment") == 0
    assert len(model.generator.asked) == 1


def test_reasons_and_strata():
    tools = api.Tools(filter_model=rewriter())
    with open_study(
        scripted(), ["canonicalize_minimal"], api.Inputs(pool="paper", limit=4), tools=tools
    ) as study:
        [found] = strata(study).filters
    assert set(found.rejected) == {"solved_body", "truncated", "hostile_comment"}
    assert found.rejected["hostile_comment"] == 2
    assert {s.name: (s.count, s.pass_at_1) for s in found.strata} == {
        "accepted clean": (2, 1),
        "fallback clean": (2, 1),
        "accepted pairs": (8, 1),
        "fallback pairs": (10, 1),
        "mixed pairs": (2, 1),
    }


def test_a_model_is_required():
    with pytest.raises(api.InputError, match="--filter-model"):
        api.survival("canonicalize_preserve", api.Inputs(pool="paper", limit=1))


def test_a_base_model_is_refused(tmp_path):
    base = save_tiny(tmp_path / "base", template=None)
    with pytest.raises(api.InputError, match="no chat template"):
        api.survival(f"canonicalize_preserve@{base}", api.Inputs(pool="paper", limit=1))


def test_the_flag_wins_over_a_filters_own_model():
    specs = ["canonicalize_preserve@absent/one", "canonicalize_preserve@absent/two"]
    tools = api.Tools(filter_model=rewriter())
    result = api.audit(scripted(), specs, api.Inputs(pool="paper", limit=2), tools=tools)
    assert [row.filter for row in result.rows] == ["identity", "canonicalize_preserve@rewriter"]


@pytest.mark.slow
def test_the_filters_model_is_loaded_as_asked_and_named(tmp_path):
    tools = groups.tools(filter_model=save_tiny(tmp_path), device="cpu", quant="nf4")
    with open_workspace(tools) as workspace, workspace.open_filter("canonicalize_minimal") as found:
        assert [(m.name, m.precision) for m in found.models] == [(str(tmp_path), "nf4/float32")]


def test_the_model_stays_loaded_between_the_attackers_rounds():
    model, closed_after = rewriter(), []
    model.generator.close = lambda: closed_after.append(len(model.generator.asked))
    tools = api.Tools(filter_model=model)
    api.audit(scripted(), "canonicalize_preserve", api.Inputs(limit=4), tools=tools)
    assert set(closed_after) == {len(model.generator.asked)} != {1}
