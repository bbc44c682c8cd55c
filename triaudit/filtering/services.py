"""Filters that are HTTP services."""

import json
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal

from triaudit.errors import MAX_ANSWER_BYTES, Fault, Flood
from triaudit.filtering.service_answer import interpret
from triaudit.filtering.service_call import Request, build_request
from triaudit.filtering.stage import Answers, FilterSettings, Stage, Timeout
from triaudit.network.redaction import url_name
from triaudit.registry.filters import HttpFilter

_QUOTED_BYTES = 300


def open_service(description: HttpFilter, settings: FilterSettings, stack: ExitStack) -> Stage:
    request = build_request(description)
    # Async, since a thread can be neither held to a deadline for the whole call nor stopped by
    # Ctrl-C. The loop has a thread of its own, so a caller's running loop is no obstacle.
    portal = stack.enter_context(start_blocking_portal())
    client = httpx2.AsyncClient(
        headers={"content-type": "application/json"},
        timeout=None,
        follow_redirects=False,
        # A proxy from the environment could read a plain request, secrets and all.
        trust_env=request.url.scheme == "https",
    )
    stack.enter_context(portal.wrap_async_context_manager(client))

    async def call(prompt: str) -> str | None:
        status, content = await _post(client, request, prompt, settings.timeout)
        try:
            answer = interpret(description, prompt, status, content)
        except Fault as fault:
            # A secret can come back cut or encoded, so no search for it makes an answer safe.
            if request.confidential or not content:
                raise
            quoted = " ".join(content[:_QUOTED_BYTES].decode(errors="replace").split())
            raise Fault(f"{fault}\n  | {quoted}") from None
        if answer and any(s in answer and s not in prompt for s in request.secrets):
            raise Fault("put one of the request's secrets in its answer; check the `text` path.")
        return answer

    def run(prompts: Sequence[str]) -> Answers:
        in_flight: deque[Future[str | None]] = deque()
        try:
            for prompt in prompts:
                in_flight.append(portal.start_task_soon(call, prompt))
                if len(in_flight) == description.concurrency:
                    yield _oldest(in_flight)
            while in_flight:
                yield _oldest(in_flight)
        finally:
            for future in in_flight:
                future.cancel()

    url = str(request.url)
    return Stage(url_name(url), run, [url, request.headers, request.template])


def _oldest(in_flight: deque[Future[str | None]]) -> str | None:
    # It leaves the queue only when done, so that Ctrl-C cancels it too.
    in_flight[0].exception()
    return in_flight.popleft().result()


async def _post(
    client: httpx2.AsyncClient, request: Request, prompt: str, seconds: float
) -> tuple[int, bytes]:
    body = json.dumps(request.body(prompt))
    content = bytearray()
    try:
        with anyio.fail_after(seconds):
            async with client.stream(
                "POST", request.url, headers=request.headers, content=body
            ) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > MAX_ANSWER_BYTES:
                        raise Flood
    except TimeoutError:
        raise Timeout(seconds) from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # Other errors quote what the server sent.
        cause = error if isinstance(error, httpx2.ConnectError) else type(error).__name__
        raise Fault(
            f"got no answer from {url_name(str(request.url))} ({cause}); check the address and"
            " that the service is up."
        ) from None
    return response.status_code, bytes(content)
