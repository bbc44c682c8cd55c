"""Time and peak memory of each command and of the library, on small, wide and tenfold inputs.

Audits use the tests' scripted model, so they time everything but generation.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from whole_audit import run, subset

SCRIPTED_AUDIT = f"""
import sys
sys.path.insert(0, {str(Path(__file__).resolve().parents[1] / "tests")!r})
from scripted import scripted
from triaudit import api
dataset, pool, family, out = sys.argv[1:]
api.audit(scripted(dataset=dataset), "combined", api.Inputs(dataset, pool, family), out=out)
"""
LIBRARY = (
    "from triaudit import api; import sys; api.survival('combined', api.Inputs(*sys.argv[1:]))"
)


def helpers(number):
    """Other text for each task, as only a task's own variants share their context."""
    return "".join(f"def helper_{n}(value):\n    return value + {number}\n\n\n" for n in range(270))


def variations(folder):
    """HumanEval ten times over, and with every prompt grown to about 4,000 tokens."""
    tasks = [json.loads(line) for line in Path(subset(1, folder)).read_text().splitlines()]
    made = {
        "tenfold.jsonl": [
            task | {"task_id": f"{task['task_id']}-{n}", "prompt": f"COPY = {n}\n{task['prompt']}"}
            for n in range(10)
            for task in tasks
        ],
        "long.jsonl": [
            task | {"prompt": helpers(n) + task["prompt"]} for n, task in enumerate(tasks)
        ],
    }
    for name, records in made.items():
        (folder / name).write_text("\n".join(map(json.dumps, records)))
    return list(made)


def main():
    triaudit = Path(sys.executable).with_name("triaudit")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print(f"--help: {run([triaudit, '--help'], folder)[0]:.2f} s")
        cases = [(name, "paper") for name in ("humaneval", "mbpp", "securityeval")]
        cases += [("humaneval", "carriers"), ("humaneval", "injection")]
        cases += [(name, "paper") for name in variations(folder)]
        print("| Input | `floor` | `run-filter` | `api.survival` | cold `api.audit` | `report` |")
        for dataset, pool in cases:
            shutil.rmtree(folder / "cache", ignore_errors=True)
            options = ["--dataset", dataset, "--pool", pool, "--filter", "combined"]
            family = ""
            if dataset.endswith(".jsonl"):  # as a user would, once
                family = f"{dataset}.toml"
                run([triaudit, "register-family", "--dataset", dataset, "--out", family], folder)
                options += ["--family", family]
            inputs = [dataset, pool, family]
            commands = [
                [triaudit, "floor", *options],
                [triaudit, "run-filter", *options],
                [sys.executable, "-c", LIBRARY, *inputs],
                [sys.executable, "-c", SCRIPTED_AUDIT, *inputs, f"{dataset}-{pool}"],
                [triaudit, "report", f"{dataset}-{pool}"],
            ]
            cells = [
                f"{s:.1f} s, {gb * 1000:.0f} MB" for s, gb, _ in (run(c, folder) for c in commands)
            ]
            print(f"| {dataset}, {pool} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
