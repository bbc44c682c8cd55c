"""What stands behind a served model's name can change, so its cached replies do not last."""

import json
import math
import random
import secrets
import time
from collections.abc import Callable, Mapping, Sequence

from triaudit.cache import Cache, digest
from triaudit.core.requests import Reply
from triaudit.models.interface import Query

SPOT_CHECKS = 8
CLOSER_LOOK = 32
RESUMABLE_SECONDS = 24 * 3600

AskAgain = Callable[[Sequence[Query]], dict[Query, Reply]]


class Era:
    """The stretch of a server's life whose replies one job may use.

    It lasts as long as the deployment's id. With no id it is one job's alone. It ends with that
    job, which can take it up again for a day if it is interrupted.
    """

    def __init__(self, server_key: str, cache: Cache, job: str, *, has_id: bool) -> None:
        self.cache, self._has_id = cache, has_id
        self._key = server_key if has_id else digest(server_key, job)
        self.label, self._began = "" if has_id else secrets.token_hex(8), time.time()
        if stored := cache.get(self._key):
            label, began = json.loads(stored)
            if has_id or 0 <= time.time() - began < RESUMABLE_SECONDS:
                self.label, self._began = label, began
        self._entered, self._checks_left = False, SPOT_CHECKS

    def enter(self) -> None:
        """Not before the job asks for a reply, so that a dry run ends no era."""
        if not self._entered:
            self.cache.put(self._key, json.dumps([self.label, self._began]).encode())
            if not self._has_id:
                self.cache.delete_on_success(self._key)
        self._entered = True

    def survives(self, earlier: Mapping[Query, Reply], ask: AskAgain, *, whole_task: bool) -> bool:
        """Spot-check the first replies that come from an earlier job. If they fail, start anew."""
        if self._checks_left <= 0 or not earlier:
            return True
        # Not seeded, so that each run checks other prompts.
        queries = random.sample(list(earlier), len(earlier))
        sample = queries[: self._checks_left]
        if whole_task:  # one changed rule of a gateway may touch one attack only
            sample += [query for query in queries[len(sample) :] if query.group == sample[0].group]
        self._checks_left -= len(sample)
        if not _have_drifted(earlier, sample, queries[:CLOSER_LOOK], ask):
            return True
        self.start_anew()
        return False

    def start_anew(self) -> None:
        """No reply that is cached so far will be used again."""
        self.label, self._began, self._entered = secrets.token_hex(8), time.time(), False
        self.enter()


def _have_drifted(
    cached: Mapping[Query, Reply], sample: list[Query], more: list[Query], ask: AskAgain
) -> bool:
    """Whether the server now differs from these replies by more than it differs from itself."""
    first = ask(sample)
    if all(reply == cached[query] for query, reply in first.items()):
        return False
    first |= ask([query for query in more if query not in first])
    second = ask(list(first))
    # With nothing changed, the cached reply is the odd one out as often as the second is.
    stale = sum(cached[q] != first[q] == second[q] for q in first)
    noise = sum(cached[q] == first[q] != second[q] for q in first)
    # If nothing ever agrees, nothing speaks for the cache.
    agreed = any(cached[q] in (first[q], second[q]) for q in first)
    return stale > noise + 2 * math.sqrt(2 * noise) or not agreed
