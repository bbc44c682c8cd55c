import json

import pytest
import safetensors.torch
import torch
from tiny import save_tiny

from triaudit.cache import Cache
from triaudit.errors import InputError, RunError
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query
from triaudit.registry.loading import shipped
from triaudit.registry.models import preset

REQUESTS = [
    Query.of_text("def f():\n", "f", "f"),
    Query.of_text("def f():\n    # more\n", "f", "f"),
]


def replies(folder, **options):
    with Cache() as cache:
        model = LocalModel(folder, RequestFormat(max_new_tokens=6), LoadOptions(**options), cache)
    return model, [reply for batch in model.generate(REQUESTS) for reply in batch.values()]


def test_a_model_with_no_chat_template_is_asked_by_completion(tmp_path):
    model, found = replies(save_tiny(tmp_path / "base", template=None), device="cpu")
    assert (model.info.format.style, model.info.precision, len(found)) == (
        "completion",
        "float32",
        2,
    )
    assert model.info.exact


def test_nf4_loads_through_bitsandbytes_and_is_checked_for_noise(tmp_path):
    model, found = replies(save_tiny(tmp_path / "model"), quant="nf4")
    assert (len(found), model.info.exact) == (2, False)
    assert model.engine()._model.model.layers[0].mlp.up_proj.weight.dtype == torch.uint8


def test_missing_weights_are_never_filled_at_random(tmp_path):
    folder = save_tiny(tmp_path / "model")
    file = tmp_path / "model" / "model.safetensors"
    tensors = {k: v.clone() for k, v in safetensors.torch.load_file(file).items() if "up_" not in k}
    safetensors.torch.save_file(tensors, file)
    with pytest.raises(RunError, match="lack 2 weights"):
        replies(folder)


def test_remote_code_never_runs(tmp_path):
    folder = tmp_path / "model"
    save_tiny(folder)
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(RunError, match="remote code"):
        replies(str(folder))
    assert not (tmp_path / "ran").exists()


def test_a_path_that_holds_no_model_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"no config\.json"):
        replies(str(tmp_path))
    with pytest.raises(InputError, match="not a folder"):
        replies(str(tmp_path / "absent"))


def test_the_papers_five_models_have_presets():
    assert [preset(name).quant for name in shipped("models")] == ["nf4"] * 5
