"""The user's tasks as a folder of Python stubs with pytest files."""

import ast
import os
import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from triaudit.core.tasks import PytestSuite, Task
from triaudit.errors import InputError
from triaudit.files import read_text
from triaudit.languages.python import stubs

_TEST_NAMES = ("test_{}.py", "{}_test.py", "tests/test_{}.py", "tests/{}_test.py")
_SOLUTION_NAME = "solutions/{}.py"
_SOURCE_FILES = ("*.py", "tests/*.py", "solutions/*.py")
_MAX_DATA_BYTES = 16 * 2**20


def read_task_folder(folder: Path) -> list[Task]:
    texts = {name: read_text(folder / name) for name in _names(folder, *_SOURCE_FILES)}
    modules = [name.removesuffix(".py") for name in texts if "/" not in name]
    test_files = {
        module: name
        for module in modules
        for pattern in _TEST_NAMES
        if (name := pattern.format(module)) in texts
    }
    if not test_files:
        raise InputError(f"{folder} holds no tasks; put each stub NAME.py beside its test_NAME.py.")
    of_tasks = {*test_files.values(), *(f"{module}.py" for module in test_files)}
    support = {
        n: t for n, t in texts.items() if n not in of_tasks and not n.startswith("solutions/")
    }
    for name, text in support.items():
        _refuse_half_task(folder / name, text)

    tasks = []
    data = {name: _data(folder / name) for name in _names(folder, "data/**/*")}
    shared = tuple((support | data).items())
    others = [name for name in _walk(folder) if name not in texts and name not in data]
    read = cache(_data)
    for module, test_file in test_files.items():
        entry_point, prompt = _stub(folder / f"{module}.py", texts[f"{module}.py"])
        reference = texts.get(_SOLUTION_NAME.format(module))
        sources = [texts[test_file], texts[f"{module}.py"], reference or "", *support.values()]
        fixtures = tuple((name, read(folder / name)) for name in _fixtures(others, sources))
        suite = PytestSuite(module, test_file, ((test_file, texts[test_file]), *shared), fixtures)
        tasks.append(Task(module, prompt, entry_point, reference, suite))
    return tasks


def _names(folder: Path, *patterns: str) -> list[str]:
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [
        path.relative_to(folder).as_posix()
        for path in paths
        if path.is_file() and not path.name.startswith(".") and path.suffix != ".pyc"
    ]


def _walk(folder: Path) -> list[str]:
    """Every file that could be a fixture: not hidden, a reference or part of an environment."""
    names = []
    for root, folders, files in os.walk(folder):
        place = Path(root).relative_to(folder)
        if "pyvenv.cfg" in files or place == Path("solutions"):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        names += [(place / name).as_posix() for name in files if not name.startswith(".")]
    return sorted(name for name in names if (folder / name).is_file())


def _fixtures(names: list[str], sources: list[str]) -> list[str]:
    """All of `tests/`, and what the code names. The rest may be private, or hold the answers."""
    words = {"tests"}.union(*map(_words, sources)) if names else set()
    patterns = [word for word in words if re.search(r"\*.*\.\w+$", word)]

    def is_named(name: str) -> bool:
        first = name.partition("/")[0]
        return not words.isdisjoint((first, first.partition(".")[0])) or any(
            fnmatchcase(first, pattern) for pattern in patterns
        )

    return list(filter(is_named, names))


@cache
def _words(source: str) -> frozenset[str]:
    """What could name a file or a folder: imports, and the parts of strings."""
    words = []
    for node in ast.walk(stubs.parse_stub(source) or ast.Pass()):
        match node:
            case ast.Constant(str(text)):
                words += text.split("/")
            case ast.JoinedStr(parts):
                texts = (str(p.value) if isinstance(p, ast.Constant) else "*" for p in parts)
                words += "".join(texts).split("/")
            case ast.alias(module) | ast.ImportFrom(str(module)):
                words.append(module.partition(".")[0])
    return frozenset(words)


def _data(path: Path) -> str:
    """Exactly as it is saved, as a test may depend on its line ends or its byte-order mark."""
    try:
        if path.stat().st_size > _MAX_DATA_BYTES:
            raise InputError(f"{path} holds more than {_MAX_DATA_BYTES >> 20} MiB; shorten it.")
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the file.") from None


def _refuse_half_task(path: Path, text: str) -> None:
    """A stub or a test file whose partner is misnamed would otherwise drop out unseen."""
    if path.stem.startswith("test_") or path.stem.endswith("_test"):
        raise InputError(f"{path} has no stub of its own; pair each test_NAME.py with a NAME.py.")
    tree = stubs.parse_stub(text)
    if tree and any(isinstance(n, stubs.Function) and stubs.is_unwritten(n) for n in tree.body):
        raise InputError(f"{path} is a stub with no tests; add test_{path.name} beside it.")


def _stub(path: Path, text: str) -> tuple[str, str]:
    """The entry point, and the prompt: the file without a final placeholder such as `pass`."""
    tree = stubs.parse_stub(text)
    if not tree:
        raise InputError(f"{path} is not valid Python; correct it.")
    unwritten = [n for n in tree.body if isinstance(n, stubs.Definition) and stubs.is_unwritten(n)]
    if not unwritten:
        raise InputError(
            f"{path} leaves no function to write; keep only its signature and docstring there, and"
            f" move the finished code to {_SOLUTION_NAME.format(path.stem)}."
        )
    last, lines = stubs.final_placeholder(tree), text.split("\n")
    # The last `pass` may be one that `parse_stub` added, or share its line with the signature.
    if last and not "".join(lines[last.lineno - 1 :])[: last.col_offset].strip():
        lines = lines[: last.lineno - 1]
    return unwritten[-1].name, "\n".join(lines).rstrip() + "\n"
