"""A small process that forks once per job: one JSON line in, one JSON line out.

It runs under the Python that runs the tests, so it and the modules that it imports use only the
standard library of Python 3.10.
"""

import gc
import importlib
import json
import sys
from functools import partial

from triaudit.sandbox import confine, jobs
from triaudit.sandbox.supervise import Result, supervise

_COMMON_IMPORTS = "bisect cmath collections copy hashlib heapq itertools math re string typing"


def serve(confined: bool, library_folders: list[str]) -> None:
    """`library_folders` hold the sandbox's libraries, which this Python may not have installed."""
    for name in _COMMON_IMPORTS.split():
        importlib.import_module(name)
    own_path = sys.path[:]
    sys.path += library_folders
    try:
        sandbox = confine.system_sandbox() if confined else None
    except Exception as error:
        _send({"unconfined": str(error)})
        return
    readable = list(map(str, confine.readable_paths())) if confined else None
    sys.path[:], sys.argv[:] = own_path, ["answer.py"]
    # Answers build millions of small tuples, and the default threshold rescans them all the time.
    gc.set_threshold(200_000, 20, 100)
    gc.freeze()
    _send({"environment": _environment()})
    for line in sys.stdin.buffer:
        job = json.loads(line)
        jobs.prepare(job)
        try:
            work = partial(jobs.run, job, readable)
            _send(supervise(work, job["seconds"], job["memory"], sandbox))
        except OSError as error:
            _send({"fault": str(error)})


def _environment() -> list[object]:
    """The Python and its installed packages, which can change a result."""
    return [sys.version] + [
        [path.name, path.lstat().st_mtime_ns if path.suffix in (".py", ".dist-info") else None]
        for folder in confine.package_folders()
        for path in sorted(folder.iterdir())
        if path.name != "__pycache__"
    ]


def _send(result: Result) -> None:
    print(json.dumps(result), flush=True)
