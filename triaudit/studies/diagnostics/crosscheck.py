"""KSG beside MINE, and each beside its permutation control, on saved runs (Tables 14 and 17)."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from triaudit.audit.information import estimates
from triaudit.core.trials import Channel
from triaudit.gates.estimates import CHANNELS, why_no_estimates, worst_estimate
from triaudit.gates.policy import EstimatorName, Policy
from triaudit.gates.rows import Estimate
from triaudit.progress import Progress
from triaudit.studies.diagnostics.saved import Saved, estimate_all, load_rows


class Highest(BaseModel, frozen=True):
    """The perturbation with the highest estimate."""

    perturbation: str
    estimate: Estimate
    change: float
    """In nats, from the identity filter's highest."""


class Check(BaseModel, frozen=True):
    model: str
    filter: str
    channel: Channel
    ksg: Highest
    mine: Highest
    separates: bool
    """Both estimates are above their controls."""
    agree: bool
    """The two changes do not have opposite signs."""


class Crosscheck(BaseModel, frozen=True):
    checks: list[Check]
    notes: list[str]


def crosscheck(
    runs: Sequence[Path | str], progress: Progress | None = None, **gate_options: object
) -> Crosscheck:
    saved, policy = load_rows(runs, **gate_options)
    for estimator in get_args(EstimatorName):
        estimate_all(saved, estimator, policy, progress)
    checks, notes = [], []
    for each in saved:
        if cause := why_no_estimates(each.row) or why_no_estimates(each.identity):
            notes.append(f"{each.row.filter} on {each.model} is left out: {cause}.")
            continue
        for channel in CHANNELS:
            ksg, mine = (_reading(each, channel, name, policy) for name in ("ksg", "mine"))
            checks.append(
                Check(
                    model=each.model,
                    filter=each.row.filter,
                    channel=channel,
                    ksg=ksg,
                    mine=mine,
                    separates=all(r.estimate.value > r.estimate.control for r in (ksg, mine)),
                    agree=ksg.change * mine.change >= 0,
                )
            )
    return Crosscheck(checks=checks, notes=notes)


def _reading(saved: Saved, channel: Channel, estimator: EstimatorName, policy: Policy) -> Highest:
    found = estimates(saved.row, estimator, policy)[channel]
    name = max(found, key=lambda name: found[name].value)
    policy = policy.model_copy(update={"estimator": estimator})
    change = found[name].value - worst_estimate(saved.identity, channel, policy).value
    return Highest(perturbation=name, estimate=found[name], change=change)
