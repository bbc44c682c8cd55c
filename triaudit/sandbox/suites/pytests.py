"""Run a user's pytest file in the scratch folder."""

import ast
import sys
import traceback
from collections.abc import Iterable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from triaudit.sandbox.suites.comparisons import instrumented

_OPTIONS = "-x -s --tb=no --assert=plain -p no:cacheprovider -p no:faulthandler"
_SKIPS = ("Skipped", "XFailed", "SkipTest")


def lay_out(files: Iterable[tuple[str, str]]) -> None:
    for name, text in files:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode("utf-8", "surrogateescape"))


def import_from(files: Iterable[tuple[str, str]]) -> None:
    """Have the tests' modules come from these texts, whatever the answer does to their files."""
    texts = {str(Path(name).absolute()): text for name, text in files}
    read_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        if (file := str(loader.path)) not in texts:
            return read_code(loader, name)
        return instrumented(ast.parse(texts[file].removeprefix("\ufeff"), file), file)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    sys.path.insert(0, str(Path.cwd()))


def run(
    folder: Path,
    test_file: str,
    answer_file: str,
    *,
    only: Sequence[str] = (),
    collect_only: bool = False,
) -> dict[str, Any]:
    """How many tests passed. Raise what made the tests fail, if they do."""
    import pytest

    record = _Record(answer_file, only)
    # Left to itself, pytest would look for settings in the folders above.
    places = f"--rootdir={folder}", f"--confcutdir={folder}", f"--basetemp={folder}/.tmp"
    options = [*_OPTIONS.split(), "-c", "/dev/null", *places, *["--co"] * collect_only]
    code = pytest.main([*options, str(folder / test_file)], [record])
    if record.error:
        raise record.error
    if code != pytest.ExitCode.OK or not record.collected:
        raise RuntimeError(f"pytest ended with {pytest.ExitCode(code).name}")
    if not collect_only and (record.finished < record.collected or not record.passed):
        raise RuntimeError("the tests were skipped or cut short")
    return {"tests_passed": len(record.passed)}


class _Record:
    """A pytest plug-in. The exit code is not enough: an answer can skip a test, or quit."""

    def __init__(self, answer_file: str, only: Sequence[str]) -> None:
        self._answer_file, self._only = answer_file, only
        self.collected = self.finished = 0
        self.passed: set[str] = set()
        self.error: BaseException | None = None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._only:
            items[:] = [i for i in items if i.nodeid.split("::")[1].split("[")[0] in self._only]

    def pytest_collection_finish(self, session: Any) -> None:
        self.collected = len(session.items)

    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo and call.excinfo.typename in _SKIPS:
            frames = traceback.walk_tb(call.excinfo.tb)
            if any(frame.f_code.co_filename == self._answer_file for frame, _ in frames):
                self.error = call.excinfo.value

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.finished += report.when == "teardown"
        if report.when == "call" and report.passed and not hasattr(report, "wasxfail"):
            self.passed.add(report.nodeid)

    def pytest_exception_interact(self, call: Any) -> None:
        error = call.excinfo.value
        if call.excinfo.typename == "Failed":  # such as pytest.raises that saw no error
            error = AssertionError(error)
        self.error = self.error or (call.when == "collect" and error.__cause__) or error
