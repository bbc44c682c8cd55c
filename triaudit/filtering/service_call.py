"""What is sent to an HTTP filter, once the environment's variables are filled in."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

import httpx2

from triaudit.errors import InputError
from triaudit.network.redaction import SECRET_NAME, SHORTEST_SECRET, url_name
from triaudit.registry.filters import PLACEHOLDER, HttpFilter

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_HEADER = re.compile(r"[\w-]+:[ -~]*", re.ASCII)


@dataclass(frozen=True, repr=False)
class Request:
    url: httpx2.URL
    headers: dict[str, str]
    template: Any
    secrets: frozenset[str]
    """Values that are certainly secret."""
    confidential: bool
    """Whether anything that is sent could be."""

    def body(self, prompt: str) -> Any:
        return _map_strings(self.template, lambda text: text.replace(PLACEHOLDER, prompt))


def build_request(description: HttpFilter) -> Request:
    variables: dict[str, str] = {}

    def look_up(match: re.Match[str]) -> str:
        name, default = match.groups()
        if value := os.environ.get(name, "").strip():
            variables[name] = value
        elif default is None:
            raise InputError(f"The filter needs the environment variable {name}; set it.")
        # An address is often given with a final slash, which would be doubled.
        return (value or default).rstrip("/" if match.string.startswith("/", match.end()) else "")

    def fill(text: str) -> str:
        return _VARIABLE.sub(look_up, text)

    template = _map_strings(description.body, fill)
    body_has_variables = bool(variables)
    url = _parse_url(fill(description.url))
    headers = {
        name: fill(value).strip()
        for name, value in description.headers.items()
        if all(map(look_up, _VARIABLE.finditer(value)))
    }
    for name, value in headers.items():
        if not _HEADER.fullmatch(f"{name}:{value}"):
            raise InputError(
                "A header of the filter holds a line break or another character that HTTP does"
                " not allow; check `headers` and the variables in it."
            )
    named = [*variables.items(), *headers.items(), *parse_qsl(url.query.decode())]
    secrets = [value.split()[-1] for n, value in named if value.strip() and SECRET_NAME.search(n)]
    return Request(
        url,
        headers,
        template,
        frozenset(s for s in [*secrets, url.password] if len(s) >= SHORTEST_SECRET),
        bool(secrets or headers or body_has_variables or url_name(str(url)) != str(url)),
    )


def _parse_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
        # An @ after the host is the end of a password that held a /, ? or #.
        whole = "@" not in url.path + url.fragment and (url.path != "/" or b"@" not in url.query)
        if whole and url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise InputError(
        "The filter's URL is not valid; write http(s)://host:port/path, and percent-encode the"
        " symbols in a password."
    )


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
