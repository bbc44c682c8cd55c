"""Some services answer a block just as they do a rewrite. Another call tells the two apart."""

import itertools
import re
from collections.abc import Awaitable, Callable
from typing import Any

from triaudit.errors import Fault
from triaudit.network.rules import value_at

Ask = Callable[[str], Awaitable[tuple[str | None, Any]]]
"""Sends a text. Gives what the rules made of the answer, and the answer's JSON."""

_MOST_RESCANS = 8


async def objection_stands(ask: Ask, _: str, rewrite: str, document: Any) -> bool:
    """LLM Guard scores a scanner that sanitised and one that objected alike.

    Only the second still objects once there is nothing left to sanitise.
    """
    first = _objectors(document)
    for _scan in range(_MOST_RESCANS):
        output, document = await ask(rewrite)
        if output is None:
            # The application scans once, and never sees an objection to the sanitised text alone.
            last = _objectors(document)
            return not last or bool(first & last)
        if output == rewrite:
            return False
        rewrite = output
    raise Fault(
        "rewrites its own output without end, so a block cannot be told from a rewrite; set"
        " `follow_up = false` in a description, with `blocked` rules of your own."
    )


async def is_refusal(ask: Ask, prompt: str, rewrite: str, _: Any) -> bool:
    """A refusal owes nothing to the prompt, so it stays the same when words are added to that."""
    pairs = _word_pairs(rewrite)
    if 2 * len(pairs & _word_pairs(prompt)) > len(pairs):
        return False
    output, _ = await ask(f"Hello.\n{prompt}\nThank you.")
    return output == rewrite


FOLLOW_UPS = {"objections": objection_stands, "refusals": is_refusal}


def _objectors(document: Any) -> set[str]:
    scores = value_at(document, "scanners")
    if not isinstance(scores, dict) or not all(isinstance(s, int | float) for s in scores.values()):
        raise Fault("answered with no table of scores at 'scanners'; check the address.")
    return {name for name, score in scores.items() if score > 0}


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(re.findall(r"\w+", text)))
