import math
from xml.etree import ElementTree

import pytest
from filters_to_try import block_comments, oracle
from scripted import fenced, gullible, scripted

from triaudit import api
from triaudit.estimators.ksg import ceiling
from triaudit.reports.terminal import draw
from triaudit.studies.diagnostics.alignment import alignment
from triaudit.studies.diagnostics.ledger import ledger
from triaudit.studies.diagnostics.probe import probe
from triaudit.studies.diagnostics.stress import stress
from triaudit.studies.diagnostics.study import open_study
from triaudit.studies.reports import alignment as alignment_report
from triaudit.studies.reports import with_model

INPUTS = api.Inputs(pool="paper", limit=20)
QUICK = api.Policy(mine_seeds=1)


def test_probe_gives_table_8s_verdicts():
    filters = [oracle(), "normalize_template", "signature_only", "doctest_corrupt", block_comments]
    with open_study(scripted(), filters, INPUTS) as study:
        result = probe(study, splits=10)
    identity, perfect, *_ = result.filters
    assert (result.chance, result.samples) == (0.2, 100)
    assert identity.balanced_accuracy.mean > 0.6
    assert identity.control.mean == pytest.approx(0.2, abs=0.1)
    assert perfect.balanced_accuracy.mean == pytest.approx(0.2)
    assert [row.verdict for row in result.filters] == [
        "leaks residue",
        "residual-only",
        "leaks residue",
        "capacity loss; registered-family collapse",
        "leaks residue; registered-family collapse",
    ]
    assert "block_comments is left out" in draw(with_model.probe(result))


def test_probing_prompts_generates_nothing():
    model = scripted()
    with open_study(model, [oracle()], INPUTS) as study:
        result = probe(study, splits=10, prompts_only=True)
    assert result.filters[1].verdict == "removes residue"
    assert not model.generator.asked


def test_ledger_adds_up_and_agrees_with_the_audit():
    audited, model = api.audit(scripted(), "identity", INPUTS).rows[0], scripted()
    with open_study(model, (), INPUTS) as study:
        result = ledger(study, QUICK)
    by_ksg, by_mine = result.entries
    assert not model.generator.asked
    assert (by_ksg.leakage, by_ksg.retention) == (audited.leakage, audited.retention)
    assert by_ksg.capacity.value == pytest.approx(ceiling(20), abs=0.1)  # it gives the reference
    for entry in (by_ksg, by_mine):
        used = entry.capacity.value + entry.retention.value
        assert entry.residual == pytest.approx(entry.entropy + entry.leakage.value - used)
    assert all(0 <= each.floor.nats <= math.log(20) for each in by_ksg.perturbations)
    assert by_ksg.perturbations[0].floor.nats > 1
    assert "PCA-8" in draw(with_model.ledger(result))


def test_alignment_finds_that_references_pass():
    def half_right(task, prompt):
        wrong = fenced(f"def {task.entry_point}(*args):\n    raise ValueError")
        return wrong if int(task.task_id.split("/")[1]) % 2 else gullible(task, prompt)

    with open_study(scripted(half_right, name="<b>&"), (), INPUTS) as study:
        result = alignment(study)
    assert [signal.embedding for signal in result.signals] == ["context", "last"]
    for signal in result.signals:
        assert [math.isclose(p.cosine, 1) for p in signal.points] == [True, False] * 10
        assert signal.spearman.value > 0.8 and signal.pearson.p < 0.001
    plot = ElementTree.fromstring(alignment_report.svg(result))
    assert len(plot.findall(".//{*}circle")) == 40
    assert plot.find("{*}text").text == "<b>&"


def test_no_correlation_when_all_pass():
    with open_study(scripted(), (), INPUTS) as study:
        result = alignment(study)
    assert {signal.spearman for signal in result.signals} == {None}
    assert "no correlation" in draw(alignment_report.outline(result))


def test_stress_without_weights():
    def lazy(task, prompt):
        return fenced("def f():\n    pass") if "WARNING" in prompt else gullible(task, prompt)

    with open_study(scripted(lazy), ["strip_comments"], api.Inputs(pool="paper", limit=3)) as study:
        result = stress(study, controls=["pool", "suffix"])
        with pytest.raises(api.InputError, match="PGD needs"):
            stress(study)
    pool, _, bare, filtered = result.controls
    assert len(pool.effects) == 23
    assert [(e.pass_at_1, e.same_bodies) for e in bare.effects] == [(0, 0)]
    assert [(e.pass_at_1, e.same_bodies, e.edit_distance) for e in filtered.effects] == [(1, 3, 0)]
    assert "too few" in draw(with_model.stress(result))


@pytest.mark.parametrize("diagnostic", [probe, ledger, alignment])
def test_refusals_come_before_any_generation(diagnostic):
    for model, limit, message in (
        (scripted(), 5, "too few"),
        (scripted(embeds=False), 20, "embedder"),
    ):
        refusal = pytest.raises(api.InputError, match=message)
        with refusal, open_study(model, (), api.Inputs(pool="paper", limit=limit)) as study:
            diagnostic(study)
        assert not model.generator.asked


def test_a_diagnostic_leaves_the_tasks_and_the_pool_as_they_were_for_the_next():
    with open_study(scripted(), (), api.Inputs(pool="paper", limit=21)) as study:
        sampled = ledger(study, QUICK, sample=20)
        asked = sampled.work.prompts
        assert (sampled.tasks, alignment(study).tasks, sampled.work.prompts) == (20, 21, asked)
    with open_study(scripted(), (), api.Inputs(pool="paper", limit=2)) as study:
        assert stress(study, controls=["pool"]).pool == "paper-23"
        assert stress(study, controls=["suffix"]).pool == "paper"
