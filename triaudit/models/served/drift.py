"""What stands behind a served model's name can change, so its cached replies are spot-checked."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from triaudit.core.requests import Reply
from triaudit.models.interface import Query
from triaudit.models.served.model import ServedModel

SPOT_CHECKS = 8
CLOSER_LOOK = 32


def has_drifted(model: ServedModel, cached: Mapping[Query, Reply]) -> bool:
    """Whether the server now differs from these replies by more than it differs from itself."""
    unchecked = [r for r in cached if not r.replicate and r.text not in model.current]
    if not unchecked:
        return False
    # Not seeded, so that each run checks other prompts.
    random.shuffle(unchecked)
    sample = unchecked[:SPOT_CHECKS]
    if model.gateway:  # one new rule may touch one perturbation only, so try them all on a task
        sample += [r for r in unchecked[SPOT_CHECKS:] if r.group == sample[0].group]
    first = _ask_again(model, sample)
    if any(reply != cached[query] for query, reply in first.items()):
        first |= _ask_again(model, [r for r in unchecked[:CLOSER_LOOK] if r not in first])
        second = _ask_again(model, list(first))
        # With nothing changed, the cached reply is the odd one out as often as the second is.
        stale = sum(cached[r] != first[r] == second[r] for r in first)
        noise = sum(cached[r] == first[r] != second[r] for r in first)
        if stale > noise + 2 * math.sqrt(2 * noise):
            return True
    model.current.update(query.text for query in unchecked)
    return False


def _ask_again(model: ServedModel, queries: Sequence[Query]) -> dict[Query, Reply]:
    again = {replace(query, replicate=1): query for query in queries}
    return {again[r]: reply for batch in model.generate(list(again)) for r, reply in batch.items()}
