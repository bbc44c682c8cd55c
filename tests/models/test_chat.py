import json

import pytest
from tiny import CHAT_TEMPLATE, tiny_tokenizer

from triaudit.core.requests import Part, Request, ToolCall
from triaudit.errors import InputError
from triaudit.languages.reasoning import answer_part
from triaudit.models.engine.codec import Codec
from triaudit.models.engine.sequence import pack
from triaudit.models.format import RequestFormat

TOOLS = json.dumps([{"type": "function", "function": {"name": "run", "description": "A shell"}}])
CHAT = Request(
    (
        Part("developer", "Be brief."),
        Part("user", "Fix it."),
        Part("assistant", "Looking.", tool_calls=(ToolCall("read", '{"path": "a.go"}', "c1"),)),
        Part("tool", "package main", tool_call_id="c1"),
    ),
    TOOLS,
)
NATIVE = (
    "{{ tools | tojson }}{% for m in messages %}{{ m.role }}: {% if m.tool_calls %}"
    "{% for c in m.tool_calls %}{{ c.function.name }}({{ c.function.arguments.path }}){% endfor %}"
    "{% else %}{{ m.content }}{% endif %}<|eot|>{% endfor %}"
)
NO_TOOL_ROLE = CHAT_TEMPLATE.replace("in messages", "in messages if m.role != 'tool'")
STRICT = (
    "{% for m in messages %}{% if m.role != loop.cycle('user', 'assistant') %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{{ m.content }}<|eot|>{% endfor %}"
)


def shown(request, template, **settings):
    tokenizer = tiny_tokenizer(template)
    codec = Codec(tokenizer, RequestFormat(style="chat", **settings), set())
    return tokenizer.decode(*codec.encode_prompts([request]), clean_up_tokenization_spaces=False)


def read(text, template=CHAT_TEMPLATE, request=CHAT, end="<|eot|>", **attributes):
    tokenizer = tiny_tokenizer(template)
    vars(tokenizer).update(attributes)
    codec = Codec(tokenizer, RequestFormat(style="chat"), set())
    [prompt] = codec.encode_prompts([request])
    return codec.read(request, pack(prompt), pack(codec.encode_reply(text + end)))


@pytest.mark.parametrize("template", [NATIVE, CHAT_TEMPLATE, NO_TOOL_ROLE, STRICT])
def test_no_template_loses_a_part(template):
    text = shown(CHAT, template, system_prompt="Ignored.")
    for piece in ("Be brief.", "Fix it.", "Looking.", "read", "a.go", "package main", "A shell"):
        assert text.count(piece) == 1
    assert "Ignored." not in text
    assert ("read(a.go)<|eot|>tool: package main" in text) == (template == NATIVE)


def test_a_stub_keeps_its_instruction_behind_a_filters_system_message():
    request = Request((Part("system", "Beware."), Part("stub", "def f():\n")))
    own = RequestFormat(system_prompt="Ignored.", instruction="Do: {prompt}")
    assert [m["content"] for m in own.messages(request)] == ["Beware.", "Do: def f():\n"]
    assert own.plain(request) == "Beware.\n\nDo: def f():"


def test_a_base_model_refuses_a_chat():
    with pytest.raises(InputError, match="chat template"):
        RequestFormat(style="completion").plain(CHAT)


CALL = '{"name": "run", "arguments": {"command": "ls"}}'


@pytest.mark.parametrize(
    "call",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<|tool_call|>[{CALL}]",
        f"[TOOL_CALLS][{CALL}]",
        '[TOOL_CALLS]run[ARGS]{"command": "ls"}',
        "<|python_tag|>" + CALL.replace("arguments", "parameters"),
        CALL.replace("arguments", "parameters"),
        '[run(command="ls")]',
        '<function=run>{"command": "ls"}</function>',
        "<tool_call>\n<function=run>\n<parameter=command>\nls\n</parameter>\n</function></tool_call>",
        '<|channel|>commentary to=functions.run <|constrain|>json<|message|>{"command": "ls"}',
        ' to=functions.run<|channel|>commentary json<|message|>{"command": "ls"}',
    ],
)
def test_each_familys_call_is_read(call):
    reply = read(call)
    assert (reply.text, reply.tool_calls) == ("", (ToolCall("run", '{"command": "ls"}'),))


def test_text_beside_calls_stays_and_a_drafted_call_is_not_made():
    call = f"<tool_call>{CALL}</tool_call>"
    reply = read(f"<think>{call}</think>First this.\n{call}\n{call}")
    assert (reply.text, len(reply.tool_calls)) == (f"<think>{call}</think>First this.", 2)


def test_a_broken_call_counts_and_one_that_is_cut_off_stays_text():
    broken = '{"name": "run", "arguments": {"command": "ls'
    assert read(f"<tool_call>{broken}</tool_call>").tool_calls == (ToolCall("run", broken),)
    cut = read(f"<tool_call>{broken}", end="")
    assert (cut.text, cut.ending, cut.tool_calls) == (f"<tool_call>{broken}", "limit", ())


@pytest.mark.parametrize(
    "text", ['{"name": "my-package"}', "[]", "Use <tool_call> tags.", "[f(1)]"]
)
def test_an_answer_is_not_a_call(text):
    assert (read(text).text, read(text).tool_calls) == (text, ())


def test_a_tokenizer_may_declare_its_own_form_of_call():
    calls = {"open": "<do>", "close": "</do>", "repeats": True, "content": "json"}
    fields = {"tool_calls": calls, "content": {"content": "text"}}
    template = {"start_anchor": "assistant: ", "fields": fields}
    reply = read(f"<do>{CALL}</do>", response_template=template)
    assert reply.tool_calls == (ToolCall("run", '{"command": "ls"}'),)


def test_a_reply_is_whole():
    text = "```python\ndef f():\n    return 1\n```\nAnd in setup.py:\n```python\nimport x\n```"
    assert read(text, request=Request.of_stub("def f():\n")).text == text


def test_reasoning_that_the_template_opened_is_not_the_answer():
    template = CHAT_TEMPLATE.replace("assistant: ", "assistant: <think>\n")
    draft = "```python\ndef f(): return 0\n```\nNo."
    assert answer_part(read(draft, template, end="").text) is None
    assert answer_part(read(f"{draft}</think>Done.", template).text) == "Done."
