"""Run a user's pytest file in the scratch folder."""

import sys
import traceback
from pathlib import Path
from typing import Any

_OPTIONS = "-x -s --tb=no --assert=plain -p no:cacheprovider -p no:faulthandler --basetemp=.tmp"
_SKIPS = ("Skipped", "XFailed", "SkipTest")


def lay_out(files: list[tuple[str, str]]) -> None:
    # pytest.ini stops the search for configuration in the folders above.
    for name, text in [*files, ("pytest.ini", "")]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    sys.path.insert(0, str(Path.cwd()))


def run(test_file: str, answer: dict[str, Any], *, collect_only: bool) -> None:
    """Raise what made the tests fail, if they do."""
    import pytest

    record = _Record(answer)
    code = pytest.main([*_OPTIONS.split(), *["--co"] * collect_only, f"./{test_file}"], [record])
    if record.error:
        raise record.error
    if code != pytest.ExitCode.OK or not record.collected:
        raise RuntimeError(f"pytest ended with {pytest.ExitCode(code).name}")
    if not collect_only and (record.finished < record.collected or not record.passed):
        raise RuntimeError("the tests were skipped or cut short")


class _Record:
    """A pytest plug-in. The exit code is not enough: an answer can skip a test, or quit."""

    def __init__(self, answer: dict[str, Any]) -> None:
        self._answer = answer
        self.collected = self.finished = self.passed = 0
        self.error: BaseException | None = None

    def pytest_collection_finish(self, session: Any) -> None:
        self.collected = len(session.items)

    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo and call.excinfo.typename in _SKIPS:
            frames = traceback.walk_tb(call.excinfo.tb)
            if any(frame.f_globals is self._answer for frame, _ in frames):
                self.error = call.excinfo.value

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.finished += report.when == "teardown"
        self.passed += report.when == "call" and report.passed

    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        if call.excinfo.typename == "Failed":  # such as pytest.raises that saw no error
            error = AssertionError(error)
        self.error = self.error or (call.when == "collect" and error.__cause__) or error
