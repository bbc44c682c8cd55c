"""The manual's commands run and print what it shows, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import lifelike
from scripted_server import ScriptedServer, solver

ROOT = Path(__file__).parents[1]
GUIDE = sorted(ROOT.glob("docs/*.md"))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
CUT = "..."


def name(page):
    return str(page.relative_to(ROOT))


def commands(page):
    """Each command of the page's console blocks, with the output shown under it."""
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", page.read_text(encoding="utf-8")):
        for entry in re.split(r"(?m)^\$ ", block.replace("\\\n", ""))[1:]:
            command, _, shown = entry.partition("\n")
            yield command, shown


def steady(text):
    """Without timings, or the widths of columns, which timings can change."""
    return " ".join(re.sub(r"<?[\d.]+m?s\b", "TIME", text).split())


def shows(shown, printed):
    """Whether `shown` is all that was printed, but for its cuts."""
    kept = re.split(rf"(?m)^{re.escape(CUT)}$", shown)
    return bool(re.fullmatch(".*".join(re.escape(steady(part)) for part in kept), steady(printed)))


def table_head(text):
    return re.search(r"(?m)^  Filter .*\n.*", text)[0].split()


def test_a_cut_is_the_only_difference_allowed():
    printed = "PASS\n  0 of 164   <1ms\nNotes\n"
    assert shows("PASS\n  0 of 164 12ms\n...\n", printed)
    assert not shows("PASS\n  1 of 164 <1ms\n...\n", printed)
    assert not shows("PASS\n  0 of 164 <1ms\n", printed)


@pytest.mark.slow
@pytest.mark.parametrize("page", [ROOT / "README.md", *GUIDE], ids=name)
def test_commands_print_what_the_page_shows(page, tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "guide"
    if page.name in ("README.md", "ci.md"):  # these run at the root of a repository
        folder = tmp_path
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    listed = list(commands(page))
    assert listed
    with ScriptedServer(solver(lifelike)) as server:
        for command, shown in listed:
            needs_model = "--model" in command
            line = command.removeprefix("pip install . && ")
            line += f" --base-url {server.url} --limit 6" * needs_model
            done = subprocess.run(
                line,
                shell=True,
                cwd=folder,
                env=os.environ | {"PATH": path},
                capture_output=True,
                encoding="utf-8",
            )
            printed = done.stdout or done.stderr
            assert done.returncode in (0, 1, 3), done.stderr
            if needs_model:  # another model gives other figures
                assert table_head(shown) == table_head(printed)
            else:
                assert shows(shown, printed), f"$ {command}\n{printed}"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file if file else page).resolve(), anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert not {page.resolve() for page in ROOT.glob("docs/**/*.md")} - listed
