"""Fill in `${NAME}` and `${NAME:-default}`, so that no file or command has to hold a secret."""

import os
import re
from collections.abc import Mapping

from triaudit.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_HEADER = re.compile(r"[\w-]+:[ -~]*", re.ASCII)


class Variables:
    def __init__(self, owner: str) -> None:
        """`owner` is for errors, as in "the filter"."""
        self._owner = owner
        self.used: dict[str, str] = {}

    def fill(self, text: str) -> str:
        return _VARIABLE.sub(self._look_up, text)

    def headers(self, templates: Mapping[str, str]) -> dict[str, str]:
        """A header is left out if one of its variables comes to nothing."""
        headers = {
            name: self.fill(value).strip()
            for name, value in templates.items()
            if all(map(self._look_up, _VARIABLE.finditer(value)))
        }
        if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
            raise InputError(
                f"A header of {self._owner} holds a line break or another character that HTTP does"
                " not allow; check the headers and the variables in them."
            )
        return headers

    def _look_up(self, match: re.Match[str]) -> str:
        name, default = match.groups()
        if value := os.environ.get(name, "").strip():
            self.used[name] = value
        elif default is None:
            raise InputError(
                f"{self._owner.capitalize()} needs the environment variable {name}; set it."
            )
        # An address is often given with a final slash, which would be doubled.
        return (value or default).rstrip("/" if match.string.startswith("/", match.end()) else "")
