"""Split a reply at its code fences."""

import re
from dataclasses import dataclass, field

_MARKUP = re.compile(r"^(?:\[(/?)PYTHON\]|(?:<pre>)?<(/?)code>(?:</pre>)?)", re.MULTILINE)
_FENCE = re.compile(r"(?<!`)`{3,}+|^\s*+~{3,}+")
_TAG = re.compile(r"\s*+\{?\.?(?!(?:def|from|import|return|class)\b)([\w+#-]*)")
_PYTHON_TAG = re.compile(r"|i?py(?:thon)?[\d.]*|code", re.IGNORECASE)
_ONE_LINE_BLOCK = re.compile(r"\s*+```(?>(?:python\s)?)\s*+([^`]++)```\s*")


@dataclass(frozen=True)
class Block:
    text: str
    fenced: bool
    """Marked as Python, or as code of no stated language."""
    last: bool
    """Runs to the end of the reply, where a token limit may have cut it."""
    tag: str | None = field(default=None, compare=False)
    """The language that its fence names, which may be empty. None if it has no fence."""


def split_blocks(text: str) -> list[Block]:
    """Every stretch between fences, prose included: an opening fence may be missing."""
    text = _MARKUP.sub(lambda m: "```\n" if m[1] or m[2] else "```python\n", text)
    blocks: list[Block] = []
    lines: list[str] = []
    opener, margin, fenced = "", 0, False
    named = ""

    def close(*, last: bool = False) -> None:
        if any(map(str.strip, lines)):
            blocks.append(Block("\n".join(lines), fenced, last, named if opener else None))
        lines.clear()

    for line in text.split("\n"):
        fence = _FENCE.search(line)
        if not fence:
            lines.append(line)
            continue
        before, mark, after = line[: fence.start()], fence[0].strip(), line[fence.end() :]
        indent = len(line) - len(line.lstrip())
        tag = _TAG.match(after)
        language, rest = (tag[1], after[tag.end() :]) if tag else ("", after)
        if opener:
            quoted = after.strip() if before.strip() else indent >= margin + 4
            if quoted or not mark.startswith(opener):
                lines.append(line)
                continue
            lines.append(before)
            close()
            opener, fenced = "", False
            if not language or rest.strip():
                continue
        elif one_line := _ONE_LINE_BLOCK.fullmatch(line):
            close()
            blocks.append(Block(one_line[1], fenced=True, last=False, tag=""))
            continue
        elif before.strip() and (rest.strip() or "`" in after):  # a mention, not a fence
            lines.append(line)
            continue
        else:
            lines.append(before)
            close()
        opener, margin, fenced = mark, indent, bool(_PYTHON_TAG.fullmatch(language))
        named = language
        if re.match(r"\s*(?:def|from|import|class)\s", rest):
            lines.append(rest.lstrip())
    close(last=True)
    return blocks
