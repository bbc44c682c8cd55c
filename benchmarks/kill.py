"""Kill an audit at random moments. Every rerun must save what an unbroken run saves.

The model is the tests' scripted server, so that one audit takes seconds.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from scripted_server import ScriptedServer

KILLS = 50
TIMINGS = {"seconds", "latency_p50", "latency_p95"}


def start(url, folder):
    command = [Path(sys.executable).with_name("triaudit"), "audit", "--base-url", url, "--json"]
    command += ["--model", "scripted", "--filter", "combined", "--limit", "20", "--out", "run"]
    environment = os.environ | {"TRIAUDIT_CACHE_DIR": f"{folder}/cache"}
    return psutil.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def untimed(text):
    return json.loads(text, object_hook=lambda each: {k: each[k] for k in each.keys() - TIMINGS})


def finish(url, folder):
    """The result's rows, the saved rows with their records, and how many replies were reused."""
    result = untimed(start(url, folder).communicate()[0])
    saved = untimed(Path(folder, "run", "run.json").read_text())
    for row in saved["rows"]:
        lines = Path(folder, "run", row["records"]).read_bytes().splitlines()
        row["records"] = list(map(untimed, lines))
    return (result["rows"], saved["rows"]), result["work"]["cached"]


def main():
    rng, reused = random.Random(0), []
    with ScriptedServer() as server:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            expected, _ = finish(server.url, folder)
            seconds = time.perf_counter() - started
        for _ in range(KILLS):
            with tempfile.TemporaryDirectory() as folder:
                process = start(server.url, folder)
                time.sleep(rng.uniform(0, seconds))
                children = process.children(recursive=True)
                process.kill()
                process.communicate()
                found, cached = finish(server.url, folder)
                assert found == expected, "a rerun differs from the unbroken run"
                assert not psutil.wait_procs(children, timeout=5)[1], "a process was left behind"
                reused.append(cached)
    print(f"{KILLS} reruns equal the unbroken run of {seconds:.1f} s")
    print(f"Replies reused by each: {sorted(reused)}")


if __name__ == "__main__":
    main()
