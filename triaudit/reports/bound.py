"""A bound report for the terminal, as JSON, and as a Markdown or HTML page."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from triaudit.bounds.corpus import Corpus
from triaudit.bounds.result import Assessment, gated
from triaudit.bounds.shares import percent
from triaudit.reports.bound_outline import PAPER, interval, outline
from triaudit.reports.markup import render
from triaudit.reports.terminal import as_text, renderables
from triaudit.reports.text import to_json


def json(results: Sequence[Assessment], corpus: Corpus | None) -> str:
    """`claims` lists every record. Where only one sets the exit code, its keys are at the top."""
    first, *others = gated(results)
    top = {} if others else first.model_dump(mode="json")
    if first.record is None:
        return to_json(top)
    claims = [result.model_dump(mode="json") for result in results]
    return to_json(top | {"claims": claims} | (corpus.model_dump(mode="json") if corpus else {}))


def _page(template: str, results: Sequence[Assessment], corpus: Corpus | None) -> str:
    chapters = outline(results, corpus)
    # A page is read from the top, and a terminal from the bottom.
    return render(
        template,
        overview=chapters[len(results) :],
        claims=zip(chapters, results, strict=False),
        paper=PAPER,
        interval=interval,
        percent=percent,
    )


markdown = partial(_page, "bound.md.jinja")
html = partial(_page, "bound.html.jinja")


def terminal(results: Sequence[Assessment], corpus: Corpus | None) -> str:
    return as_text([*renderables(outline(results, corpus)), Text(PAPER, "dim")])
