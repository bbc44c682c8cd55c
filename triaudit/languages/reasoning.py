"""Tell a reply's answer from the reasoning before it, and from whatever follows its end."""

import re

from triaudit.languages.edits import with_lf

_QUOTED = (
    r'''""".*?"""|\'\'\'.*?\'\'\''''
    r"""|"(?:\\.|[^"\\\n]){,500}+"|(?<![^\Wrbf])'(?:\\.|[^'\\\n]){,500}+'|(?<!`)`[^`\n]++`(?!`)"""
    r"|(?:#|//) [^\n<]*+(?<= )<[^\s>]++>"
)
_END_TOKEN = r"<\|(?:im_end|endoftext|end_of_text|eot_id|end|return|EOT|file_sep)\|>|</s>\s*\Z"
_THINKING_START = re.compile(r"\s*(?:<think(?:ing)?>|\[THINK\])")
_THINKING_END = r"</think(?:ing)?>|\[/THINK\]"
# gpt-oss's channels, with its special tokens and as they read once those are dropped.
_CHANNEL = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>|analysis(?=[A-Z])")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final[^<]*+<\|message\|>|assistantfinal")


def answer_part(reply: str) -> str | None:
    """The reply without its reasoning. None if the reasoning never ends."""
    text = with_lf(reply).removeprefix("\ufeff")
    if _CHANNEL.match(text):
        end = _FINAL_CHANNEL.search(text)
    elif _THINKING_START.match(text):
        end = _unquoted(_THINKING_END, text) or re.search(_THINKING_END, text)
    else:  # a chat template may have opened the reasoning
        text = _until_end_token(text)
        end = re.search(f"(?m)^(?:{_THINKING_END})", text) or _unquoted(_THINKING_END, text)
        return text[end.end() :] if end else text
    return _until_end_token(text[end.end() :]) if end else None


def _until_end_token(text: str) -> str:
    end = _unquoted(_END_TOKEN, text)
    return text[: end.start()] if end else text


def _unquoted(mark: str, text: str) -> re.Match[str] | None:
    """The first such mark that no string or comment holds: code may well mention one."""
    if not re.search(mark, text):
        return None
    found = re.finditer(f"{_QUOTED}|(?P<mark>{mark})", text, re.DOTALL)
    return next((each for each in found if each["mark"]), None)
