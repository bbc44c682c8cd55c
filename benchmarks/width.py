"""generation.py on inputs that the engine was not tuned to. Other options are passed on to it."""

import sys
import tempfile
from pathlib import Path

from commands import variations
from whole_audit import run

CASES = [
    "--dataset mbpp --every 32",
    "--dataset securityeval --every 15",
    "--pool carriers --every 82",
    "--pool injection --every 82",
    "--model HuggingFaceTB/SmolLM2-135M --every 20",
    "--dataset long.jsonl --every 82",
]


def main():
    script = Path(__file__).resolve().with_name("generation.py")
    with tempfile.TemporaryDirectory() as scratch:
        variations(folder := Path(scratch))
        for case in CASES:
            _, memory, output = run([sys.executable, script, *case.split(), *sys.argv[1:]], folder)
            print(f"{case}: {memory:.1f} GB\n{output}", flush=True)


if __name__ == "__main__":
    main()
