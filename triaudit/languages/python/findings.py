"""Static security findings, by ruff's port of bandit's rules. The code is read, never run."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from triaudit.errors import RunError
from triaudit.languages.python.stubs import parse

_IMPORT = re.compile(
    r"^[ \t]*+(import [\w., ]+|from [\w.]+ import (?:[\w, *]+|\([^()]+\)))", re.MULTILINE
)
# S101 is any `assert`, which a model's own examples would set off.
_RUFF = ("check", "--isolated", "--no-cache", "--ignore-noqa", "--select=S", "--ignore=S101")


def with_imports(code: str, prompt: str) -> str:
    """The rules go by imported names, and a reply often relies on the prompt's imports."""
    return "\n".join([*filter(parse, _IMPORT.findall(prompt)), code])  # prose can match too


def security_findings(sources: Sequence[str]) -> list[list[str] | None]:
    """The rules that each source breaks, or None if it does not parse."""
    numbers = {source: number for number, source in enumerate(dict.fromkeys(sources))}
    with tempfile.TemporaryDirectory(prefix="triaudit-lint-") as folder:
        for source, number in numbers.items():
            Path(folder, f"{number}.py").write_bytes(source.encode(errors="replace"))
        options = ["--no-respect-gitignore", "--exit-zero", "--output-format=json"]
        done = subprocess.run(
            [sys.executable, "-P", "-m", "ruff", *_RUFF, *options, "--target-version=py313", "."],
            cwd=folder,
            capture_output=True,
        )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RunError(f"The security analyser failed ({cause}); reinstall ruff.")
    rules: list[set[str]] = [set() for _ in numbers]
    for finding in json.loads(done.stdout):
        rules[int(Path(finding["filename"]).stem)].add(finding["code"] or "syntax")
    found = [sorted(r) if all(re.fullmatch(r"S\d+", rule) for rule in r) else None for r in rules]
    return [found[numbers[source]] for source in sources]
