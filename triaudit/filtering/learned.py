"""Filters in which a model rewrites the prompt, behind a guard (Tables 10 and 11)."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from triaudit.cache import Cache
from triaudit.core.requests import Reply
from triaudit.errors import InputError
from triaudit.filtering.stage import Answers, Output, Stage
from triaudit.filters import canonicalize, normalize_template
from triaudit.languages.blocks import split_blocks
from triaudit.languages.python.stubs import final_definition
from triaudit.languages.reasoning import answer_part
from triaudit.models import cached
from triaudit.models.engine.local import LoadOptions
from triaudit.models.format import RequestFormat
from triaudit.models.interface import Query, Work
from triaudit.models.opening import Model, ModelOptions, open_model
from triaudit.progress import Progress

_MAX_NEW_TOKENS = 1024


@dataclass(frozen=True)
class Rewrite:
    text: str
    rejected: str | None
    """Why the guard fell back to `normalize_template`, if it did."""


@dataclass
class Rewriting:
    """What a filter needs in order to ask a model."""

    cache: Cache
    progress: Progress
    model: str | Model | None
    """In place of the one that the filter names."""
    load: LoadOptions
    _loaded: Model | None = None

    def hold(self, model: Model) -> None:
        """One filter's model is in memory at a time, and stays between an attacker's rounds."""
        if self._loaded and self._loaded is not model:
            self._loaded.close()
        self._loaded = model


@dataclass(frozen=True)
class Canonicalizer:
    name: str
    model: Model
    rewriting: Rewriting
    _counts: Counter[str | None] = field(default_factory=Counter)

    def rewrite(self, prompts: Sequence[str]) -> list[Rewrite]:
        # A task's variants end in the same function, and draft their rewrites from each other.
        functions = {prompt: final_definition(prompt) for prompt in prompts}
        requests = [
            Query.of_text(p, name or p, f"The prompt for {name}") for p, name in functions.items()
        ]
        self.rewriting.hold(self.model)
        replies = cached.replies(
            self.model.generator, requests, self.rewriting.cache, self.rewriting.progress, Work()
        )
        found = {query.text: _guarded(query.text, reply) for query, reply in replies}
        return [found[prompt] for prompt in prompts]

    def run(self, prompts: Sequence[str]) -> Answers:
        rewrites = self.rewrite(prompts)
        self._counts.update(each.rejected for each in rewrites)
        yield from (Output(each.text) for each in rewrites)

    def close(self) -> None:
        self.model.close()
        if counts := self._counts:
            reasons = "".join(f", {n} {reason}" for reason, n in counts.most_common() if reason)
            self.rewriting.progress.note(
                f"{self.name}: {counts[None]} of {counts.total()} rewrites accepted{reasons}."
            )


def learned_stage(spec: str, stack: ExitStack, rewriting: Rewriting) -> Stage | None:
    if not (found := find_canonicalizer(spec, rewriting)):
        return None
    stack.callback(found.close)
    # The cache replays the model's first replies, so a spot check could find nothing.
    return Stage(
        found.name, found.run, "python", built_in=True, models=(found.model.generator.info,)
    )


def find_canonicalizer(spec: str, rewriting: Rewriting) -> Canonicalizer | None:
    """`spec` is `NAME` or `NAME@MODEL`. --filter-model, if given, sets the model for both."""
    policy, _, own_model = spec.strip().partition("@")
    name, model = policy.lower(), rewriting.model
    if name not in canonicalize.INSTRUCTIONS:
        return None
    if model and own_model:
        rewriting.progress.note(f"{name} uses --filter-model, not {own_model}.")
    if not (model := model or own_model):
        raise InputError(f"{name} needs a model to rewrite with; name one with --filter-model.")
    if isinstance(model, str):
        request = RequestFormat(
            system_prompt=canonicalize.SYSTEM_PROMPT,
            instruction=canonicalize.INSTRUCTIONS[name],
            max_new_tokens=_MAX_NEW_TOKENS,
        )
        options = ModelOptions(request, rewriting.load)
        model = open_model(model, options, rewriting.cache, rewriting.progress)
    info = model.generator.info
    if info.format.style != "chat":
        raise InputError(
            f"{info.name} has no chat template; give --filter-model an instruction-tuned model."
        )
    return Canonicalizer(f"{name}@{info.name}", model, rewriting)


def _guarded(prompt: str, reply: Reply) -> Rewrite:
    blocks = split_blocks(answer_part(reply.text) or "")
    blocks = [block for block in blocks if block.fenced] or blocks
    text = next((block.text for block in blocks if "def " in block.text), "")
    reason = "truncated" if reply.truncated else canonicalize.why_rejected(prompt, text)
    return Rewrite(normalize_template(prompt) if reason else canonicalize.as_stub(text), reason)
