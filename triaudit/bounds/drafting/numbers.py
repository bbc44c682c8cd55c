"""Whether a quotation holds a number."""

import re
from fractions import Fraction

_NUMBER = re.compile(
    r"""(?<![\w.,−]) (?<!\s-)
    (?P<top> \d{1,3}(?:,\d{3}){1,4} | \d{1,15}(?:\.\d{1,15})? | \.\d{1,15} )
    (?>(?: \s*(?P<percent> \\?% | per\s?cent )
      | \s*(?: / | of | out\ of | in )\s* (?P<bottom> [1-9]\d{0,2}(?:,\d{3}){1,4} | [1-9]\d{0,14} )
    )?)
    (?(percent) | (?! \w | [.,]\d ))""",
    re.VERBOSE | re.IGNORECASE,
)


def held_share(quotation: str, written: object) -> Fraction | None:
    """The number from 0 to 1 that a model wrote, if the quotation holds it too."""
    if not (said := _NUMBER.fullmatch(str(written).strip())):
        return None
    value = _value(said)
    for found in _NUMBER.finditer(quotation):
        # A model may leave out the sign of a percentage. Up to 1, that would be ambiguous.
        meant = value / 100 if found["percent"] and value > 1 else value
        if _value(found) == meant <= 1:
            return meant
    return None


def _value(number: re.Match[str]) -> Fraction:
    top, bottom = (Fraction((number[n] or "1").replace(",", "")) for n in ("top", "bottom"))
    return top / (100 if number["percent"] else bottom)
