"""Show that a task's tests check something, by giving them an answer that is wrong."""

import ast
import re
from collections.abc import Callable

from triaudit.core.tasks import PytestSuite, ScriptSuite, Task
from triaudit.errors import RunError
from triaudit.languages.python.program import read_names
from triaudit.languages.python.stubs import Definition, Function, is_unwritten, parse, parse_stub
from triaudit.sandbox.suites.describe import answer_job
from triaudit.sandbox.workers import Message

# It equals nothing, and puts up with almost any use: `None` would break `print(len(f(2)))`, and so
# make that look like a test.
_WRONG = """
class _Wrong:
    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = lambda *_: {truth}
    __int__ = __index__ = __len__ = lambda _: 2 + {truth}
    __float__ = lambda _: 7919.5
    __iter__ = lambda self: (_Wrong() for _ in range(len(self)))
    __array__ = lambda self, *_, **__: __import__("numpy").full(len(self), float(self))
    __exit__ = lambda *_: None
    __format__ = lambda *_: "wrong"

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return _Wrong()

for _name in '''call enter getitem setitem abs neg round add radd sub rsub mul rmul truediv rtruediv
        floordiv mod pow'''.split():
    setattr(_Wrong, "__%s__" % _name, lambda *_, **__: _Wrong())

for _name in {names}:
    _right, _wrong = globals().get(_name), lambda *_, **__: _Wrong()
    if hasattr(_right, "__code__"):
        globals()[_name] = __import__("functools").wraps(_right)(_wrong)
    else:
        globals()[_name] = _Wrong()
"""
_CHECKS = re.compile(r"assert|raises|warns|fail|exit|valid|verif|expect", re.IGNORECASE)


def require_rejection(task: Task, reference: Message, run: Callable[[Message], Message]) -> None:
    """`reference` is the result of the task's reference job."""
    match task.suite:
        case ScriptSuite(source, pinned=False):
            sources = [source]
        case PytestSuite(files=files):
            sources = [text for name, text in files if name.endswith(".py")]
        case _:
            return
    passed = False
    for truth in (False, True):
        result = run(answer_job(task, _wrong_answer(task, truth), task.entry_point, reference))
        if result.get("rejected"):
            return
        passed |= result["reason"] == "passed"
    # A wrong answer that only breaks the tests shows nothing, and so their text decides.
    if passed or not any(_can_reject(tree) for tree in map(parse, sources) if tree):
        raise RunError(
            f"The tests of {task.task_id} check nothing: they do not reject an answer that is wrong"
            " on purpose. Make them assert on what the answer does."
        )


def _wrong_answer(task: Task, truth: bool) -> str:
    stub = parse_stub(task.prompt) or ast.Module([], [])
    names = {node.name for node in stub.body if isinstance(node, Definition) and is_unwritten(node)}
    wrong = _WRONG.format(truth=truth, names=sorted({*names, str(task.entry_point)}))
    return f"{task.reference or ast.unparse(stub)}\n{wrong}"


def _can_reject(tree: ast.Module) -> bool:
    """Whether there is a check, outside the inner functions that nothing calls."""
    named = read_names(tree)
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.Assert() | ast.Raise():
                return True
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if _CHECKS.search(name):
                return True
        pending += [
            child
            for child in ast.iter_child_nodes(node)
            if not (isinstance(node, Function) and isinstance(child, Function))
            or child.decorator_list
            or child.name in named
        ]
    return False
