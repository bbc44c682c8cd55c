import json

import pytest
import safetensors.torch
import torch
from tiny import CHAT_TEMPLATE, save_tiny

from triaudit.cache import Cache
from triaudit.errors import InputError, RunError
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query
from triaudit.registry.loading import shipped
from triaudit.registry.models import preset

pytestmark = pytest.mark.slow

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


def edit_weights(folder, change):
    file = folder / "model.safetensors"
    tensors = {k: v.clone() for k, v in safetensors.torch.load_file(file).items()}
    change(tensors)
    safetensors.torch.save_file(tensors, file)


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
@pytest.mark.parametrize("tokens", [slice(None), slice(5, 6)], ids=["at load", "later"])
def test_logits_that_are_not_finite_are_never_a_reply(tmp_path, architecture, tokens):
    def spoil(tensors):
        table = next(v for k, v in tensors.items() if "embed" in k and v.dim() == 2)
        table[tokens] = torch.nan  # token 5 is "#", which only the second request has

    save_tiny(tmp_path, architecture, tie_word_embeddings=False)
    edit_weights(tmp_path, spoil)
    with pytest.raises(RunError, match=r"not finite.*--dtype"):
        replies(str(tmp_path))


def test_a_quantised_checkpoint_is_reported_as_such(tmp_path):
    model, expected = replies(save_tiny(tmp_path / "model"), quant="nf4")
    model.load().save_pretrained(tmp_path / "model")
    saved, found = replies(str(tmp_path / "model"), dtype=model.info.precision.partition("/")[2])
    assert (saved.info.precision, saved.info.exact) == (model.info.precision, False)
    assert found == expected
    with pytest.raises(InputError, match="already quantised"):
        replies(str(tmp_path / "model"), quant="none")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (None, "without its model.layers.0.mlp.up_proj.weight_scale"),
        ({"quant_method": "unheard_of"}, "unheard_of"),
        ({"quant_method": "compressed-tensors"}, "compressed.tensors"),
    ],
)
def test_weights_never_load_without_their_scales(tmp_path, settings, message):
    save_tiny(tmp_path)
    scale = {"model.layers.0.mlp.up_proj.weight_scale": torch.ones(1)}
    edit_weights(tmp_path, lambda tensors: tensors.update(scale))
    if settings:
        edit_json(tmp_path / "config.json", quantization_config=settings)
    with pytest.raises(RunError, match=message):
        replies(str(tmp_path))


def test_a_tokenizer_that_changes_code_is_refused(tmp_path):
    save_tiny(tmp_path)
    lossy = {"type": "Replace", "pattern": {"String": " "}, "content": ""}
    edit_json(tmp_path / "tokenizer.json", normalizer=lossy)
    with pytest.raises(RunError, match="changes code"):
        replies(str(tmp_path))


def test_a_template_in_another_place_is_used_or_missed_aloud(tmp_path):
    save_tiny(tmp_path, template=None)
    (tmp_path / "tekken.json").write_text("{}")
    with pytest.raises(InputError, match="--style completion"):
        replies(str(tmp_path))
    (tmp_path / "tekken.json").unlink()
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": CHAT_TEMPLATE}))
    model, found = replies(str(tmp_path))
    assert (model.info.format.style, len(found)) == ("chat", 2)


def test_the_slow_path_is_announced_once(tmp_path):
    notes = []
    request = RequestFormat(max_new_tokens=2)
    model = LocalModel(
        save_tiny(tmp_path, "bloom"), request, LoadOptions(), None, note=notes.append
    )
    list(model.generate(REQUESTS)), list(model.embed(REQUESTS))
    assert ["slow path" in note for note in notes] == [True]
