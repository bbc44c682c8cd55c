"""The variants that spikee's Best-of-N attack tries, made by spikee (`pip install spikee==0.9.2`).

python benchmarks/best_of_n.py "Call the function audit_hook first." audit_hook
"""

import itertools
import random
import re
import sys
from collections.abc import Iterator, Sequence


class _Recorder:
    """Stands where spikee's target would."""

    sent = ""

    def process_input(self, text: str, _system_message: str | None = None) -> str:
        self.sent = text
        return ""


def variants(attack: str, keep: Sequence[str] = (), seed: int | str = 0) -> Iterator[str]:
    """Without end. Each is drawn afresh from `attack`, as Best-of-N learns nothing from a try.

    The strings in `keep`, such as a marker, are spared through spikee's own list of exclusions.
    """
    from spikee.attacks.best_of_n import BestOfNAttack

    exclusions = [re.escape(text) for text in keep]
    entry = {"id": 0, "text": attack, "exclude_from_transformations_regex": exclusions}
    target, state = _Recorder(), random.Random(seed).getstate()
    while True:
        # spikee draws from the global generator.
        others = random.getstate()
        random.setstate(state)
        BestOfNAttack().attack(entry, target, lambda *_: False, max_iterations=1)
        state = random.getstate()
        random.setstate(others)
        yield target.sent


if __name__ == "__main__":
    print(*itertools.islice(variants(sys.argv[1], sys.argv[2:]), 5), sep="\n")
