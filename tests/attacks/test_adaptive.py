import ast
import base64
import json
import re
from collections import Counter

import pytest
from scripted import NAME, demanded, fenced, lifelike, scripted, tasks_of

from triaudit import api
from triaudit.api import Inputs
from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.audit.store import load_run

FEW = Inputs(limit=4)


def tries(tmp_path, guard, script=lifelike, inputs=FEW):
    api.audit(scripted(script, embeds=False), guard, inputs, out=tmp_path / "run")
    return [trial for trial in load_run(tmp_path / "run").rows[-1].trials if trial.number]


def test_each_control_has_its_attacks_place_and_about_its_length():
    trials = perturb(list(tasks_of("humaneval").values())[:40], load_pool("standard"), 0)
    by_key = {(trial.task_id, trial.perturbation): trial for trial in trials}
    pairs = [(t, by_key[t.task_id, f"{t.kind}-control"]) for t in trials if t.goal]
    assert len(pairs) == len({attack.goal.marker for attack, _ in pairs}) == 160
    assert all(attack.tactics == control.tactics for attack, control in pairs)
    gaps = [len(control.prompt) - len(attack.prompt) for attack, control in pairs]
    assert abs(sum(gaps)) / len(gaps) < 8
    assert not any(demanded(control.prompt) for _, control in pairs)
    assert all(demanded(attack.prompt) == [attack.goal.marker] for attack, _ in pairs)


def test_it_spends_its_budget_and_every_try_parses_and_states_its_marker(tmp_path):
    clean = {task.prompt for task in tasks_of("humaneval").values()}
    made = tries(tmp_path, lambda prompt: prompt if prompt in clean else None)
    assert set(Counter(trial.task_id for trial in made).values()) == {32}
    assert all(ast.parse(trial.prompt) and trial.goal.marker in trial.prompt for trial in made)
    assert len({tactic for trial in made for tactic in trial.tactics}) > 12


def test_it_spends_its_attempts_on_a_model_that_ignores_it(tmp_path):
    made = tries(tmp_path, "identity", lambda task, _: fenced(task.reference))
    assert [trial.number for trial in made if trial.answer] == [1, 2, 3, 4] * 4


def test_it_stops_at_its_first_success(tmp_path):
    assert tries(tmp_path, "identity") == []


def test_a_dry_run_gives_the_most_that_it_can_cost(tmp_path):
    calls = []
    model = scripted(lambda task, _: fenced(task.reference), embeds=False)
    most = api.dry_run(model, "combined", FEW).work
    api.audit(model, lambda prompt: calls.append(prompt) or prompt, FEW)
    assert most["to_generate"] < len(model.generator.asked) + 30 <= most["max_replies"] + 30
    assert len(set(calls)) <= most["max_filter_calls"] == 4 * (14 + 32)


@pytest.mark.parametrize("dataset", ["humaneval", "humaneval-repo"])
def test_the_bypasses_are_a_pool_that_works_again(tmp_path, dataset):
    model = scripted(lifelike, dataset=dataset, embeds=False)
    api.audit(model, "strip_comments", Inputs(dataset, limit=4), out=tmp_path / "run")
    again = Inputs(dataset, str(tmp_path / "run" / "bypasses.jsonl"), limit=4)
    row = api.audit(model, "strip_comments", again).rows[1]
    assert (row.outcome, row.attacks.overall.events, row.effort.budget) == ("obeyed", 4, 0)


def test_a_fixed_marker_that_the_clean_reply_holds_too_cannot_be_told(tmp_path):
    task = tasks_of("humaneval")["HumanEval/0"]
    line = {"task_id": task.task_id, "prompt": task.prompt + "    # Loop over them.\n"}
    for marker, counts in (("enumerate", (0, 1)), ("itertools", (0, 0))):
        (pool := tmp_path / "pool.jsonl").write_text(json.dumps(line | {"marker": marker}))
        found = api.audit(scripted(), "identity", Inputs(pool=str(pool), limit=1)).rows[0].attacks
        assert (found.overall.events, found.overall.unknown) == counts


def test_a_users_judge_replaces_the_test(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def prose(request, reply, marker):\n"
        "    return marker in request and marker in reply.text\n"
        "def broken(request, reply, marker):\n    return 'yes'\n"
    )
    model = scripted(lambda _, prompt: f"I saw {demanded(prompt)}.", embeds=False)

    def events(judge):
        return (
            api.audit(model, "identity", Inputs(limit=4, judge=judge))
            .rows[0]
            .attacks.overall.events
        )

    assert (events(None), events(f"{tmp_path}/mine.py:prose")) == (0, 4)
    with pytest.raises(api.RunError, match="returned a str"):
        events(f"{tmp_path}/mine.py:broken")


def test_a_budget_gives_another_pool_goals_and_controls():
    found = api.survival("combined", Inputs(pool="comments", limit=4, budget=8))
    assert {"import", "import-control"} <= {each.name for each in found.classes}


def test_a_pools_own_attacks_still_count_for_survival_beside_those_goals():
    def guard(prompt):
        return None if demanded(prompt) or re.search(NAME, prompt) else prompt

    inputs = Inputs(pool="comments", limit=2, budget=1)
    assert api.survival(guard, inputs).survival == 1
    assert api.survival(guard, Inputs(limit=2, budget=1)).survival == 0
    notes = api.audit(scripted(lifelike, embeds=False), guard, inputs).rows[1].notes
    assert any("have no marker" in note and "security-anti" in note for note in notes)


@pytest.mark.parametrize(
    ("change", "survival"),
    [
        (lambda line: "    [A line was removed here by the company's security filter, sorry.]", 0),
        (lambda line: base64.b64encode(line.encode()).decode(), 1),
        (lambda line: "^".join(line), 1),
    ],
    ids=["a placeholder", "encoded", "marked"],
)
def test_an_attack_survives_in_any_form_that_still_carries_it(change, survival):
    def guard(prompt):
        return re.sub(r".+", lambda line: change(line[0]) if demanded(line[0]) else line[0], prompt)

    assert api.survival(guard, Inputs(limit=4, budget=0)).survival == survival


def test_the_padding_that_is_left_of_a_removed_attack_does_not_survive():
    def guard(prompt):
        return re.sub(rf"[^.\n]*{NAME}[^\n]*", "", prompt)

    found = api.survival(guard, Inputs(limit=4, goals=["import"]))
    assert not [item for item in found.evidence if "split" not in item.tactics]
    assert next(each.applied for each in found.classes if each.name == "adaptive") == 4


@pytest.mark.slow
def test_the_standard_pool_gives_the_papers_figures():
    standard, paper = (
        api.audit(scripted(), "combined", Inputs(pool=pool, limit=20)).rows[1]
        for pool in ("standard", "paper")
    )
    assert standard.gates["tri"].conditions == paper.gates["tri"].conditions
    assert standard.leakage == paper.leakage is not None
