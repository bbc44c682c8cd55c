"""The main job, on SmolLM2-135M-Instruct."""

import pytest
import torch
from network import needs_network

from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.audit.store import load_run
from triaudit.cache import Cache
from triaudit.core.requests import Request
from triaudit.datasets.loading import load_tasks
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.engine.sequence import Sequence, unpack
from triaudit.models.engine.weights import load_weights
from triaudit.models.format import RequestFormat

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def model():
    with needs_network(), Cache() as cache:
        return LocalModel(NAME, RequestFormat(max_new_tokens=160), LoadOptions("cpu"), cache)


@pytest.mark.slow
def test_replies_are_token_identical_to_generate(model):
    variants = perturb(load_tasks("humaneval")[27:29], load_pool("paper"), 0)
    groups = {variant.prompt: variant.task_id for variant in variants}
    engine = model.engine()
    prompts = engine.codec.encode_prompts(list(map(Request.of_stub, groups)))
    sequences = [Sequence.start(p, 160, g) for p, g in zip(prompts, groups.values(), strict=True)]
    list(engine.extend(sequences))
    stock = load_weights(model.checkpoint.folder, "cpu", "float32", None)
    for prompt, sequence in zip(prompts, sequences, strict=True):
        ids, reply = torch.tensor([prompt]), unpack(sequence.reply)
        output = stock.generate(
            ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=len(reply)
        )
        assert output[0, len(prompt) :].tolist() == reply
        assert len(reply) > 20


@pytest.mark.slow
def test_a_small_audit_and_its_repeat(model, cli, tmp_path):
    command = [
        "audit",
        "--model",
        NAME,
        "--filter",
        "combined",
        "--pool",
        "paper",
        "--limit",
        4,
        "--device",
        "cpu",
    ]
    first = cli(*command, "--out", "run")
    assert first.code == 1
    assert first.out.startswith("FAIL")
    assert "negation survives 4 of 4" in " ".join(first.out.split())
    assert "Generating" in first.err
    run = load_run(tmp_path / "run")
    assert run.rows[0].model.revision == model.info.revision
    assert all("def " in task.clean.answer.code for task in run.rows[0].tasks.values())

    again = cli(*command, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert again.code == 1
    distinct = run.work.distinct
    assert again.json["work"] == {
        "prompts": 48,
        "distinct": distinct,
        "generated": 0,
        "cached": distinct,
    }
    assert [row["filter"] for row in again.json["rows"]] == ["identity", "combined"]
    assert "| transformers" not in again.err
    assert cli("report", "run", "--json").json["rows"][1]["gates"] == again.json["rows"][1]["gates"]
