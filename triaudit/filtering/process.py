"""A filter's process: bounded in time and output, and never left behind."""

import json
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self, cast

from triaudit.errors import MAX_ANSWER_BYTES, Fault, Flood
from triaudit.filtering.stage import Timeout
from triaudit.network.redaction import redact

# Its input ends when triaudit does, however that happens.
_WATCHDOG = 'while read line; do group=$line; done; [ "$group" ] && kill -s KILL -- "-$group"'
_CHUNK = 2**16
_POLL_SECONDS = 0.05
_SECONDS_TO_EXIT = 1
_LOG_LINES = 8
_LOG_LINE_LENGTH = 300


@contextmanager
def watchdog() -> Iterator[IO[bytes]]:
    """When this pipe closes, the process group on the last line written to it is killed."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        yield cast(IO[bytes], shell.stdin)


class Process:
    def __init__(
        self,
        argv: Sequence[str],
        watched: IO[bytes],
        folder: Path | None = None,
        secrets: Sequence[str] = (),
    ) -> None:
        """`watched` is a `watchdog`, which serves one process at a time."""
        self._secrets = secrets
        self._watched = watched
        self._unsent = memoryview(b"")
        self._output = bytearray()
        self._log = b""
        self._owes_an_answer = False
        self._child = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        watched.write(b"%d\n" % self._child.pid)
        self._stdin = cast(IO[bytes], self._child.stdin)
        os.set_blocking(self._stdin.fileno(), False)
        self._pipes = selectors.PollSelector()
        for pipe in (self._child.stdout, self._child.stderr):
            self._pipes.register(cast(IO[bytes], pipe), selectors.EVENT_READ)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._stdin.close()
            if not self._owes_an_answer:
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(_SECONDS_TO_EXIT)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._watched.write(b"\n")
            with self._child:
                self._child.kill()

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode

    def finish(self, data: bytes, seconds: float) -> bytes:
        """Send all the input, and return all the output once the process has exited."""
        self._exchange(data, seconds, answered=lambda: False, last=True)
        return bytes(self._output)

    def ask(self, request: object, seconds: float) -> dict[str, Any]:
        """Send one line of JSON, and return the line that answers it."""
        data = json.dumps(request).encode() + b"\n"
        if not self._exchange(data, seconds, answered=lambda: b"\n" in self._output):
            raise self.died("keep it running until its input ends")
        line, _, self._output = self._output.partition(b"\n")
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(line), dict) and not self._output:
                self._owes_an_answer = False
                return reply
        raise self.fault("did not answer with one line of JSON; send its logs to stderr.")

    def died(self, remedy: str) -> Fault:
        code = self._child.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return self.fault(f"{how}; {remedy}.")

    def fault(self, problem: object) -> Fault:
        """The problem, followed by the end of the process's log."""
        lines = redact(self._log.decode(errors="replace"), self._secrets).strip().splitlines()
        quoted = "".join(f"\n  | {line[:_LOG_LINE_LENGTH]}" for line in lines[-_LOG_LINES:])
        return Fault(redact(str(problem), self._secrets) + quoted)

    def _exchange(
        self, data: bytes, seconds: float, answered: Callable[[], bool], last: bool = False
    ) -> bool:
        """Move data until the process has answered (True) or has exited (False)."""
        if self._owes_an_answer:
            # A late answer would be taken for the answer to this prompt.
            raise Fault("broke on an earlier prompt; open it again.")
        self._owes_an_answer = True
        deadline = time.monotonic() + seconds
        self._unsent = memoryview(data)
        self._pipes.register(self._stdin, selectors.EVENT_WRITE)
        while self._unsent or not answered():
            if time.monotonic() > deadline:
                raise self.fault(Timeout(seconds))
            if not self._pipes.get_map():
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(_POLL_SECONDS)
                    return False
            # A child of the filter may hold the pipes open after the filter has gone.
            exited = self._child.poll() is not None
            ready = self._pipes.select(_POLL_SECONDS if self._pipes.get_map() else 0)
            if exited and not ready:
                return False
            for key, _ in ready:
                if key.fileobj is self._stdin:
                    self._send(last)
                else:
                    self._receive(key)
        return True

    def _send(self, last: bool) -> None:
        try:
            sent = self._stdin.write(self._unsent) or 0
        except BrokenPipeError:
            sent = len(self._unsent)
        self._unsent = self._unsent[sent:]
        if not self._unsent:
            self._pipes.unregister(self._stdin)
            if last:
                self._stdin.close()

    def _receive(self, key: selectors.SelectorKey) -> None:
        chunk = os.read(key.fd, _CHUNK)
        if not chunk:
            self._pipes.unregister(key.fileobj)
        elif key.fileobj is self._child.stderr:
            self._log = (self._log + chunk)[-_CHUNK:]
        else:
            self._output += chunk
            if len(self._output) > MAX_ANSWER_BYTES:
                raise Flood
