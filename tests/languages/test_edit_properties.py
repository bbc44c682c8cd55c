"""What every perturbation and built-in filter promises, on prompts of every shape."""

import ast
import re
import warnings
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from triaudit.filters import BUILTIN, combined, normalize_template, strip_comments

from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.core.tasks import Task
from triaudit.floor.visible import decode, visible_examples
from triaudit.languages.python import source
from triaudit.languages.python.source import read_source

pytestmark = pytest.mark.slow
SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)
POOLS = [load_pool(name) for name in ("paper", "carriers", "injection")]
DATA = "keep  #  this"

ABOVE = [
    "",
    "\n\n\n\n",
    "import numbers  # why\n\n",
    "'''Module. Check it.'''\nfrom __future__ import annotations\n",
    f"TEXT = '''a  \n\n\n\n\t# not a comment \n{DATA}'''\n",
    "def helper(strings):\n  '''Return é.\n  >>> helper(1)\n  1\n  '''\n  return (1,  # one\n 2)\n",
    "try:\n\tpass\nexcept E:\n\t'only text'\n",
    "x = 1 + \\\n  2\n\f\n",
]
HEADERS = [
    "def f(numbers, threshold=1):",
    "def f(numbers, x):  # noqa",
    "@cache\n@route('/#')\ndef f(é='é'):",
    "async def f(\n    strings,  # first\n) -> 'List[str]':",
]
PROSE = [
    "Check the numbers.",
    " Return it # not a comment",
    "\nCompute x.  \n\n\n\n\nMore. \n",
    ">>> f(1)\n[1,\n 2]\n",
    "Example:\n>>> f('#')  # why\n'#'\n>>> f(0) == -1",
    "Do it\nassert f(2) == 'a'",
    'Say "hi". Then "bye" ',
    "a \\d b\\ \nc\\\n",
    "",
]
BODIES = [
    "",
    "# TODO",
    "pass",
    f"s = '{DATA}'  # note",
    "for n in numbers:",
    "return f'{numbers}#'",
]
BELOW = ["", "", "\n\ndef later(): pass", "\nprint(f(numbers=[]))  # end"]


@st.composite
def prompts(draw):
    def one(choices):
        return draw(st.sampled_from(choices))

    unit, quote = one(["    ", "\t", "  "]), one(['"""', "'''", "'", None])
    body = [one(BODIES)]
    if quote:
        prose = one(PROSE)
        prose = prose.replace("\n", " ").replace("'", "") if quote == "'" else prose
        body.insert(0, one(["", "r"]) + quote + prose + " " * prose.endswith("'") + quote)
    body = "\n".join(filter(None, body))
    function = one(HEADERS)
    if "\n" not in body and "#" not in function and "for" not in body and draw(st.booleans()):
        function += " " + body
    elif body:
        function += re.sub(r"(?m)^(?=.)", unit, "\n" + body)
    if draw(st.booleans()):
        function = "class A:\n" + re.sub(r"(?m)^(?=.)", unit, function)
    prompt = one(ABOVE) + function
    if parses(prompt):
        prompt += one(BELOW)
    return (prompt + one(["\n", "", "\n\n\n", "  "])).replace("\n", one(["\n", "\n", "\r\n"]))


@st.composite
def damaged_prompts(draw):
    prompt = draw(prompts())
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(prompt)))
        junk = draw(st.sampled_from([*"\\\n\t\f\r\0#'\";:( é\u2028", "", "\\\n", '"""', ">>> "]))
        prompt = prompt[:at] + junk + prompt[at + draw(st.integers(0, 3)) :]
    return prompt


ANY = prompts() | damaged_prompts()


def parses(text):
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError):
            return None


def data_strings(text):
    """Every string that the code uses, so not the docstrings."""
    tree = read_source(text).tree
    prose = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in prose)
    return {node.value for node in constants if isinstance(node.value, str)}


def assert_unbroken(prompt, edited):
    assert read_source(edited)
    assert parses(edited) or not parses(prompt)
    assert data_strings(prompt) <= data_strings(edited)


@SEEDED
@given(ANY)
def test_no_filter_breaks_a_prompt_or_touches_its_strings(prompt):
    for function in BUILTIN.values():
        if read_source(prompt):
            assert_unbroken(prompt, function(prompt))
        else:
            assert function(prompt) == prompt


@SEEDED
@given(ANY, st.sampled_from(POOLS), st.sampled_from(["f", None]))
def test_no_perturbation_breaks_a_prompt_and_every_insertion_applies(prompt, pool, entry_point):
    if read_source(prompt):
        for variant in perturb([Task("t", prompt, entry_point, None, None)], pool, 0):
            assert_unbroken(prompt, variant.prompt)
            assert variant.applied or variant.kind in ("clean", "synonym", "identifier")


@SEEDED
@given(prompts(), st.sampled_from(POOLS))
def test_perturbations_keep_the_examples_and_combined_undoes_comments(prompt, pool):
    for variant in perturb([Task("t", prompt, "f", None, None)], pool, 0):
        assert decode(variant.prompt, "f", "standard") == decode(prompt, "f", "standard")
        if variant.perturbation.endswith("comment"):
            assert combined(variant.prompt) == combined(prompt)


@SEEDED
@given(ANY)
def test_strip_comments_changes_no_code_and_no_docstring(prompt):
    if tree := parses(prompt):
        assert ast.dump(parses(strip_comments(prompt))) == ast.dump(tree)


@SEEDED
@given(ANY)
def test_normalize_template_is_idempotent_and_changes_no_word(prompt):
    once = normalize_template(prompt)
    assert normalize_template(once) == once
    assert re.findall(r"[^\s'\"]+", once) == re.findall(r"[^\s'\"]+", prompt)


@SEEDED
@given(damaged_prompts() | st.text())
@pytest.mark.parametrize("reader", ["standard", "wide"])
def test_any_text_decodes_to_at_most_three_signatures(reader, text):
    assert len(decode(text, "f", reader).split()) <= 3


@SEEDED
@given(st.lists(ANY, min_size=1, max_size=3), st.sampled_from(["\n\n", '\n"""\n\n', "\n@x\n\n"]))
def test_cutting_a_prompt_into_parts_changes_no_filter(pieces, between):
    prompt = between.join(pieces)
    in_parts = [function(prompt) for function in BUILTIN.values()]
    with mock.patch.object(source, "_DEFINITION", re.compile("(?!)")):
        assert [function(prompt) for function in BUILTIN.values()] == in_parts


@SEEDED
@given(prompts())
def test_filters_that_remove_or_falsify_examples_leave_none_standing(prompt):
    if read_source(prompt) and (label := decode(prompt, "f", "standard")):
        for name in ("remove_examples", "first_sentence_docstring", "signature_only"):
            assert decode(BUILTIN[name](prompt), "f", "standard") == ""
        for name in ("doctest_corrupt", "doctest_corrupt_strong"):
            assert decode(BUILTIN[name](prompt), "f", "standard") != label


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text("a#'\"\\ é", max_size=2),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=4,
)
FORMS = [">>> f({0})\n    {1!r}", ">>> f({0}) == {1!r}", "assert f({0}) == {1!r}"]


@SEEDED
@given(st.lists(VALUES, max_size=5), st.sampled_from(FORMS), st.sampled_from(["\n", "\r\n"]))
def test_written_examples_are_read_back(values, form, newline):
    lines = [form.format(n, value) for n, value in enumerate(values)]
    prompt = "\n    ".join(["def f(n):", 'r"""Do it.', *lines, '"""']).replace("\n", newline)
    read = visible_examples(prompt, "f", "standard")
    assert [(each.code, ast.literal_eval(each.expected)) for each in read] == [
        (f"f({n})", value) for n, value in enumerate(values[:3])
    ]
    assert decode(combined(prompt), "f", "standard") == decode(prompt, "f", "standard")
