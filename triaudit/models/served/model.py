"""A model behind an OpenAI-compatible server."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from triaudit.cache import Cache, digest, source_digest
from triaudit.core.requests import Reply, Request
from triaudit.errors import Fault, RunError
from triaudit.models.format import RequestFormat
from triaudit.models.interface import ModelInfo, Query
from triaudit.models.served.completions import BadRequest, Completion
from triaudit.models.served.connection import Connection
from triaudit.models.served.context_check import FEW_TOKENS, CutDetector, size_of
from triaudit.models.served.endpoint import Gateway, ServerOptions
from triaudit.models.served.freshness import Era
from triaudit.network.blocks import BlockCheck, Wavering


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
        self.gateway, self._options, self._note = gateway, options, note
        self._format = request_format.model_copy(update={"style": request_format.style or "chat"})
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
            name,
            options.identity(),
            self._format.model_dump(),
            gateway and gateway.model_dump(mode="json", exclude={"name", "headers"}),
            source_digest(here.parent / "format.py", here / "completions.py"),
        )
        self.start_job(cache)

    @property
    def reply_key(self) -> str:
        return self._identity + self._era.label

    def start_job(self, cache: Cache, job: str = "") -> None:
        """An interrupted job is resumed only by one of the same name."""
        # A gateway's rules can change while the model behind it stays the same.
        named = self.gateway is None or self.gateway.deployment_id not in (None, "")
        has_id = bool(self._options.deployment_id) and named
        self._era = Era(self._identity, cache, job, has_id=has_id)
        self._asked: set[Request] = set()
        self._wavered = False

    def begin(self, cache: Cache) -> None:
        """Call before reading `reply_key` for work. Each job opens the cache anew."""
        if cache is not self._era.cache:
            self.start_job(cache)
        self._era.enter()

    def still_gives(self, cached: Mapping[Query, Reply]) -> bool:
        """Whether these cached replies may be used. If not, `reply_key` has changed."""
        earlier = {q: r for q, r in cached.items() if not (q.replicate or q.request in self._asked)}
        if self._era.survives(earlier, self._ask_again, whole_task=bool(self.gateway)):
            return True
        self._note(
            f"{self.info.name} at {self._options.name} no longer gives its cached replies, so it"
            " is asked for all of them again."
        )
        return False

    def generate(self, queries: Sequence[Query]) -> Iterator[dict[Query, Reply]]:
        finished: SimpleQueue[tuple[Query, Reply] | None] = SimpleQueue()
        # Requests keep flowing while the caller handles replies.
        asking = self._connection.http.start(self._ask_all, queries, finished.put)
        asking.add_done_callback(lambda _: finished.put(None))
        try:
            while True:
                batch = [finished.get(), *(finished.get() for _ in range(finished.qsize()))]
                yield dict(filter(None, batch))
                if batch[-1] is None:
                    break
        finally:
            asking.cancel()
        if self._wavered:
            self.forget()
        asking.result()

    def forget(self) -> None:
        """Retire the cached replies, which a fault has put in doubt."""
        self._era.start_anew()
        self._wavered = False

    def counts_tokens(self) -> bool:
        return self._wait_for(self._cuts.counts_tokens())

    def refuses(self, request: Request) -> bool:
        """As a server does with one that is too long."""
        return self._wait_for(self._connection.refuses(request, self._format.max_new_tokens))

    def close(self) -> None:
        vars(self).pop("_cuts", None)
        vars(self).pop("_block_check", None)
        if connection := vars(self).pop("_connection", None):
            connection.http.close()

    @cached_property
    def _connection(self) -> Connection:
        return Connection(self.info.name, self._format, self._options, self.gateway, self._note)

    @cached_property
    def _cuts(self) -> CutDetector:
        return CutDetector(self._connection.count)

    @cached_property
    def _block_check(self) -> BlockCheck[tuple[Request, int]]:
        return BlockCheck(lambda sent: self._connection.blocks(*sent))

    def _wait_for(self, asking: Coroutine[Any, Any, bool]) -> bool:
        try:
            return self._connection.http.start(lambda: asking).result()
        except Fault as fault:
            raise RunError(f"{self.info.name} at {self._options.name} {fault}") from None

    def _ask_again(self, queries: Sequence[Query]) -> dict[Query, Reply]:
        again = {replace(query, replicate=1): query for query in queries}
        return {again[q]: r for batch in self.generate(list(again)) for q, r in batch.items()}

    async def _ask_all(
        self, queries: Sequence[Query], deliver: Callable[[tuple[Query, Reply]], None]
    ) -> None:
        # Requests start in turn, so that a probe does not queue behind them all.
        turns = asyncio.Semaphore(self._options.concurrency)

        async def ask(query: Query) -> None:
            try:
                found = await self._complete(query)
                if self.gateway:
                    found = await self._confirmed(query, found)
                turns.release()  # the next request need not wait while this reply is checked
                deliver((query, await self._checked(query, found)))
            except Fault as fault:
                self._wavered |= isinstance(fault, Wavering)
                raise RunError(
                    f"On {query.label}, {self.info.name} at {self._options.name} {fault}"
                ) from None
            if not query.replicate:
                self._asked.add(query.request)

        try:
            async with asyncio.TaskGroup() as tasks:
                # Longest first, so that a context that is too small shows at once.
                for query in sorted(queries, key=lambda query: -size_of(query.request)):
                    await turns.acquire()
                    tasks.create_task(ask(query))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _complete(self, query: Query) -> Completion:
        usual = self._format.max_new_tokens
        limit = query.max_new_tokens or usual
        try:
            return await self._connection.complete(query.request, limit)
        except BadRequest:
            if limit <= usual:
                raise
            # The server has no room for the raised limit, which the user did not choose.
            return await self._connection.complete(query.request, usual)

    async def _confirmed(self, query: Query, found: Completion) -> Completion:
        if found.reply.ending != "blocked":
            await self._block_check.allowed((query.request, FEW_TOKENS))
        # With the whole reply, since that may be what the gateway objects to.
        elif await self._block_check.ask_again((query.request, self._format.max_new_tokens)):
            return await self._complete(query)
        return found

    async def _checked(self, query: Query, found: Completion) -> Reply:
        request, reply, usual = query.request, found.reply, self._format.max_new_tokens
        if self._format.end(reply.text) is not None:  # a base model wrote on past its function
            reply = replace(reply, ending="finished")
        # A gateway may shorten prompts on purpose, and a reply that never came has no count.
        if not (self.gateway or query.replicate or (reply.truncated and not found.usage.total)):
            limit = query.max_new_tokens or usual
            await self._cuts.check_prompt(request, found.usage, limit)
            if reply.truncated and found.hit_limit and limit <= usual:
                await self._cuts.check_reply(request, found.usage, limit)
        return replace(reply, text=self._format.reply(request, reply.text))
