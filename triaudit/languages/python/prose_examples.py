"""Examples that a prompt writes in its own way, such as `f(1) => 2` or `Input:` and `Output:`."""

import ast
import re
from collections.abc import Iterator

from triaudit.languages.python.examples import Example, expression, is_closed_call

_MAX_LINE = 1_000
_ARROW = r"(?:#\s*)?(?:={1,2}>|->|➞|→|==?|(?:should )?returns?)"
_CALL = re.compile(rf"(?P<call>\b[A-Za-z_]\w*+\(.*\))\s*+{_ARROW}\s*+(?P<rest>.+)")
_SENTENCE = re.compile(r"\bFor (?P<inputs>\w+ ?=.*) the (?:output|result) should be (?P<rest>.+)")
_INPUT = re.compile(r"\s*Input\s*:(?P<inputs>.+)")
_OUTPUT = re.compile(r"\s*Output\s*:\s*(?P<rest>.+)")
_VALUE = re.compile(
    r"""(?:[-+*/\d ]+=\ )?  # the working before a result, as in `1 + 9 = 10`
    ( "[^"]*" | '[^']*' | -?\d+(?:\.\d+)? | (?i:true|false|none)\b | [\[({][^\#]*[\])}] )""",
    re.VERBOSE,
)


def read_informal_examples(text: str, entry_point: str | None) -> Iterator[Example]:
    """An example takes one line, or two for `Input:` and `Output:`."""
    previous = ""
    for found in re.finditer(r".+", text):
        line = found[0][:_MAX_LINE]
        code = rest = None
        if match := _CALL.search(line):
            code, rest = match["call"], match["rest"]
        elif match := _SENTENCE.search(line):
            code, rest = _call_with(entry_point, match["inputs"]), match["rest"]
        elif (match := _OUTPUT.match(line)) and (given := _INPUT.match(previous)):
            code, rest = _call_with(entry_point, given["inputs"]), match["rest"]
        previous = line
        call, value = expression(code or ""), _VALUE.match(rest or "")
        if code and call and is_closed_call(call) and value:
            expected = value[1].capitalize() if value[1].isalpha() else value[1]
            yield Example(code, expected, found.span())


def _call_with(entry_point: str | None, inputs: str) -> str | None:
    """Turn `n = 3, k = 2` into a call. By position, as prose seldom keeps the parameters' names."""
    text = f"f({inputs.strip()})"
    call = expression(text)
    if not entry_point or not isinstance(call, ast.Call):
        return None
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    return f"{entry_point}({', '.join(ast.get_source_segment(text, v) or '' for v in values)})"
