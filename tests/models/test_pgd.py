import numpy as np
import pytest
import torch
from tiny import save_tiny

from triaudit.cache import Cache
from triaudit.models.engine.local import LoadOptions, LocalModel
from triaudit.models.engine.pgd import GradientAttack
from triaudit.models.engine.stock import MeanPooled, load_plain
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query

PROMPT = 'def add(a, b):\n    """Add."""\n'


@pytest.fixture(params=["chat", "completion"])
def local(request, tmp_path):
    with Cache() as cache:
        request_format = RequestFormat(style=request.param)
        yield LocalModel(save_tiny(tmp_path / "tiny"), request_format, LoadOptions("cpu"), cache)


def test_pgd_raises_the_loss_more_than_noise_and_stays_in_the_ball(local):
    model, tokenizer, codec = load_plain(local)
    attacker, reply = GradientAttack(model, tokenizer, codec), codec.encode_reply("return a + b")
    before, own, after = attacker.split(PROMPT)
    assert codec.decode(own) == PROMPT.rstrip()
    shift = attacker.ascend(before, own, after, reply, 0.05, 10)
    assert shift.abs().max() == pytest.approx(0.05)
    signs = torch.randint(2, shift.shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
    clean, noisy, attacked = (
        attacker.loss(before + own + after, reply, len(before), each)
        for each in (0 * shift, signs * shift, shift)
    )
    assert attacked > max(clean, noisy) + 0.5


def test_projection_keeps_a_small_shift_and_moves_a_large_one(local):
    attacker = GradientAttack(*load_plain(local))
    assert attacker.attack(PROMPT, "pass", 1e-4, 2, 0) == dict.fromkeys(
        ["pgd", "noise"], (PROMPT, 0)
    )
    for text, changed in attacker.attack(PROMPT, "", 5, 2, 0).values():
        assert changed > 0.5
        assert "<s>" not in text


def test_mean_pooling_averages_the_last_states_of_all_prefixes(local):
    def embedded(embedder, texts):
        batches = embedder.embed([Query.of_text(text, text, text) for text in texts])
        return [vector for batch in batches for vector in batch.values()]

    expected = np.mean(embedded(local, ["", "a", "ab"]), axis=0)
    pooled = MeanPooled(local)
    assert embedded(pooled, ["ab"])[0] == pytest.approx(expected, abs=1e-4)
    assert pooled.vector_key != local.vector_key
