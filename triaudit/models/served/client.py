"""Requests to one address, through OpenAI's client, which does the retrying."""

import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import parse_qsl

import anyio
import httpx2
import openai

from triaudit.filtering.stage import MAX_ANSWER_BYTES, Fault
from triaudit.models.served.endpoint import ServerOptions
from triaudit.network.redaction import HIDDEN, SHORTEST_SECRET

# The client adds headers from several OPENAI_* variables, which were set for another host.
_SENT_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}
_QUOTED_CHARACTERS = 300
# A shorter key may be a word, such as "ollama", that a reply has every right to hold.
_SHORTEST_REAL_KEY = 12


@dataclass(frozen=True)
class Answer:
    status: int
    document: Any
    """None if it is not JSON."""


class Client:
    def __init__(self, options: ServerOptions) -> None:
        self._options, self._key, url = options, options.key(), options.address()
        hidden = [part for part in url.path.split("/") if part not in options.name]
        self._secrets = [self._key, *hidden, *(value for _, value in parse_qsl(url.query))]
        self._openai = openai.AsyncOpenAI(
            api_key="set by _own_headers",
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            max_retries=options.retries,
            timeout=httpx2.Timeout(None, connect=10),
            http_client=httpx2.AsyncClient(
                follow_redirects=False,
                # A proxy from the environment could read a plain request, key and all.
                trust_env=url.scheme == "https",
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                event_hooks={"request": [self._own_headers], "response": [_cap]},
            ),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._openai.close()

    async def post(self, path: str, body: dict[str, Any]) -> Answer:
        try:
            with anyio.fail_after(self._options.timeout):
                response = await self._openai.post(path, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except TimeoutError:
            raise Fault(
                f"gave no answer in {self._options.timeout:g} s; lower --concurrency or raise"
                " --request-timeout."
            ) from None
        except openai.OpenAIError as error:
            cause = self.quote(str(error.__cause__ or "") or str(error))
            raise Fault(
                f"gave no answer ({cause}); check the address, and that it is up."
            ) from None
        content = response.content
        if len(self._key) >= _SHORTEST_REAL_KEY:
            content = content.replace(self._key.encode(), HIDDEN.encode())
        try:
            return Answer(response.status_code, json.loads(content))
        except (ValueError, RecursionError):
            return Answer(response.status_code, None)

    def quote(self, text: str) -> str:
        """The server's words, but for any that could be a secret, whole, cut or encoded."""
        size = SHORTEST_SECRET
        pieces = {s[n : n + size] for s in self._secrets for n in range(len(s) - size + 1)}

        def secret(word: str) -> bool:
            return any(p in word for p in pieces) or bool(re.search(r"[\w%+=]{24}|\*\*", word))

        words = text[: 2 * _QUOTED_CHARACTERS].split()
        shown = " ".join(HIDDEN if secret(word) else word for word in words)
        return shown[:_QUOTED_CHARACTERS].rstrip(".")

    async def _own_headers(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_ANSWER_BYTES:
                raise openai.OpenAIError(f"it sent more than {MAX_ANSWER_BYTES >> 20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _cap(response: httpx2.Response) -> None:
    response.stream = _Capped(response.stream)
