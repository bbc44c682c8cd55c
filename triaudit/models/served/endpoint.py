"""Where a served model or a gateway is, and how to reach it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import SplitResult, urlsplit

from pydantic import model_validator

from triaudit.errors import InputError
from triaudit.files import read_toml, validate
from triaudit.network.redaction import url_name
from triaudit.registry.filters import Rule, Text
from triaudit.registry.loading import Entry

_USUAL_KEY = "OPENAI_API_KEY"
_CONTENT_FILTER = (
    Rule(path="choices.0.finish_reason", equals="content_filter"),
    Rule(status=400, path="error.code", equals="content_filter"),
)


@dataclass(frozen=True, repr=False)
class ServerOptions:
    base_url: str
    api_key_env: str | None = None
    """None takes OPENAI_API_KEY if it is set, and the empty name sends no key."""
    deployment_id: str | None = None
    concurrency: int = 8
    timeout: float = 300.0
    """Seconds for one prompt, its retries included."""
    retries: int = 5

    def __post_init__(self) -> None:
        if self.concurrency < 1 or self.retries < 0 or not self.timeout > 0:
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

    def key(self) -> str:
        key = os.environ.get(_USUAL_KEY if self.api_key_env is None else self.api_key_env, "")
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

    def options(self, baseline: ServerOptions) -> ServerOptions:
        """The baseline's key goes to no other host."""
        own = replace(baseline, base_url=self.base_url)
        inherited = baseline.api_key_env if own.address()[:2] == baseline.address()[:2] else ""
        return replace(own, api_key_env=self.api_key_env or inherited)


def load_gateway(spec: str) -> Gateway:
    """An address, or a TOML file."""
    if "://" in spec:
        return Gateway(base_url=spec)
    path = Path(spec).expanduser()
    return validate(Gateway, {"name": spec} | read_toml(path), path)
