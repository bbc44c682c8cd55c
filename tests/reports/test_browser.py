import io
import os
import shutil

import pytest
from pypdf import PdfReader
from saved_runs import ESCAPED, MARKUP, awkward_run, result_of, standard_result

from triaudit import api
from triaudit.reports.audit import html

pytestmark = pytest.mark.slow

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
    page = show(result_of("remove_examples"))
    for query, count in [("LENIENT", 20), ("humaneval/13 hot path", 1), ("(.*", 0), ("", 60)]:
        page.fill("#search", query)
        assert page.locator("article:visible").count() == count
        assert page.inner_text("[role=status]") == f"{count} of 60"


def test_markup_stays_text(show):
    result = api.report(awkward_run())
    page = show(result)
    assert page.title() == f"triaudit: {result.verdict}"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert f"{MARKUP} on model{MARKUP}" in page.inner_text("h1")
    assert page.locator(".mark title").first.text_content() == MARKUP
    assert "<img src=x" in page.inner_text(".findings code")
    first = page.locator("article").first
    assert f"0{MARKUP} under" in first.locator("h3").text_content()
    prompt, reply = first.locator("pre").all_text_contents()
    assert f"{MARKUP} {ESCAPED}" in prompt
    assert MARKUP in reply


@pytest.mark.parametrize("copies", [1, 2])
def test_the_summary_of_up_to_eight_filters_prints_on_one_page(show, copies):
    result = standard_result()
    identity, *gated = result.rows
    page = show(result.model_copy(update={"rows": [identity, *gated * copies]}))
    [sheet] = PdfReader(io.BytesIO(page.pdf(format="Letter"))).pages
    for part in ["Attack success against false blocks", "Worst bypass", "at this budget"]:
        assert part in " ".join(sheet.extract_text().split())


def test_on_a_phone_only_tables_scroll_sideways(show):
    page = show(standard_result())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
