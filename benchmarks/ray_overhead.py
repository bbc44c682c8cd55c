"""The same audit in one process and with --ray local, on the same cores and from an empty cache.

Whole commands are timed, so Ray's start is included.

    python benchmarks/ray_overhead.py --limit 12
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from triaudit.audit.store import load_run


def audit(model, limit, *more):
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("triaudit"), "audit", "--model", model]
        command += ["--filter", "combined", "--limit", limit, "--out", f"{folder}/run", *more]
        environment = os.environ | {"TRIAUDIT_CACHE_DIR": f"{folder}/cache"}
        started = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode not in (0, 1, 3):
            sys.exit(done.stderr)
        run = load_run(Path(folder, "run"))
    return seconds, run.work.generated, [r.answer for row in run.rows for r in row.trials]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--limit", default="12")
    arguments = parser.parse_args()
    alone, replies, expected = audit(arguments.model, arguments.limit)
    print(f"one process: {alone:.1f} s for {replies} replies", flush=True)
    spread, _, answers = audit(arguments.model, arguments.limit, "--ray", "local")
    print(f"--ray local: {spread:.1f} s, {spread / alone - 1:+.1%}")
    same = sum(a == b for a, b in zip(answers, expected, strict=True))
    print(f"{same} of {len(expected)} records have the same reply and test result")


if __name__ == "__main__":
    main()
