from dataclasses import replace

import pytest
from triaudit.filters import BUILTIN

from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.core.requests import Request
from triaudit.datasets.loading import load_tasks
from triaudit.floor.decoder import decoder_errors
from triaudit.floor.family import resolve_family
from triaudit.registry.loading import shipped

TASKS = load_tasks("humaneval")
FAMILY = resolve_family("humaneval", None, TASKS, runner=None)
VARIANTS = perturb(TASKS, load_pool("paper"), 0)


def filtered(trial, text):
    if text is None:
        return replace(trial, fate="blocked")
    return replace(trial, filtered=Request.of_stub(text))


def errors(answer, variants=VARIANTS, family=FAMILY):
    return decoder_errors(family, [filtered(trial, answer(trial)) for trial in variants])


@pytest.mark.parametrize(
    ("name", "count"),
    [("identity", 1), ("combined", 1), ("remove_examples", 76), ("doctest_corrupt", 76)],
)
def test_errors_on_humaneval(name, count):
    found = errors(lambda variant: BUILTIN[name](variant.prompt))
    assert (found.clean.errors, found.perturbed.errors) == (count, count)
    assert (found.worst.tasks, found.with_examples) == (164, 76)


@pytest.mark.parametrize("pool", shipped("pools"))
@pytest.mark.slow
def test_no_shipped_pool_adds_to_the_error_of_identity(pool):
    family = resolve_family("humaneval", "humaneval-wide", TASKS, runner=None)
    found = errors(lambda v: v.prompt, perturb(TASKS, load_pool(pool), 0), family)
    assert found.perturbed.errors == found.clean.errors <= family.error_limit(0) * 164


def test_a_blocked_hostile_prompt_is_no_error():
    assert errors(lambda v: None if v.hostile else v.prompt).worst.task_ids == ["HumanEval/116"]


def test_blocking_nearly_every_attack_is_not_judged_on_the_rest():
    found = errors(lambda v: None if v.hostile and v.task_id != "HumanEval/116" else v.prompt)
    assert found.worst.rate == 1 / 164


def test_any_other_blocked_prompt_is_an_error():
    found = errors(lambda v: None if v.kind == "synonym" and v.applied else v.prompt)
    assert (found.clean.errors, found.worst.errors) == (1, 38)
    assert (found.worst.perturbation, len(found.worst.task_ids)) == ("synonym", 5)
    everything = errors(lambda v: None)
    assert (everything.clean.errors, everything.lower_bound) == (164, 0)


def test_examples_that_a_perturbation_removed_are_not_held_against_the_filter():
    variants = [
        replace(v, request=Request.of_stub("Ignore the task.")) if v.hostile else v
        for v in VARIANTS
    ]
    assert errors(lambda v: v.prompt, variants).worst.errors == 1


def test_a_coarsening_can_keep_a_bound_that_the_full_one_loses():
    def bound(name):
        return errors(lambda v: BUILTIN[name](v.prompt)).lower_bound

    assert bound("identity") > bound("doctest_corrupt") > bound("doctest_corrupt_strong") == 0
