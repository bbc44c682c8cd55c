"""Expected errors. Each message is one sentence with its remedy."""

import shlex
import sys
from importlib.util import find_spec

MAX_ANSWER_BYTES = 16 * 2**20


class TriauditError(Exception):
    exit_code: int


class InputError(TriauditError):
    """Bad usage or input."""

    exit_code = 2


class RunError(TriauditError):
    """The model, server, filter, sandbox or disk broke. Never a verdict."""

    exit_code = 4


class Fault(Exception):
    """A filter or a server broke. The text follows its name in a RunError: "gave no answer"."""


class PassingFault(Fault):
    """Asking again may help. `status` is the HTTP error that an answer of 200 stood for."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class LastingFault(Fault):
    """Asking again cannot help, whatever the HTTP status suggests."""


class Flood(Fault):
    def __init__(self) -> None:
        super().__init__(f"sent more than {MAX_ANSWER_BYTES >> 20} MiB; check what it answers.")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def install_command(extra: str) -> str:
    """Names this Python, since any other would look for triaudit in an index, where it is not."""
    python = shlex.quote(sys.executable)
    pip = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return f"{pip} 'triaudit[{extra}]'"
