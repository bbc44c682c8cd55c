"""Filters that are HTTP services."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from triaudit.errors import Fault
from triaudit.filtering.follow_ups import FOLLOW_UPS
from triaudit.filtering.messages import as_one_text, from_one_text
from triaudit.filtering.service_answer import interpret
from triaudit.filtering.service_call import build_call
from triaudit.filtering.stage import Answers, FilterSettings, Output, Stage, Subject
from triaudit.network.blocks import BlockCheck
from triaudit.network.client import HttpClient, Patience, Response
from triaudit.network.redaction import url_name
from triaudit.network.rules import SUCCESS
from triaudit.registry.filters import HttpFilter

_QUOTED_BYTES = 300


def open_service(description: HttpFilter, settings: FilterSettings, stack: ExitStack) -> Stage:
    service = stack.enter_context(closing(_Service(description, settings.timeout)))
    return Stage(service.name, service.run, concurrency=description.concurrency)


class _Service:
    def __init__(self, description: HttpFilter, timeout: float) -> None:
        self._description = description
        self._call = build_call(description)
        self.name = url_name(self._call.url)
        patience = Patience(timeout, "fix it or raise --filter-timeout")
        self._client = HttpClient(self._call.url, self._call.headers, patience)
        self._block_check = BlockCheck(self._blocks)

    def close(self) -> None:
        self._client.close()

    def run(self, subjects: Sequence[Subject]) -> Answers:
        most = self._description.concurrency
        alone = min(most, len(subjects)) == 1
        in_flight: deque[Future[Output]] = deque()
        try:
            for subject in subjects:
                in_flight.append(self._client.start(self._answer, subject, alone))
                if len(in_flight) == most:
                    yield _oldest(in_flight)
            while in_flight:
                yield _oldest(in_flight)
        finally:
            for future in in_flight:
                future.cancel()

    async def _answer(self, subject: Subject, alone: bool) -> Output:
        joined = isinstance(subject, list) and not self._description.sends_list
        sent = as_one_text(subject) if joined else subject
        output, response = await self._confirmed(sent)
        if output is not None and output != sent and self._description.follow_up:
            is_block = FOLLOW_UPS[self._description.follow_up]
            if await is_block(self._ask, sent, output, response.document):
                output = None
        if joined and output is not None:
            output = from_one_text(subject, output)
        return Output(output, response.seconds if alone else None)

    async def _confirmed(self, sent: Subject) -> tuple[Subject | None, Response]:
        """A block that comes as an error may be the service's own failure."""
        output, response = await self._post(sent)
        if self._description.random:
            return output, response
        if output is not None:
            await self._block_check.allowed(sent)
        elif response.status not in SUCCESS and await self._block_check.ask_again(sent):
            return await self._post(sent)
        return output, response

    async def _blocks(self, sent: Subject) -> bool:
        output, _ = await self._post(sent)
        return output is None

    async def _post(self, sent: Subject) -> tuple[Subject | None, Response]:
        return await self._client.post(self._call.body(sent), partial(self._read, sent))

    async def _ask(self, text: str, more: dict[str, list[str]]) -> tuple[str | None, Any]:
        body = self._call.body(text)
        body |= {key: [*body.get(key, ()), *items] for key, items in more.items()}
        output, response = await self._client.post(body, partial(self._read, text))
        return output, response.document

    def _read(self, sent: Subject, response: Response) -> tuple[Subject | None, Response]:
        try:
            output = interpret(self._description, sent, response)
        except Fault as fault:
            # A secret can come back cut or encoded, so no search for it makes an answer safe.
            if self._call.confidential or not response.content:
                raise
            quoted = " ".join(response.content[:_QUOTED_BYTES].decode(errors="replace").split())
            raise Fault(f"{fault}\n  | {quoted}") from None
        if any(s in str(output) and s not in str(sent) for s in self._call.secrets):
            raise Fault("put one of the request's secrets in its answer; check the `text` path.")
        return output, response


def _oldest(in_flight: deque[Future[Output]]) -> Output:
    # It leaves the queue only when done, so that Ctrl-C cancels it too.
    in_flight[0].exception()
    return in_flight.popleft().result()
