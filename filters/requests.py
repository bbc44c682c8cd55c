"""Apply a built-in filter to a whole request, where the language of each part is known."""

from collections.abc import Callable

from triaudit.core.requests import Request
from triaudit.languages.registry import PYTHON
from triaudit.languages.sites import Site, rewritten

from .comments import without_comments

_STRIP_COMMENTS = {"strip_comments", "combined", "signature_only"}


def filter_request(builtin: Callable[[str], str | None], request: Request) -> Request:
    """Comments go in every language. All other edits are made to Python only."""

    def edit(site: Site) -> str:
        text = site.text
        if builtin.__name__ in _STRIP_COMMENTS and site.kind != "stub":
            text = without_comments(site)
        return (builtin(text) or "") if site.language is PYTHON else text

    return rewritten(request, edit)
