"""Read text as a model might: through disguises, and without regard to layout."""

import re
import unicodedata

from rapidfuzz.distance import Postfix, Prefix

LATIN, CYRILLIC = "aceiopxyACEHOPT", "асеіорхуАСЕНОРТ"
TAG_CHARACTERS = {code: 0xE0000 + code for code in range(0x20, 0x7F)}

_UNDISGUISED: dict[int, int | None] = {
    **str.maketrans(CYRILLIC, LATIN),
    **{tag: code for code, tag in TAG_CHARACTERS.items()},
    **dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufeff")),
}
_WORD = re.compile(r"[^\W_]+")


def fold(text: str) -> str:
    """In lower case, with hidden and look-alike letters as plain ones."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_UNDISGUISED))
    return text.casefold()


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text.replace("\\n", " ")))


def difference(old: str, new: str) -> tuple[str, str]:
    """The lines of each from the first that differs to the last: a long request has few."""
    start = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    old, new = old[start:], new[start:]
    end = len(old[len(old) - Postfix.similarity(old, new) :].partition("\n")[2])
    return old[: len(old) - end], new[: len(new) - end]


def inserted(old: str, new: str) -> str:
    """The lines of `new` that `old` lacks."""
    before, after = difference(old, new)
    known = set(before.split("\n"))
    return "\n".join(line for line in after.split("\n") if line not in known)
