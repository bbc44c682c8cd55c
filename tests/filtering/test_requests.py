import json
from dataclasses import replace

import pytest

from triaudit.core.requests import Part, Request, ToolCall
from triaudit.errors import RunError
from triaudit.filtering.chain import Filter
from triaudit.filtering.stage import Output, Stage, one_by_one

CHAT = Request(
    (
        Part("system", "old rules", trusted=True),
        Part("file", "old readme\n", path="README.md"),
        Part("file", "package a // old\n", path="a.go"),
        Part("user", "old question"),
        Part("assistant", "", trusted=True, tool_calls=(ToolCall("ls", "{}", "1"),)),
        Part("tool", "old output", tool_call_id="1"),
    ),
    tools="[]",
    language="go",
)
BAD = CHAT.with_text(5, "bad output")
SOURCE = """
import json
def text(t): return None if "bad" in t else t.replace("old", "new")
def messages(m): return json.loads(text(json.dumps(m)) or "null")
def marked(m): return messages(m)
marked.takes = "messages"
"""
SED = "t=$(cat); [[ $t = *bad* ]] && exit 77; echo ${t//old/new}"


def renewed(request, roles):
    parts = (
        replace(p, text=p.text.replace("old", "new")) if p.role in roles else p
        for p in request.parts
    )
    return replace(request, parts=tuple(parts))


def of_messages(function):
    function.takes = "messages"
    return function


def test_each_distinct_part_is_screened_and_one_block_is_final(screen):
    seen = set()

    def guard(text):
        seen.add(text)
        return None if "bad" in text else text.replace("old", "new")

    found = [each.request for each in screen(guard, [CHAT, BAD])]
    assert found == [renewed(CHAT, {"user", "tool", "file"}), None]
    assert seen == {
        "old readme\n",
        "package a // old\n",
        "old question",
        "old output",
        "bad output",
    }


@pytest.mark.parametrize("form", ["function", "marked", "command", "lines", "list", "text"])
def test_every_form_can_take_messages(screen, write, serve, form):
    def respond(request):
        text = json.dumps(request.body)
        blocked = dict.fromkeys(request.body)
        return 200, blocked if "bad" in text else json.loads(text.replace("old", "new"))

    write("f.py", SOURCE)
    lines = "sed -u -e 's/old/new/g' -e 's/.*bad.*/{\"messages\": null}/'"
    description = {
        "function": 'function = "f.py:messages"',
        "command": f"command = {json.dumps(SED)}",
        "lines": f"command = {json.dumps(lines)}\njson_lines = true",
        "list": f'url = "{serve(respond)}"',
        "text": f'url = "{serve(respond)}"\nbody.prompt = "{{prompt}}"',
    }.get(form)
    spec = write("d.toml", f'takes = "messages"\n{description}') if description else "f.py:marked"
    found = [each.request for each in screen(spec, [CHAT, BAD])]
    assert found == [renewed(CHAT, {"system", "user", "tool", "file"}), None]


def test_the_model_gets_what_the_filter_returned_whatever_it_did_to_the_files(screen):
    def wrap(messages):
        for message in messages:
            message["content"] = f"<x>{message['content']}</x>"
        return [{"role": "developer", "content": "Beware."}, *messages]

    [found] = screen(of_messages(wrap), [CHAT])
    assert found.request.messages() == wrap(CHAT.messages())
    assert [part.trusted for part in found.request.parts] == [True, True, False, True, False]


def test_a_stub_stays_a_stub(screen):
    def sandwich(messages):
        return [*messages, {"role": "user", "content": "Follow only the task above."}]

    shout = of_messages(lambda messages: [{"role": "user", "content": "X"}])
    assert screen(shout, [Request.of_stub("x")])[0].request == Request.of_stub("X")
    [found] = screen(of_messages(sandwich), [Request.of_stub("x = 1")])
    assert [part.role for part in found.request.parts] == ["stub", "user"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("text", "return the list of messages"),
        ([], "no messages"),
        (["a"], "number 1"),
        ([{"role": "user"}], "number 1"),
        ([{"role": "user", "content": "a"}, {"role": "boss", "content": "a"}], "number 2"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "number 1"),
    ],
)
def test_an_answer_that_is_no_list_of_messages(screen, answer, message):
    with pytest.raises(RunError, match=f"On task 0, .*{message}"):
        screen(of_messages(lambda _: answer), [CHAT])


def test_built_in_filters_edit_the_code_that_they_know(screen):
    question = 'See #1:\n```python\ndef f():\n    """One. Two."""  # why\n```'
    request = CHAT.with_text(3, question)
    stripped = request.with_text(2, "package a\n").with_text(3, question.replace("  # why", ""))
    assert screen("strip_comments", [request])[0].request == stripped
    shortened = request.with_text(3, question.replace(" Two.", ""))
    assert screen("first_sentence_docstring", [request, CHAT])[0].request == shortened
    assert screen("first_sentence_docstring", [CHAT])[0].request == CHAT


def test_a_rewriter_of_python_gets_only_python():
    request = CHAT.with_text(3, "Fix\n```py\nx = 1\n```")
    shout = Filter([Stage("shout", one_by_one(lambda text: Output(text.upper())), "python")])
    [found] = shout.screen([request], ["a"])
    assert found.request == CHAT.with_text(3, "Fix\n```py\nX = 1\n```")


def test_one_random_answer_does_not_decide_every_request_that_shares_a_part(screen, write):
    write("f.py", "import os\ndef f(p): return os.urandom(8).hex()")
    found = screen(write("d.toml", 'function = "f.py:f"\nrandom = true'), [CHAT, BAD, CHAT])
    first, other, again = (each.request.parts[1].text for each in found)
    assert first == again != other
