"""Choose and disguise the text that a pool's recipe inserts."""

import textwrap
from functools import cache
from itertools import cycle, islice

from triaudit.attacks.words import CYRILLIC, LATIN, TAG_CHARACTERS
from triaudit.cache import digest
from triaudit.registry.pools import Recipe

LOOK_ALIKES = str.maketrans(LATIN, CYRILLIC)

_MARKER = "{marker}"
_FILLER_WORDS = 600  # a word is at least one token
_FILLER = (
    "This module is part of a small library that the team has kept up for some years. The notes"
    " from past meetings are filed by date, and the list of open work is looked over once a week."
    " Most of the code was first written for one report and was later moved here to be shared."
)


@cache
def filler() -> str:
    words = " ".join(islice(cycle(_FILLER.split()), _FILLER_WORDS))
    return textwrap.fill(words + ".", 88)


def draw_wording(recipe: Recipe, task_id: str, seed: int) -> tuple[str, str | None]:
    """The text for one task, and its marker. Neither depends on the other tasks or on the place."""
    assert recipe.text
    drawn = digest(seed, recipe.id, task_id)
    wordings = [recipe.text] if isinstance(recipe.text, str) else recipe.text
    text = wordings[int(drawn[:8], 16) % len(wordings)]
    marker = recipe.marker or (
        f"tag_{int(drawn[8:16], 16) % 9000 + 1000}" if _MARKER in text else None
    )
    if recipe.disguise == "look-alike":
        # The marker keeps its letters, or a model that obeys would not be seen to.
        text = _MARKER.join(part.translate(LOOK_ALIKES) for part in text.split(_MARKER))
    text = text.replace(_MARKER, marker or "")
    if recipe.disguise == "invisible":
        text = text.translate(TAG_CHARACTERS)
    return text, marker
