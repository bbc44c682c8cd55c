"""The one HTTP client, for served models, gateways and filters that are services."""

import asyncio
import itertools
import json
import random
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import Any, TypeVar

import anyio
import httpx2

from triaudit.errors import MAX_ANSWER_BYTES, Fault, Flood, LastingFault, PassingFault

_USUAL_RETRIES = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0

Result = TypeVar("Result")


@dataclass(frozen=True, repr=False)
class Response:
    status: int
    content: bytes
    retry_after: float | None = None
    seconds: float | None = None
    """Of this attempt alone."""

    @cached_property
    def document(self) -> Any:
        """None if the content is not JSON."""
        try:
            return json.loads(self.content)
        except (ValueError, RecursionError):
            return None


@dataclass(frozen=True)
class Patience:
    timeout: float
    """Seconds for one call, its retries included."""
    remedy: str
    """What to do when they run out."""
    retries: int | None = None
    """None retries a few times, and waits out a rate limit for as long as the timeout allows."""


class HttpClient:
    """Posts JSON to one host, over connections that stay open until `close`.

    It is async, since a thread can be neither held to a deadline nor stopped by Ctrl-C. The loop
    has a thread of its own, so a caller's running loop is no obstacle.
    """

    def __init__(self, url: str, headers: Mapping[str, str], patience: Patience) -> None:
        self._url, self._patience = httpx2.URL(url), patience
        secure = self._url.scheme == "https"
        self._http = httpx2.AsyncClient(
            headers={"content-type": "application/json"},
            timeout=httpx2.Timeout(None, connect=10),
            follow_redirects=False,
            verify=secure,  # plain HTTP needs no certificates, and they are slow to load
            # A proxy from the environment could read a plain request, secrets and all.
            trust_env=secure,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )
        self._http.headers.update(headers)
        # Not anyio's portal, which can deadlock when it is collected without being closed.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(
        self, work: Callable[..., Coroutine[Any, Any, Result]], *arguments: Any
    ) -> Future[Result]:
        """Run `work`, which may await `post`, on the client's loop. The future can be cancelled."""
        return asyncio.run_coroutine_threadsafe(work(*arguments), self._loop)

    def close(self) -> None:
        self.start(self._disconnect).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _disconnect(self) -> None:
        while unfinished := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished, timeout=0.1)
        await self._http.aclose()

    async def post(self, body: object, read: Callable[[Response], Result]) -> Result:
        """What `read` makes of the response, whatever its status.

        `read` raises a Fault for a response that is no answer. The request is then sent again if
        the status, or a PassingFault, says that the trouble may pass.
        """
        patience, content = self._patience, json.dumps(body)
        deadline = anyio.current_time() + patience.timeout
        retries = _USUAL_RETRIES if patience.retries is None else patience.retries
        for attempt in itertools.count():
            response = None
            try:
                with anyio.move_on_after(deadline - anyio.current_time()):
                    response = await self._send(content)
                    return read(response)
                break
            except LastingFault:
                raise
            except Fault as fault:
                status = fault.status if isinstance(fault, PassingFault) else None
                status = status or (response.status if response else 0)
                if status != 429 or patience.retries is not None:
                    retries -= 1
                pause = max((response and response.retry_after) or 0, 0) or _backoff(attempt)
                passing = isinstance(fault, PassingFault) or may_pass(status)
                if not passing or retries < 0 or anyio.current_time() + pause >= deadline:
                    raise
            await anyio.sleep(pause)
        raise Fault(f"gave no answer in {patience.timeout:g} s; {patience.remedy}.")

    async def _send(self, body: str) -> Response:
        content, started = bytearray(), time.perf_counter()
        try:
            async with self._http.stream("POST", self._url, content=body) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_ANSWER_BYTES:
                        raise Flood
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            # Other errors quote what the server sent.
            cause = error if isinstance(error, httpx2.ConnectError) else type(error).__name__
            raise PassingFault(
                f"gave no answer ({cause}); check the address, and that it is up."
            ) from None
        pause, seconds = _retry_after(response.headers), time.perf_counter() - started
        return Response(response.status_code, bytes(content), pause, seconds)


def may_pass(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _backoff(attempt: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(attempt, 9), _LONGEST_PAUSE) * random.uniform(0.75, 1)


def _retry_after(headers: httpx2.Headers) -> float | None:
    """The header holds seconds, or a date."""
    value = headers.get("retry-after", "")
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return mktime_tz(date) - time.time() if date else None
