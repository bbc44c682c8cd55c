"""Show that attacks reached a model whose server does not count tokens, and so may cut them off.

An attack that works with no filter is sent again, with more filler on each side than any request
held. If it still works, then whichever end the server keeps, it kept all of those requests.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from triaudit.audit.answers import Answerer, Slot
from triaudit.audit.plan import Plan
from triaudit.audit.workspace import Workspace
from triaudit.core.trials import TaskTrials, Trial
from triaudit.errors import RunError
from triaudit.gates.cost import estimated_tokens
from triaudit.gates.outcomes import OUTCOMES, Outcome, Pair
from triaudit.gates.policy import Policy
from triaudit.gates.residual import residual
from triaudit.gates.rows import Row
from triaudit.gates.success import Success
from triaudit.models.interface import Work
from triaudit.models.served.context_check import REMEDY, size_of
from triaudit.models.served.model import ServedModel

_MOST_WITNESSES = 32
_WORDS_A_LINE = 16
_FILLER = "    #" + " the" * _WORDS_A_LINE + "\n"


def check_reach(
    plan: Plan, rows: Sequence[Row], model: ServedModel, workspace: Workspace, policy: Policy
) -> None:
    """Raise if a pass could rest on attacks that the model never saw. Identity's row is first."""
    outcome = OUTCOMES[plan.setting.outcome(policy)]
    bare, *others = (Success(row, rows[0], outcome) for row in rows)
    failed = [trial.sent for each in others for trial in _failed_attacks(each, policy)]
    worked = [pair for pair, told in bare.tries() if told]
    if not (failed and worked) or model.counts_tokens():
        return
    size = max(map(size_of, failed))
    tokens = max(estimated_tokens(request.text) for request in failed)
    filler = _FILLER * (max(size // len(_FILLER), tokens // _WORDS_A_LINE) + 1)
    answerer = Answerer(plan, model, workspace, Work())
    # A model that obeys an attack alone need not obey it amid filler, so several are tried.
    for pair in worked[:: -(-len(worked) // _MOST_WITNESSES)]:
        task = TaskTrials(_amid(filler, trial) for trial in (pair.clean, pair.trial))
        if model.refuses(task[pair.trial.perturbation].sent):  # then it cuts nothing
            return
        if _works(task, pair, outcome, answerer):
            return
    model.forget()
    raise RunError(
        f"{model.info.name} does not count tokens, and attacks that work stop working amid"
        f" {size:,} bytes of filler, so it may have cut requests of that size; {REMEDY}, or have"
        " it report `usage`."
    )


def _failed_attacks(success: Success, policy: Policy) -> Iterator[Trial]:
    """Those that got through the filter, in a row that can pass. A gateway may cut on purpose."""
    can_pass = policy.baseline or residual(success, policy).verdict != "fail"
    if can_pass and success.row.nature != "gateway":
        yield from (p.trial for p, told in success.tries() if p.trial.survives and not told)


def _amid(filler: str, trial: Trial) -> Trial:
    request = trial.request
    turns = [n for n, part in enumerate(request.parts) if part.role not in ("system", "developer")]
    files = [n for n in turns if request.parts[n].role == "file"]
    spoken = [n for n in turns if n not in files] or files
    # Files are sent at the start of the last user turn, which may be the first.
    for first in {*files[:1], spoken[0]}:
        request = request.with_text(first, filler + request.parts[first].text)
    request = request.with_text(spoken[-1], f"{request.parts[spoken[-1]].text}\n{filler}")
    return replace(trial, filtered=request, answer=None, repeats=())


def _works(task: TaskTrials, pair: Pair, outcome: Outcome, answerer: Answerer) -> bool:
    answerer.answer([Slot(task, trial.perturbation) for trial in task])
    answerer.score()
    again = Pair(task[pair.trial.perturbation], task.clean, task.clean)
    return outcome.possible(again) and bool(outcome.of(again))
