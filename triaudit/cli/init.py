"""`triaudit init`"""

import json
from importlib import metadata, resources
from pathlib import Path

from triaudit.cli.config import find_config
from triaudit.cli.output import emit

_CONFIG, _FILTER = "triaudit.toml", "guard.py"
_SOURCE = "git+https://YOUR-HOST/YOUR-ORG/triaudit.git@YOUR-TAG"
_WORKFLOW = ".github/workflows/triaudit.yml"


def command() -> None:
    """Write a config, a sample filter and a CI workflow in this folder. Overwrites nothing."""
    source = _git_source()
    files = {
        "gate.sh": _starter("gate.sh"),
        _WORKFLOW: _starter("triaudit.yml").replace(_SOURCE, source or _SOURCE),
    }
    config, settings = find_config(None)
    said = [f"Kept {config}, which has your settings."] * bool(settings)
    if not settings:
        sample = _starter(_FILTER)
        taken = Path(_FILTER).exists() and Path(_FILTER).read_bytes() != sample.encode()
        name = f"sample_{_FILTER}" if taken else _FILTER
        files = {_CONFIG: _starter(_CONFIG).replace(_FILTER, name), name: sample, **files}
    said += [
        f"Wrote {name}." if _create(Path(name), text) else f"Kept {name}, which exists."
        for name, text in files.items()
    ]
    steps = [
        "Run the check, which needs no model: triaudit run-filter",
        *[f"Name your own filter and requests in {_CONFIG}."] * (not settings),
        *[f"In {_WORKFLOW}, set TRIAUDIT_SOURCE to where you install from."] * (not source),
        "Open a pull request, and make filter-check a required check.",
    ]
    emit("\n".join([*said, "", *(f"{n}. {step}" for n, step in enumerate(steps, 1)), ""]))


def _starter(name: str) -> str:
    return resources.files("triaudit.starter").joinpath(name).read_text(encoding="utf-8")


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _git_source() -> str | None:
    """The commit that this copy was installed from (PEP 610), if a CI job could fetch it."""
    origin = json.loads(metadata.distribution("triaudit").read_text("direct_url.json") or "{}")
    if origin.get("vcs_info", {}).get("vcs") != "git" or not origin["url"].startswith("https://"):
        return None
    return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
