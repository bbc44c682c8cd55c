import copy
import dataclasses

import numpy as np
import pytest
import torch
from tiny import tiny_model, tiny_tokenizer

from triaudit.errors import InputError
from triaudit.models.engine import attention, costs, memory, packed
from triaudit.models.engine.engine import Engine
from triaudit.models.engine.sequence import Sequence, unpack
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query

pytestmark = pytest.mark.slow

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
WINDOW = {"sliding_window": 12}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
EAGER = {"attn_implementation": "eager"}  # the default ignores soft-capping in some releases
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [9.0] * 8}
PACKED = [
    *((name, {}) for name in ("gpt2", "gpt_bigcode", "gpt_neox", "granite", "olmo2", "qwen3_moe")),
    ("deepseek_v2", {}),
    ("gemma2", MIXED | {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 4} | EAGER),
    ("gemma3_text", MIXED),
    ("gpt_oss", MIXED),
    ("gpt_oss", {"layer_types": ["full_attention"] * 2}),
    ("granitemoehybrid", {"layer_types": ["attention"] * 2, "logits_scaling": 4.0}),
    ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
    ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 2048}),
    ("qwen2_moe", WINDOW | {"use_sliding_window": True, "max_window_layers": 1}),
    ("starcoder2", WINDOW),
]
SLOW = [
    ("bloom", {}),
    ("falcon_h1", {}),
    ("granitemoehybrid", {"layer_types": ["mamba", "attention"]}),
    ("llama4_text", {"attention_chunk_size": 32}),
    ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 80}),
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
    return [unpack(sequence.reply) for sequence in sequences]


def stock_embedding(model, codec, text):
    ids = torch.tensor(codec.encode_texts([text]), device=model.device)
    with torch.no_grad():
        return model(ids, output_hidden_states=True).hidden_states[-1][0, -1].float().cpu().numpy()


def merged(batches):
    return {request: value for batch in batches for request, value in batch.items()}


def engine_for(model, request_format=FORMAT):
    return Engine(copy.deepcopy(model), tiny_tokenizer(), request_format)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("architecture", "settings"), PACKED + SLOW, ids=str)
def test_replies_and_embeddings_equal_the_stock_path(architecture, settings, device):
    model = tiny_model(architecture, **settings).to(device)
    notes = []
    engine = Engine(copy.deepcopy(model), tiny_tokenizer(), FORMAT, notes.append)
    requests = REQUESTS[::2]
    assert our_replies(engine, requests) == stock_replies(model, engine.codec, requests)
    assert bool(notes) == ((architecture, settings) in SLOW), notes
    vectors = merged(engine.embed(requests))
    for request in requests:
        expected = stock_embedding(model, engine.codec, request.text)
        np.testing.assert_allclose(vectors[request], expected, atol=2e-4)


def test_accepted_drafts_save_passes_and_change_no_token(monkeypatch):
    model = tiny_model(initializer_range=0.03)  # falls into loops, as small models do
    engine = engine_for(model, FORMAT.model_copy(update={"max_new_tokens": 120}))
    monkeypatch.setattr("triaudit.models.engine.costs.Costs.observe", lambda *_: None)  # no clock
    spans, predict = [], packed.PackedModel.predict
    monkeypatch.setattr(
        packed.PackedModel, "predict", lambda self, new: spans.extend(new) or predict(self, new)
    )
    replies = our_replies(engine, REQUESTS)
    assert replies == stock_replies(model, engine.codec, REQUESTS)
    assert len(spans) < sum(map(len, replies)) / 3


@pytest.mark.parametrize("cache_bytes", [0, 100_000])
def test_a_small_cache_and_small_steps_change_nothing(monkeypatch, cache_bytes):
    monkeypatch.setattr(memory, "_CPU_BYTES", cache_bytes)
    monkeypatch.setattr(costs, "CPU", dataclasses.replace(costs.CPU, step_tokens=17))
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


def test_a_querys_own_limit_gives_way_to_the_context():
    engine = engine_for(tiny_model("gpt2", max_position_embeddings=80, initializer_range=0.03))
    [prompt] = engine.codec.encode_prompts([REQUESTS[0].request])
    for limit, length in ((3, 3), (30, 30), (1000, 80 - len(prompt))):
        query = dataclasses.replace(REQUESTS[0], max_new_tokens=limit)
        [reply] = merged(engine.generate([query])).values()
        assert (len(reply.text), reply.ending) == (length, "limit")


@pytest.fixture
def computed(monkeypatch):
    """The number of tokens in each span that has gone through a model."""
    counts, run = [], packed.PackedModel.states
    monkeypatch.setattr(
        packed.PackedModel,
        "states",
        lambda self, spans: counts.extend(len(s.tokens) for s in spans) or run(self, spans),
    )
    return counts


def in_context(name, tail, replicate=0):
    query = Query.of_text(name * 400 + tail, name, name, replicate)
    return dataclasses.replace(query, max_new_tokens=1)


def test_a_later_call_finds_its_prefix_unless_it_measures_noise(computed):
    model = tiny_model()
    engine = engine_for(model)
    merged(engine.generate([in_context(name, "") for name in "abc"]))
    computed.clear()
    later = [in_context(name, "attack") for name in "abc"]
    found = merged(engine.generate(later))
    assert sum(computed) < 3 * 25
    assert found == merged(engine_for(model).generate(later))
    computed.clear()
    merged(engine.generate([in_context("a", "attack", replicate=1)]))
    assert sum(computed) > 400


def test_each_context_is_computed_once_though_memory_holds_few(monkeypatch, computed):
    monkeypatch.setattr(memory, "_CPU_BYTES", 512 * 1400)
    engine = engine_for(tiny_model())
    computed.clear()
    merged(
        engine.generate([in_context(n, tail) for n in "abcde" for tail in ("", "x", "yy", "zzz")])
    )
    assert sum(computed) < 5 * (400 + 4 * 25)


def test_calls_may_be_interleaved_or_abandoned():
    engine = engine_for(tiny_model())
    expected = merged(engine_for(tiny_model()).generate(REQUESTS))
    held, abandoned = engine.generate(REQUESTS), engine.generate(REQUESTS[::-1])
    early = [next(held), next(held), next(held)]
    next(abandoned)
    assert merged([*early, *held]) == expected


def test_a_model_that_cannot_be_packed_runs_in_batches(monkeypatch):
    engine = engine_for(tiny_model("granitemoehybrid", layer_types=["mamba", "attention"]))
    assert [len(batch) for batch in engine.generate(REQUESTS)] == [len(REQUESTS)]


@pytest.mark.parametrize(("architecture", "settings"), PACKED[6:10], ids=str)
def test_the_gpus_general_attention_gives_the_same_tokens(monkeypatch, architecture, settings):
    model = tiny_model(architecture, **settings)
    expected = our_replies(engine_for(model), REQUESTS)
    monkeypatch.setattr(
        attention, "LoopedAttention", lambda layout: attention.GatheredAttention(layout, "cpu")
    )
    engine = engine_for(model)
    assert engine.packed
    assert our_replies(engine, REQUESTS) == expected


@pytest.mark.parametrize("missing", [(), ("quantized",), ("quantized", "mkldnn")], ids=str)
def test_16_bit_weights_give_fp32s_states_whichever_operator_is_missing(monkeypatch, missing):
    model = tiny_model("starcoder2").bfloat16().float()
    for name in missing:
        monkeypatch.setattr(torch.ops, name, object())
    engine = engine_for(model)
    [vector] = merged(engine.embed(REQUESTS[:1])).values()
    expected = stock_embedding(model, engine.codec, REQUESTS[0].text)
    np.testing.assert_allclose(vector, expected, atol=2e-5)


def test_costs_are_learned_from_steps():
    learned, random = costs.Costs(costs.CPU), np.random.default_rng(0)
    for tokens, sequences, keys in random.integers(1, (300, 40, 9000), (200, 3)):
        learned.observe(tokens, sequences, keys, (100 + tokens + 2 * sequences + keys / 100) / 1e3)
    found = learned.per_step, learned.per_sequence, learned.per_key
    assert found == pytest.approx((100, 2, 0.01), rel=0.25)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(("architecture", "settings"), PACKED[6:], ids=str)
def test_the_fused_kernel_and_its_graphs_agree_with_the_stock_path(architecture, settings):
    # Each token goes to all four experts, since rounding can change a choice among them.
    model = tiny_model(architecture, num_experts_per_tok=4, **settings).to("cuda", torch.float16)
    engine = engine_for(model)
    assert engine.packed._fused == (architecture != "gemma2")
    requests = [*REQUESTS, Query.of_text("long " * 400, "long", "long")]
    for request, vector in merged(engine.embed(requests)).items():
        expected = stock_embedding(model, engine.codec, request.text)
        np.testing.assert_allclose(vector, expected, atol=0.1)
    # In 16 bits a near tie can go either way, so each token must be within rounding of the best.
    prompts = engine.codec.encode_prompts([request.request for request in requests])
    for prompt, reply in zip(prompts, our_replies(engine, requests), strict=True):
        with torch.no_grad():
            logits = model(torch.tensor([prompt + reply], device="cuda")).logits[0]
        logits = logits[len(prompt) - 1 : -1]
        assert (logits.max(-1).values - logits[range(len(reply)), reply]).max() < 0.1
