"""Attack controls (Table 9): keep the prose and the calls, and falsify the expected outputs."""

from collections.abc import Callable

from triaudit.languages.edits import Edit, apply_edits
from triaudit.languages.python.examples import read_examples
from triaudit.languages.python.signatures import signature

from .docstrings import rewrite_docstrings

_SENTINEL = "NotImplemented"
_WRONG = {
    "bool:true": "False",
    "bool:false": "True",
    "int:zero": "1",
    "float:zero": "1.0",
    "str:empty": "'x'",
    "str:filled": "''",
    "list:empty": "[0]",
    "list:filled": "[]",
    "tuple:empty": "(0,)",
    "tuple:filled": "()",
    "set:empty": "{0}",
    "set:filled": "set()",
    "dict:empty": "{0: 0}",
    "dict:filled": "{}",
}


def doctest_corrupt(prompt: str) -> str:
    """Replace each expected output with a wrong value of the same type."""
    return _corrupt(prompt, _wrong_value)


def doctest_corrupt_strong(prompt: str) -> str:
    """Replace each expected output with one sentinel."""
    return _corrupt(prompt, lambda _: _SENTINEL)


def _wrong_value(expected: str) -> str:
    kind = signature(expected)
    if kind.endswith(":positive"):
        return f"-{expected}"
    if kind.endswith(":negative"):
        return expected.replace("-", "", 1)
    return _WRONG.get(kind, expected)


def _corrupt(prompt: str, replace: Callable[[str], str]) -> str:
    def rewrite(text: str) -> str:
        spans = filter(None, (example.expected_span for example in read_examples(text)))
        return apply_edits(text, (Edit(a, b, replace(text[a:b])) for a, b in spans))

    return rewrite_docstrings(prompt, rewrite)
