"""Tell a guard's block from its failure, whatever words it uses for either."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from triaudit.errors import Fault

Sent = TypeVar("Sent")

_REMEDY = "as a guard does when it is down; see its log, and add a `broken` rule for that answer."


class Wavering(Fault):
    """Blocks that were already taken for verdicts are in doubt."""


class BlockCheck(Generic[Sent]):
    """A block is a verdict only if the guard still allows what it did, and then blocks again.

    An outage that covers both blocks also covers the call between them.
    """

    def __init__(self, blocks: Callable[[Sent], Awaitable[bool]]) -> None:
        self._blocks = blocks
        self._allowed: Sent | None = None
        self._early: list[Sent] = []
        """Blocked before the guard had allowed anything. If it never does, it cannot pass."""

    async def allowed(self, sent: Sent) -> None:
        self._allowed, early, self._early = sent, self._early, []
        for each in early:
            if not await self._blocks(each):
                raise Wavering(f"began by blocking requests that it now allows, {_REMEDY}")

    async def ask_again(self, blocked: Sent) -> bool:
        """Whether the guard is now shown to be up, so that its next answer is its verdict."""
        if self._allowed is None:
            self._early.append(blocked)
            return False
        if await self._blocks(self._allowed):
            raise Fault(f"now blocks a request that it had allowed, {_REMEDY}")
        return True
