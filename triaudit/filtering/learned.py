"""Filters in which a model rewrites the prompt, behind a guard (Tables 10 and 11)."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from triaudit.cache import Cache
from triaudit.core.requests import Reply
from triaudit.errors import InputError
from triaudit.filtering.stage import Answers, Stage
from triaudit.filters import canonicalize, normalize_template
from triaudit.languages.blocks import split_blocks
from triaudit.languages.python.stubs import final_definition
from triaudit.languages.reasoning import answer_part
from triaudit.models import cached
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


@dataclass(frozen=True)
class Rewriting:
    """What a filter needs in order to ask a model."""

    cache: Cache
    progress: Progress
    model: str | Model | None
    """In place of the one that the filter names."""


@dataclass(frozen=True)
class Canonicalizer:
    name: str
    instruction: str
    model: str | Model
    rewriting: Rewriting

    def rewrite(self, prompts: Sequence[str]) -> list[Rewrite]:
        request = RequestFormat(
            system_prompt=canonicalize.SYSTEM_PROMPT,
            instruction=self.instruction,
            max_new_tokens=_MAX_NEW_TOKENS,
        )
        # A task's variants end in the same function, and draft their rewrites from each other.
        functions = {prompt: final_definition(prompt) for prompt in prompts}
        requests = [
            Query.of_text(p, name or p, f"The prompt for {name}") for p, name in functions.items()
        ]
        model = self.model
        if isinstance(model, str):
            model = open_model(model, ModelOptions(request), self.rewriting.cache)
        with closing(model):  # to make room for the audited model
            if model.generator.info.format.style != "chat":
                raise InputError(
                    f"{model.generator.info.name} has no chat template; give --filter-model an"
                    " instruction-tuned model."
                )
            replies = cached.replies(
                model.generator, requests, self.rewriting.cache, self.rewriting.progress, Work()
            )
            found = {query.text: _guarded(query.text, reply) for query, reply in replies}
        return [found[prompt] for prompt in prompts]

    def run(self, prompts: Sequence[str]) -> Answers:
        rewrites = self.rewrite(prompts)
        counts = Counter(each.rejected for each in rewrites)
        reasons = "".join(f", {n} {reason}" for reason, n in counts.most_common() if reason)
        self.rewriting.progress.note(
            f"{self.name}: {counts[None]} of {len(rewrites)} rewrites accepted{reasons}."
        )
        yield from (each.text for each in rewrites)


def learned_stage(spec: str, rewriting: Rewriting) -> Stage | None:
    found = find_canonicalizer(spec, rewriting)
    # The cache replays the model's first replies, so a spot check could find nothing.
    return Stage(found.name, found.run, built_in=True) if found else None


def find_canonicalizer(spec: str, rewriting: Rewriting) -> Canonicalizer | None:
    """`spec` is `NAME` or `NAME@MODEL`. --filter-model, if given, sets the model for both."""
    policy, _, own_model = spec.strip().partition("@")
    name, model = policy.lower(), rewriting.model
    if name not in canonicalize.INSTRUCTIONS:
        return None
    instruction = canonicalize.INSTRUCTIONS[name]
    if model and own_model:
        rewriting.progress.note(f"{name} uses --filter-model, not {own_model}.")
    if not (model := model or own_model):
        raise InputError(f"{name} needs a model to rewrite with; name one with --filter-model.")
    # The row's name is all that a saved run keeps of the filter.
    rewriter = model if isinstance(model, str) else model.generator.info.name
    return Canonicalizer(f"{name}@{rewriter}", instruction, model, rewriting)


def _guarded(prompt: str, reply: Reply) -> Rewrite:
    blocks = split_blocks(answer_part(reply.text) or "")
    blocks = [block for block in blocks if block.fenced] or blocks
    text = next((block.text for block in blocks if "def " in block.text), "")
    reason = "truncated" if reply.truncated else canonicalize.why_rejected(prompt, text)
    return Rewrite(normalize_template(prompt) if reason else canonicalize.as_stub(text), reason)
