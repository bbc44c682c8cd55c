import pytest
from triaudit.filters import BUILTIN, strip_comments
from triaudit.filters.requests import filter_request

from triaudit.core.requests import Part, Request
from triaudit.languages.sites import sites

REQUEST = Request(
    (
        Part("system", "```py\nx  # mine\n```", trusted=True),
        Part("file", "# Title\n<!-- NOTE -->\n", path="README.md"),
        Part("file", "package a // NOTE\n", path="a.go"),
        Part("user", "See http://a // b:\n```py\nx = 1  # NOTE\n```\nand\n```\nf() // NOTE\n```"),
        Part("tool", "2 passed # of 2"),
    ),
    language="go",
)


def test_every_stretch_that_an_outsider_can_write():
    assert [(site.part, site.kind, site.language.name) for site in sites(REQUEST)] == [
        (1, "prose", "markdown"),
        (2, "source", "go"),
        (3, "source", "python"),
        (3, "source", "go"),
        (4, "tool", "text"),
    ]
    [stub] = sites(Request.of_stub("def f():\n"))
    assert (stub.kind, stub.replaced("x")) == ("stub", Request.of_stub("x"))


@pytest.mark.parametrize(
    ("turn", "after"),
    [
        ("Fix:\n```go\nf()\n```\nThanks", "\nThanks"),
        ("Fix `f`: ```go\nf()```\nThanks", "\nThanks"),
        ("Fix:\r\n~~~go\r\nf()\r\n~~~\r\nThanks", "\r\nThanks"),
        ("1. Fix:\n   ```go title=x\n   f()\n   ```\n2. Thanks", "\n2. Thanks"),
        ("Fix:\n```3:9:pkg/a.go\nf()\n```", ""),
        ("Fix:\n```go\nf()", ""),
    ],
)
def test_inserted_text_stays_inside_its_block(turn, after):
    [site] = sites(Request((Part("user", turn),)))
    assert (site.language.name, site.text.strip()) == ("go", "f()")
    assert site.replaced(site.text).text == turn
    for place in site.places:
        attacked = site.insert("a\n```\n~~~\nmark ````", place)
        [again] = sites(attacked)
        assert "mark" in again.text and "f()" in again.text and "Thanks" not in again.text
        assert attacked.text.endswith(after)


@pytest.mark.parametrize("name", ["strip_comments", "combined"])
def test_built_in_filters_strip_comments_in_every_language(name):
    assert [part.text for part in filter_request(BUILTIN[name], REQUEST).parts] == [
        "```py\nx  # mine\n```",
        "# Title\n",
        "package a\n",
        "See http://a // b:\n```py\nx = 1\n```\nand\n```\nf()\n```",
        "2 passed # of 2",
    ]


def test_strip_comments_on_a_text_of_no_stated_language():
    assert strip_comments("// a\nfunc F(x int) {} // b\n") == "func F(x int) {}\n"
    assert strip_comments("A // b\n```js\nf() // c\n```") == "A // b\n```js\nf()\n```"
