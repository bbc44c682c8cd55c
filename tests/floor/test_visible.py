import pytest

from triaudit.floor.visible import decode, visible_examples
from triaudit.languages.python.signatures import signature


def stub(*lines):
    return 'def f(x):\n    """' + "\n    ".join(lines) + '\n    """\n'


def pairs(prompt, reader="standard"):
    return [(each.code, each.expected) for each in visible_examples(prompt, "f", reader)]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("None", "none"),
        ("False", "bool:false"),
        ("-3  # why", "int:negative"),
        ("-0.0", "float:zero"),
        ("1e9", "float:positive"),
        ("''", "str:empty"),
        ("[[]]", "list:filled"),
        ("('a')", "str:filled"),
        ("set()", "set:empty"),
        ("set((1, 2))", "set:filled"),
        ("{}", "dict:empty"),
        ("Traceback (most recent call last):\n...", "raises"),
        ("open('made', 'w')", "other"),
        ("<object at 0x1>", "other"),
        ("[" * 5000 + "]" * 5000, "other"),
        ("-" * 90_000 + "1", "other"),
    ],
    ids=lambda text: text[:12],
)
def test_signature(written, expected):
    assert signature(written) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([">>> f(1)", "[1,", " 2]"], [("f(1)", "[1,\n     2]")]),
        ([">>> f(1)", "", ">>> f(2) == 3"], [("f(1)", "None"), ("f(2)", "3")]),
        ([">>> f(1) == 2", "True"], [("f(1) == 2", "True")]),
        ([">>> f(1)", "2", "That is all."], [("f(1)", "2")]),
        ([">>> a = 1", ">>> f(", "... a)", "2"], [("a = 1", None), ("f(\na)", "2")]),
        (["assert math.isclose(f(1), 0.5, rel_tol=0.1)"], [("f(1)", "0.5")]),
        (["assert f(1)", "assert not f(2)"], [("bool(f(1))", "True"), ("bool(f(2))", "False")]),
        (["assert len(x) == 1", "assert that it works"], []),
        (["f(1) => 2"], []),
    ],
)
def test_doctests_and_assertions(lines, expected):
    assert pairs(stub(*lines)) == expected


def test_an_output_may_end_on_the_closing_quotes():
    assert pairs('def f():\r\n  """Do.\r\n  >>> f()\r\n  1"""\r\n') == [("f()", "1")]


def test_only_the_first_three_examples_of_the_task_itself_count():
    helper = stub(">>> g()", "'a'").replace("def f", "def g")
    prompt = helper + stub(*(f"assert f() == {n}" for n in (-1, 0, 1, None)))
    assert decode(prompt, "f", "standard") == "int:negative int:zero int:positive"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["* f([1]) => true"], [("f([1])", "True")]),
        (["f('a') should return [1, 2]."], [("f('a')", "[1, 2]")]),
        (["f(3)  # returns 'x'", "f(4) ➞ -1.5"], [("f(3)", "'x'"), ("f(4)", "-1.5")]),
        (["f(2) == 1 + 9 = 10"], [("f(2)", "10")]),
        (["For n = 2, k = [] the output should be 1."], [("f(2, [])", "1")]),
        (["Input: s = 'a'", "Output: (1, 2)  # a pair"], [("f('a')", "(1, 2)")]),
        (["f(n) = 1 + n", "Output: 1"], []),
    ],
)
def test_the_wide_reader(lines, expected):
    assert pairs(stub("", *lines), "wide") == expected
