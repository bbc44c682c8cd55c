"""The language that a fence's tag or a file's name stands for."""

import re
from pathlib import PurePosixPath

from triaudit.core.languages import Language
from triaudit.languages.braced import Braced
from triaudit.languages.python.language import Python
from triaudit.languages.text import Markdown, PlainText

PYTHON, MARKDOWN, TEXT = Python(), Markdown(), PlainText()
_JS = ("const note = {};", "const {} = true;")
_C = ("const char *note = {};", "const int {} = 1;")
_TYPESCRIPT = ("typescript.language_typescript", "typescript.language_tsx")
_JAVA = Braced("java", ("java.language",), "String note = {};", "boolean {} = true;")
_RUST = Braced(
    "rust", ("rust.language",), "const NOTE: &str = {};", "const {}: bool = true;", "///"
)
_ALIASES: list[tuple[Language, str]] = [
    (PYTHON, "py pyi pyw ipython"),
    (Braced("javascript", ("javascript.language",), *_JS), "js jsx mjs cjs node javascriptreact"),
    (Braced("typescript", _TYPESCRIPT, *_JS), "ts tsx mts cts typescriptreact"),
    (Braced("go", ("go.language",), "const note = {};", "const {} = true;", "//"), "golang"),
    (_JAVA, ""),
    (Braced("c", ("c.language", "cpp.language"), *_C), "h"),
    (Braced("cpp", ("cpp.language",), *_C), "c++ cc cxx hpp hh hxx"),
    (_RUST, "rs"),
    (MARKDOWN, "md mdx"),
    (TEXT, "txt plain plaintext output"),
]
_KNOWN = {name: each for each, more in _ALIASES for name in (each.name, *more.split())}


def language_named(name: str) -> Language:
    """Anything unknown is text, under its own name."""
    name = re.sub(r"^(i?py(?:thon)?)[\d.]+$", r"\1", name.strip().lower())
    return _KNOWN.get(name or "text") or PlainText(name)


def language_of(path: str) -> Language:
    return language_named(PurePosixPath(path).suffix.removeprefix("."))


def is_program(language: Language) -> bool:
    """Whether a parser reads it."""
    return not isinstance(language, PlainText)
