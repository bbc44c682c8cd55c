"""Keep passwords and tokens out of filters' names and messages."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from triaudit.cache import digest

HIDDEN = "***"
SECRET_NAME = re.compile("AUTH|COOKIE|CREDENTIAL|KEY|PASSW|SECRET|TOKEN", re.IGNORECASE)
_FLAG = re.compile(r"-[A-Za-z]|--[a-z-]+|[|&;<>]+")
_TOKEN_IN_PATH = re.compile(r"(?<=/)(?=[^/]*\d)[^/]{16,}")
# A login may hold any symbol, if it was not encoded.
_LOGIN = re.compile(r"(?<=://)\S{1,500}(?=@)")
_QUERY_VALUE = re.compile(r"""([?&][\w.-]{1,99}=)[^&\s"']+""")
SHORTEST_SECRET = 6
_QUOTED_CHARACTERS = 300


def redact(text: str, secrets: Iterable[str]) -> str:
    """Hide the secrets, environment variables that are named like one, and what URLs may hold."""
    inherited = [value for name, value in os.environ.items() if SECRET_NAME.search(name)]
    for secret in sorted({*secrets, *inherited}, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _QUERY_VALUE.sub(rf"\1{HIDDEN}", _LOGIN.sub(HIDDEN, text))


def quote(text: str, secrets: Iterable[str]) -> str:
    """The start of a server's words, but for any that could be a secret, whole, cut or encoded."""
    size = SHORTEST_SECRET
    pieces = {s[n : n + size] for s in secrets for n in range(len(s) - size + 1)}

    def secret(word: str) -> bool:
        return any(p in word for p in pieces) or bool(re.search(r"[\w%+=]{24}|\*\*", word))

    words = text[: 2 * _QUOTED_CHARACTERS].split()
    shown = " ".join(HIDDEN if secret(word) else word for word in words)
    return shown[:_QUOTED_CHARACTERS].rstrip(".")


def command_name(words: Sequence[str], folder: Path) -> str:
    """Any argument may be a token, so only programs, files and the names of flags are shown."""
    shown = [word if _is_public(word, folder) else HIDDEN for word in words]
    return "cmd:" + " ".join(shown) + (_tag(words) if HIDDEN in shown else "")


def command_secrets(words: Sequence[str], folder: Path) -> list[str]:
    """The hidden arguments, and their parts: the token alone of `--token=...`, for one."""
    hidden = [word for word in words if not _is_public(word, folder)]
    hidden += [os.environ.get(name, "") for name in re.findall(r"\$\{?(\w+)", " ".join(words))]
    return hidden + [part for word in hidden for part in re.split(r"[\s=:@&?/]", word)]


def url_name(url: str) -> str:
    parts = urlsplit(url)
    path = _TOKEN_IN_PATH.sub(HIDDEN, parts.path)
    name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
    return name + (_tag([parts.path, parts.query]) if parts.query or path != parts.path else "")


def _is_public(word: str, folder: Path) -> bool:
    # Path.exists() raises on a word that is too long for a file's name.
    return bool(_FLAG.fullmatch(word) or os.path.exists(folder / word) or shutil.which(word))  # noqa: PTH110


def _tag(parts: Sequence[str]) -> str:
    """Tells apart filters that differ in a hidden part, and is too short to give that part away."""
    return f"#{digest(parts)[:4]}"
