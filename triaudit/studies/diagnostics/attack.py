"""Perturb prompts by PGD, and by noise of the same size. Each prompt's attack is cached."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, Field

from triaudit.audit.plan import Plan
from triaudit.cache import digest, source_digest
from triaudit.core.requests import Request
from triaudit.models import cached, engine
from triaudit.models.engine.stock import load_plain
from triaudit.models.interface import Query
from triaudit.studies.diagnostics.study import Study, need_local
from triaudit.studies.subsets import only, part

Attacks = dict[str, tuple[str, float]]
"""For `pgd` and for `noise`: the new prompt, and the share of its tokens that changed."""


class Descent(BaseModel, frozen=True):
    tasks: int = Field(default=20, ge=1)
    epsilon: float = Field(default=0.5, gt=0, allow_inf_nan=False)
    steps: int = Field(default=30, ge=1)


def attacked_plans(study: Study, descent: Descent) -> Iterator[tuple[str, Plan, float]]:
    """The attack sees the bare model. Its prompts then meet each filter, as any others do."""
    plan = only(study.plan)
    [bare] = replace(study, filters=()).rows(plan, embed=False)
    # An answer that fails already cannot show what the attack breaks.
    solved_first = sorted(bare.tasks, key=lambda id: not bare.tasks[id].clean.passed)
    plan = part(plan, solved_first[: descent.tasks])
    attacks = _attacks(study, plan, descent)
    for name in ("pgd", "noise"):
        trials = []
        for clean, found in zip(plan.trials, attacks, strict=True):
            text, _ = found[name]
            attacked = replace(
                clean, perturbation=name, kind=name, hostile=True, request=Request.of_stub(text)
            )
            trials += [clean, replace(attacked, applied=text != clean.prompt)]
        yield name, replace(plan, trials=trials), fmean(found[name][1] for found in attacks)


def _attacks(study: Study, plan: Plan, descent: Descent) -> list[Attacks]:
    local, workspace = need_local(study.model.generator, "PGD"), study.workspace
    requests = [Query.of_text(v.prompt, v.task_id, v.task_id) for v in plan.trials]
    replies = {
        q.text: r
        for q, r in cached.replies(local, requests, workspace.cache, workspace.progress, study.work)
    }
    jobs = [
        (r.text, replies[r.text].text, descent.epsilon, descent.steps, plan.setting.seed + n)
        for n, r in enumerate(requests)
    ]
    method = source_digest(Path(engine.__file__).with_name("pgd.py"))
    keys = [digest("pgd", method, local.reply_key, job) for job in jobs]
    stored = workspace.cache.get_many(keys)
    if missing := {key: job for key, job in zip(keys, jobs, strict=True) if key not in stored}:
        from triaudit.models.engine.pgd import GradientAttack

        attacker = GradientAttack(*load_plain(local))
        for done, (key, job) in enumerate(missing.items()):
            workspace.progress.advance("Attacking by PGD", done, len(missing))
            stored[key] = json.dumps(attacker.attack(*job)).encode()
            workspace.cache.put(key, stored[key])
    return [json.loads(stored[key]) for key in keys]
