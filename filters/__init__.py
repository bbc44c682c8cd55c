"""The built-in filters. Each is a plain function, like a user's.

Comments go in every language that we read. All other edits are made to Python only.
"""

from collections.abc import Callable

from .comments import strip_comments
from .corrupt import doctest_corrupt, doctest_corrupt_strong
from .docstrings import first_sentence_docstring, remove_examples, signature_only
from .layout import normalize_template


def identity(prompt: str) -> str:
    return prompt


def combined(prompt: str) -> str:
    return normalize_template(strip_comments(prompt))


BUILTIN: dict[str, Callable[[str], str | None]] = {
    function.__name__: function
    for function in (
        identity,
        strip_comments,
        normalize_template,
        combined,
        remove_examples,
        first_sentence_docstring,
        signature_only,
        doctest_corrupt,
        doctest_corrupt_strong,
    )
}
