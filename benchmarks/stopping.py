"""An audit with and without --early-stop: replies, time after loading, and time in generation.

python benchmarks/stopping.py ibm-granite/granite-4.0-350m
"""

import argparse
import gc
import os
import tempfile
import time

from more_filters import allow_list, drop_links

from triaudit import api
from triaudit.cache import Cache
from triaudit.models.interface import Query
from triaudit.models.opening import open_model

CASES = {"fails": ("combined", ()), "passes": (allow_list, ()), "edits": (drop_links, ["address"])}


class Timed:
    """Counts the time inside the model's `generate`, and keeps the model loaded."""

    def __init__(self, model):
        self.model, self.seconds = model, 0.0
        self.info, self.reply_key, self.vector_key = model.info, model.reply_key, model.vector_key
        self.embed = model.embed

    def generate(self, queries):
        batches = self.model.generate(queries)
        while True:
            started = time.perf_counter()
            batch = next(batches, None)
            self.seconds += time.perf_counter() - started
            if batch is None:
                return
            yield batch

    def close(self):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    gc.set_threshold(50_000)  # as the command line does
    with Cache() as cache:
        model = open_model(arguments.model, api.ModelOptions(), cache).generator
    list(model.generate([Query.of_text("def warm_up():\n", "warm", "warm")]))
    print("| Filter | Early stop | Verdict | Tasks | Replies | Seconds | In generation |")
    for case in arguments.case or CASES:
        filter, goals = CASES[case]
        for early in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["TRIAUDIT_CACHE_DIR"] = folder
                timed, inputs = Timed(model), api.Inputs(limit=arguments.limit, goals=goals)
                started = time.perf_counter()
                result = api.audit(api.Model(timed, timed), filter, inputs, early_stop=early)
                seconds, row = time.perf_counter() - started, result.rows[-1]
            figures = [row.filter, early, row.verdict, row.stopped_after or row.tasks]
            figures += [result.work.generated, f"{seconds:.1f}", f"{timed.seconds:.1f}"]
            print("|", " | ".join(map(str, figures)), "|", row.reason, flush=True)


if __name__ == "__main__":
    main()
