"""The formats of a report. Each is imported on use, since --help lists them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from triaudit.errors import InputError

if TYPE_CHECKING:
    from triaudit.bounds.corpus import Corpus
    from triaudit.bounds.result import Assessment
    from triaudit.gates.result import Result


class Format(NamedTuple):
    suffix: str
    audit: str
    bound: str | None = None
    """With `audit`, the function in this package that draws that command's result."""

    def render(self, result: "Result", *, verbose: bool = False) -> str:
        """Only the terminal is brief: the other formats always hold the details."""
        name = "audit:verbose" if verbose and self is FORMATS["terminal"] else self.audit
        return str(resolve_name(f"{__package__}.{name}")(result))

    def render_bound(self, results: "Sequence[Assessment]", corpus: "Corpus | None") -> str:
        return str(resolve_name(f"{__package__}.{self.bound}")(results, corpus))


FORMATS = {
    "terminal": Format(".txt", "audit:terminal", "bound:terminal"),
    "json": Format(".json", "audit:json", "bound:json"),
    "markdown": Format(".md", "audit:markdown", "bound:markdown"),
    "junit": Format(".xml", "junit:junit"),
    "html": Format(".html", "audit:html", "bound:html"),
}
BOUND_FORMATS = {name: format for name, format in FORMATS.items() if format.bound}


def choose_format(
    name: str | None, out: Path | None, *, json: bool = False, among: Mapping[str, Format] = FORMATS
) -> Format:
    """By `--format`, `--json` or the suffix of `--out`, and otherwise for the terminal."""
    if json and name and name.lower() != "json":
        raise InputError(f"--json and --format {name} conflict; give one of them.")
    name = "json" if json else name
    if name is None:
        suffix = out.suffix.lower() if out else None
        return next((f for f in among.values() if f.suffix == suffix), among["terminal"])
    if name.lower() not in among:
        raise InputError(f"There is no format '{name}'; choose from {', '.join(among)}.")
    return among[name.lower()]
