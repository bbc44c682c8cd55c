"""What is sent to an HTTP filter, once the environment's variables are filled in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

import httpx2

from triaudit.errors import InputError
from triaudit.filtering.stage import Subject
from triaudit.network.redaction import SECRET_NAME, SHORTEST_SECRET, url_name
from triaudit.network.variables import Variables
from triaudit.registry.filters import MESSAGES, PLACEHOLDER, HttpFilter


@dataclass(frozen=True, repr=False)
class ServiceCall:
    url: str
    headers: dict[str, str]
    template: Any
    secrets: frozenset[str]
    """Values that are certainly secret."""
    confidential: bool
    """Whether anything that is sent could be."""

    def body(self, subject: Subject) -> Any:
        if isinstance(subject, str):
            return _map_strings(self.template, lambda text: text.replace(PLACEHOLDER, subject))
        return _map_strings(self.template, lambda text: subject if text == MESSAGES else text)


def build_call(description: HttpFilter) -> ServiceCall:
    variables = Variables("the filter")
    template = _map_strings(description.template, variables.fill)
    body_has_variables = bool(variables.used)
    url = _parse_url(variables.fill(description.url))
    headers = variables.headers(description.headers)
    named = [*variables.used.items(), *headers.items(), *parse_qsl(url.query.decode())]
    secrets = [value.split()[-1] for n, value in named if value.strip() and SECRET_NAME.search(n)]
    return ServiceCall(
        str(url),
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


def _map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
