"""Keep users' and models' text as text."""

import json
import re
import unicodedata

from pydantic import BaseModel

# What a CI runner would take for a command: GitHub's `::name ...::` and `##[`, Azure's `##vso[`.
_CI_COMMAND = re.compile(r"(?<=:):(?=[A-Za-z][\w-]{0,40}(?:\s|::))|(?<=#)#(?=(?:vso)?\[)")
_LEADING_COLONS = re.compile(r"^([ \t]*:):", re.MULTILINE)
_UNUSUAL = re.compile(r"[^\n\t -~]")


def printable(text: str, *, ascii_only: bool = False) -> str:
    """Show control and invisible characters as escapes, and defuse CI commands.

    With `ascii_only`, every other non-ASCII character is escaped too, which exposes look-alikes.
    """

    def show(match: re.Match[str]) -> str:
        char = match.group()
        if ascii_only or not char.isprintable() or unicodedata.category(char) == "Mn":
            return char.encode("unicode_escape").decode()
        return char

    return defuse(_UNUSUAL.sub(show, text))


def defuse(text: str) -> str:
    """Escape the start of each CI command. Wrapping and joining safe texts can make new ones."""
    text = _CI_COMMAND.sub(lambda m: f"\\x{ord(m.group()):02x}", text)
    return _LEADING_COLONS.sub(r"\1\\x3a", text)


def to_json(result: BaseModel | dict[str, object]) -> str:
    data = result.model_dump(mode="json") if isinstance(result, BaseModel) else result
    # A runner finds `##[` anywhere in a line; the escape reads back as the same text.
    return json.dumps(data, indent=2, allow_nan=False).replace("##", "#\\u0023") + "\n"
