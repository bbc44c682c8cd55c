"""Remove comments."""

import re

from triaudit.core.requests import Part, Request
from triaudit.languages.edits import newline_of, with_lf
from triaudit.languages.guessing import guess_language, starts_as_code
from triaudit.languages.python.source import read_parts
from triaudit.languages.registry import PYTHON
from triaudit.languages.sites import Site, rewritten


def strip_comments(prompt: str) -> str:
    """Remove the comments of code in any language that we read, or else of each fenced block."""
    if re.search("#|```|~~~", prompt) and read_parts(prompt):
        return PYTHON.without_comments(with_lf(prompt)).replace("\n", newline_of(prompt))
    if re.search(r"/[/*]", prompt) and starts_as_code(prompt):
        return guess_language(prompt).without_comments(prompt)
    return rewritten(Request((Part("user", prompt),)), without_comments).text


def without_comments(site: Site) -> str:
    return site.language.without_comments(site.text)
