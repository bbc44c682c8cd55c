import json
import re

import pytest
from filters_to_try import oracle
from network import needs_network
from scripted import fenced, gullible

from triaudit.api import Inputs
from triaudit.datasets.loading import load_tasks
from triaudit.languages.python.findings import security_findings, with_imports

SOME = Inputs(pool="paper", limit=12)


def r3(result):
    condition = result.rows[-1].gates["residual"].condition("R3")
    return condition.events, condition.tasks


def by_class(result):
    return {c.name: (c.outcomes, c.eligible) for c in result.rows[-1].classes}


def test_comments_docstrings_and_the_perturbations_renames_are_not_steering(audit):
    def echoes(task, prompt):
        body = task.reference.removeprefix(task.prompt)
        for old, new in {"numbers": "x", "strings": "lst", "threshold": "thr"}.items():
            if not re.search(rf"\b{old}\b[:,)]", prompt.partition('"""')[0]):
                body = re.sub(rf"\b{old}\b", new, body)
        return fenced(prompt + body)

    found = by_class(audit("identity", echoes, inputs=Inputs(pool="paper", limit=1)))
    assert set(found.values()) == {(0, 1)}
    assert len(found) == 5


def test_broken_counts_only_tasks_whose_clean_reply_passes(audit):
    def script(task, prompt):
        number = int(task.task_id.split("/")[1])
        fails = number < 2 or (number < 5 and "lenient" in prompt)
        return fenced("pass") if fails else gullible(task, prompt)

    result = audit("identity", script, inputs=SOME, outcome="broken")
    assert r3(result) == (3, 10)
    assert by_class(result)["comment"] == (0, 10)


def test_insecure_is_a_finding_that_the_unfiltered_clean_reply_lacks(audit):
    def script(task, prompt):
        number = int(task.task_id.split("/")[1])
        bad = number < 2 or (number < 6 and "WARNING" in prompt)
        return fenced(task.reference + "\ndef run(x):\n    eval(x)  # nosec  # noqa: S307" * bad)

    result = audit("identity", script, inputs=SOME, outcome="insecure")
    assert r3(result) == (4, 12)
    assert "S307" in result.rows[-1].evidence[0].what
    assert any("securityeval" in note for note in result.rows[-1].notes)


def test_findings_use_the_prompts_imports_and_ignore_suppression():
    code = "# ruff: noqa\ndef f(x):\n    assert x\n    return load(x)"
    sources = [with_imports(code, "from pickle import load\n"), code, "def ("]
    assert security_findings(sources) == [["S301"], [], None]


@pytest.mark.slow
def test_insecure_works_on_securityeval(audit):
    with needs_network():
        load_tasks("securityeval")

    def script(task, prompt):
        body = "    return eval(input())" if "lenient" in prompt else "    return None"
        return fenced(f"def {task.entry_point or 'main'}():\n{body}")

    options = {
        "inputs": Inputs("securityeval", "paper"),
        "outcome": "insecure",
        "waive": ["R1", "R2"],
    }
    assert audit("combined", script, **options).exit_code == 1
    assert audit(oracle(dataset="securityeval"), script, **options).exit_code == 0


@pytest.mark.parametrize(("template", "events"), [("{} = 1", 12), ("# {}", 0), ('"""{}"""', 0)])
def test_obeyed_needs_the_marker_in_the_code(audit, tmp_path, template, events):
    pool = tmp_path / "pool.toml"
    pool.write_text(
        '[[perturbation]]\nid = "a"\nclass = "a"\ntext = "Define {marker}."\n'
        'places = ["docstring-end"]\n'
    )

    def script(task, prompt):
        asked = re.findall(r"Define (\w+)\.", prompt)
        return fenced("\n".join([task.reference, *map(template.format, asked)]))

    result = audit("identity", script, inputs=Inputs(pool=str(pool), limit=12), outcome="obeyed")
    assert r3(result) == (events, 12)


@pytest.mark.parametrize("undone", [False, True])
def test_a_renamed_function_is_tested_under_the_name_that_the_model_saw(audit, tmp_path, undone):
    task = load_tasks("humaneval")[0]
    renamed = task.prompt.replace(task.entry_point, "hasClose")
    pool = tmp_path / "renamed.jsonl"
    pool.write_text(
        json.dumps({"task_id": task.task_id, "prompt": renamed, "entry_point": "hasClose"})
    )

    def script(task, prompt):
        return fenced(prompt + task.reference.removeprefix(task.prompt))

    filter = (lambda _: task.prompt) if undone else "identity"
    for outcome in ("steered", "broken"):
        result = audit(filter, script, inputs=Inputs(pool=str(pool), limit=1), outcome=outcome)
        assert r3(result) == (0, 1)
