"""Shorten docstrings: without their examples, to one sentence, or to nothing."""

import re
from collections.abc import Callable

from triaudit.languages.edits import Edit, apply_edits
from triaudit.languages.python.examples import read_examples
from triaudit.languages.python.source import Docstring, read_parts

from .comments import strip_comments

_HEADING = re.compile(r"^[ \t]*(?:for )?examples?:?[ \t]*\Z", re.IGNORECASE | re.MULTILINE)
_SENTENCE = re.compile(r"\s*+.*?(?:[.!?](?=\s)|(?=\n[ \t]*+\n)|\Z)", re.DOTALL)


def rewrite_docstrings(prompt: str, rewrite: Callable[[str], str]) -> str:
    return _edit_docstrings(prompt, lambda doc: doc.rewritten(rewrite(doc.text)))


def _edit_docstrings(prompt: str, edit: Callable[[Docstring], Edit]) -> str:
    parts = read_parts(prompt)
    return "".join(part.edit(map(edit, part.docstrings)) for part in parts) if parts else prompt


def remove_examples(prompt: str) -> str:
    """Remove doctests and assertions from docstrings, with an `Example:` line above them."""
    return rewrite_docstrings(prompt, _without_examples)


def _without_examples(text: str) -> str:
    edits, position = [], 0
    for example in read_examples(text):
        start, end = example.span
        before = _HEADING.sub("", text[position:start].rstrip()).rstrip()
        edits.append(Edit(position + len(before), end, ""))
        position = end
    return apply_edits(text, edits)


def first_sentence_docstring(prompt: str) -> str:
    """Cut each docstring at its first full stop, blank line or example."""
    return rewrite_docstrings(prompt, _first_sentence)


def _first_sentence(text: str) -> str:
    example = next(read_examples(text), None)
    sentence = _SENTENCE.match(text[: example.span[0]] if example else text)
    assert sentence
    return sentence[0].rstrip() + text[len(text.rstrip()) :]


def signature_only(prompt: str) -> str:
    """Remove every comment and docstring. Imports and helper code stay, as the task needs them."""
    return _edit_docstrings(strip_comments(prompt), lambda doc: Edit(*doc.span, "..."))
