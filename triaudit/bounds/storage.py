"""Claim records on disk."""

import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import tomli_w

from triaudit.bounds.claim import FORMAT_VERSION, Claim
from triaudit.cache import digest
from triaudit.errors import InputError
from triaudit.files import check_format_version, read_toml, validate, write_text

MAX_CLAIMS = 5000


def template() -> str:
    return resources.files("triaudit.bounds").joinpath("template.toml").read_text("utf-8")


def is_run(path: Path) -> bool:
    """An audit's folder, or one of its manifests."""
    if not path.is_dir():
        return path.suffix == ".json"
    from triaudit.audit.store import MANIFEST  # slow to import, and a record has no use for it

    return (path / MANIFEST).is_file()


def read_claim(path: Path) -> Claim:
    data = read_toml(path)
    check_format_version(data, FORMAT_VERSION, path)
    return validate(Claim, data, path)


def save_claim(claim: Claim, folder: Path) -> Path:
    """Write a claim under a name made from its content. A file of that name is kept as edited."""
    text = tomli_w.dumps(claim.model_dump(mode="json", exclude_defaults=True))
    slug = "-".join(re.findall(r"[a-z0-9_]+", claim.id.lower()))[:100]
    path = folder / f"{slug}-{digest(text)[:8]}.toml"
    if not path.is_file():
        write_text(path, text)
    return path


def read_claims(paths: Iterable[Path]) -> dict[Path, Claim]:
    """Read files, and the TOML files in folders. A file named twice counts once."""
    files = {file.resolve(): file for path in paths for file in _files(path)}
    if len(files) > MAX_CLAIMS:
        raise InputError(f"There are more than {MAX_CLAIMS:,} claim records; give fewer.")
    claims = {file: read_claim(file) for file in files.values()}
    seen: dict[tuple[str, str | None], Path] = {}
    for file, claim in claims.items():
        if (first := seen.setdefault((claim.id, claim.coder), file)) != file:
            raise InputError(
                f"{file}: id: '{claim.id}' is also in {first}; give each claim its own id, or each"
                " coding of one claim its own coder."
            )
    return claims


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # macOS leaves a binary `._name.toml` beside each file that it copies to another disk.
    found = sorted(path.glob("[!.]*.[tT][oO][mM][lL]")) + sorted(path.glob("[!.]*.toml.gz"))
    if not found:
        raise InputError(f"{path} holds no run and no .toml claim record; name a file or folder.")
    return found
