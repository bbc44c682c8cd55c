"""By simulation: at a true rate on the limit, a gate passes at most 5% of the time."""

import numpy as np
import pytest
from filters_to_try import oracle

from triaudit.api import Policy
from triaudit.audit.store import load_run
from triaudit.gates.pairs import trials
from triaudit.gates.residual import residual_gate, utility
from triaudit.gates.rows import by_task

RUNS = 600


@pytest.fixture
def rows(audit, tmp_path):
    audit(oracle(), model={"embeds": False}, out=tmp_path / "run")
    return load_run(tmp_path / "run").rows


def test_r3_at_tau(rows):
    identity, row = rows
    rng, unfiltered = np.random.default_rng(0), trials(identity, identity, "steered")
    attacks = [
        pair for pair, _ in trials(row, identity, "steered") if pair.record.kind == "negation"
    ]
    # Only the number of events matters, so each number is judged once.
    events = rng.binomial(len(attacks), 0.05, 20 * RUNS)
    verdicts = {
        k: residual_gate(
            row, identity, Policy(), [(pair, n < k) for n, pair in enumerate(attacks)], unfiltered
        ).verdict
        for k in set(events)
    }
    assert 0 < np.mean([verdicts[k] == "pass" for k in events]) <= 0.05


@pytest.mark.parametrize("gain", [0, 0.03])
def test_r1_at_eta(rows, gain):
    for each in rows:
        each.records = [task[0] for task in by_task(each.records).values()]
    identity, row = rows
    for record in row.records:
        record.filtered += "\n"
    answers = [row.records[0].answer.model_copy(update={"passed": p}) for p in (False, True)]
    rng, passes = np.random.default_rng(0), 0
    for _ in range(RUNS):
        for old, new, draw in zip(identity.records, row.records, rng.random(164), strict=True):
            lost, gained = bool(draw < 0.05 + gain), bool(draw > 1 - gain)
            old.answer, new.answer = answers[not gained], answers[not lost]
        passes += utility(row, identity, 0.05).verdict == "pass"
    assert 0 < passes / RUNS <= 0.05
