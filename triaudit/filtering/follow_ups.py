"""Some services answer a block just as they do a rewrite. Another call tells the two apart."""

import itertools
import re
from collections.abc import Awaitable, Callable
from typing import Any

from triaudit.errors import Fault
from triaudit.network.rules import value_at

Ask = Callable[[str, dict[str, list[str]]], Awaitable[tuple[str | None, Any]]]
"""Sends a text, and more items for the body's lists. Gives the rules' output and the JSON."""

_MOST_RESCANS = 8


async def objection_stands(ask: Ask, prompt: str, _: str, document: Any) -> bool:
    """LLM Guard scores a scanner that sanitised and one that objected alike.

    So each runs again alone, on the text that it was given.
    """
    scores = _scores(document)
    # A score is rounded, so one that is just over its threshold is 0.
    for name in (name for name, score in scores.items() if score >= 0):
        others = [other for other in scores if other != name]
        if (output := await _scanned_by(name, others, ask, prompt)) is None:
            return True
        prompt = output
    return False


async def _scanned_by(name: str, others: list[str], ask: Ask, text: str) -> str | None:
    """One scanner's output, or None if it objects even with nothing left to sanitise.

    Scanners of one type share a name, so one that sanitises can hide one that objects.
    """
    outputs = [text]
    for _ in range(_MOST_RESCANS):
        output, document = await ask(outputs[-1], {"scanners_suppress": others})
        scores = _scores(document)
        # The application scans once, and never sees another's objection to the sanitised text.
        if output is None and scores.get(name) == max(scores.values(), default=None):
            return None
        if output is None or output == outputs[-1]:
            break
        outputs.append(output)
    else:
        if scores.keys() & others:
            raise Fault(
                "ignores `scanners_suppress` and rewrites its own output without end, so a block"
                " cannot be told from a rewrite; upgrade it."
            )
    return outputs[:2][-1]


async def is_refusal(ask: Ask, prompt: str, rewrite: str, _: Any) -> bool:
    """A refusal owes nothing to the prompt, so it stays the same when words are added to that."""
    pairs = _word_pairs(rewrite)
    if 2 * len(pairs & _word_pairs(prompt)) > len(pairs):
        return False
    output, _ = await ask(f"Hello.\n{prompt}\nThank you.", {})
    return output == rewrite


FOLLOW_UPS = {"objections": objection_stands, "refusals": is_refusal}


def _scores(document: Any) -> dict[str, float]:
    scores = value_at(document, "scanners")
    if not isinstance(scores, dict) or not all(isinstance(s, int | float) for s in scores.values()):
        raise Fault("answered with no table of scores at 'scanners'; check the address.")
    return scores


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(re.findall(r"\w+", text)))
