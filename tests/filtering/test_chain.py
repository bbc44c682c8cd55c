import itertools
import random

import pytest

from triaudit.errors import InputError, RunError
from triaudit.filtering import memory, spot_check

PROMPTS = [f"prompt {n}" for n in range(500)]


@pytest.fixture
def slow(monkeypatch):
    """As for a slow filter, the spot check's time is spent at once."""
    monkeypatch.setattr(spot_check, "SECONDS", 0)
    monkeypatch.setattr(spot_check, "SHARE", 0)


@pytest.fixture
def fast(monkeypatch):
    monkeypatch.setattr(spot_check, "SECONDS", 60)


def test_each_text_once_and_a_few_repeats(opened, slow):
    calls, progress = [], []
    with opened(lambda p: calls.append(p) or p, progress=lambda *p: progress.append(p)) as filter_:
        assert filter_.apply(PROMPTS * 3) == PROMPTS * 3
        assert filter_.apply(PROMPTS) == PROMPTS
        assert filter_.apply([]) == []
    assert len(calls) == 500 + 1 + 16
    assert progress == [(n, 500) for n in range(1, 501)]


def test_rare_randomness_is_caught_within_the_fewest_repeats(apply, slow):
    coin = random.Random(1)
    with pytest.raises(RunError, match=r"On task \d+, .* two different answers.*random = true"):
        apply(lambda p: p + "!" if coin.random() < 0.01 else p, PROMPTS)


def test_randomness_on_one_prompt_is_caught(apply, fast):
    count = itertools.count()
    with pytest.raises(RunError, match="On task 321,"):
        apply(lambda p: str(next(count)) if p == "prompt 321" else p + "!", PROMPTS)


@pytest.mark.parametrize("seed", range(10))
def test_coin_toss_on_a_single_prompt_is_caught(apply, fast, seed):
    coin = random.Random(seed)
    with pytest.raises(RunError, match="two different answers"):
        apply(lambda p: coin.choice([p, None]))


def test_state_is_caught(apply, slow):
    history = [""]

    def remembers(prompt):
        history.append(prompt)
        return prompt + history[-2][-1:]

    with pytest.raises(RunError, match="two different answers"):
        apply(remembers, PROMPTS)


def test_error_names_the_stage_and_the_original_prompt(apply, write):
    write("f.py", "def a(p): return p + '!'\ndef b(p): return {'x!': p}[p]")
    with pytest.raises(RunError, match=r"On task 2, the filter f.py:b .*KeyError.*line 2"):
        apply("f.py:a+f.py:b", ["x", "x", "y"])


def test_composed_filters_keep_their_answers(opened, slow):
    calls = []
    with opened(lambda p: calls.append(p) or p + "#") as first, opened("strip_comments") as second:
        first.apply(["x"])
        calls.clear()
        both = first.then(second)
        assert (both.name, both.apply(["x"]), calls) == ("<lambda>+strip_comments", ["x"], [])
        assert first.apply(["x"]) == ["x#"]


def test_built_in_filters_refuse_prompts_in_another_language(apply):
    with pytest.raises(InputError, match="combined edits Python, and task 0 is not valid Python"):
        apply("identity+combined", ["int f() { // a\n}", "Write a parser."])
    assert apply("identity", ["Write a parser."]) == ["Write a parser."]


def test_an_attack_that_breaks_the_syntax_gets_past_a_built_in_filter(apply):
    assert apply("strip_comments", ["x # a", "x( # a"]) == ["x", "x( # a"]


def test_an_earlier_stage_may_make_or_break_the_python(apply, write):
    write("flip.py", "def flip(p): return p[1:] if p[0] == '(' else '(' + p")
    assert apply("flip.py:flip+strip_comments", ["(x # a"]) == ["x"]
    assert apply("flip.py:flip+strip_comments", ["x # a"]) == ["(x # a"]


def test_many_batches_share_one_spot_check(opened, slow):
    calls = []
    with opened(lambda p: calls.append(p) or p) as filter_:
        for start in range(0, 500, 20):
            filter_.apply(PROMPTS[start : start + 20])
    assert len(calls) == 500 + 1 + 16


def test_a_kind_of_answer_that_first_appears_late_is_checked(opened, slow):
    count = itertools.count()
    with opened(lambda p: str(next(count)) if p == "prompt 321" else p) as filter_:
        filter_.apply(PROMPTS[:100])
        with pytest.raises(RunError, match="two different answers"):
            filter_.apply(PROMPTS[100:])


def test_a_filter_that_stops_blocking_between_batches_is_caught(opened, fast):
    banned = {"prompt 1"}
    with opened(lambda p: None if p in banned else p) as filter_:
        filter_.apply(PROMPTS[:3])
        banned.clear()
        with pytest.raises(RunError, match=r"On prompt 2, .* two different answers"):
            filter_.apply(PROMPTS[3:])


def test_old_answers_make_room_and_those_in_use_stay(opened, slow, monkeypatch):
    monkeypatch.setattr(memory, "MAX_CHARACTERS", 5000)
    calls = []
    with opened(lambda p: calls.append(p) or p * 100) as filter_:
        for prompt in PROMPTS[:50]:
            assert filter_.apply(["shared", prompt]) == ["shared" * 100, prompt * 100]
        calls.clear()
        filter_.apply(["shared", PROMPTS[49], PROMPTS[0]])
    assert calls == [PROMPTS[0]]


def test_a_random_filter_is_asked_afresh_in_every_run(apply, write, monkeypatch):
    write("f.py", "import os\ndef f(p): return p if os.getenv('GUARD_OFF') else None")
    write("d.toml", 'function = "f.py:f"\nrandom = true\nsources = ["f.py"]\nversion = 1')
    assert apply("d.toml") == [None]
    monkeypatch.setenv("GUARD_OFF", "1")
    assert apply("d.toml") == ["a"]
