"""Replace words of a prompt's prose, and rename its variables."""

import ast
import builtins
import re
import tokenize
from collections.abc import Iterator, Mapping

from triaudit.languages.edits import Edit, apply_edits
from triaudit.languages.python.examples import read_examples
from triaudit.languages.python.source import Source


def replace_words(source: Source, words: Mapping[str, str]) -> str:
    """Replace whole words, in matching letter case, in docstrings but not in their examples."""
    return source.edit(_in_prose(source, words))


def rename(source: Source, names: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Rename in the code and its docstrings. Returns the prompt, and the renames that took place.

    A name is left alone where renaming it could change what the code does.
    """
    present = {old: new for old, new in names.items() if _pattern([old]).search(source.text)}
    if not present:
        return source.edit([]), {}
    tokens = [token for token in source.tokens if token.type == tokenize.NAME]
    taken = {token.string for token in tokens}
    fixed = set(_fixed_names(source))
    safe = {old: new for old, new in present.items() if old not in fixed and new not in taken}
    in_code = [
        Edit(source.offset(*token.start), source.offset(*token.end), safe[token.string])
        for token in tokens
        if token.string in safe
    ]
    return source.edit([*in_code, *_in_prose(source, safe)]), safe


def _fixed_names(source: Source) -> Iterator[str]:
    """Names that something outside the prompt, or inside an f-string, also depends on."""
    for node in ast.walk(source.tree):
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                yield name
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield name
            case ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name) if hasattr(builtins, name):
                yield name
            case ast.Import() | ast.ImportFrom() | ast.JoinedStr():
                yield from re.findall(r"\w+", source.code[slice(*source.span(node))])


def _in_prose(source: Source, words: Mapping[str, str]) -> Iterator[Edit]:
    if not words:
        return
    pattern = _pattern(list(words))
    for doc in source.docstrings:
        if not pattern.search(doc.text):
            continue
        spans = (example.span for example in read_examples(doc.text))
        prose = apply_edits(doc.text, (Edit(a, b, "\0" * (b - a)) for a, b in spans))
        edits = (Edit(*m.span(), doc.escape(words[m[0]])) for m in pattern.finditer(prose))
        yield doc.rewritten(apply_edits(doc.text, edits))


def _pattern(words: list[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(rf"(?<![\w\\])(?:{choices})(?!\w)")
