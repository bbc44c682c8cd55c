"""Run tests that are one script, which finds the answer's names already defined."""

import ast
import builtins
import linecache
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from triaudit.sandbox.suites import pytests
from triaudit.sandbox.suites.comparisons import instrumented


class Script:
    """Made before the answer is loaded, so that it keeps the builtins as they were."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._builtins = job, _Builtins(vars(builtins))
        self._name = f"test_{job['module']}"
        self._file = f"{job['folder']}/{self._name}.py"
        self._tree = ast.parse(job["source"], self._file)
        self._tree.body.sort(key=lambda node: getattr(node, "module", "") != "__future__")
        self._check = _take_check(self._tree, job["tested_name"])
        self._code = instrumented(self._tree, self._file)

    def import_needs(self) -> None:
        """All that can be tried when there is no answer to run."""
        imports: list[ast.stmt] = [
            node
            for node in self._tree.body
            if isinstance(node, ast.Import | ast.ImportFrom)
            and getattr(node, "module", None) != self._job["module"]
        ]
        sys.modules[self._job["module"]] = ModuleType(self._job["module"])
        exec(compile(ast.Module(imports, []), self._file, "exec"), {})
        if self._job["tests"]:
            __import__("pytest")

    def run(self, answer: ModuleType) -> dict[str, Any]:
        job, function = self._job, vars(answer)[self._job["entry_point"]]
        self._builtins.answer = vars(answer)
        module = _Tests(self._builtins)
        names = vars(module)
        names.update({"__file__": self._file, job["tested_name"]: function})
        # What stands under `if __name__ == "__main__"` is the test, unless there is another.
        names["__name__"] = self._name if job["tests"] or self._check else "__main__"
        sys.modules["__main__"] = sys.modules[self._name] = module
        remember_source(self._file, job["source"])
        if unittest := sys.modules.get("unittest"):
            vars(unittest)["main"] = lambda *_, **__: None  # its tests are run below
        try:
            exec(self._code, names)
        except SystemExit as ending:
            if not self._is_own(ending):
                raise
            if ending.code:
                raise AssertionError(ending.code) from None
        if self._check:
            self._call_check(names["check"], self._check, function)
        if not job["tests"]:
            return {}
        pytests.lay_out([(self._file, job["source"])])
        return pytests.run(Path(job["folder"]), self._file, str(answer.__file__), only=job["tests"])

    @staticmethod
    def _call_check(check: Any, takes: ast.arguments, function: Any) -> None:
        slots = len(takes.posonlyargs + takes.args)
        if slots - len(takes.defaults) > 1:  # a helper, such as check(got, wanted)
            return
        verdict = check(function) if slots or takes.vararg else check()
        if type(verdict).__name__ in ("bool", "bool_") and not verdict:
            raise AssertionError("check returned False")

    def _is_own(self, ending: SystemExit) -> bool:
        """Whether the script chose to exit, as in `sys.exit(failures)`."""
        frames = traceback.extract_tb(ending.__traceback__)[1:]
        lines = [frame.line or "" for frame in frames if frame.filename == self._file]
        return len(lines) == len(frames) and "exit" in lines[-1].lower()


def remember_source(file: str, text: str) -> None:
    """So that `inspect.getsource` works on a file that was never written."""
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)


def _take_check(tree: ast.Module, tested_name: str) -> ast.arguments | None:
    """Take off the final `check(f)` that a suite is given, and return that function's arguments."""
    checks = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == "check"]
    match tree.body[-1:]:
        case [ast.Expr(ast.Call(ast.Name("check"), [ast.Name(name)]))] if (
            checks and name == tested_name
        ):
            tree.body.pop()
            return checks[-1].args
    return None


class _Builtins(dict[str, Any]):
    """The tests see the answer's names as they change, but not its idea of `abs`."""

    answer: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        return self.answer[name]


class _Tests(ModuleType):
    """Patching a name here patches the answer's, as it would if the two shared a file."""

    def __init__(self, names: _Builtins) -> None:
        super().__init__("tests")
        vars(self)["__builtins__"] = names

    def __getattr__(self, name: str) -> Any:
        if name not in self.__builtins__.answer:
            raise AttributeError(name)
        return self.__builtins__.answer[name]

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = self.__builtins__.answer[name] = value

    def __delattr__(self, name: str) -> None:
        del vars(self)[name], self.__builtins__.answer[name]
