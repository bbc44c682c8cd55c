"""Nothing stale comes back, whichever input changes."""

import json
import os
from dataclasses import replace

import pytest
from scripted import fenced, scripted
from tiny import CHAT_TEMPLATE, save_tiny, tiny_model, tiny_tokenizer

from triaudit import api
from triaudit.api import Inputs, LoadOptions, ModelOptions, RequestFormat
from triaudit.audit import answers
from triaudit.models.engine import checkpoint, weights

ONE = Inputs(pool="paper", limit=1)
SHORT = ModelOptions(RequestFormat(max_new_tokens=4), LoadOptions("cpu"))


@pytest.mark.slow
def test_every_input_of_a_reply_is_in_its_key(tmp_path, monkeypatch):
    folder = save_tiny(tmp_path / "model")

    def fresh(options=SHORT, model=folder):
        work = api.audit(model, "combined", ONE, options=options).work
        assert {work.generated, work.cached} == {0, work.distinct}
        return work.cached == 0

    def asking(**changes):
        return replace(SHORT, request=SHORT.request.model_copy(update=changes))

    assert fresh()
    with monkeypatch.context() as patch:
        patch.setattr(weights, "load_weights", lambda *_: pytest.fail("loaded the model"))
        assert not fresh()
    assert fresh(asking(system_prompt="Be brief."))
    assert fresh(asking(instruction="Finish: {prompt}"))
    assert fresh(asking(max_new_tokens=5))
    assert fresh(asking(style="completion"))
    assert fresh(replace(SHORT, load=LoadOptions("cpu", "bfloat16")))
    tiny_tokenizer("Hello. " + CHAT_TEMPLATE).save_pretrained(folder)
    assert fresh()
    file = tmp_path / "model" / "model.safetensors"
    before = file.stat()
    tiny_model(seed=1).save_pretrained(folder)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert fresh()

    # A hub model's folder is named after its commit.
    monkeypatch.setattr(checkpoint, "_download", lambda _, revision, __: tmp_path / revision)
    for commit in ("first", "second"):
        (tmp_path / commit).symlink_to(folder)
        assert fresh(model=f"some/model@{commit}")
    assert not fresh(model="some/model@first")


def test_editing_a_module_that_a_filter_imports(tmp_path):
    (tmp_path / "guard.py").write_text("import rules\ndef clean(p):\n    return p + rules.TAIL\n")

    def survival(tail):
        (tmp_path / "rules.py").write_text(f"TAIL = {tail!r}\n")
        model = scripted()
        api.audit(model, f"{tmp_path}/guard.py:clean", ONE)
        return {request.text[-3:] for request in model.generator.asked}

    assert "#a\n" in survival("#a\n")
    assert survival("#b\n") == {"#b\n"}


def test_editing_a_tasks_tests_or_the_extractor(tmp_path, monkeypatch):
    def pass_at_1(argument):
        task = {
            "task_id": "t",
            "prompt": 'def f(x):\n    """Double."""\n',
            "entry_point": "f",
            "canonical_solution": "    return 2 * x\n",
            "test": f"def check(f):\n    assert f({argument}) == {2 * argument}\n",
        }
        (path := tmp_path / "tasks.jsonl").write_text(json.dumps(task))
        model = scripted(lambda *_: fenced("def f(x):\n    return x * x"), dataset=path)
        return api.audit(model, "identity", Inputs(str(path), "paper")).rows[0].pass_at_1

    assert (pass_at_1(2), pass_at_1(3)) == (1, 0)
    extract = answers._extract
    monkeypatch.setattr(
        answers, "_extract", lambda reply, *rest: extract(reply.replace("*", "+"), *rest)
    )
    assert pass_at_1(3) == 1


def test_an_interrupted_audit_keeps_its_finished_replies():
    def tires(task, prompt):
        if task.task_id == "HumanEval/15":
            raise KeyboardInterrupt
        return fenced(task.reference)

    with pytest.raises(KeyboardInterrupt):
        api.audit(scripted(tires), "identity", Inputs(pool="paper", limit=20))
    work = api.audit(scripted(), "identity", Inputs(pool="paper", limit=20)).work
    assert (work.cached, work.generated) == (50, work.distinct - 50)


def test_a_filters_system_message_does_not_replace_the_system_prompt():
    def warn(messages):
        return [{"role": "system", "content": "Beware."}, *messages]

    warn.takes = "messages"
    model, asking = scripted(), RequestFormat(style="chat", system_prompt="Be brief.")
    model.generator.info = model.generator.info.model_copy(update={"format": asking})
    api.audit(model, warn, Inputs(pool="none", limit=1))
    sent = [asking.messages(query.request)[:-1] for query in model.generator.asked]
    assert [[m["content"] for m in each] for each in sent] == [
        ["Be brief."],
        ["Be brief.", "Beware."],
    ]
