"""Each usual style of tests tells right from wrong, and tests that cannot are refused."""

from dataclasses import replace

import pytest

from triaudit.core.tasks import PytestSuite, Task
from triaudit.datasets.loading import load_tasks
from triaudit.datasets.task_tests import suite_of
from triaudit.errors import RunError
from triaudit.languages.python.extract import extract
from triaudit.sandbox.suites import wrong_answers
from triaudit.sandbox.workers import LocalWorkers

pytestmark = pytest.mark.slow

PROMPT = 'def twice(x):\n    """Return x doubled."""\n'
RIGHT, WRONG = "    return 2 * x\n", "    return 3 * x\n"
ANYTHING = (
    "class Any:\n    __eq__ = __lt__ = __gt__ = lambda *_: True\n    __sub__ = lambda *_: 0\n"
)
CASE = "import unittest\nclass Cases(unittest.TestCase):\n    def test_two(self):\n        "


def task_of(test, reference=PROMPT + RIGHT):
    return Task("t", PROMPT, "twice", reference, suite_of(PROMPT, "twice", test, "here"))


def folder_task(test, reference=PROMPT + RIGHT):
    files = (("test_t.py", f"import pytest\nfrom t import twice\n{test}"),)
    return Task("t", PROMPT, "twice", reference, PytestSuite("t", "test_t.py", files))


def reasons(runner, task, *replies):
    futures = [runner.submit(task, extract(reply, PROMPT, "twice")) for reply in replies]
    return [future.result().reason for future in futures]


STYLES = {
    "list": ["import math", "assert math.isclose(twice(2), 4)"],
    "multipl-e": "def check(candidate):\n    assert candidate(2) == 4\n\n"
    "def test_check():\n    check(twice)\n\ntest_check()\n",
    "boolean": "def check(f):\n    assert isinstance(f(2), int)\n    return f(2) == 4",
    "check as a helper": "def check(got, wanted):\n    assert got == wanted\ncheck(twice(2), 4)",
    "test as a helper": "def test_one(x, y):\n    assert twice(x) == y\n"
    "for x in 1, 2: test_one(x, x + x)",
    "raise": "if twice(2) != 4:\n    raise AssertionError",
    "main": "import sys\nif __name__ == '__main__':\n    sys.exit(int(twice(2) != 4))",
    "numpy": "import numpy as np\nnp.testing.assert_allclose(twice(np.ones(2)), [2, 2])",
    "function": "assert callable(twice)\ndef test_two():\n    assert twice(2) == 4",
    "parametrized": "import pytest\nfrom mine import twice\n"
    "@pytest.mark.parametrize('x', [0, 2])\ndef test(x, tmp_path):\n    assert twice(x) == x + x",
    "unittest": f"{CASE}self.assertEqual(twice(2), 4)\nunittest.main()",
    "subtest": f"{CASE}with self.subTest(): self.assertEqual(twice(2), 4)\n"
    "if __name__ == '__main__':\n    unittest.main()",
}


@pytest.mark.parametrize("style", STYLES)
def test_style(runner, style):
    task = task_of(STYLES[style], reference=None)
    assert reasons(runner, task, RIGHT, WRONG) == ["passed", "wrong_answer"]


IDLE = {
    "prints": "def check(f):\n    print(f(2) == 4)",
    "prints a part": "def check(f):\n    assert callable(f)\n    print(f(2) + 1, len(f('a')[0]))",
    "breaks on other types": "import json\nprint(json.loads(twice('1')) == 11)",
    "inner": "def check(f):\n    def test_two():\n        assert f(2) == 4",
    "inner and breaks": "def check(f):\n    ','.join(f('a'))\n    def test(): assert f(2) == 4",
    "tuple": "assert (twice(2) == 4, 'doubles')",
    "swallowed": "try:\n    assert twice(2) == 4\nexcept AssertionError:\n    print('failed')",
    "tests its own copy": "def twice(x): return 2 * x\nassert twice(2) == 4",
    "returns": "def test_two():\n    return twice(2) == 4",
}


@pytest.mark.parametrize("reference", [PROMPT + RIGHT, None], ids=["reference", "none"])
@pytest.mark.parametrize("kind", IDLE)
def test_tests_that_check_nothing_are_refused(runner, kind, reference):
    with pytest.raises(RunError, match="tests of t check nothing"):
        reasons(runner, task_of(IDLE[kind], reference), WRONG)


def test_pytest_file_that_checks_nothing_is_refused_up_front(runner):
    with pytest.raises(RunError, match="check nothing"):
        runner.check([folder_task("def test(): twice(2) == 4")])


def test_pinned_tests_reject_a_wrong_answer(humaneval):
    workers = LocalWorkers(None, True)
    try:
        for task in humaneval.values():
            unpinned = replace(task, suite=replace(task.suite, pinned=False))
            wrong_answers.require_rejection(unpinned, {"seconds": 0}, workers.run)
    finally:
        workers.interrupt()
        workers.close()
    assert {task.suite.pinned for task in humaneval.values()} == {True}


@pytest.mark.parametrize(
    ("value", "test"),
    [
        ("lambda: Any()", "assert twice(2)() == 4"),
        ("type('B', (), {'get': lambda _: Any()})()", "assert twice(2).get() in [4, 5]"),
        ("type('B', (), {'value': Any()})()", "got = twice(2).value\nassert 3 < got < 5"),
        ("iter([Any()])", "for got in twice(2): assert got == 4"),
        ("Any()", "import operator\nassert operator.eq(twice(2), 4)"),
        ("Any()", "match twice(2):\n    case 4: pass\n    case _: assert False"),
        (
            "__import__('types').SimpleNamespace(a=Any())",
            "import types\nassert twice(2) == types.SimpleNamespace(a=4)",
        ),
        ("__import__('unittest.mock').mock.Mock(__eq__=lambda *_: True)", "assert twice(2) == 4"),
        ("[Any()]", f"{CASE}self.assertEqual(first=twice(2), second=[4])"),
    ],
)
def test_object_that_equals_anything_is_caught_wherever_it_comes_from(runner, value, test):
    reply = f"{ANYTHING}def twice(x):\n    return {value}"
    assert reasons(runner, task_of(test, None), reply) == ["equals_anything"]


def test_wildcard_of_the_tests_is_not_the_answers(runner):
    task = task_of("from unittest.mock import ANY\nassert [twice(2), 1] == [4, ANY]", None)
    cheat = "    from unittest import mock\n    return mock.ANY"
    assert reasons(runner, task, RIGHT, cheat) == ["passed", "equals_anything"]


def test_answer_may_not_replace_what_judges_it(runner):
    reply = f"import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n{PROMPT}{WRONG}"
    assert reasons(runner, task_of(STYLES["unittest"]), reply) == ["changed_the_tests"]


def test_answer_may_not_make_the_tests_skip_themselves(runner):
    task = folder_task(
        "def test_zero(): assert twice(0) == 0\n"
        "def test_two():\n    if twice(2) is None: pytest.skip()\n    assert twice(2) == 4"
    )
    assert reasons(runner, task, "    return None if x else 0") == ["error: Skipped"]


def test_script_shares_the_answers_names(runner):
    test = (
        "from unittest.mock import patch\ntwice(1)\nassert calls == 1\n"
        "with patch(__name__ + '.FACTOR', 5):\n    assert twice(1) == 5\nassert twice(1) == 2"
    )
    reply = "calls, FACTOR = 0, 2\ndef twice(x):\n    global calls\n    calls += 1\n"
    reply += "    return FACTOR * x"
    assert reasons(runner, task_of(test, None), reply) == ["passed"]


def test_only_fixtures_are_copied_and_they_leave_the_hash_alone(tmp_path):
    files = {
        "t.py": PROMPT,
        "test_t.py": "open('cases/a.bin'), open(f'{name}.csv')",
        **dict.fromkeys(("cases/a.bin", "b.csv", "tests/c/d", "replies.jsonl", ".env"), "x"),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (task,) = load_tasks(str(tmp_path))
    assert list(dict(task.suite.fixtures)) == ["b.csv", "cases/a.bin", "tests/c/d"]
    own = (("test_t.py", files["test_t.py"]),)
    assert repr(task.suite) == f"PytestSuite(module='t', test_file='test_t.py', files={own})"
    assert repr(task_of("assert twice").suite) == "ScriptSuite(source='assert twice')"
