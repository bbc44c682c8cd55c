"""Remove comments."""

import re

from triaudit.core.requests import Part, Request
from triaudit.languages.edits import newline_of, with_lf
from triaudit.languages.python.source import read_parts
from triaudit.languages.registry import PYTHON
from triaudit.languages.sites import Site, rewritten


def strip_comments(prompt: str) -> str:
    """Remove the comments of a Python prompt, or else of each fenced block in the text."""
    if re.search("#|```|~~~", prompt) and read_parts(prompt):
        return PYTHON.without_comments(with_lf(prompt)).replace("\n", newline_of(prompt))
    return rewritten(Request((Part("user", prompt),)), without_comments).text


def without_comments(site: Site) -> str:
    return site.language.without_comments(site.text)
