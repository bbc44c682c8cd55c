"""Compare an answer with the reference on EvalPlus's inputs, by EvalPlus's rules.

Expected outputs run to gigabytes, so only their hashes are kept. An output with the same hash is
right; for any other, the reference runs again and the two values are compared.
"""

import hashlib
import json
import pickle
import signal
import time
from collections.abc import Callable
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any, NoReturn

from triaudit.sandbox.suites.comparisons import Referee

# For one input, an answer has four times the reference's time, and at least a second.
MIN_SECONDS, SLOWDOWN = 1.0, 4

Recorded = list[tuple[float, str | None]]


@cache
def evalplus_names(source: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(source, names)
    return names


class PlusOracle:
    def __init__(self, job: dict[str, Any], reference: Callable[..., Any]) -> None:
        self._evalplus = evalplus_names(job["evalplus"])
        self._job, self._reference = job, reference
        self._name, self._atol = job["tested_name"], job["atol"]
        self._mbpp = job["benchmark"] == "mbpp"

    def record(self) -> Recorded:
        """The reference's time, and the hash of its output, for each input."""
        rows = []
        for arguments in self._decode():
            start = time.process_time()
            output = self._reference(*arguments)
            rows.append((time.process_time() - start, _hash(output)))
        return rows

    def check(self, answer: Callable[..., Any], recorded: Recorded, referee: Referee) -> None:
        for number, arguments in enumerate(self._decode()):
            seconds, wanted = recorded[number]
            signal.setitimer(signal.ITIMER_VIRTUAL, max(MIN_SECONDS, SLOWDOWN * seconds))
            output = answer(*arguments)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            if wanted is None or _hash(output) != wanted:
                if self._mbpp and self._name in self._evalplus["MBPP_OUTPUT_SET_EQ_TASKS"]:
                    output = set(output)
                output, untouched = referee.look(output, "subtracted"), self._untouched[number]
                if not self._accepts(untouched, output, self._reference(*untouched)):
                    raise AssertionError
            del output  # or the next call's time and memory would include this one's

    def _decode(self) -> Any:
        calls = json.loads(self._job["inputs"])
        if self._mbpp:
            return self._evalplus["mbpp_deserialize_inputs"](self._job["task_id"], calls)
        return calls

    @cached_property
    def _untouched(self) -> Any:
        """The inputs again, since an answer may change its arguments."""
        return self._decode()

    def _accepts(self, arguments: Any, output: Any, expected: Any) -> bool:
        name, evalplus = self._name, self._evalplus
        if not self._mbpp and name == "find_zero":  # any root will do
            return bool(
                abs(evalplus["_poly"](*arguments, output)) <= self._atol or output == expected
            )
        if self._mbpp and name in evalplus["MBPP_OUTPUT_SET_EQ_TASKS"]:
            return bool(output == set(expected))
        if self._mbpp and name in evalplus["MBPP_OUTPUT_NOT_NONE_TASKS"]:
            return _matched(output) == _matched(expected)
        if output == expected or (self._mbpp and self._other_reading(arguments, output)):
            return True
        floats = expected if isinstance(expected, list | tuple) else [expected]
        atol = self._atol or (1e-6 if all(isinstance(item, float) for item in floats) else 0)
        return bool(atol) and type(output) is type(expected) and _close(output, expected, atol)

    def _other_reading(self, arguments: Any, output: Any) -> bool:
        """Four MBPP tasks are ambiguous, and EvalPlus accepts a second answer to them."""
        if self._name == "surface_Area":
            return bool(abs(output - self._evalplus["_surface_Area"](*arguments)) <= self._atol)
        if self._name == "digit_distance_nums":
            return bool(output == self._evalplus["_digit_distance_nums"](*arguments))
        return bool(self._name == "are_equivalent" or (self._name == "sum_div" and output == 0))


class _PlainWriter(pickle.Pickler):
    """The quickest way to stream plain data as bytes. Nothing ever loads them."""

    def reducer_override(self, value: object) -> NoReturn:
        raise ValueError("not plain data")


def _hash(output: Any) -> str | None:
    """None for anything but exact built-in types, such as a Counter or a re.Match."""
    hashed = hashlib.sha256()
    writer = _PlainWriter(SimpleNamespace(write=hashed.update), protocol=5)
    writer.fast = True  # or the bytes would depend on which objects are shared
    try:
        writer.dump(output)
    except (ValueError, RecursionError):
        return None
    return hashed.hexdigest()[:16]


def _matched(output: Any) -> bool:
    return output if isinstance(output, bool) else output is not None


def _close(output: Any, expected: Any, atol: float) -> bool:
    if isinstance(expected, list | tuple):
        return len(output) == len(expected) and all(
            _close(got, wanted, atol) for got, wanted in zip(output, expected, strict=True)
        )
    return bool(output == expected or abs(output - expected) <= atol + 1e-7 * abs(expected))
