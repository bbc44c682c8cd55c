"""Tell code from prose, and guess the language of code that names none."""

import ast
import re

from triaudit.core.languages import Language
from triaudit.languages.braced import Braced
from triaudit.languages.python.stubs import is_text, parse_stub
from triaudit.languages.registry import PYTHON, TEXT, language_named

CODE_LINE = re.compile(
    r"""^[ \t]*+(?:
    (?>(?:(?:export|pub|async)[ ])*)(?:def|func|function|fn)[ ]\w++\(
    | class[ ]\w++[(:] | @[\w.]++(?:\(|$) | \#include\b
    | (?:import|package|using|use)[ ]
      (?:[\w.]++(?>(?:[ ]as[ ]\w++|,[ ]?[\w.]++)*)[ ]*+(?:\#|//|$)|[("'{*]|.*;$)
    | import[ ]\w++[ ]from[ ] | from[ ][\w.]++[ ]import[ ]
    | (?>(?:(?:export|const|let|var)[ ])*)[\w.\[\]]++(?>(?:,[ ]\w++)*)
      (?::[ ][\w\[\]]++)?[ ]?[-+*/:|]?=[ ]?[^\s=]
    | (?:await[ ])?[\w.:]++!?\((?:$|.*[(),;][ ]*+(?:$|\#|//))
    | (?:if|for|while|with)[ ].*:$ | try:$ | [^\s`*-][^`\n]*(?:\{|\);)$
    ) | ^[ \t]++(?:return|yield|raise|assert|pass)\b | ^return[ ].*[^.\s]$""",
    re.VERBOSE | re.MULTILINE,
)
_COMMENT = re.compile(r"""//|/\*|#|--|;|<\?|\(\*|"{3}""")
# The strictest first: a C parser takes `function f(x) {}` too.
_GUESSES = ("javascript", "typescript", "go", "rust", "java", "c")


def is_python(text: str) -> bool:
    """Parsing is not enough: `What is this` parses, and so does `Note: none`."""
    tree = parse_stub(text)
    return tree is not None and (not tree.body or not all(map(_could_be_prose, tree.body)))


def _could_be_prose(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return not (is_text(node) or isinstance(node.value, ast.Call))
    return isinstance(node, ast.AnnAssign) and not node.value


def starts_as_code(text: str) -> bool:
    """As a file's beginning does, and unlike a question that goes on to quote some code."""
    text = text.lstrip()
    commented = _COMMENT.match(text) and CODE_LINE.search(text) and "\n```" not in text
    return bool(commented or CODE_LINE.match(text))


def guess_language(code: str) -> Language:
    """The first in which it parses, as it is or once its last braces are closed. Or else text."""
    if is_python(code):
        return PYTHON
    if "{" in code:
        closed = code + "\n}" * (code.count("{") - code.count("}")) + "\n"
        for language in map(language_named, _GUESSES):
            if isinstance(language, Braced) and not language.parse(closed).has_error:
                return language
    return TEXT
