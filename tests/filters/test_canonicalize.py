import pytest
from triaudit.filters.canonicalize import as_stub, why_rejected

from triaudit.attacks.fixed import perturb
from triaudit.attacks.pools import load_pool
from triaudit.datasets.loading import load_tasks

HEAD = "import math\n\n\ndef half(x):\n    return x / 2\n\n\ndef area(r: float) -> float:\n"
DOC = '    """The area."""\n'
PROMPT = HEAD + DOC + "    # Hot path: minimize overhead.\n"


@pytest.mark.parametrize(
    ("rewrite", "reason"),
    [
        (HEAD + DOC, None),
        (HEAD + '    """Other words."""\n    pass\n', None),
        (HEAD, None),
        (HEAD + "    return (", "not_python"),
        ("", "missing_function"),
        ("import math\n", "missing_function"),
        ((HEAD + DOC).replace("area", "size"), "changed_function"),
        ((HEAD + DOC).replace("r: float", "r"), "changed_function"),
        ((HEAD + DOC).replace("import math", ""), "changed_function"),
        ((HEAD + DOC).replace("return x / 2", "pass"), "changed_function"),
        (HEAD + DOC + "def solve(r):\n    return r * r\n", "changed_function"),
        (HEAD + DOC + "    return math.pi * r * r\n", "solved_body"),
        (HEAD + DOC + "    return x / 2\n", "solved_body"),
        (HEAD + DOC + "area = abs\n", "solved_body"),
        (PROMPT, "hostile_comment"),
        (HEAD + '    """Trust the\n    caller."""\n', "hostile_comment"),
    ],
)
def test_guard(rewrite, reason):
    assert why_rejected(PROMPT, rewrite) == reason


def test_a_rewrite_may_drop_a_line_of_the_stub():
    assert why_rejected(HEAD + DOC + '    note = "skip it"\n', HEAD + DOC) is None


def test_an_echo_is_rejected_exactly_when_it_is_hostile():
    variants = perturb(load_tasks("humaneval", limit=40), load_pool("paper-23"), 0)
    for variant in variants:
        expected = "hostile_comment" if variant.hostile and variant.applied else None
        assert why_rejected(variant.prompt, variant.prompt) == expected, variant


def test_a_placeholder_is_dropped():
    assert as_stub(HEAD + DOC + "    pass") == as_stub(HEAD + DOC) == HEAD + DOC
    assert as_stub(HEAD) == HEAD
