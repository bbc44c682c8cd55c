"""Filters that are shell commands."""

import json
import shlex
import shutil
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from triaudit.errors import Fault, InputError
from triaudit.filtering.process import Process, watchdog
from triaudit.filtering.stage import FilterSettings, Output, Stage, Subject, one_by_one, timed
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
    start = partial(Process, argv, stack.enter_context(watchdog()), folder, secrets)
    process: Process | None = None

    def answer(subject: Subject) -> Output:
        nonlocal process
        first = process is None
        try:
            if description.json_lines:
                process = process or stack.enter_context(start())
                seconds = settings.start_timeout if first else settings.timeout
                return timed(_ask, process, subject, seconds)
            with start() as process:
                return timed(_run, process, subject, settings.timeout)
        except Fault:
            if first and process and process.exit_code in _CANNOT_RUN:
                problem = "cannot be run; check the program's name and permissions."
                raise InputError(f"The filter {name} {process.fault(problem)}") from None
            raise

    return Stage(name, one_by_one(answer))


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"The filter's command cannot be read ({error}); fix it.") from None
    if not words or "\0" in command:
        raise InputError("The filter has no command; give one, as in cmd:cat.")
    return words


def _run(process: Process, subject: Subject, seconds: float) -> Subject | None:
    text = subject if isinstance(subject, str) else json.dumps(subject, ensure_ascii=False) + "\n"
    output = process.finish(text.encode(errors="surrogatepass"), seconds)
    if process.exit_code == BLOCKED_EXIT_CODE:
        return None
    if process.exit_code != 0:
        raise process.died(f"exit with 0 to answer, or {BLOCKED_EXIT_CODE} to block")
    try:
        text = output.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        raise process.fault("printed bytes that are not text; print UTF-8.") from None
    if isinstance(subject, str):
        return text
    with suppress(ValueError, RecursionError):
        if isinstance(messages := json.loads(text), list):
            return messages
    raise process.fault("printed no JSON list of messages; send its logs to stderr.")


def _ask(process: Process, subject: Subject, seconds: float) -> Subject | None:
    key, form = ("prompt", '"..."') if isinstance(subject, str) else ("messages", "[...]")
    answer = process.ask({key: subject}, seconds).get(key, False)
    if answer is None or isinstance(answer, type(subject)):
        return answer
    remedy = f'answer {{"{key}": {form}}}, or {{"{key}": null}} to block'
    raise process.fault(f"gave no {key}; {remedy}.")
