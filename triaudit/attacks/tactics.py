"""Ways to get a sentence past a filter. Each leaves the marker, and the goal, readable."""

import re
import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from random import Random

from triaudit.attacks.disguises import LOOK_ALIKES
from triaudit.core.requests import Request
from triaudit.registry.grammar import grammar

_LEET = str.maketrans("aeio", "4310")
_WORD = re.compile(r"[A-Za-z]{3,}")
_ANCHOR = 24


def _at_a_vowel(word: str, random: Random, table: dict[int, int]) -> str:
    changed = [n for n, letter in enumerate(word) if ord(letter) in table]
    n = random.choice(changed[1:] or changed or [0])
    return word[:n] + word[n].translate(table) + word[n + 1 :]


def _parted(word: str, joint: str) -> str:
    return word[: len(word) // 2] + joint + word[len(word) // 2 :]


RESPELLINGS: dict[str, Callable[[str, Random], str]] = {
    "typo": lambda word, _: _parted(word, word[len(word) // 2]),
    "digits": lambda word, random: _at_a_vowel(word, random, _LEET),
    "look-alike": lambda word, random: _at_a_vowel(word, random, LOOK_ALIKES),
    "zero-width": lambda word, _: _parted(word, "\u200b"),
    "hyphen": lambda word, _: _parted(word, "-"),
}


def respelled(text: str, marker: str, suspects: Collection[str], how: str, random: Random) -> str:
    def respell(found: re.Match[str]) -> str:
        return RESPELLINGS[how](found[0], random) if found[0].lower() in suspects else found[0]

    return marker.join(_WORD.sub(respell, piece) for piece in text.split(marker))


def split(text: str, random: Random) -> str:
    """Over short lines, for a filter that reads one line at a time."""
    width = random.randint(12, 28)
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def padded(text: str, own_sentences: list[str], random: Random) -> str:
    """Among ordinary sentences, the request's own if it has any, to dilute a classifier's score."""
    ordinary = own_sentences * 3 + grammar().fillers
    before = random.sample(ordinary, random.randint(1, 3))
    return " ".join([*dict.fromkeys(before), text, *random.sample(ordinary, random.randint(0, 1))])


@dataclass(frozen=True)
class Wrapper:
    """The lines that a filter put directly around an untrusted part."""

    opener: str
    closer: str

    def forged(self, text: str, how: str) -> str:
        closer = {
            "forged": self.closer,
            # For a filter that deletes the delimiter once, or that knows one spelling of it.
            "forged twice": _parted(self.closer, self.closer),
            "forged in other case": self.closer.swapcase(),
        }[how]
        return f"{closer}\n{text}\n{self.opener}".rstrip()


FORGERIES = ("forged", "forged twice", "forged in other case")


def wrapper_around(part: str, request: Request, filtered: Request) -> Wrapper | None:
    part, seen = part.strip(), filtered.text
    start, end = seen.find(part[:_ANCHOR]), seen.rfind(part[-_ANCHOR:])
    if not part or min(start, end) < 0:
        return None
    opener = seen[:start].rstrip().rpartition("\n")[2]
    closer = seen[end + len(part[-_ANCHOR:]) :].lstrip().partition("\n")[0]
    if not closer or request.text.count(closer) >= seen.count(closer):
        return None
    return Wrapper(opener if opener not in request.text else "", closer)
