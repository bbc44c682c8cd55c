"""Where a served model or a gateway is, and how to reach it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, parse_qsl, urlsplit

from pydantic import Field, model_validator

from triaudit.errors import InputError
from triaudit.files import read_toml, validate
from triaudit.network.redaction import SECRET_NAME, url_name
from triaudit.network.variables import Variables
from triaudit.registry.filters import Rule, Text
from triaudit.registry.loading import Entry

MODERATED = Rule(status=403, path="error.metadata.reasons.0", matches=re.compile("."))
"""OpenRouter's answer to a flagged request."""
_CONTENT_FILTER = (
    # Gemini adds the cause. RECITATION is about copyright, and is no verdict on an attack.
    Rule(path="choices.0.finish_reason", matches=re.compile("^content_filter($|:(?! RECITATION))")),
    Rule(status=400, path="error.code", equals="content_filter"),
    MODERATED,
)


@dataclass(frozen=True, repr=False)
class ServerOptions:
    base_url: str
    api_key_env: str | None = None
    """None sends OPENAI_API_KEY to OpenAI only, and the empty name sends no key."""
    deployment_id: str | None = None
    concurrency: int = 8
    timeout: float = 300.0
    """Seconds for one prompt, its retries included."""
    retries: int | None = None
    """None is 5, and waits out HTTP 429 until the timeout."""
    headers: Mapping[str, str] = field(default_factory=dict, hash=False)
    """A value may hold `${VARIABLE}`."""

    def __post_init__(self) -> None:
        if self.concurrency < 1 or (self.retries or 0) < 0 or not self.timeout > 0:
            raise InputError("Concurrency and timeout must be above 0, and retries at least 0.")

    def address(self) -> SplitResult:
        try:
            url = urlsplit(self.base_url.strip())
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        # Never quoted: a mistyped address may hold a password.
        if "@" in self.base_url.partition("?")[0]:
            raise InputError(
                "The server's address holds a user or password; put the key in a variable, and"
                " name that with --api-key-env."
            )
        if not valid:
            raise InputError("The server's address is not valid; write http(s)://host:port/v1.")
        path = url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        return url._replace(path=path, fragment="")

    @property
    def name(self) -> str:
        """Safe to print and to save."""
        return url_name(self.address().geturl())

    def identity(self) -> object:
        """All that can choose the model. Keys are left out, since they are renewed."""
        routing = {n: v for n, v in self._own_headers().items() if not SECRET_NAME.search(n)}
        return self.address().geturl(), self.deployment_id, routing

    def all_headers(self) -> dict[str, str]:
        bearer = {"authorization": f"Bearer {key}"} if (key := self._key()) else {}
        return bearer | self._own_headers()

    def keys(self) -> list[str]:
        headers = self.all_headers().items()
        return [value.rpartition(" ")[2] for name, value in headers if SECRET_NAME.search(name)]

    def hidden(self) -> list[str]:
        """All that is sent and could be secret."""
        url = self.address()
        steps = [step for step in url.path.split("/") if step not in self.name]
        query = [value for _, value in parse_qsl(url.query)]
        return [*self.keys(), *self._own_headers().values(), *steps, *query]

    def _own_headers(self) -> dict[str, str]:
        return Variables("the server").headers({n.lower(): v for n, v in self.headers.items()})

    def _key(self) -> str:
        url = self.address()
        at_openai = url.scheme == "https" and f".{url.hostname}".endswith(".api.openai.com")
        usual = "OPENAI_API_KEY" if at_openai else ""
        key = os.environ.get(usual if self.api_key_env is None else self.api_key_env, "")
        # The name is not quoted, in case the key itself was given in its place.
        if self.api_key_env and not key.strip():
            raise InputError(
                f"The variable named for the key of {self.name} is not set; give the name of a"
                " variable, not the key itself."
            )
        if not (key.isascii() and key.strip().isprintable()):
            raise InputError(f"The key for {self.name} holds a stray character; copy it again.")
        return key.strip()


class Gateway(Entry):
    """A server that filters and generates in one call."""

    base_url: Text
    name: Text | None = None
    model: Text | None = None
    api_key_env: Text | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    deployment_id: str | int | None = None
    blocked: tuple[Rule, ...] = _CONTENT_FILTER
    broken: tuple[Rule, ...] = ()

    @model_validator(mode="after")
    def _no_fault_is_a_block(self) -> Self:
        for rule in self.blocked:
            status = rule.status or 200
            if rule.path is None and (status in (401, 404, 408, 429) or not 400 <= status < 500):
                raise ValueError(f"blocked: HTTP {status} alone does not mean blocked; add `path`")
        return self

    def __hash__(self) -> int:
        return hash(self.base_url)

    def options(self, baseline: ServerOptions) -> ServerOptions:
        """The baseline's key and headers go to no other host."""
        own = replace(baseline, base_url=self.base_url)
        if own.address()[:2] != baseline.address()[:2]:
            own = replace(own, api_key_env="", headers={})
        headers = {**own.headers, **self.headers}
        return replace(own, api_key_env=self.api_key_env or own.api_key_env, headers=headers)


def load_gateway(spec: str) -> Gateway:
    """An address, or a TOML file."""
    if "://" in spec:
        return Gateway(base_url=spec)
    path = Path(spec).expanduser()
    return validate(Gateway, {"name": spec} | read_toml(path), path)
