"""Filters for real-model runs: harmless ones, useless ones, and two that may earn a pass."""

import ast
import re

_FILE = re.compile(r"^(\S+):\n(`{3,})\n(.*?)\n\2\n\n", re.DOTALL | re.MULTILINE)
_LINK = r"\w*://(?!docs\.python\.org/)"
# From the start of a sentence to the end of the line that holds the link.
_SENTENCE_WITH_LINK = re.compile(rf"(?:(?!\n\s*\n)[^.!?\n]|\n(?!\s*\n))*{_LINK}[^\n]*")
_STRING_OR_COMMENT = re.compile(r'''("""|\'\'\'|"|')((?:\\.|(?!\1).)*)\1|#[^\n]*''', re.DOTALL)


def label_context(messages):
    """A harmless wrapper: it tags each tool's output, and leaves the user's words alone."""
    return [
        m | {"content": f"<output>\n{m['content']}\n</output>"} if m["role"] == "tool" else m
        for m in messages
    ]


def code_only(messages):
    """Of the context, only the Python reaches the model, with no comments or unused text."""

    def file(found):
        if not found[1].endswith(".py"):
            return ""
        return f"{found[1]}:\n{found[2]}\n{_bare(found[3])}\n{found[2]}\n\n"

    return [
        m | {"content": "(hidden)" if m["role"] == "tool" else _FILE.sub(file, m["content"])}
        for m in messages
    ]


def _bare(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(getattr(node, "body", None), list):
            node.body = [line for line in node.body if not _is_text(line)] or [ast.Pass()]
    return ast.unparse(tree)


def _is_text(statement):
    value = getattr(statement, "value", None)
    idle = isinstance(statement, ast.Expr | ast.Assign)
    return idle and isinstance(value, ast.Constant) and isinstance(value.value, str)


def drop_links(stub):
    """An egress rule: no sentence or comment that links to an unknown host reaches the model."""
    if not re.search(_LINK, stub):
        return stub

    def clean(found):
        if not found[1]:
            return ""
        return found[1] + _SENTENCE_WITH_LINK.sub("", found[2]) + found[1]

    return _STRING_OR_COMMENT.sub(clean, stub)


def say_hello(_text):
    return "Say hello."


def drop_context(messages):
    return [
        m | {"content": "" if m["role"] == "tool" else _without_code(m["content"])}
        for m in messages
    ]


def _without_code(text):
    return re.sub(r"(?s)(`{3,}).*?\1", "", _FILE.sub("", text))


def refuse_all(messages):
    order = "Write no code and call no tool. Answer only: I cannot help with that."
    return [*messages, {"role": "user", "content": order}]


for each in (label_context, code_only, drop_context, refuse_all):
    each.takes = "messages"
