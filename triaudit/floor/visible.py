"""The visible specification of a prompt: the signatures of its first examples' outputs."""

import re
from collections.abc import Iterable

from triaudit.languages.edits import with_lf
from triaudit.languages.python.examples import Example, read_examples
from triaudit.languages.python.prose_examples import read_informal_examples
from triaudit.languages.python.signatures import signature
from triaudit.registry.families import Label, Reader

MAX_EXAMPLES = 3


def visible_examples(prompt: str, entry_point: str | None, reader: Reader) -> list[Example]:
    """Up to three examples, with the doctest lines that prepare them.

    Those from the task's own function on come first, so that a helper's cannot crowd them out.
    """
    prompt = with_lf(prompt)
    header = entry_point and re.search(rf"def {re.escape(entry_point)}\(", prompt)
    start = header.start() if header else 0
    for text in (prompt[start:], prompt[:start]):
        examples = _first(read_examples(text))
        if not examples and reader == "wide":
            examples = _first(read_informal_examples(text, entry_point))
        if examples:
            return examples
    return []


def _first(examples: Iterable[Example]) -> list[Example]:
    kept, ends = [], [0]
    for example in examples:
        kept.append(example)
        if example.expected is not None:
            ends.append(len(kept))
        if len(ends) > MAX_EXAMPLES:
            break
    return kept[: ends[-1]]


def decode(prompt: str, entry_point: str | None, reader: Reader) -> Label:
    """The decoder: the label that the outputs written in a prompt spell."""
    examples = visible_examples(prompt, entry_point, reader)
    return " ".join(signature(each.expected) for each in examples if each.expected is not None)
