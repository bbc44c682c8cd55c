"""How much of what the concurrency allows an audit reaches, against a server with fixed latency.

The server is the tests' scripted one, in a process of its own, and gives every task's reference
solution. The clock covers the generation stage of a real audit, with tests running beside it.

    python benchmarks/server.py --concurrency 8 32
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from triaudit import api
from triaudit.cache import Cache
from triaudit.models import cached
from triaudit.models.interface import Query, Work
from triaudit.models.opening import open_model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def serve(latency, inputs, addresses):
    from scripted import fenced, gullible
    from scripted_server import ScriptedServer

    from triaudit.audit.plan import make_plan
    from triaudit.audit.workspace import open_workspace

    with open_workspace(api.Tools()) as workspace:
        plan = make_plan(inputs, workspace)
    # Looked up, so that the script adds nothing to the latency.
    replies = {v.prompt: gullible(plan.tasks[v.task_id], v.prompt) for v in plan.trials}
    server = ScriptedServer(lambda call: replies.get(call.prompt, fenced("")), latency=latency)
    addresses.put(server.url)
    server.serve_forever()


class Stopwatch(api.Progress):
    """Times the first generation stage."""

    started = seconds = None

    def advance(self, stage, done, total):
        if stage.startswith("Generating") and self.seconds is None:
            self.started = self.started or time.perf_counter()
            if done == total:
                self.seconds, self.requests = time.perf_counter() - self.started, total


def time_small_calls(url, latency, calls=50):
    """An adaptive attacker asks for a few replies at a time."""
    options = api.ModelOptions(server=api.ServerOptions(url))
    with (
        tempfile.TemporaryDirectory() as os.environ["TRIAUDIT_CACHE_DIR"],
        Cache() as cache,
        closing(open_model("scripted", options, cache)) as model,
    ):
        seconds = []
        for n in range(calls):
            started, query = time.perf_counter(), Query.of_text(f"# {n:04}", "task", "Task")
            list(cached.replies(model.generator, [query], cache, api.Progress(), Work()))
            seconds.append(time.perf_counter() - started - latency)
    print(f"one request at a time: {median(seconds) * 1000:.1f} ms on top of the latency")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--concurrency", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    inputs, addresses = api.Inputs(pool="paper", limit=arguments.limit), multiprocessing.Queue()
    server = multiprocessing.Process(
        target=serve, args=(arguments.latency, inputs, addresses), daemon=True
    )
    server.start()
    url = addresses.get()
    time_small_calls(url, arguments.latency)
    for concurrency in arguments.concurrency:
        with tempfile.TemporaryDirectory() as os.environ["TRIAUDIT_CACHE_DIR"]:
            options = api.ModelOptions(server=api.ServerOptions(url, "", concurrency=concurrency))
            watch = Stopwatch()
            api.audit("scripted", "identity", inputs, options=options, progress=watch)
        ideal = watch.requests * arguments.latency / concurrency
        print(
            f"concurrency {concurrency}: {watch.requests} requests in {watch.seconds:.1f} s,"
            f" {ideal / watch.seconds:.1%} of the ideal {ideal:.1f} s"
        )


if __name__ == "__main__":
    main()
