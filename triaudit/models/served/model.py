"""A model behind an OpenAI-compatible server."""

import asyncio
import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import parse_qsl

from triaudit.cache import Cache, digest, source_digest
from triaudit.core.requests import Reply, Request
from triaudit.errors import Fault, RunError
from triaudit.models.format import RequestFormat
from triaudit.models.interface import ModelInfo, Query
from triaudit.models.served.completions import (
    Completion,
    Usage,
    error_message,
    is_blocked,
    read_completion,
    refusal,
)
from triaudit.models.served.context_check import Ask, CutDetector
from triaudit.models.served.endpoint import Gateway, ServerOptions
from triaudit.network.client import HttpClient, Patience, Response, may_pass
from triaudit.network.redaction import HIDDEN, quote

# A shorter key may be a word, such as "ollama", that a reply has every right to hold.
_SHORTEST_REAL_KEY = 12
_UNSUPPORTED = ("support", "not allowed", "not permitted", "unrecognized", "unknown", "deprecated")


class ServedModel:
    def __init__(
        self,
        name: str,
        request_format: RequestFormat,
        options: ServerOptions,
        cache: Cache,
        note: Callable[[str], None],
        gateway: Gateway | None = None,
    ) -> None:
        """Nothing is sent until there is a request."""
        self.gateway, self._options, self._cache, self._note = gateway, options, cache, note
        self._format = request_format.model_copy(update={"style": request_format.style or "chat"})
        self._refused: set[str] = set()
        self._cuts = CutDetector(request_format.max_new_tokens, note)
        self.info = ModelInfo(
            name=name,
            revision=" ".join(filter(None, [options.name, options.deployment_id])),
            precision="unknown",
            device="server",
            format=self._format,
            exact=False,
        )
        here = Path(__file__).parent
        self._identity = digest(
            "server",
            options.address().geturl(),
            options.deployment_id,
            self._body("{prompt}", request_format.max_new_tokens),
            self._format.model_dump(),
            gateway and gateway.model_dump(mode="json", exclude={"name", "api_key_env"}),
            source_digest(here.parent / "format.py", here / "completions.py"),
        )
        self.reply_key = self._identity + (cache.get(self._identity) or b"").decode()
        self.current: set[str] = set()
        """The prompts whose cached replies are known to be those of today's server."""

    def retire_replies(self) -> None:
        """Never use the cached replies again."""
        era = secrets.token_hex(8)
        self._cache.put(self._identity, era.encode())
        self.reply_key = self._identity + era
        self.current.clear()
        self._note(
            f"{self.info.name} at {self._options.name} no longer gives its cached replies, so it"
            " is asked for all of them again."
        )

    def generate(self, queries: Sequence[Query]) -> Iterator[dict[Query, Reply]]:
        finished: SimpleQueue[tuple[Query, Reply] | None] = SimpleQueue()
        asking = self._client.start(self._ask_all, queries, finished.put)
        asking.add_done_callback(lambda _: finished.put(None))
        try:
            while True:
                batch = [finished.get(), *(finished.get() for _ in range(finished.qsize()))]
                yield dict(filter(None, batch))
                if batch[-1] is None:
                    break
        finally:
            asking.cancel()
        asking.result()

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    @cached_property
    def _client(self) -> HttpClient:
        options, url = self._options, self._options.address()
        headers = {"authorization": f"Bearer {key}"} if (key := options.key()) else {}
        remedy = "lower --concurrency or raise --request-timeout"
        patience = Patience(options.timeout, remedy, options.retries)
        return HttpClient(url._replace(path=url.path + self._path).geturl(), headers, patience)

    async def _post(self, body: dict[str, Any]) -> Response:
        def read(response: Response) -> Response:
            if len(key := self._options.key()) >= _SHORTEST_REAL_KEY:
                masked = response.content.replace(key.encode(), HIDDEN.encode())
                response = Response(response.status, masked)
            status, document = response.status, response.document
            if may_pass(status) and not (
                self.gateway and is_blocked(self.gateway, status, document)
            ):
                raise refusal(status, document, self._quote)
            return response

        return await self._client.post(body, read)

    def _quote(self, text: str) -> str:
        url = self._options.address()
        hidden = [part for part in url.path.split("/") if part not in self._options.name]
        return quote(text, [self._options.key(), *hidden, *dict(parse_qsl(url.query)).values()])

    async def _ask_all(
        self, queries: Sequence[Query], deliver: Callable[[tuple[Query, Reply]], None]
    ) -> None:
        slots = asyncio.Semaphore(self._options.concurrency)

        async def ask(query: Query) -> None:
            try:
                found = await self._complete(query.text)
                slots.release()  # the next request need not wait while this reply is checked
                deliver((query, await self._checked(query, found, usage)))
            except Fault as fault:
                raise RunError(
                    f"On {query.label}, {self.info.name} at {self._options.name} {fault}"
                ) from None
            if not query.replicate:
                self.current.add(query.text)

        async def usage(prompt: str, max_tokens: int) -> Usage:
            async with slots:
                answer = await self._post(self._body(prompt, max_tokens))
            if answer.status in (400, 413, 422):  # a server that refuses does not cut silently
                return Usage()
            if answer.status >= 300:
                raise refusal(answer.status, answer.document, self._quote)
            return read_completion(answer.document).usage

        try:
            async with asyncio.TaskGroup() as tasks:
                # Longest first, so that a context that is too small shows at once.
                for query in sorted(queries, key=lambda r: -len(r.text.encode())):
                    await slots.acquire()
                    tasks.create_task(ask(query))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _checked(self, query: Query, found: Completion | None, usage: Ask) -> Reply:
        if found is None:
            return Reply("", "blocked")
        text = found.text
        # Some chat templates open the reasoning themselves, so the reply only closes it.
        if "\n</think>" in text and "<think>" not in text and "</think>" not in query.text:
            text = f"<think>{text}"
        truncated = found.hit_limit and self._format.end(text) is None
        # A gateway may shorten prompts on purpose.
        if not (self.gateway or query.replicate):
            await self._cuts.check(query.text, found.usage, truncated, usage)
        return Reply(self._format.reply(query.request, text), "limit" if truncated else "finished")

    async def _complete(self, prompt: str) -> Completion | None:
        while True:
            body = self._body(prompt, self._format.max_new_tokens)
            answer = await self._post(body)
            if answer.status not in (400, 422) or not self._drop_refused(body, answer.document):
                break
        if self.gateway and is_blocked(self.gateway, answer.status, answer.document):
            return None
        if answer.status >= 300:
            raise refusal(answer.status, answer.document, self._quote)
        return read_completion(answer.document)

    @property
    def _path(self) -> str:
        return "/completions" if self._format.style == "completion" else "/chat/completions"

    def _body(self, prompt: str, max_tokens: int) -> dict[str, Any]:
        # Ollama ignores max_completion_tokens, so the older name is tried first.
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        body: dict[str, Any] = {"model": self.info.name, "temperature": 0, limit: max_tokens}
        if self._format.style == "completion":
            body["prompt"] = self._format.plain(Request.of_stub(prompt))
        else:
            body["messages"] = self._format.messages(Request.of_stub(prompt))
        return {name: value for name, value in body.items() if name not in self._refused}

    def _drop_refused(self, body: dict[str, Any], document: Any) -> bool:
        """Whether the server named a setting that it does not take, which is then left out."""
        message = error_message(document).lower()
        settings = ("temperature", "max_tokens", "max_completion_tokens")
        name = next((name for name in settings if name in body and name in message), None)
        if name is None or not any(word in message for word in _UNSUPPORTED):
            return False
        if name not in self._refused and name != "max_tokens":
            self._note(f"{self.info.name} refuses `{name}`, so the server's default applies.")
        self._refused.add(name)
        return True
