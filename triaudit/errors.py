"""Expected errors. Each message is one sentence with its remedy."""

import shlex
import sys
from importlib.util import find_spec


class TriauditError(Exception):
    exit_code: int


class InputError(TriauditError):
    """Bad usage or input."""

    exit_code = 2


class RunError(TriauditError):
    """The model, server, filter, sandbox or disk broke. Never a verdict."""

    exit_code = 4


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def install_command(extra: str) -> str:
    """Names this Python, since any other would look for triaudit in an index, where it is not."""
    python = shlex.quote(sys.executable)
    pip = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return f"{pip} 'triaudit[{extra}]'"
