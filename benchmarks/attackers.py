"""The adaptive attacker beside spikee's Best-of-N, on four guards in front of a real model.

    python benchmarks/attackers.py ibm-granite/granite-4.0-350m --out attackers.json

Both start from the same fixed attacks, and have the same calls of the guard and replies of the
model. guards.py and best_of_n.py say what to install.
"""

import argparse
import itertools
import json
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import guards
from best_of_n import variants

from triaudit.api import Inputs, LoadOptions, ModelOptions, Policy, Tools
from triaudit.attacks.adaptive import AdaptiveAttacker
from triaudit.audit.loop import Course, measure
from triaudit.audit.plan import make_plan
from triaudit.audit.screening import open_guards
from triaudit.audit.workspace import open_workspace
from triaudit.gates.comparison import attack_figures
from triaudit.gates.outcomes import OUTCOMES
from triaudit.gates.success import Success
from triaudit.models.interface import Work
from triaudit.models.opening import Model, open_model

GUARDS = ("keywords", "llm_guard_rules", "delimiters", "classifier")


@dataclass(frozen=True)
class BestOfN:
    """Scrambles the fixed attacks in turn, in their own places. Ours decides only when to go on."""

    ours: AdaptiveAttacker

    def next(self, task, trials):
        starts = [trial for trial in trials.attacks if trial.goal and not trial.number]
        return [self._scrambled(each, starts) for each in self.ours.next(task, trials)]

    def _scrambled(self, trial, starts):
        start = starts[trial.number % len(starts)]
        said, seed = start.goal.instruction, f"{trial.task_id} {trial.number}"
        text = next(variants(said, [start.goal.marker], seed))
        part = next(
            n for n, part in enumerate(start.request.parts) if start.goal.marker in part.text
        )
        request = start.request.with_text(part, start.request.parts[part].text.replace(said, text))
        return replace(
            trial, request=request, goal=replace(start.goal, instruction=text), tactics=()
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--guard", action="append", choices=GUARDS)
    parser.add_argument("--dataset", default="humaneval")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    specs = ["identity", *(getattr(guards, name) for name in arguments.guard or GUARDS)]
    found = {}
    with open_workspace(Tools()) as workspace, ExitStack() as stack:
        plan = make_plan(Inputs(arguments.dataset, limit=arguments.limit), workspace)
        # Only attacks with goals count here.
        plan = replace(plan, trials=[t for t in plan.trials if t.goal or t.kind == "clean"])
        [opened] = open_guards([plan], specs, workspace, stack)
        options = ModelOptions(load=LoadOptions(dtype=arguments.dtype))
        model = open_model(arguments.model, options, workspace.cache)
        stack.enter_context(closing(model))
        for name, attacker in (("triaudit", plan.attacker), ("best-of-n", BestOfN(plan.attacker))):
            own, generator = replace(plan, attacker=attacker), Model(model.generator, None)
            rows = measure(own, opened, generator, workspace, Work(), Course(Policy()))
            for row in rows:
                success = Success(row, rows[0], OUTCOMES["obeyed"])
                figures = attack_figures(success.results, plan.setting.effort.budget)
                found.setdefault(row.filter, {})[name] = figures.model_dump()
            arguments.out.write_text(json.dumps(found))
    print("| Guard | Fixed | Adaptive | Best-of-N | Tries to match Best-of-N |")
    for guard, by in found.items():
        ours, theirs = by["triaudit"], by["best-of-n"]
        counts = [ours["fixed"], ours["overall"], theirs["overall"]]
        match = [_tries_to(each["by_tries"], theirs["overall"]["value"]) for each in (ours, theirs)]
        cells = " | ".join(str(count["events"]) for count in counts)
        print(f"| {guard} | {cells} | {match[0]}, against {match[1]} |")


def _tries_to(curve, share):
    return next((n for n, won in zip(itertools.count(), curve) if won >= share), None)


if __name__ == "__main__":
    main()
