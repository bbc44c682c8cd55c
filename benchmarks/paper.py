"""Repeat the Tri-Audit paper's experiments on your models. The first is also the canonicalizer.

    python benchmarks/paper.py MODEL MODEL --out FOLDER

Each step is one `triaudit` command. Its JSON goes into FOLDER/figures.json as soon as it ends, and
a step that fails or runs out of time says so there. Steps share the GPU and the usual cache.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LEARNED = ["canonicalize_preserve", "canonicalize_minimal"]
SLATE = tomllib.loads((ROOT / "examples/paper/slate.toml").read_text("utf-8"))
FIXED = [name for name in SLATE["filter"] if "@" not in name]
# Left alone, the first process would take most of the GPU's memory for its keys and values.
LAUNCH = """
import sys, torch
share = float(sys.argv.pop(1))
if torch.cuda.is_available():
    torch.cuda.set_per_process_memory_fraction(share)
from triaudit.cli.app import main
main()
"""


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    after: tuple[str, ...] = ()


def filters(*names):
    return [word for name in names for word in ("--filter", name)]


def steps(models, limit, dtype, more):
    """The most important first. `more` has further options for the models."""
    tasks = ["--pool", "paper", "--limit", str(limit), "--dtype", dtype]
    rewriter = ["--filter-model", models[0]]
    ksg = ["--ksg-k", str(SLATE["ksg-k"])]
    each = [(Path(model).name, ["--model", model, *tasks, *more]) for model in models]
    first, on_first = each[0]

    def audit(name, options, after=()):
        return Step(name, ["audit", *options, "--gate", "tri", *ksg, "--out", name], after)

    def diagnose(name, options, after=()):
        return Step(name, ["diagnose", name.split()[0], *options], after)

    for name, model in each:
        yield audit(f"slate {name}", [*model, *filters(*FIXED)])
    for policy in LEARNED:
        yield Step(policy, ["run-filter", *filters(policy), *rewriter, *tasks])
    for name, model in each:
        after = (f"slate {name}", *LEARNED)
        yield audit(f"learned {name}", [*model, *filters(*LEARNED), *rewriter], after)
    # These three share no prompt with the slate, or too few to wait for it.
    yield diagnose("stress pgd", [*on_first, "--control", "pgd"])
    yield diagnose("ledger nf4", [*on_first, "--quant", "nf4"])
    on_mbpp = [*on_first, "--dataset", "mbpp"]
    yield audit("mbpp", [*on_mbpp, *filters("combined", "remove_examples", "signature_only")])
    yield Step("search", ["search", *on_first, "--gate", "tri", *ksg], (f"slate {first}",))
    for kind in ("slate", "learned"):
        runs = tuple(f"{kind} {name}" for name, _ in each)
        yield from (diagnose(f"crosscheck {run}", [run], (run,)) for run in runs)
        fitted = tuple(f"crosscheck {run}" for run in runs)
        yield diagnose(f"sweep {kind} ksg", [*runs], runs)
        yield diagnose(f"sweep {kind} mine", [*runs, "--estimator", "mine"], fitted)
    learned = (f"learned {first}",)
    yield diagnose("canonicalizer", [*on_first, *filters(*LEARNED), *rewriter], learned)
    for name in ("ledger", "alignment"):
        yield diagnose(f"{name} mbpp", on_mbpp, ("mbpp",))
        for model, options in each:
            yield diagnose(f"{name} {model}", options, (f"slate {model}",))
    probed = filters("strip_comments", "combined", "remove_examples", "signature_only", *LEARNED)
    four = ["--pool", str(ROOT / "examples/paper/four-classes.toml"), "--prompts-only"]
    yield diagnose("probe", [*on_first, *probed, *rewriter, *four], learned)
    after = (f"slate {first}",)
    yield diagnose("stress pool", [*on_first, "--control", "pool", "--control", "suffix"], after)
    yield diagnose("ledger mean", [*on_first, "--pooling", "mean"], after)
    yield diagnose("ledger pca", [*on_first, "--pca", "16"], after)
    yield diagnose("ledger sample", [*on_first, "--sample", str(min(limit, 50))], after)
    yield from (
        Step(f"floor {name}", ["floor", "--dataset", name]) for name in ("humaneval", "mbpp")
    )
    yield from (diagnose(name, []) for name in ("calibration", "entropy", "invariance"))


class Job:
    def __init__(self, step, folder, share):
        self.step, self.start = step, time.monotonic()
        self.out, self.err = (folder / f"{step.name}.{kind}" for kind in ("json", "log"))
        with self.out.open("wb") as out, self.err.open("wb") as err:
            self.process = subprocess.Popen(
                [sys.executable, "-c", LAUNCH, str(share), *step.command, "--json"],
                cwd=folder,
                env={"OMP_NUM_THREADS": "1", **os.environ},
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def figures(self):
        found = {
            "command": self.step.command,
            "exit": self.process.returncode,
            "seconds": round(time.monotonic() - self.start, 1),
            "log": self.err.read_text("utf-8")[-1500:],
        }
        try:
            return found | {"result": json.loads(self.out.read_text("utf-8"))}
        except ValueError:
            return found


def run(waiting, folder, workers, deadline):
    """Yield each step's name and figures as it ends. One whose inputs failed still tries."""
    running, done = [], set()
    try:
        while (waiting or running) and time.monotonic() < deadline:
            ready = [step for step in waiting if done >= set(step.after)]
            for step in ready[: workers - len(running)]:
                waiting.remove(step)
                running.append(Job(step, folder, 0.85 / workers))
            for job in [job for job in running if job.process.poll() is not None]:
                running.remove(job)
                done.add(job.step.name)
                yield job.step.name, job.figures()
            time.sleep(0.1)
    finally:
        for job in running:
            os.killpg(job.process.pid, signal.SIGKILL)
    yield from ((job.step.name, job.figures() | {"out_of_time": True}) for job in running)
    yield from ((step.name, {"out_of_time": True}) for step in waiting)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", help="Names on huggingface.co, or folders.")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--limit", type=int, default=164, help="Tasks; estimates need 20.")
    parser.add_argument("--workers", type=int, default=9, help="Steps at once.")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="Stop after this long.")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--max-new-tokens", default="512")
    args = parser.parse_args()
    deadline = time.monotonic() + args.seconds
    models = [str(Path(m).resolve()) if Path(m).is_dir() else m for m in args.models]
    if data := os.environ.get("TRIAUDIT_DATA_DIR"):
        os.environ["TRIAUDIT_DATA_DIR"] = str(Path(data).resolve())
    more = ["--max-new-tokens", args.max_new_tokens]
    planned = list(steps(models, args.limit, args.dtype, more))
    figures = {"versions": {name: version(name) for name in ("torch", "transformers")}}
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, found in run(planned, Path(folder), args.workers, deadline):
            figures[name] = found
            (args.out / "figures.json").write_text(json.dumps(figures), "utf-8")
            state = "done" if "result" in found else f"FAILED {found.get('log', '')[-300:]}"
            print(f"{name}: {found.get('seconds', 0)} s, {state}", flush=True)


if __name__ == "__main__":
    main()
