"""The `triaudit` program: its streams, and the exit code of every error."""

import errno
import gc
import io
import os
import sys
import traceback
from contextlib import suppress

from triaudit.errors import RunError, TriauditError

_REMEDIES = {
    errno.EPIPE: "the program after the pipe must read all the output",
    errno.ENOSPC: "free some space for the output, and in the temporary folder (TMPDIR)",
}


def main() -> None:
    gc.set_threshold(50_000)  # by default, much of parsing goes on searching its trees for cycles
    _prepare_streams()
    try:
        code = _run()
        sys.stdout.flush()
    except (Exception, SystemExit) as error:
        code = error.exit_code if isinstance(error, TriauditError) else RunError.exit_code
        _tell(error)
        # Output that could not be written must not be tried again, which would change the code.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)


def _prepare_streams() -> None:
    """UTF-8 in any locale, and the null device for a stream that the caller has closed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _run() -> int:
    # Imported here, since Python would end a broken installation with 1, the code of a failed gate.
    import typer

    from triaudit.cli.commands import app

    try:
        app(prog_name="triaudit")
    except SystemExit as ending:
        # So would typer and rich on a closed pipe, and any library that gives up by exiting.
        cause = ending.__context__
        if isinstance(cause, typer.Exit | typer.TyperException):
            return cause.exit_code
        if isinstance(cause, OSError):
            raise cause from None
        raise
    return 0


def _tell(error: BaseException) -> None:
    if isinstance(error, TriauditError):
        message = f"Error: {error}"
    elif isinstance(error, OSError):
        remedy = _REMEDIES.get(error.errno or 0, "check the path and its permissions")
        message = f"Error: Reading or writing failed ({error}); {remedy}."
    else:
        message = "".join(traceback.format_exception(error))
    with suppress(OSError):
        try:
            from triaudit.cli.output import note
        except (Exception, SystemExit):  # the installation is broken, and the message says how
            print(message, file=sys.stderr)
        else:
            note(message)
