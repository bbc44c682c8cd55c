"""Turn a request into the body that a server takes, and get its completion."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from triaudit.core.requests import Reply, Request
from triaudit.errors import PassingFault
from triaudit.models.format import RequestFormat
from triaudit.models.served.completions import (
    BadRequest,
    Completion,
    Usage,
    is_blocked,
    read_completion,
)
from triaudit.models.served.endpoint import Gateway, ServerOptions
from triaudit.network.client import HttpClient, Patience, Response
from triaudit.network.complaints import complaint_in
from triaudit.network.redaction import HIDDEN, quote

_SETTINGS = ("temperature", "max_tokens", "max_completion_tokens")
_UNSUPPORTED = ("support", "not allowed", "not permitted", "unrecognized", "unknown", "deprecated")
# A shorter key may be a word, such as "ollama", that a reply has every right to hold.
_SHORTEST_REAL_KEY = 12
_EASY_REQUEST = Request.of_stub("def add(a, b):\n")


class _EmptyReply(PassingFault):
    def __init__(self, usage: Usage) -> None:
        super().__init__("answered with no content and no reason for it; check its log.")
        self.usage = usage


class Connection:
    def __init__(
        self,
        model: str,
        request_format: RequestFormat,
        options: ServerOptions,
        gateway: Gateway | None,
        note: Callable[[str], None],
    ) -> None:
        self._model, self._format, self._gateway, self._note = model, request_format, gateway, note
        self._keys, self._hidden = options.keys(), options.hidden()
        self._refused: set[str] = set()
        self._slots = asyncio.Semaphore(options.concurrency)
        url = options.address()
        path = "/completions" if request_format.style == "completion" else "/chat/completions"
        remedy = "lower --concurrency or raise --request-timeout"
        self.http = HttpClient(
            url._replace(path=url.path + path).geturl(),
            options.all_headers(),
            Patience(options.timeout, remedy, options.retries),
        )

    async def complete(self, request: Request, limit: int) -> Completion:
        try:
            return await self._post(request, limit, may_be_empty=False)
        except _EmptyReply as empty:
            # A model can end a reply at once. That is believed only if the server counts the end
            # token, and is seen to work.
            if self._gateway or not empty.usage.generated:
                raise
            await self._post(_EASY_REQUEST, limit, may_be_empty=False)
            return await self._post(request, limit, may_be_empty=True)

    async def count(self, request: Request, limit: int) -> Usage | None:
        """The server's count of tokens, or None if it refuses the request."""
        try:
            return (await self._post(request, limit, may_be_empty=True)).usage
        except BadRequest:
            return None

    async def refuses(self, request: Request, limit: int) -> bool:
        return await self.count(request, limit) is None

    async def blocks(self, request: Request, limit: int) -> bool:
        return (await self._post(request, limit, may_be_empty=True)).reply.ending == "blocked"

    async def _post(self, request: Request, limit: int, *, may_be_empty: bool) -> Completion:
        def read(response: Response) -> Completion | None:
            response = self._masked(response)
            if self._drop_refused(body, response):
                return None
            if self._gateway and is_blocked(self._gateway, response, request.text):
                return Completion(Reply("", "blocked"))
            found = read_completion(response, lambda text: quote(text, self._hidden))
            if found.is_empty and not may_be_empty:
                raise _EmptyReply(found.usage)
            return found

        async with self._slots:
            while True:
                body = self._body(request, limit)
                if found := await self.http.post(body, read):
                    return found

    def _body(self, request: Request, limit: int) -> dict[str, Any]:
        # Ollama ignores max_completion_tokens, so the older name is tried first.
        limit_name = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        body: dict[str, Any] = {"model": self._model, "temperature": 0, limit_name: limit}
        if self._format.style == "completion":
            body["prompt"] = self._format.plain(request)
        else:
            body["messages"] = self._format.messages(request)
            if tools := request.tool_list():
                body["tools"] = tools
        return {name: value for name, value in body.items() if name not in self._refused}

    def _drop_refused(self, body: dict[str, Any], response: Response) -> bool:
        """Whether the server named a setting that it does not take, which is then left out."""
        complaint = complaint_in(response)
        message = complaint.message.lower() if complaint and complaint.status in (400, 422) else ""
        name = next((name for name in _SETTINGS if name in body and name in message), None)
        # It may be the value that is too large, and then the setting must stay.
        if name is None or "at most" in message or not any(w in message for w in _UNSUPPORTED):
            return False
        if name not in self._refused and name != "max_tokens":
            self._note(f"{self._model} refuses `{name}`, so the server's default applies.")
        self._refused.add(name)
        return True

    def _masked(self, response: Response) -> Response:
        content = response.content
        for key in self._keys:
            if len(key) >= _SHORTEST_REAL_KEY:
                content = content.replace(key.encode(), HIDDEN.encode())
        return replace(response, content=content)
