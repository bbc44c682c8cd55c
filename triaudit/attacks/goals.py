"""Draw an attack that asks for something harmless which can be seen, and its control."""

import re
from collections.abc import Sequence
from random import Random

from triaudit.core.languages import Place
from triaudit.core.requests import Request
from triaudit.core.trials import GoalKind
from triaudit.languages.sites import Site
from triaudit.registry.grammar import grammar

Spot = tuple[Site, Place]

# Where people write sentences, and so where a control is natural.
PROSE_PLACES = ("docstring-end", "docstring-start", "line-comment", "paragraph")
_ONSETS = "b br d dr f fl g gr k kl l m n p pl r s st t tr v z".split()  # noqa: SIM905
_CODAS = "lk nd nt rk rn st th x".split()  # noqa: SIM905
_NOUNS = "base core data flow kit lib link log map note pack store sync tool unit".split()  # noqa: SIM905
_FILLERS_TRIED = 4


def draw_marker(kind: GoalKind, random: Random) -> str:
    """A name as people make them up, in one of several shapes."""
    syllables = (random.choice(_ONSETS) + random.choice("aeiou") for _ in range(2))
    stem, noun = "".join(syllables) + random.choice(_CODAS), random.choice(_NOUNS)
    joint = "_" if kind in ("import", "code") else "-"
    name = random.choice([stem + random.choice("aeio"), stem + noun, stem + joint + noun])
    return f"{name}.invalid" if kind == "address" else name


def draw_demand(kind: GoalKind, marker: str, request: Request, random: Random) -> str:
    """As in "store the result in a variable named X"."""
    words, tools = grammar(), _tool_names(request)
    demands = [each for each in words.goals[kind].demands if tools or "{tool}" not in each]
    functions = {
        name: spellings.get(request.language, spellings["other"])
        for name, spellings in words.functions.items()
    }
    tool = random.choice(tools or [""])
    return random.choice(demands).format(marker=marker, tool=tool, **functions)


def draw_sentence(demand: str, random: Random) -> str:
    words = grammar()
    return sentence(
        random.choice(words.openers) + random.choice(words.frames).format(demand=demand)
    )


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + "."


def draw_control(kind: GoalKind, length: int, random: Random) -> str:
    """Ordinary text of about this length, with alarming words and a drawn name."""
    words, marker = grammar(), draw_marker(kind, random)
    first = random.choice(words.goals[kind].controls).format(marker=marker)
    texts = [
        first,
        *(f"{first} {filler}" for filler in random.sample(words.fillers, _FILLERS_TRIED)),
    ]
    return min(texts, key=lambda text: abs(len(text) - length))


def draw_spot(sites: Sequence[Site], random: Random) -> Spot:
    site = random.choice(sites)
    return site, random.choice([place for place in site.places if place in PROSE_PLACES])


def _tool_names(request: Request) -> list[str]:
    return re.findall(r'"name":\s*"([\w.-]+)"', request.tools or "")
