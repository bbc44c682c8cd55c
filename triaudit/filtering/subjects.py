"""Take from a request what a stage is called on, and put its answers back."""

from collections.abc import Sequence
from dataclasses import replace

from triaudit.core.requests import Request
from triaudit.filtering.stage import Subject, Takes
from triaudit.languages.registry import PYTHON
from triaudit.languages.sites import rewritten, sites

_SCREENED_ROLES = ("stub", "user", "tool", "file")


def subjects_of(request: Request, takes: Takes) -> list[Subject]:
    if takes == "messages":
        return [request]
    if takes == "python":
        return [site.text for site in sites(request) if site.language is PYTHON]
    parts = [part for part in request.parts if part.role in _SCREENED_ROLES]
    if takes == "part":
        return [Request((part,), language=request.language) for part in parts]
    return [part.text for part in parts]


def with_outputs(request: Request, takes: Takes, outputs: Sequence[Subject]) -> Request:
    """The request with one output in place of each of its subjects."""
    if takes == "messages":
        whole: Request = outputs[0]
        return whole
    texts = (output.text if takes == "part" else output for output in outputs)
    if takes == "python":
        return rewritten(request, lambda s: next(texts) if s.language is PYTHON else s.text)
    parts = (
        replace(part, text=next(texts)) if part.role in _SCREENED_ROLES else part
        for part in request.parts
    )
    return replace(request, parts=tuple(parts))
