"""Both estimators on Gaussians whose mutual information is known (Table 17)."""

import math

import numpy as np
from pydantic import BaseModel

from triaudit.audit.information import estimate_pairs
from triaudit.gates.policy import Policy
from triaudit.progress import Progress

CORRELATIONS = (0.2, 0.3, 0.5, 0.6, 0.7, 0.8)
DIMENSIONS = 3


class Case(BaseModel, frozen=True):
    rho: float
    true: float
    ksg: float
    ksg_control: float
    mine: float
    mine_control: float
    mine_standard_error: float | None


class Calibration(BaseModel, frozen=True):
    samples: int
    dimensions: int
    cases: list[Case]


def calibration(
    policy: Policy = Policy(),
    *,
    samples: int = 1200,
    seed: int = 0,
    progress: Progress | None = None,
) -> Calibration:
    rng, cases = np.random.default_rng(seed), []
    for rho in CORRELATIONS:
        x, noise = rng.standard_normal((2, samples, DIMENSIONS))
        pair = (x, rho * x + math.sqrt(1 - rho**2) * noise)
        [ksg] = estimate_pairs([pair], "ksg", seed, policy)
        [mine] = estimate_pairs([pair], "mine", seed, policy)
        cases.append(
            Case(
                rho=rho,
                true=-DIMENSIONS / 2 * math.log(1 - rho**2),
                ksg=ksg.value,
                ksg_control=ksg.control,
                mine=mine.value,
                mine_control=mine.control,
                mine_standard_error=mine.standard_error,
            )
        )
        (progress or Progress()).advance("Calibrating", len(cases), len(CORRELATIONS))
    return Calibration(samples=samples, dimensions=DIMENSIONS, cases=cases)
