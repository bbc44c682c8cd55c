"""What a run would need. Loads no weights, and sends nothing to a model's server."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from triaudit.audit.answers import LONGER, query_for
from triaudit.audit.loop import repeats
from triaudit.audit.plan import Plan
from triaudit.audit.run import Slate, too_few_tasks
from triaudit.audit.screening import gateway_guard
from triaudit.cache import Cache
from triaudit.core.requests import Request
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.policy import Policy
from triaudit.gates.rows import Screening
from triaudit.gates.survival import survived
from triaudit.models import cached
from triaudit.models.engine.local import LocalModel
from triaudit.models.interface import Generator, Query

_BYTES_PER_TOKEN = 3


class Need(BaseModel):
    """One model or gateway on one dataset and pool."""

    model: str
    gateway: str | None
    dataset: str
    pool: str
    tasks: int
    prompts: int
    distinct: int
    cached: int
    """Includes the prompts that an earlier line of the same run asks."""
    to_generate: int
    repeats: int
    """Clean prompts still to be asked again, to measure noise."""
    prompt_tokens: int
    tokens_estimated: bool
    max_filter_calls: int
    """Requests put to the filters, with the adaptive attacker's whole budget."""
    max_replies: int
    """With all of the attacker's attempts, and every cut-off attack asked again."""
    max_reply_tokens: int


class Forecast(BaseModel):
    work: dict[str, int]
    rows: list[Need]
    enough_tasks: bool
    notes: list[str]


COUNTS = (
    "prompts",
    "distinct",
    "cached",
    "to_generate",
    "repeats",
    "prompt_tokens",
    "max_filter_calls",
    "max_replies",
    "max_reply_tokens",
)


def forecast(slate: Slate, policy: Policy, cache: Cache) -> Forecast:
    rows = list(_needs(slate, policy, cache))
    problems = [
        f"{plan.setting.dataset}, pool {plan.setting.pool}: {problem}"
        for plan, (identity, *_) in slate.plans
        if (problem := too_few_tasks(len(survived(identity.screening)), policy.tau))
    ]
    totals = {key: sum(getattr(row, key) for row in rows) for key in COUNTS}
    return Forecast(work=totals, rows=rows, enough_tasks=not problems, notes=problems)


def _needs(slate: Slate, policy: Policy, cache: Cache) -> Iterator[Need]:
    planned: set[str] = set()

    def missing(model: Generator, queries: Sequence[Query]) -> list[Request]:
        keys = cached.reply_keys(model, queries)
        known = planned | cache.get_many(keys.values()).keys()
        planned.update(keys.values())
        return [query.request for query, key in keys.items() if key not in known]

    def need(
        plan: Plan, name: str, gateway: str | None, model: Generator, rows: list[Screening]
    ) -> Need:
        setting, outcome = plan.setting, OUTCOMES[plan.setting.outcome(policy)]
        trials = [trial for row in rows for trial in row.trials]
        queries = cached.distinct(query_for(trial, model) for trial in trials if not trial.blocked)
        new, again = missing(model, queries), []
        if not (model.info.exact or gateway):
            slots = [slot for task in rows[0].tasks.values() for slot in repeats(task, outcome)]
            again = missing(
                model, cached.distinct(query_for(s.trial, model, s.replicate) for s in slots)
            )
        attacked = setting.tasks * len(rows)
        # A gateway's filter is reached only by asking it.
        tries = attacked * (
            setting.effort.budget
            if gateway
            else min(setting.effort.budget, setting.effort.attempts)
        )
        longer = tries + len({t.sent for t in trials if t.goal and t.survives})
        longer *= outcome is OUTCOMES["obeyed"]
        replies = len(new) + len(again) + tries
        filters = len(rows) - (not gateway)
        return Need(
            model=name,
            gateway=gateway,
            dataset=setting.dataset,
            pool=setting.pool,
            tasks=setting.tasks,
            prompts=len(trials),
            distinct=len(queries),
            cached=len(queries) - len(new),
            to_generate=len(new),
            repeats=len(again),
            prompt_tokens=_tokens(model, new + again),
            tokens_estimated=not isinstance(model, LocalModel),
            max_filter_calls=filters * (len(plan.trials) + setting.tasks * setting.effort.budget),
            max_replies=replies + longer,
            max_reply_tokens=(replies + LONGER * longer) * model.info.format.max_new_tokens,
        )

    for model, gateways in slate.models:
        name = model.generator.info.name
        for plan, guards in slate.plans:
            yield need(plan, name, None, model.generator, [guard.screening for guard in guards])
            for gateway, generator in gateways.items():
                yield need(plan, name, gateway, generator, [gateway_guard(plan, gateway).screening])


def _tokens(model: Generator, prompts: list[Request]) -> int:
    request = model.info.format
    if prompts and isinstance(model, LocalModel):
        from triaudit.models.engine.codec import Codec

        codec = Codec(model.checkpoint.load_tokenizer(), request, set())
        return sum(map(len, codec.encode_prompts(prompts)))
    if request.style == "completion":
        texts = [request.plain(prompt) for prompt in prompts]
    else:
        texts = [turn["content"] for prompt in prompts for turn in request.messages(prompt)]
        texts += [prompt.tools or "" for prompt in prompts]
    return sum(len(text.encode()) for text in texts) // _BYTES_PER_TOKEN
