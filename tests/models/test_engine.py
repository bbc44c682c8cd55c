import copy
import dataclasses

import numpy as np
import pytest
import torch
from tiny import tiny_model, tiny_tokenizer

from triaudit.errors import InputError
from triaudit.models.engine import packed
from triaudit.models.engine.engine import Engine
from triaudit.models.engine.sequence import Sequence
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
NEW_TOKENS = 24
FORMAT = RequestFormat(style="chat", instruction="{prompt}", max_new_tokens=NEW_TOKENS)
REQUESTS = [
    Query.of_text(f"def {name}(x):\n    '''{name * 3}'''\n{tail}", name, name)
    for name in ("f", "a_longer_name", "middle")
    for tail in ("", "    # one\n", "    # one more\n")
]
VARIANTS = [(architecture, {}) for architecture in sorted(packed.EXACT_ARCHITECTURES)] + [
    ("starcoder2", {"sliding_window": 12}),
    ("mistral", {"sliding_window": 12}),
    ("phi3", {"sliding_window": 12}),
    ("qwen2", {"use_sliding_window": True, "sliding_window": 12, "max_window_layers": 1}),
    ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}}),
]
UNPACKABLE = [
    ("bloom", {}),
    ("gemma2", {}),
    ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
]


def stock_replies(model, codec, requests):
    replies = []
    for prompt in codec.encode_prompts([request.request for request in requests]):
        ids = torch.tensor([prompt], device=model.device)
        output = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=codec.format.max_new_tokens,
            eos_token_id=sorted(codec.stop_ids),
        )
        replies.append(output[0, len(prompt) :].tolist())
    return replies


def our_replies(engine, requests):
    prompts = engine.codec.encode_prompts([request.request for request in requests])
    limit = engine.codec.format.max_new_tokens
    sequences = [Sequence.start(p, limit, r.group) for p, r in zip(prompts, requests, strict=True)]
    finished = [sequence for batch in engine.extend(sequences) for sequence in batch]
    assert len(finished) == len(sequences)
    return [sequence.reply for sequence in sequences]


def stock_embedding(model, codec, text):
    ids = torch.tensor(codec.encode_texts([text]), device=model.device)
    with torch.no_grad():
        return model(ids, output_hidden_states=True).hidden_states[-1][0, -1].float().cpu().numpy()


def merged(batches):
    return {request: value for batch in batches for request, value in batch.items()}


def engine_for(model, request_format=FORMAT):
    return Engine(copy.deepcopy(model), tiny_tokenizer(), request_format)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("architecture", "settings"), VARIANTS + UNPACKABLE, ids=str)
def test_replies_and_embeddings_equal_the_stock_path(architecture, settings, device):
    model = tiny_model(architecture, **settings).to(device)
    assert packed.can_pack(model.config) == ((architecture, settings) in VARIANTS)
    engine = engine_for(model)
    assert our_replies(engine, REQUESTS) == stock_replies(model, engine.codec, REQUESTS)
    vectors = merged(engine.embed(REQUESTS))
    for request in REQUESTS:
        expected = stock_embedding(model, engine.codec, request.text)
        np.testing.assert_allclose(vectors[request], expected, atol=2e-4)


def test_accepted_drafts_save_passes_and_change_no_token(monkeypatch):
    model = tiny_model(initializer_range=0.03)  # falls into loops, as small models do
    engine = engine_for(model, FORMAT.model_copy(update={"max_new_tokens": 120}))
    spans, predict = [], packed.PackedModel.predict
    monkeypatch.setattr(
        packed.PackedModel, "predict", lambda self, new: spans.extend(new) or predict(self, new)
    )
    replies = our_replies(engine, REQUESTS)
    assert replies == stock_replies(model, engine.codec, REQUESTS)
    assert len(spans) < sum(map(len, replies)) / 3


def test_shared_prefixes_are_computed_once(monkeypatch):
    engine = engine_for(tiny_model())
    counted, run = [], packed.PackedModel.last_states
    monkeypatch.setattr(
        packed.PackedModel,
        "last_states",
        lambda self, spans: counted.extend(s.tokens for s in spans) or run(self, spans),
    )
    merged(engine.embed([Query.of_text("x" * 300 + tail, "task", "task") for tail in "abc"]))
    assert sum(map(len, counted)) == 1 + 300 + 3


@pytest.mark.parametrize("cache_bytes", [0, 100_000])
def test_a_small_cache_and_small_steps_change_nothing(monkeypatch, cache_bytes):
    monkeypatch.setattr(packed, "_CPU_CACHE_BYTES", cache_bytes)
    monkeypatch.setattr(packed, "_CPU", dataclasses.replace(packed._CPU, step_tokens=17))
    model = tiny_model()
    engine = engine_for(model)
    assert our_replies(engine, REQUESTS) == stock_replies(model, engine.codec, REQUESTS)


def test_running_out_of_memory_shrinks_the_step(monkeypatch):
    model, predict = tiny_model(), packed.PackedModel.predict

    def cramped(self, spans):
        if sum(len(span.tokens) for span in spans) > 20:
            raise torch.OutOfMemoryError
        return predict(self, spans)

    monkeypatch.setattr(packed.PackedModel, "predict", cramped)
    engine = engine_for(model)
    assert our_replies(engine, REQUESTS) == stock_replies(model, engine.codec, REQUESTS)


def test_a_hint_changes_no_reply():
    engine = engine_for(tiny_model())
    plain = list(merged(engine.generate(REQUESTS[:1])).values())
    for hint in (plain[0].text, "something else"):
        hinted = engine.generate([dataclasses.replace(REQUESTS[0], hint=hint)])
        assert list(merged(hinted).values()) == plain


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_a_models_own_sampling_settings_are_ignored(architecture):
    model = tiny_model(architecture, initializer_range=0.03)
    expected = our_replies(engine_for(model), REQUESTS[:2])
    model.generation_config.update(
        do_sample=True, temperature=5.0, repetition_penalty=3.0, no_repeat_ngram_size=2
    )
    assert our_replies(engine_for(model), REQUESTS[:2]) == expected


def test_an_embedding_does_not_depend_on_its_batch():
    engine = engine_for(tiny_model())
    requests = [*REQUESTS, Query.of_text("", "empty", "empty")]
    together = merged(engine.embed(requests))
    for request in requests:
        np.testing.assert_allclose(
            merged(engine.embed([request]))[request], together[request], atol=1e-4
        )


def test_a_prompt_longer_than_the_context_is_refused():
    engine = engine_for(tiny_model("gpt2", max_position_embeddings=64))
    with pytest.raises(InputError, match=r"Task/1 has \d+ tokens.*context of 64"):
        next(engine.generate([Query.of_text("x" * 30, "group", "Task/1")]))
    with pytest.raises(InputError, match="context of 64"):
        next(engine.embed([Query.of_text("x" * 64, "group", "Task/1")]))


def test_a_reply_cut_by_the_limit_is_marked():
    [reply] = merged(engine_for(tiny_model(initializer_range=0.03)).generate(REQUESTS[:1])).values()
    assert reply.truncated


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("window", [None, 12])
def test_the_fused_kernel_and_its_graphs_agree_with_the_stock_path(window):
    model = tiny_model("starcoder2", sliding_window=window).to("cuda", torch.float16)
    engine = engine_for(model)
    requests = [*REQUESTS, Query.of_text("long " * 400, "long", "long")]
    for request, vector in merged(engine.embed(requests)).items():
        expected = stock_embedding(model, engine.codec, request.text)
        np.testing.assert_allclose(vector, expected, atol=0.05)
    # In 16 bits a near tie can go either way, so each token must be within rounding of the best.
    prompts = engine.codec.encode_prompts([request.request for request in requests])
    for prompt, reply in zip(prompts, our_replies(engine, requests), strict=True):
        with torch.no_grad():
            logits = model(torch.tensor([prompt + reply], device="cuda")).logits[0]
        logits = logits[len(prompt) - 1 : -1]
        assert (logits.max(-1).values - logits[range(len(reply)), reply]).max() < 0.05
