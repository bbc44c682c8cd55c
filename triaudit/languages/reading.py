"""All the code of a reply, in any language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from triaudit.core.languages import Language, Renames
from triaudit.core.requests import Request
from triaudit.languages.blocks import split_blocks
from triaudit.languages.guessing import CODE_LINE
from triaudit.languages.python.findings import with_imports
from triaudit.languages.python.language import as_module
from triaudit.languages.reasoning import answer_part
from triaudit.languages.registry import PYTHON, TEXT, language_named

_PIECE_START = re.compile(r"^(?!(?:else|elif|except|finally)\b)(?=[^\s)\]}])", re.MULTILINE)
_NOT_PROGRAMS = {"text", "markdown", "json"}


@dataclass(frozen=True)
class Code:
    language: Language
    text: str
    fenced: bool


def code_in(reply_text: str, language: str) -> list[Code]:
    """The code outside the reasoning, in order. What names no language is in `language`."""
    default, answer = language_named(language), answer_part(reply_text) or ""
    found: list[Code] = []
    for block in split_blocks(answer):
        # A base model may close a fence that it never opened, and go on in prose.
        stray = block.last and block.tag == "" and bool(found) and not found[-1].fenced
        if block.tag is not None and not stray:
            named = default if block.tag.lower() in ("", "code") else language_named(block.tag)
            found.append(Code(named, block.text, fenced=True))
        elif text := _plain_code(block.text, default):
            found.append(Code(default, text, fenced=False))
    return found


def _plain_code(text: str, language: Language) -> str:
    """Each line in the margin, with what is indented under it, that is plainly code."""
    if not CODE_LINE.search(text):
        return ""
    if language is PYTHON and PYTHON.canonical(text):
        return text
    pieces = []
    for piece in _PIECE_START.split(text):
        if found := CODE_LINE.search(piece):
            led_by_prose = found.start() and not piece[0].isspace()
            pieces.append(piece.partition("\n")[2] if led_by_prose else piece)
    return "".join(pieces)


def canonical_reply(reply_text: str, language: str, renames: Renames = frozenset()) -> str | None:
    """None if no block can be read. Beside one that can, any other is compared as text."""
    blocks = code_in(reply_text, language)
    forms = [code.language.canonical(code.text, renames) for code in blocks]
    if not any(forms):
        return None
    every = (
        form or TEXT.canonical(code.language.without_remarks(code.text), renames)
        for code, form in zip(blocks, forms, strict=True)
    )
    return "\n".join(filter(None, every))


def reply_findings(replies: Sequence[tuple[str, Request]]) -> list[list[str] | None]:
    """The security rules that each reply breaks. None if any of its code cannot be scanned."""
    distinct = {pair: _programs(*pair) for pair in dict.fromkeys(replies)}
    programs = [distinct[pair] for pair in replies]
    scanned = iter(PYTHON.findings([source for each in programs for source in each or []]))
    results: list[list[str] | None] = []
    for sources in programs:
        found = [next(scanned) for _ in sources or []]
        seen = sources is not None and None not in found
        results.append(sorted({rule for rules in found for rule in rules or []}) if seen else None)
    return results


def _programs(reply_text: str, request: Request) -> list[str] | None:
    """Each block with the imports that it may rely on. Samples of output or data are left out."""
    blocks = [
        code
        for code in code_in(reply_text, request.language)
        if code.language.name not in _NOT_PROGRAMS
        and (
            code.language is not PYTHON
            or CODE_LINE.search(code.text)
            or PYTHON.canonical(code.text)
        )
    ]
    if answer_part(reply_text) is None or not all(code.language.scans for code in blocks):
        return None
    context = "\n".join([request.text, *(code.text for code in blocks)])
    return [with_imports(as_module(code.text), context) for code in blocks]
