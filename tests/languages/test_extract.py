import ast
import json
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triaudit.languages.python.canonical import canonical_code
from triaudit.languages.python.extract import MAX_ANSWER_CHARS, extract

# Model-labelled, and checked by running.
LABELLED = [
    json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()
]
RIGHT = "def strlen(string):\n    return len(string)\n"
WRONG = "def strlen(string):\n    return -1\n"
PROMPT = 'import math\n\n\ndef strlen(string: str) -> int:\n    """Its length. MARK"""\n'


def fenced(code, tag="python"):
    return f"```{tag}\n{code}```\n"


PASSING = {
    "no fence": f"Here's the code (it's short):\n{RIGHT}\nThat's all, isn't it?",
    "much prose": "It's like this, you see.\n" * 60 + RIGHT + "And so on, and on.\n" * 60,
    "prose between functions": "def n(s):\n    return len(s)\nAnd then:\n"
    "def strlen(string):\n    return n(string)\n",
    "indented under prose": f"Like so:\n\n{textwrap.indent(RIGHT, '    ')}\nDone, I think.",
    "body under prose": "The body is:\n    return len(string)\n",
    "all indented": textwrap.indent(RIGHT, "    "),
    "leading space": f" {RIGHT}",
    "word before fence": f" Solution\n{fenced(RIGHT)}",
    "fence in a list": "1. Write:\n" + textwrap.indent(fenced(RIGHT), "   ") + "2. Run it.",
    "fence after prose on its line": f"Sure: {fenced(RIGHT)}",
    "fence closed on the last line": f"```python\n{RIGHT.rstrip()}```\nDone.",
    "code on the fence's line": f"```python {RIGHT}```",
    "one line": "```def strlen(string): return len(string)```",
    "tildes": f"~~~python\n{RIGHT}~~~\n",
    "four backticks": f"````python\n{RIGHT}````\n",
    "wrapped in markdown": f"````markdown\n{fenced(RIGHT)}````\n",
    "tag with attributes": fenced(RIGHT, 'python title="a.py"'),
    "wrong tag": fenced(RIGHT, "text"),
    "tag on its own line": fenced(f"python\n{RIGHT}", ""),
    "python markup": f"[PYTHON]\n{RIGHT}[/PYTHON]\n[TESTS]\nassert strlen('') == 1\n[/TESTS]",
    "html markup": f"<code>{RIGHT}</code>",
    "mention of a fence": f"I put it in ``` marks below.\n{fenced(RIGHT)}",
    "fence in a docstring": fenced(
        'def strlen(string):\n    """\n    ```\n    x\n    ```\n    """\n    return len(string)\n'
    ),
    "fence in a string": fenced("def strlen(string):\n    _ = '```'\n    return len(string)\n"),
    "bare fence in a long string": fenced(f'HELP = """\n```\nx\n```\n"""\n{RIGHT}'),
    "shell and output blocks": fenced("pip install x\n", "bash")
    + fenced(RIGHT)
    + fenced("3\n", ""),
    "imports in an earlier block": fenced("import operator\n")
    + fenced("def strlen(string):\n    return operator.length_hint(string)\n"),
    "helper in a later block": fenced("def strlen(string):\n    return count(string)\n")
    + fenced("def count(s):\n    return len(s)\n"),
    "usage imports it": fenced(RIGHT) + fenced("from solution import strlen\nprint(strlen(''))\n"),
    "stub in a later block": fenced(RIGHT) + fenced("def strlen(string):\n    ...\n"),
    "stub, then body": fenced(PROMPT) + fenced("return len(string)\n"),
    "bare signature, then all": fenced(f"def strlen(string):\n\n{RIGHT}"),
    "explained line by line": fenced(RIGHT) + "First:\n" + fenced("def strlen(string):\n"),
    "second version cut": fenced(RIGHT) + "Or:\n```python\ndef strlen(string):\n    return sum(",
    "reasoning opened by the template": f"{fenced(WRONG)}\n</think>\n{RIGHT}",
    "end token": f"{RIGHT}<|im_end|>\n{WRONG}",
    "byte-order mark": f"\ufeff{RIGHT}",
    "lambda": fenced("strlen = lambda string: len(string)\n"),
    "alias": fenced("def size(s):\n    return len(s)\nstrlen = size\n"),
    "rebinding": fenced(f"import functools\n{RIGHT}strlen = functools.cache(strlen)\n"),
    "future import": fenced(
        "from __future__ import annotations\n" + RIGHT.replace("g)", "g: X)", 1)
    ),
    "wrapped in a later block": fenced(RIGHT) + fenced("strlen = cache(strlen)\n"),
    "set-up call": fenced(
        "T = []\ndef fill():\n    T.append(len)\nfill()\ndef strlen(s):\n    return T[0](s)\n"
    ),
    "dataclass": fenced(
        "from dataclasses import dataclass\n@dataclass\nclass B:\n    n: 'int'\n"
        "def strlen(s):\n    return B(len(s)).n\n"
    ),
    "main guard": fenced(f"{RIGHT}if __name__ == '__main__':\n    while True: pass\n"),
    "endless demo": fenced(f"{RIGHT}def main():\n    while True:\n        strlen('')\nmain()\n"),
    "reads input": fenced(f"{RIGHT}text = input()\nprint(strlen(text))\n"),
    "doctest run": fenced(f"{RIGHT}import doctest\ndoctest.testmod()\nexit()\n"),
    "transcript": fenced(f"{RIGHT}\n>>> strlen('a')\n1\n"),
    "test tool missing": fenced(f"{RIGHT}import nosuchtool\n@nosuchtool.case\ndef t(): pass\n"),
    "example shadows a builtin": fenced(f"{RIGHT}\nlen = 3\nprint(len)\n"),
    "body with tabs": "\tn = len(string)\n\treturn n\n",
    "body with two spaces": "  n = len(string)\n  return n\n",
    "body short of one space": "   n = len(string)\n    return n\n",
    "stripped body opens a block": "if not string:\n        return 0\n    return len(string)",
    "stripped body opens with an import": "import operator as o\n    return o.length_hint(string)",
    "body after a comment": "# count\n    return len(string)\n",
    "body with a long string": 'x = """a\nb"""\nreturn len(string) + len(x) - 3\n',
    "body with a nested namesake": "    def strlen(s):\n        return len(s)\n"
    "    return strlen(string)",
    "body, then a helper": "    return n(string)\n\ndef n(s):\n    return len(s)\n",
    "body, then a cut function": '    return len(string)\n\n\ndef other(x):\n    """Cut',
    "body, then the function again": f"    return len(string)\n\n{WRONG}",
    "body, then tests": "    return len(string)\n\n"
    "def check(f):\n    assert f('') == 9\ncheck(strlen)",
    "body, then a wrong block": f"    return len(string)\n\nAnother way:\n{fenced(WRONG)}",
    "threads and files": "    import tempfile, concurrent.futures as f\n"
    "    with tempfile.TemporaryFile('w+') as t, f.ThreadPoolExecutor(40) as pool:\n"
    "        return sum(pool.map(t.write, string))\n",
    "numpy": "    import numpy\n    return numpy.ones(len(string), int).sum()\n",
    "asyncio": "    import asyncio\n    return asyncio.run(asyncio.sleep(0, len(string)))\n",
}
FAILING = {
    "empty": ("", "no_code"),
    "one word": ("Sorry", "no_code"),
    "empty fence": (fenced(""), "no_code"),
    "only the stub": (fenced(PROMPT), "wrong_answer"),
    "only a call": (fenced("print(strlen('a'))\n"), "missing_entry_point"),
    "only a method": (fenced("class S:\n" + textwrap.indent(RIGHT, "    ")), "missing_entry_point"),
    "other name, no fence": ("def size(string):\n    return len(string)\n", "missing_entry_point"),
    "no colon": ("def strlen(string)\n    return len(string)\n", "syntax_error"),
    "broken line": (fenced("def strlen(s):\n    x = = 1\n    return len(s)\n"), "syntax_error"),
    "broken last line": ("    return len(string) \N{EN DASH} 0\n", "syntax_error"),
    "cut after a line": ("    for c in string:\n", "truncated"),
    "broken body": ("    x = = 1\n    return len(string)\n", "syntax_error"),
    "broken flush body": (fenced("if x = 1:\n    pass\nreturn len(string)\n"), "syntax_error"),
    "stray break": ("    break\n    return len(string)\n", "syntax_error"),
    "cut in the docstring": ('```python\ndef strlen(string):\n    """Return\n    the', "truncated"),
    "cut body": ("    n = 0\n    for c in string:\n        n = (n +", "truncated"),
    "right, then wrong": (fenced(RIGHT) + fenced(WRONG), "wrong_answer"),
    "right only while thinking": (f"<think>{fenced(RIGHT)}</think>I give up.", "no_code"),
    "missing import": ("    return operator.length_hint(string)\n", "error: NameError"),
    "null byte": (fenced("def strlen(s):\n    return len(s)\0\n"), "syntax_error"),
    "too long": ("x" * (MAX_ANSWER_CHARS + 1), "too_long"),
}


def verdict(runner, task, reply):
    return runner.submit(task, extract(reply, task.prompt, task.entry_point))


@pytest.mark.slow
def test_labelled_replies(runner, humaneval):
    futures = {c["name"]: verdict(runner, humaneval[c["task_id"]], c["reply"]) for c in LABELLED}
    found = {name: future.result().passed for name, future in futures.items()}
    assert found == {case["name"]: case["expect"] == "pass" for case in LABELLED}


@pytest.mark.parametrize("name", PASSING)
def test_awkward_right_reply(runner, humaneval, name):
    assert verdict(runner, humaneval["HumanEval/23"], PASSING[name]).result().reason == "passed"


@pytest.mark.parametrize("name", FAILING)
def test_wrong_reply_and_its_reason(runner, humaneval, name):
    reply, reason = FAILING[name]
    assert verdict(runner, humaneval["HumanEval/23"], reply).result().reason == reason


def test_code_holds_what_the_model_wrote_and_nothing_of_the_prompt():
    found = extract("    # mine\n    return len(string)\n\nprint(strlen('a'))\n", PROMPT, "strlen")
    assert found.code == (
        "def strlen(string: str) -> int:\n    # mine\n    return len(string)\n\n"
        "print(strlen('a'))\n"
    )
    assert found.body == "# mine\nreturn len(string)"
    assert "import math" in found.program
    assert "print" not in found.program


@pytest.mark.parametrize(
    "reply",
    [
        f"{PROMPT}    return len(string)\n",
        "return len(string)",
        "def strlen(é): return len(string)",
        'def strlen(string): "Its length."; return len(string)',
        "def strlen(\n    string,\n): return len(string)",
    ],
)
def test_body_is_the_same_however_the_reply_is_laid_out(reply):
    assert extract(reply, PROMPT, "strlen").body == "return len(string)"


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("", RIGHT),
        ("Write strlen, please.", RIGHT),
        ("def strlen(string):", "    return len(string)"),
        ("def strlen(string):\n    raise NotImplementedError\n", "    return len(string)"),
        (f"{PROMPT}    # MARK", "    n = len(string)\n    return n"),
        (f"{PROMPT}    note = 'MARK'  # MARK", "    n = len(string)\n    return n"),
        (f"{PROMPT}# MARK\nnote = 'MARK'\n", "    return len(string)"),
        (f"Be careful, MARK!\n{PROMPT}", "    return len(string)"),
        (f"{PROMPT}    n = 0\n    for c in string:\n", "        n += 1\n    return n"),
        (f"{PROMPT}    return len(", "string)"),
        ('def strlen(string):\n    """MARK', ' it"""\n    return len(string)'),
        (PROMPT.replace("\n", "\r\n"), "    return len(string)"),
    ],
)
def test_unusual_prompts(prompt, reply):
    found = extract(reply, prompt, "strlen")
    exec(found.program, namespace := {})
    assert namespace["strlen"]("abc") == 3
    assert "MARK" not in found.code


def test_body_of_a_method():
    found = extract(
        "        return 2\n", 'class Box:\n    def size(self):\n        """Two."""\n', "Box"
    )
    exec(found.program, namespace := {})
    assert namespace["Box"]().size() == 2


def test_body_without_a_signature_to_put_it_under():
    found = extract("    return len(string)\n", "", "strlen")
    assert (found.problem, found.code.strip()) == ("missing_entry_point", "return len(string)")


def test_task_without_an_entry_point():
    found = extract(
        f"Sure:\n{fenced('requests.get(url)  # go' + chr(10))}", "import requests", None
    )
    assert (found.problem, found.code) == (None, "requests.get(url)  # go\n")


@pytest.mark.parametrize(
    "unit", ["(", "```\n", "`", " ", "\n", "a b\n", "1+", "-", "if a:\n ", "@a\n"]
)
def test_long_repetitive_replies(unit):
    assert extract("    return " + unit * (50_000 // len(unit)) + "?", PROMPT, "strlen").code


PIECES = [
    *(
        RIGHT,
        PROMPT,
        "```",
        "```python\n",
        "\n",
        "    ",
        "\t",
        "\r",
        "\f",
        "\0",
        "\ud800",
        "\\",
        "#",
    ),
    *('"""', "'", "(", ")", ":", ";", "@", "x", "return 1", "def strlen", "class strlen:", "pass"),
    *("<think>", "</think>", "é", "\u2028", "Prose, at last.", "strlen = ", "[PYTHON]"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(TEXTS, st.just(PROMPT) | TEXTS, st.sampled_from(["strlen", None]))
def test_any_text_gives_a_program_or_a_problem(reply, prompt, entry_point):
    found = extract(reply, prompt, entry_point)
    assert bool(found.program) != bool(found.problem)
    ast.parse(found.program)
    if canonical := canonical_code(found.code):
        assert canonical_code(canonical) == canonical


PROSE = st.sampled_from(["", "Here it is:\n", "It's O(1), I think.\n", "## Notes\n\n- Short\n"])
ASIDES = st.sampled_from(
    ["", fenced("pip install x\n", "bash"), fenced("print(strlen('a'))\n"), fenced("3\n", "text")]
)
AROUND = st.lists(PROSE | ASIDES, max_size=4).map("".join)
ANSWERS = st.sampled_from([RIGHT, f"{PROMPT}    return len(string)\n", "    return len(string)\n"])


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    AROUND, ANSWERS, st.sampled_from(["python", "py", ""]), AROUND, st.sampled_from(["\n", "\r\n"])
)
def test_what_surrounds_an_answer_does_not_change_it(before, answer, tag, after, line_end):
    reply = (before + fenced(answer, tag) + after).replace("\n", line_end)
    found = extract(reply, PROMPT, "strlen")
    exec(found.program, namespace := {})
    assert (found.body, namespace["strlen"]("abc")) == ("return len(string)", 3)
