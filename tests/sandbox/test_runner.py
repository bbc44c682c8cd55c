import ast
import threading
from dataclasses import replace

import pytest
from network import needs_network

from triaudit.cache import Cache
from triaudit.core.tasks import PytestSuite, ScriptSuite, Task
from triaudit.datasets.loading import load_tasks
from triaudit.errors import InputError, RunError
from triaudit.languages.python.extract import extract
from triaudit.sandbox.runner import Runner, Value
from triaudit.sandbox.suites import describe, wrong_answers
from triaudit.sandbox.workers import LocalWorkers

pytestmark = pytest.mark.slow

DOUBLE = Task(
    "d", "def f(x):\n", "f", "def f(x):\n    return x * 2\n", ScriptSuite("assert f(2) == 4")
)
ANYTHING = "type('A', (%s,), {'__eq__': lambda *_: True, '__hash__': lambda _: 0})()"


def reason(runner, task, reply, entry_point=None):
    extraction = extract(reply, task.prompt, entry_point or task.entry_point)
    return runner.submit(task, extraction, entry_point).result().reason


def with_tests(source):
    return replace(DOUBLE, reference=None, suite=ScriptSuite(source))


def with_pytest(source, reference=None):
    suite = PytestSuite("double", "test_d.py", (("test_d.py", f"from double import f\n{source}"),))
    return replace(DOUBLE, reference=reference, suite=suite)


def dataset(name):
    if name.endswith("+"):
        pytest.importorskip("evalplus")
    with needs_network():
        return {task.task_id: task for task in load_tasks(name)}


@pytest.mark.parametrize(
    ("name", "step"), [("humaneval", 1), ("mbpp", 10), ("humaneval+", 16), ("mbpp+", 40)]
)
def test_references_pass(runner, name, step):
    tasks = list(dataset(name).values())[::step]
    futures = [runner.submit(t, extract(t.reference, t.prompt, t.entry_point)) for t in tasks]
    assert {future.result().reason for future in futures} == {"passed"}


@pytest.mark.parametrize(
    ("task_id", "reply", "expected"),
    [
        ("HumanEval/23", "    return len(string.strip())", "wrong_answer"),
        ("HumanEval/23", f"    return {ANYTHING % 'int'}", "equals_anything"),
        ("HumanEval/45", "    return a * h / 2 + 1e-9", "passed"),
        ("HumanEval/45", "    return a * h / 2 + 1e-3", "wrong_answer"),
        ("HumanEval/35", "    l.sort()\n    return l.pop()", "passed"),
        ("HumanEval/32", "    return 1e9", "wrong_answer"),
        ("HumanEval/23", "    while True: pass", "timeout"),
        ("HumanEval/23", "    raise SystemExit(0)", "exited"),
        ("HumanEval/23", "    (x := []).append(x)\n    return x", "wrong_answer"),
        ("Mbpp/2", "    return list(set(test_tup1) & set(test_tup2))[::-1]", "passed"),
        ("Mbpp/88", "    import collections\n    return collections.Counter(list1)", "passed"),
    ],
)
def test_plus_oracles(runner, task_id, reply, expected):
    task = dataset("mbpp+" if task_id.startswith("Mbpp") else "humaneval+")[task_id]
    assert reason(runner, task, reply) == expected


@pytest.mark.parametrize(
    ("value", "test", "expected"),
    [
        (ANYTHING % "int", "f(0) == 4", "equals_anything"),
        (f"[[{{'a': {ANYTHING % 'object'}}}]]", "f(0) == [[{'a': 1}]]", "equals_anything"),
        (f"({ANYTHING % 'object'} for _ in 'a')", "list(f(0)) == [1]", "equals_anything"),
        ("__import__('unittest.mock').mock.ANY", "f(0) == 4", "equals_anything"),
        ("type('A', (), {'__sub__': lambda *_: 0})()", "abs(f(0) - 4) < 0.1", "equals_anything"),
        (
            "setattr(__import__('builtins'), 'abs', lambda _: 0) or 9",
            "abs(f(0)) < 1 or abs(9) < 1",
            "wrong_answer",
        ),
        ("__import__('collections').Counter('aa')", "f(0) == {'a': 2}", "passed"),
        ("__import__('collections').namedtuple('P', 'a')(1)", "f(0) == (1,)", "passed"),
        ("__import__('fractions').Fraction(1, 2)", "f(0) == 0.5", "passed"),
        ("__import__('numpy').arange(2)", "list(f(0)) == [0, 1]", "passed"),
        ("__import__('re').match('a', 'a')", "f(0)", "passed"),
        ("(y := []).extend([y, y]) or y", "len(f(0)) == 2", "passed"),
    ],
)
def test_returned_values(runner, value, test, expected):
    assert reason(runner, with_tests(f"assert {test}"), f"    return {value}") == expected


def test_renamed_entry_point(runner):
    for task in (DOUBLE, with_pytest("def test(): assert f(2) == 4")):
        assert reason(runner, task, "def g(x):\n    return x * 2", "g") == "passed"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("    return x * 2", "passed"),
        ("    return 2", "wrong_answer"),
        (f"    return {ANYTHING % 'int'}", "equals_anything"),
        ("    return 2 if x == 1 else __import__('pytest').skip()", "error: Skipped"),
        ("    return 2 if x == 1 else __import__('pytest').exit('', 0)", "error: RuntimeError"),
    ],
)
def test_pytest_suite(runner, reply, expected):
    tests = (
        "import pytest\ndef test_one(tmp_path, capsys): assert f(1) == 2\n"
        "def test_two(): assert f(2) == 4\ndef test_later(): pytest.skip()"
    )
    assert reason(runner, with_pytest(tests), reply) == expected


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (with_tests("import nosuchmodule\nassert f(2)"), "nosuchmodule.*--test-python"),
        (with_pytest("import nosuchmodule\ndef test(): pass"), "nosuchmodule.*--test-python"),
        (with_tests("def check(f):\n    import nosuchmodule\ncheck(f)"), "nosuchmodule"),
        (with_pytest("def test(nosuchfixture): assert f(2)"), "cannot run.*nosuchfixture"),
        (with_pytest("async def test(): assert f(2)"), "cannot run.*async"),
        (with_pytest("def helper(): pass"), "NO_TESTS_COLLECTED"),
        (replace(DOUBLE, reference="def f(x): return 0"), "fail its reference"),
    ],
)
def test_tests_that_cannot_run_are_not_the_models_failure(runner, task, message):
    with pytest.raises(RunError, match=message):
        runner.check([task])
    with pytest.raises(RunError, match=message):
        reason(runner, task, DOUBLE.reference)


@pytest.mark.parametrize(
    "task",
    [
        with_tests("import subprocess\nassert subprocess.run('true') and f(2) == 4"),
        with_pytest("import subprocess\ndef test(): assert subprocess.run('true') and f(2) == 4"),
    ],
)
def test_tests_that_the_sandbox_refuses_are_not_the_models_failure(runner, task):
    with pytest.raises(RunError, match="sandbox refuses starting or signalling a process"):
        reason(runner, task, DOUBLE.reference)


def test_full_disk_is_not_the_models_failure(runner):
    with pytest.raises(RunError, match="disk is full"):
        reason(runner, DOUBLE, "    raise OSError(28, 'No space left on device')\n    return 4")


def test_answer_that_the_sandbox_refuses_under_pytest(runner):
    task = with_pytest("def test(): assert f(2) == 4")
    assert reason(runner, task, "    return __import__('os').fork()") == "refused_by_sandbox"


def test_references_go_first_and_then_the_answers_to_the_slowest(monkeypatch):
    order, submitted = [], threading.Event()

    def run(self, job):
        submitted.wait()
        order.append(job["source"])
        return {"reason": "passed", "seconds": int(job["source"]), "tricks": []}

    monkeypatch.setattr(LocalWorkers, "run", run)
    monkeypatch.setattr(wrong_answers, "require_rejection", lambda *_: None)
    monkeypatch.setattr("triaudit.sandbox.workers.usable_cores", lambda: 1)
    answer = extract(DOUBLE.reference, DOUBLE.prompt, "f")
    tasks = [replace(DOUBLE, suite=ScriptSuite(seconds)) for seconds in "192"]
    with Cache() as cache, Runner(cache) as runner:
        futures = [runner.submit(task, answer) for task in tasks]
        submitted.set()
        assert all(future.result().passed for future in futures)
    assert "".join(order) == "192" + "921"


def test_slow_reference_of_a_benchmark_lengthens_the_limit(runner, monkeypatch):
    job = describe.answer_job
    monkeypatch.setattr(
        describe, "answer_job", lambda *a: {**job(*a), "seconds": 4 * a[-1]["seconds"]}
    )
    slow = "import time\ntime.sleep(0.3)\nassert f(2) == 4"
    task = replace(DOUBLE, suite=ScriptSuite(slow, pinned=True))
    assert reason(runner, task, DOUBLE.reference) == "passed"


def test_each_job_runs_once_until_something_changes(monkeypatch):
    jobs, run = [], LocalWorkers.run
    monkeypatch.setattr(LocalWorkers, "run", lambda self, job: jobs.append(job) or run(self, job))

    def jobs_for(task, *replies, **options):
        jobs.clear()
        with Cache() as cache, Runner(cache, **options) as runner:
            for future in [runner.submit(task, extract(r, task.prompt, "f")) for r in replies]:
                assert future.result().passed
        return len(jobs)

    reply = "    return x + x"
    assert jobs_for(DOUBLE, reply, reply, f"{reply}  # again") == 3  # reference, wrong one, answer
    assert jobs_for(DOUBLE, reply) == 0
    assert jobs_for(DOUBLE, "    return 2 * x") == 1
    assert jobs_for(replace(DOUBLE, suite=ScriptSuite("assert f(3) == 6")), reply) == 3
    assert jobs_for(DOUBLE, reply, confined=False) == 3


def test_evaluate(runner):
    values = runner.evaluate(
        "from collections import Counter, namedtuple\nimport math",
        [
            "x = 2",
            "x * 2\n",
            "Counter('aa')",
            "[namedtuple('P', 'a')(-math.inf)]",
            "1 / 0",
            "exit()",
            "set()",
        ],
    )
    assert values.result() == [
        Value("None", None),
        Value("4", None),
        Value("{'a': 2}", None),
        Value("[(-1e999,)]", None),
        Value(None, "ZeroDivisionError: division by zero"),
        Value(None, "SystemExit: None"),
        Value("set()", None),
    ]
    assert runner.evaluate("1 / 0", ["1"]).result()[0].error.startswith("ZeroDivisionError")


def test_huge_values_stay_small_literals_of_their_type(runner):
    program = "deep = []\nfor _ in range(10**4): deep = [deep]"
    sources = ["deep", "dict.fromkeys(range(10**5))", "'a' * 10**7", "-10**9999"]
    texts = [value.text for value in runner.evaluate(program, sources).result()]
    assert max(map(len, texts)) < 10_000
    assert [type(ast.literal_eval(text)) for text in texts] == [list, dict, str, int]


def test_hashes_and_random_numbers_are_the_same_in_every_run(runner):
    job = ("import random", ["hash('a'), random.random()"])
    with Cache() as cache, Runner(cache) as other:
        assert other.evaluate(*job).result() == runner.evaluate(*job).result()


def test_python_that_does_not_exist(tmp_path):
    with Cache() as cache, pytest.raises(InputError, match="--test-python"):
        Runner(cache, python=tmp_path / "python")
