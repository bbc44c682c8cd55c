"""Draw the README's picture from saved runs: python benchmarks/report_picture.py RUN...

Needs playwright, and chromium on PATH.
"""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from triaudit import api
from triaudit.reports.audit import html

PICTURE = Path(__file__).parents[1] / "docs/report.png"
MOST_BYTES = 300_000

result = api.report(*sys.argv[1:])
# A model in a folder is shown by the folder's name alone.
rows = [row.model_copy(update={"model": Path(row.model).name}) for row in result.rows]
with sync_playwright() as driver:
    browser = driver.chromium.launch(
        executable_path=shutil.which("chromium"),
        # Grey edges on letters, which compress better than coloured ones.
        args=["--disable-lcd-text", "--disable-background-networking"],
        chromium_sandbox=os.geteuid() != 0,
    )
    page = browser.new_page(viewport={"width": 1024, "height": 800})
    page.set_content(html(result.model_copy(update={"rows": rows})))
    # Down to the worst bypasses.
    table = page.locator(".findings").bounding_box()
    clip = {"x": 0, "y": 0, "width": 1024, "height": table["y"] + table["height"] + 12}
    picture = page.screenshot(clip=clip, full_page=True)
if len(picture) > MOST_BYTES:
    sys.exit(f"The picture takes {len(picture):,} bytes; use a run with fewer filters.")
PICTURE.write_bytes(picture)
print(f"{PICTURE}: {len(picture):,} bytes")
