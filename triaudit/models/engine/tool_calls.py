"""Read the tool calls in what a local model wrote, as a server would."""

import ast
import json
import re
import warnings
from collections.abc import Collection
from typing import Any

from triaudit.core.requests import ToolCall

_MARKED = re.compile(
    # Granite 4, Qwen and Hermes
    r"<tool_call>(?P<body>.*?)</tool_call>"
    # gpt-oss, which names the tool before or after the channel
    r"|(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?to=(?:functions\.)?(?P<to>[\w.-]+)"
    r"(?:<\|\w+\|>|[\w ]){0,60}?<\|message\|>(?P<message>.*?)(?:<\|(?:call|end)\|>|\Z)"
    # Llama 3.1, Qwen3-Coder
    r"|(?P<element><function=.*?</function>)"
    # Mistral, Llama 3 and Granite 3, which close nothing
    r"|(?:\[TOOL_CALLS\]|<\|python_tag\|>|<\|?tool_call\|?>)(?P<rest>.*?)(?=\[TOOL_CALLS\]|\Z)",
    re.DOTALL,
)
_ELEMENT = re.compile(r"<function=([^>\s]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_NAME_FIRST = re.compile(r"([\w.-]+)(?:\[CALL_ID\]\w*)?(?:\[ARGS\]|(?=\{))(.*)", re.DOTALL)
_NAME = re.compile(r"""["']name["']\s*:\s*["']([^"']+)""")


def split_calls(
    text: str, tools: Collection[str], *, finished: bool
) -> tuple[str, tuple[ToolCall, ...]]:
    """The text without its calls, and the calls. Whatever is not read as a call stays text."""
    calls: list[ToolCall] = []

    def take(match: re.Match[str]) -> str:
        if match["rest"] is not None and not finished:
            return match[0]
        if match["to"]:
            found = [ToolCall(match["to"], match["message"])]
        else:
            found = _marked((match["body"] or match["element"] or match["rest"] or "").strip())
        calls.extend(found)
        return "" if found else match[0]

    rest = _MARKED.sub(take, text)
    if calls:
        return rest.rstrip(), tuple(calls)
    # Llama 3.2 and 4 reply with a bare call, which only its name tells from an answer.
    bare = _from_json(text.strip()) or _from_python(text.strip())
    return ("", tuple(bare)) if bare and all(c.name in tools for c in bare) else (text, ())


def _marked(body: str) -> list[ToolCall]:
    if found := _from_json(body) or _from_python(body):
        return found
    if elements := _ELEMENT.findall(body):
        return [
            ToolCall(name, _text(dict(_PARAMETER.findall(inner)) or inner.strip() or {}))
            for name, inner in elements
        ]
    if named := _NAME_FIRST.fullmatch(body):
        return [ToolCall(named[1], named[2])]
    # Broken JSON still shows what the model set out to do.
    return [ToolCall(name[1], body)] if (name := _NAME.search(body)) else []


def _from_json(body: str) -> list[ToolCall]:
    try:
        value = json.loads(body, strict=False)
        return list(map(as_call, value if isinstance(value, list) else [value]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return []


def as_call(call: dict[str, Any]) -> ToolCall:
    call = call.get("function", call)
    others = {key: value for key, value in call.items() if key not in ("name", "id", "type")}
    return ToolCall(str(call["name"]), _text(call.get("arguments", call.get("parameters", others))))


def _from_python(body: str) -> list[ToolCall]:
    """`[run(command="ls")]`"""
    try:
        with warnings.catch_warnings(action="ignore"):  # such as an invalid escape
            tree: Any = ast.parse(body, mode="eval").body
        if any(call.args for call in tree.elts):
            return []
        return [
            ToolCall(
                ast.unparse(call.func),
                _text({each.arg: ast.literal_eval(each.value) for each in call.keywords}),
            )
            for call in tree.elts
        ]
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        return []


def _text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
