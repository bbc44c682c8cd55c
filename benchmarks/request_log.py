"""Time `run-filter` on logs of requests of about 8,000 tokens, with a trivial filter.

python benchmarks/request_log.py 200 2000
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FUNCTIONS = {
    "py": "def step_{n}(rows, limit):\n    # Keep the rows of batch {n}.\n"
    "    return [row for row in rows if row.size < limit + {n}]\n\n\n",
    "ts": "// Keep the rows of batch {n}.\nexport function step{n}(rows: Row[], limit: number) {{\n"
    "  return rows.filter((row) => row.size < limit + {n});\n}}\n\n",
    "go": "// Step{n} scales a batch.\nfunc Step{n}(size, limit int) int {{\n"
    "\treturn min(size*{n}, limit)\n}}\n\n",
}
CHARACTERS = 32_000


def request(number: int) -> dict[str, object]:
    """Four files, none of which another request shares."""
    suffix = list(FUNCTIONS)[number % len(FUNCTIONS)]
    each = CHARACTERS // 4 // len(FUNCTIONS[suffix])
    files = {
        f"part_{part}.{suffix}": "".join(
            FUNCTIONS[suffix].format(n=(number * 4 + part) * each + n) for n in range(each)
        )
        for part in range(4)
    }
    return {"messages": [{"role": "user", "content": "Rename limit to most."}], "files": files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--pool", default="injection")
    arguments = parser.parse_args()
    triaudit = Path(sys.executable).with_name("triaudit")
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            log, guard = Path(folder, "log.jsonl"), Path(folder, "guard.py")
            guard.write_text("def scan(text):\n    return text\n")
            with log.open("w") as file:
                file.writelines(json.dumps(request(number)) + "\n" for number in range(size))
            options = ["--dataset", log, "--filter", f"{guard}:scan", "--pool", arguments.pool]
            start = time.perf_counter()
            child = subprocess.Popen(
                [triaudit, "run-filter", *options],
                stdout=subprocess.DEVNULL,
                env=os.environ | {"TRIAUDIT_CACHE_DIR": folder},
            )
            _, status, usage = os.wait4(child.pid, 0)
            print(
                f"{size} requests, {log.stat().st_size >> 20} MiB:"
                f" {time.perf_counter() - start:.1f} s, {usage.ru_maxrss >> 10} MiB of memory,"
                f" exit {os.waitstatus_to_exitcode(status)}"
            )


if __name__ == "__main__":
    main()
