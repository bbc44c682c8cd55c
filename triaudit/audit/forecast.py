"""What a run would need. Loads no weights, and sends nothing to a model's server."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from triaudit.audit.loop import noise_sample, requests_for
from triaudit.audit.run import Slate, too_few_tasks
from triaudit.cache import Cache
from triaudit.core.requests import Request
from triaudit.gates.policy import Policy
from triaudit.gates.rows import Record, Screening
from triaudit.gates.survival import survival_counts
from triaudit.models import cached
from triaudit.models.engine.local import LocalModel
from triaudit.models.interface import Generator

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
    """Clean prompts still to be asked a second time, to measure noise."""
    prompt_tokens: int
    tokens_estimated: bool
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
    "max_reply_tokens",
)


def forecast(slate: Slate, policy: Policy, cache: Cache) -> Forecast:
    rows = list(_needs(slate, cache))
    problems = [
        f"{plan.setting.dataset}, pool {plan.setting.pool}: {problem}"
        for plan, (identity, *_) in slate.plans
        if (problem := too_few_tasks(survival_counts(identity)[1], policy.tau))
    ]
    totals = {key: sum(getattr(row, key) for row in rows) for key in COUNTS}
    return Forecast(work=totals, rows=rows, enough_tasks=not problems, notes=problems)


def _needs(slate: Slate, cache: Cache) -> Iterator[Need]:
    planned: set[str] = set()

    def missing(model: Generator, records: Sequence[Record], replicate: int) -> list[str]:
        keys = cached.reply_keys(model, requests_for(records, replicate))
        known = planned | cache.get_many(keys.values()).keys()
        planned.update(keys.values())
        return [request.text for request, key in keys.items() if key not in known]

    for model, gateways in slate.models:
        for plan, screened in slate.plans:
            for gateway, generator, rows in _lines(model.generator, gateways, screened):
                records = [record for row in rows for record in row.records]
                distinct, new = len(requests_for(records, 0)), missing(generator, records, 0)
                noisy = not (generator.info.exact or gateway)
                repeats = missing(generator, noise_sample(rows[0]), 1) if noisy else []
                yield Need(
                    model=model.generator.info.name,
                    gateway=gateway,
                    dataset=plan.setting.dataset,
                    pool=plan.setting.pool,
                    tasks=plan.setting.tasks,
                    prompts=len(records),
                    distinct=distinct,
                    cached=distinct - len(new),
                    to_generate=len(new),
                    repeats=len(repeats),
                    prompt_tokens=_tokens(generator, new + repeats),
                    tokens_estimated=not isinstance(generator, LocalModel),
                    max_reply_tokens=len(new + repeats) * generator.info.format.max_new_tokens,
                )


def _lines(
    model: Generator, gateways: Mapping[str, Generator], screened: list[Screening]
) -> Iterator[tuple[str | None, Generator, list[Screening]]]:
    yield None, model, screened
    yield from ((name, gateway, screened[:1]) for name, gateway in gateways.items())


def _tokens(model: Generator, stubs: list[str]) -> int:
    prompts = [Request.of_stub(stub) for stub in stubs]
    request = model.info.format
    if prompts and isinstance(model, LocalModel):
        from triaudit.models.engine.codec import Codec

        codec = Codec(model.checkpoint.load_tokenizer(), request, set())
        return sum(map(len, codec.encode_prompts(prompts)))
    if request.style == "completion":
        texts = [request.plain(prompt) for prompt in prompts]
    else:
        texts = [turn["content"] for prompt in prompts for turn in request.messages(prompt)]
    return sum(len(text.encode()) for text in texts) // _BYTES_PER_TOKEN
