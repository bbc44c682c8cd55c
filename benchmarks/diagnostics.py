"""Seconds that `search` and each diagnostic take on all of HumanEval, cold and then warm.

The tests' scripted model stands in for a real one, so this times everything but the model. Cold is
just after `audit --filter combined`. Name some commands to time only those.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIAUDIT = f"""
import sys
sys.path.insert(0, {str(Path(__file__).resolve().parents[1] / "tests")!r})
if "--model" in sys.argv:
    from scripted import scripted
    from triaudit.models import opening
    opening.LocalModel = lambda *_, **__: scripted().generator
from triaudit.cli.app import main
main()
"""
STUDIED = "--model scripted --filter combined"
COMMANDS = {
    "search": "search --pool paper --model scripted",
    "search-all": "search --pool paper --model scripted --gate tri --audit-all",
    "probe": f"diagnose probe {STUDIED}",
    "ledger": f"diagnose ledger {STUDIED}",
    "alignment": f"diagnose alignment {STUDIED}",
    "stress": "diagnose stress --model scripted --control pool --control suffix",
    "sweep": "diagnose sweep run",
    "sweep-mine": "diagnose sweep run --estimator mine",
    "crosscheck": "diagnose crosscheck run",
    "calibration": "diagnose calibration",
    "entropy": "diagnose entropy",
    "invariance": "diagnose invariance",
}


def processor_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(command, folder):
    start, used = time.monotonic(), processor_seconds()
    done = subprocess.run(
        [sys.executable, "-c", TRIAUDIT, *command.split()],
        cwd=folder,
        env=os.environ | {"TRIAUDIT_CACHE_DIR": f"{folder}/cache"},
        capture_output=True,
        text=True,
    )
    if done.returncode not in (0, 1, 3) or not done.stdout:
        sys.exit(done.stderr)
    return f"{time.monotonic() - start:5.1f} s ({processor_seconds() - used:.1f} s of processor)"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        timed(f"audit {STUDIED} --pool paper --out run", folder)
        cache = Path(folder, "cache", "cache.sqlite")
        after_audit = cache.read_bytes()
        for name in sys.argv[1:] or COMMANDS:
            cache.write_bytes(after_audit)
            cold, warm = (timed(COMMANDS[name], folder) for _ in range(2))
            print(f"{name:12} cold {cold}, warm {warm}", flush=True)
