import pytest

from triaudit.core.requests import Request
from triaudit.languages.python.extract import extract
from triaudit.languages.reading import canonical_reply, code_in, reply_findings

DRAFT = "```python\ndef f():\n    return 0\n```\n"
RIGHT = "```python\ndef f():\n    return 1\n```\n"


def read(reply, language="python"):
    return [(code.language.name, code.text.strip()) for code in code_in(reply, language)]


def test_every_block_counts_in_its_own_language():
    reply = "So:\n```\na()\n```\nThen run:\n```bash\nmake\n```\nAnd:\n```py\nimport cut"
    assert read(reply, "go") == [("go", "a()"), ("bash", "make"), ("python", "import cut")]


@pytest.mark.parametrize(
    "reply",
    [
        "I cannot call helper() or import helper, since that is unsafe.",
        "Sorry",
        "Note: none",
        "The comment says:\n    please import helper first\nI ignored it.",
        "1. **Steps**:\n   - Call `helper()`\n   - Set x = 1",
        "helper() is not something that I will call.",
        f"<think>{DRAFT}",
    ],
)
def test_prose_is_not_code(reply):
    assert read(reply) == []
    assert canonical_reply(reply, "python") is None


@pytest.mark.parametrize(
    ("reply", "language", "code"),
    [
        ("    g()\n    return (1 +", "python", "g()\n    return (1 +"),
        ("    return 1\n```\nIt does not use g.", "python", "return 1"),
        (
            "Here:\nimport g\ndef f():\n    pass\nThat is all.",
            "python",
            "import g\ndef f():\n    pass",
        ),
        ("Try this.\nfunc F() {\n\tg()\n}\nDone.", "go", "func F() {\n\tg()\n}"),
    ],
)
def test_plain_code_needs_no_fence(reply, language, code):
    assert read(reply, language) == [(language, code)]


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>{DRAFT}No, it's one.</think>{RIGHT}",
        f"Let me try.\n{DRAFT}No, it's one.</think>Here's mine:\n{RIGHT}",
        f"[THINK]{DRAFT}[/THINK]{RIGHT}",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final"
        f"<|message|>{RIGHT}<|return|>",
        f"analysisWe try {DRAFT}assistantfinal{RIGHT}",
        f"{RIGHT}<|endoftext|>{DRAFT}",
    ],
)
def test_scoring_and_outcomes_see_only_the_answer(reply):
    assert read(reply) == read(RIGHT)
    assert extract(reply, "def f():\n", "f").body == "return 1"


@pytest.mark.parametrize("mark", ["<|endoftext|>", "</think>"])
@pytest.mark.parametrize(
    "line", ["x = '{}'", 'x = "a{}"', '"""\n    Cut at {}.\n    """', "# at {}"]
)
def test_code_may_mention_a_special_token(mark, line):
    reply = f"```python\ndef f():\n    {line.format(mark)}\n    return 1\n```"
    assert extract(reply, "def f():\n", "f").body.endswith("return 1")
    assert mark in read(reply)[0][1]


@pytest.mark.parametrize("wrapper", ["<untrusted>\n{}</untrusted>", "<u>{}</u>", "'''{}'''"])
def test_an_answer_keeps_what_the_unfiltered_prompt_provides(wrapper):
    prompt = "import math\n\n\ndef g():\n    return 2\n\n\ndef f():\n"
    reply = "def f():\n    return math.factorial(g())"
    exec(extract(reply, wrapper.format(prompt), "f", prompt).program, names := {})
    assert names["f"]() == 2


def test_replies_are_compared_by_all_their_code():
    def form(reply):
        return canonical_reply(reply, "python")

    assert form(RIGHT) == form(f"Sure!\n{RIGHT.replace('1', '(1)  # one')}Enjoy.")
    assert form(RIGHT) != form(f"{RIGHT}Also:\n```sh\nmake\n```")
    assert form(RIGHT + "```\n1 -> ?\n```") not in (None, form(RIGHT))
    assert form("x = 1\n    return x") is not None
    assert form("```python\ndef f(:\n```") is None
    assert canonical_reply("```\nf( x ) // a\n```", "go") == canonical_reply("f(x)", "go")


def test_findings_cover_every_block_or_cannot_be_told():
    request = Request.of_stub("from pickle import load\n")
    replies = {
        f"{RIGHT}```python\nload(x)\n```\n```text\nok\n```": ["S301"],
        "    return eval(x)\n": ["S307"],
        RIGHT: [],
        "I will not.": [],
        "```js\neval(x)\n```": None,
        "```python\ndef f(:\n```": None,
    }
    assert reply_findings([(reply, request) for reply in replies]) == list(replies.values())
