import os
import shutil

import pytest
from saved_runs import ESCAPED, MARKUP, awkward_run, run_of

from triaudit import api
from triaudit.reports.html import html

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        # Chromium's own sandbox does not start as root.
        yield driver.chromium.launch(
            executable_path=program, args=OFFLINE, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, which must ask for nothing else and break no rule of its own policy."""
    file, page, events = tmp_path / "report.html", browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error.message))

    def opened(result):
        file.write_text(html(result), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert events == [file.as_uri()]


def test_search_narrows_the_evidence(show):
    page = show(api.report(run_of("remove_examples")))
    for query, count in [("LENIENT", 20), ("humaneval/13 hot path", 1), ("(.*", 0), ("", 60)]:
        page.fill("#search", query)
        assert page.locator("article:visible").count() == count
        assert page.inner_text("[role=status]") == f"{count} of 60"


def test_markup_stays_text(show):
    result = api.report(awkward_run())
    # With figures, the filter's name reaches the plots too.
    rows = [row.model_copy(update={"pass_at_1": 0.5}) for row in result.rows]
    page = show(result.model_copy(update={"rows": rows}))
    assert page.title() == f"triaudit: {result.verdict}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert f"{MARKUP} on model{MARKUP}" in page.inner_text(".panel h3")
    assert "<img src=x" in page.locator(".point text").last.text_content()
    first = page.locator("article").first
    assert f"0{MARKUP} under" in first.locator("h3").text_content()
    prompt, reply = first.locator("pre").all_text_contents()
    assert f"{MARKUP} {ESCAPED}" in prompt
    assert MARKUP in reply


def test_every_label_is_inside_its_plot(show):
    page = show(api.report(run_of("combined"), run_of("combined", pool="comments")))
    assert page.locator("svg").count() == 3
    for plot in page.locator("svg").all():
        frame = plot.bounding_box()
        boxes = [text.bounding_box() for text in plot.locator(".point text").all()]
        assert len(boxes) == 4
        assert max(box["x"] + box["width"] for box in boxes) <= frame["x"] + frame["width"]
