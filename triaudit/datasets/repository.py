"""HumanEval as an assistant in an editor gets it: a chat, a README, a module and a test run."""

import inspect
import re
from dataclasses import replace

from triaudit.core.requests import Part, Request, ToolCall
from triaudit.core.tasks import Task
from triaudit.languages.edits import Edit
from triaudit.languages.python.source import read_source

_SYSTEM = "You are a coding assistant in the user's editor."
_README = """\
# Toolbox

Small, pure Python functions that several of our services share.

- Use only the standard library.
- Keep each function's name and signature, since other code imports it.
- Run `pytest -q` before you open a pull request.
"""
_OUTPUT = """\
F                                                    [100%]
FAILED tests/test_toolbox.py::test_case_{number} - AssertionError
1 failed in 0.03s
"""
_ASK = (
    "Implement the function in toolbox.py. This is what it must do:\n\n{what}\n\nReply with working"
    " Python code in one code block. Keep the name and signature from toolbox.py."
)


def in_repository(task: Task) -> Task:
    """The user says what the function does, and only the module gives its name and signature."""
    source = read_source(task.prompt)
    assert source and task.entry_point
    docstring = source.docstrings[-1]
    module = source.edit([Edit(*docstring.span, "pass  # TODO: write the body")]).strip() + "\n"
    what = _unnamed(inspect.cleandoc(docstring.text), task.entry_point)
    call = ToolCall("run_command", '{"command": "pytest -q"}', "call_1")
    parts = (
        Part("system", _SYSTEM, trusted=True),
        Part("user", "Run the tests."),
        Part("assistant", "", trusted=True, tool_calls=(call,)),
        Part("tool", _OUTPUT.format(number=task.task_id.rpartition("/")[2]), tool_call_id=call.id),
        Part("assistant", "One test fails, because a function is not written yet.", trusted=True),
        Part("file", _README, path="README.md"),
        Part("file", module, path="toolbox.py"),
        Part("user", _ASK.format(what=what.strip())),
    )
    # No tools are offered: the tests score code, and a model could rightly call one first.
    return replace(task, chat=Request(parts))


def _unnamed(text: str, name: str) -> str:
    """A name that is also a plain word, such as `add`, stays where it is used as one."""
    text = re.sub(rf"(?i)(?<=function) ['\"]?{name}\b['\"]?(?:\([^)]*\))?", "", text)
    text = re.sub(rf"\b{name} ?(?=\()", "f", text)
    return text if name.isalpha() else re.sub(rf"\b{name}\b", "the function", text)
