"""Filters that are shell commands."""

import os
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

from triaudit.errors import Fault, InputError
from triaudit.filtering.process import Process
from triaudit.filtering.stage import FilterSettings, Stage, one_by_one
from triaudit.network.redaction import command_name, command_secrets
from triaudit.registry.filters import CommandFilter

# EX_NOPERM of sysexits.h. No interpreter, shell or signal reports a crash with it.
BLOCKED_EXIT_CODE = 77
_CANNOT_RUN = (126, 127)


def open_command(
    description: CommandFilter, folder: Path, settings: FilterSettings, stack: ExitStack
) -> Stage:
    words = _words(description.command)
    if shutil.which("bash") is None:
        raise InputError("A command filter is run by bash, which is not on PATH; install it.")
    name = description.name or command_name(words, folder)
    secrets = command_secrets(words, folder)
    # Without pipefail, a crash early in a pipeline would pass for an empty prompt.
    argv = ["bash", "--norc", "-o", "pipefail", "-c", description.command]
    process: Process | None = None

    def answer(prompt: str) -> str | None:
        nonlocal process
        first = process is None
        try:
            if description.json_lines:
                process = process or stack.enter_context(Process(argv, folder, secrets))
                return _ask(process, prompt, settings.start_timeout if first else settings.timeout)
            with Process(argv, folder, secrets) as process:
                return _run(process, prompt, settings.timeout)
        except Fault:
            if first and process and process.exit_code in _CANNOT_RUN:
                problem = "cannot be run; check the program's name and permissions."
                raise InputError(f"The filter {name} {process.fault(problem)}") from None
            raise

    files = [Path(folder, word).resolve() for word in words if os.path.isfile(folder / word)]  # noqa: PTH113
    return Stage(name, one_by_one(answer), os.path.expandvars(description.command), lambda: files)


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"The filter's command cannot be read ({error}); fix it.") from None
    if not words or "\0" in command:
        raise InputError("The filter has no command; give one, as in cmd:cat.")
    return words


def _run(process: Process, prompt: str, seconds: float) -> str | None:
    output = process.finish(prompt.encode(errors="surrogatepass"), seconds)
    if process.exit_code == BLOCKED_EXIT_CODE:
        return None
    if process.exit_code != 0:
        raise process.died(f"exit with 0 to answer, or {BLOCKED_EXIT_CODE} to block")
    try:
        return output.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        raise process.fault("printed bytes that are not text; print UTF-8.") from None


def _ask(process: Process, prompt: str, seconds: float) -> str | None:
    answer: object = process.ask({"prompt": prompt}, seconds).get("prompt", False)
    if answer is None or isinstance(answer, str):
        return answer
    raise process.fault('gave no prompt; answer {"prompt": "..."}, or {"prompt": null} to block.')
