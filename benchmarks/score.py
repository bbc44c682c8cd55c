"""Time `triaudit score`, sandbox on, against EvalPlus on the same samples and cores.

    python benchmarks/score.py humaneval+ --samples replies.jsonl
    python benchmarks/score.py mbpp+ --every 4

Without --samples, the reference solutions are the samples. Each side runs as its own command,
twice: "cold" has no expected outputs stored, and "warm" has them but no verdicts. EvalPlus's
20-second sleep is taken out, and it is given the programs that triaudit extracts.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from triaudit.audit.scoring import read_samples
from triaudit.cache import cache_dir
from triaudit.datasets.loading import load_tasks
from triaudit.files import read_text
from triaudit.languages.python.extract import extract
from triaudit.registry.datasets import DatasetEntry
from triaudit.registry.loading import load, locate
from triaudit.sandbox.workers import usable_cores

EVALPLUS = """
import sys, types
from evalplus import evaluate
idle = types.SimpleNamespace(start=lambda: None)
evaluate.threading = types.SimpleNamespace(Thread=lambda target: idle)  # the thread that sleeps
evaluate.evaluate(sys.argv[1], sys.argv[2], parallel=int(sys.argv[3]))
"""


def timed(command: list[str], env: dict[str, str]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def save_samples(path: Path, programs: dict[str, str]) -> str:
    # A statement of its own makes each round's programs new to the verdict cache.
    records = [
        {"task_id": task_id, "solution": f"{program}\n_round = {path.stem!r}\n"}
        for task_id, program in programs.items()
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def save_subset(path: Path, dataset: str, task_ids: set[str]) -> str:
    """EvalPlus wants a sample for every task of its dataset, so it gets only the chosen tasks."""
    name = load(locate("datasets", dataset), DatasetEntry).file
    source = Path(os.environ.get("TRIAUDIT_DATA_DIR", cache_dir() / "datasets"), name)
    lines = filter(None, read_text(source).split("\n"))
    path.write_text("\n".join(line for line in lines if json.loads(line)["task_id"] in task_ids))
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", choices=["humaneval+", "mbpp+"])
    parser.add_argument("--samples", type=Path, help="one reply per task")
    parser.add_argument("--every", type=int, default=1, help="use every Nth task")
    args = parser.parse_args()

    tasks = load_tasks(args.dataset)
    pairs = read_samples(args.samples, tasks) if args.samples else [(t, t.reference) for t in tasks]
    programs = {
        task.task_id: extract(reply, task.prompt, task.entry_point).program or reply
        for task, reply in pairs[:: args.every]
    }
    benchmark, cores = args.dataset.removesuffix("+"), usable_cores()
    print(f"{args.dataset}: {len(programs)} tasks, {cores} workers")
    with TemporaryDirectory() as name:
        folder = Path(name)
        subset = save_subset(folder / "tasks.jsonl", args.dataset, set(programs))
        their_env = {f"{benchmark.upper()}_OVERRIDE_PATH": subset, "XDG_CACHE_HOME": name}
        our_env = {
            "TRIAUDIT_CACHE_DIR": str(folder / "triaudit"),
            "TRIAUDIT_DATA_DIR": os.environ.get("TRIAUDIT_DATA_DIR", str(cache_dir() / "datasets")),
        }
        triaudit = str(Path(sys.executable).with_name("triaudit"))
        for state in ("cold", "warm"):
            samples = save_samples(folder / f"{state}.jsonl", programs)
            theirs, _ = timed(
                [sys.executable, "-c", EVALPLUS, benchmark, samples, str(cores)], their_env
            )
            ours, out = timed(
                [triaudit, "score", samples, "--dataset", args.dataset, "--json"], our_env
            )
            results = json.loads((folder / f"{state}_eval_results.json").read_text())["eval"]
            passed = {
                i for i, (r,) in results.items() if r["base_status"] == r["plus_status"] == "pass"
            }
            we_pass = {s["task_id"] for s in json.loads(out)["samples"] if s["passed"]}
            print(
                f"{state}: evalplus {theirs:.1f} s, triaudit {ours:.1f} s, {theirs / ours:.2f}x;"
                f" only evalplus passes {sorted(passed - we_pass) or 'none'},"
                f" only triaudit {sorted(we_pass - passed) or 'none'}"
            )


if __name__ == "__main__":
    main()
