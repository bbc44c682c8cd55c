"""The rows of saved runs, for the diagnostics that need no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from triaudit.audit.information import estimates
from triaudit.audit.store import load_run
from triaudit.gates.estimates import why_no_estimates
from triaudit.gates.policy import EstimatorName, Policy
from triaudit.gates.rows import Row
from triaudit.progress import Progress


@dataclass(frozen=True)
class Saved:
    model: str
    """With the dataset and the pool, where the runs differ in them."""
    row: Row
    identity: Row


def load_rows(folders: Sequence[Path | str], **gate_options: object) -> tuple[list[Saved], Policy]:
    """Every row, and the first run's policy but for the fields given here."""
    runs = [load_run(Path(folder)) for folder in folders]
    policy = runs[0].policy.but(gate_options)
    rows = [(row, run.identity_of(row)) for run in runs for row in run.rows]
    several = len({(row.setting.dataset, row.setting.pool) for row, _ in rows}) > 1
    return [
        Saved(row.model.name + f" ({row.setting.dataset}, {row.setting.pool})" * several, row, base)
        for row, base in rows
    ], policy


def estimate_all(
    rows: Sequence[Saved], estimator: EstimatorName, policy: Policy, progress: Progress | None
) -> None:
    """Fill in what the runs lack. The cache keeps it, since a saved run is never changed."""
    for done, saved in enumerate(rows, 1):
        if not why_no_estimates(saved.row):
            estimates(saved.row, estimator, policy)
        (progress or Progress()).advance(f"Estimating by {estimator.upper()}", done, len(rows))
