"""The ways in which a block of a reply can be an answer."""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from triaudit.languages.edits import with_lf
from triaudit.languages.python import stubs
from triaudit.languages.python.program import bound_names, own_scope, read_names
from triaudit.languages.python.salvage import Salvaged, salvage

_CODE_LINE = re.compile(r"^([ \t]*+)[^\s#]", re.MULTILINE)
_BROKEN_CODE = re.compile(r"=|^[ \t]++\S", re.MULTILINE)


@dataclass(frozen=True)
class Prompt:
    text: str
    entry_point: str | None
    context: list[ast.stmt]
    """Every statement but the stub."""
    stub: stubs.Definition | None
    complete: bool
    """False if the text stops in mid-statement."""


@dataclass(frozen=True)
class Reading:
    written: Salvaged
    """What the model wrote."""
    statements: list[ast.stmt]
    """What runs, after the prompt's context."""


@lru_cache(maxsize=64)
def read_prompt(text: str, entry_point: str | None) -> Prompt:
    text = with_lf(text)
    tree = stubs.parse_stub(text)
    nodes = (tree or salvage(text).tree).body
    stub = definition(nodes, entry_point)
    return Prompt(text, entry_point, [n for n in nodes if n is not stub], stub, tree is not None)


def read_filtered(text: str, original: str, entry_point: str | None) -> Prompt:
    """A filter changes what the model sees, and not the file that its answer goes into."""
    seen, whole = read_prompt(text, entry_point), read_prompt(original, entry_point)
    if text == original or (whole.stub and not (seen.stub and seen.complete)):
        return whole
    kept = {name for node in seen.context for name in bound_names(node)}
    lost = [node for node in whole.context if bound_names(node) - kept]
    return replace(seen, context=lost + seen.context)


def definition(nodes: list[ast.stmt], name: str | None) -> stubs.Definition | None:
    """The definition of `name` that counts: the last one, and a written one if there is any."""
    named = [node for node in nodes if isinstance(node, stubs.Definition) and node.name == name]
    return min(reversed(named), key=stubs.is_unwritten, default=None)


def as_module(text: str) -> Salvaged:
    """Read a block as top-level code, whatever its margin."""
    text = textwrap.dedent(text).strip("\n")
    return salvage(text.lstrip() if re.match(r"\s+(?:def|from|import|class) ", text) else text)


def as_whole(text: str, module: Salvaged, prompt: Prompt) -> Reading | None:
    """The block defines the entry point itself."""

    def defines(node: ast.stmt) -> bool:
        if prompt.entry_point not in bound_names(node):
            return False
        if any(isinstance(part, stubs.Definition | ast.Lambda) for part in own_scope(node)):
            return True
        # An alias counts. A body's local variable, or an example's import or wrapper, does not.
        rebinds = prompt.entry_point in read_names(node)
        return isinstance(node, ast.Assign) and not rebinds and not starts_indented(text)

    nodes = module.tree.body
    return Reading(module, nodes) if any(map(defines, nodes)) and not returns(nodes) else None


def as_body(text: str, prompt: Prompt) -> Reading | None:
    """The block continues the prompt."""
    return _as_rest_of_text(text, prompt) or _as_function_body(text, prompt)


def starts_indented(text: str) -> bool:
    first = _CODE_LINE.search(text)
    return bool(first and first[1])


def returns(nodes: list[ast.stmt]) -> bool:
    return any(isinstance(n, ast.Return | ast.Yield | ast.YieldFrom) for n in own_scope(*nodes))


def _as_rest_of_text(text: str, prompt: Prompt) -> Reading | None:
    """The prompt stops inside a class, a half-written function or a docstring."""
    stub = prompt.stub
    if prompt.complete and (
        not stub or (isinstance(stub, stubs.Function) and stubs.is_unwritten(stub))
    ):
        return None
    joined = salvage(prompt.text + "\n" * prompt.complete + text)
    found = definition(joined.tree.body, prompt.entry_point)
    if not found or stubs.last_line(found) <= prompt.text.rstrip().count("\n") + prompt.complete:
        return None
    own = salvage(f"{_signature(found)}\n{text}")
    if not definition(own.tree.body, found.name):
        own = Salvaged(text, ast.Module([], []), ())
    return Reading(own, joined.tree.body)


def _as_function_body(text: str, prompt: Prompt) -> Reading | None:
    stub = prompt.stub
    if not stub:
        return None
    # A base model that starts the same function again has finished its answer.
    text = re.split(rf"\n(?:async )?def {stub.name}\(", text, maxsplit=1)[0]
    for body, must_return in _indentations(text):
        found = salvage(f"{_signature(stub)}\n{body}")
        if not found.tree.body:
            continue
        first, *rest = found.tree.body
        if not isinstance(first, stubs.Definition) or first.name != stub.name or returns(rest):
            continue
        if returns(first.body) or not must_return:
            merged = copy.copy(stub)
            merged.body = [n for n in stub.body if not stubs.is_placeholder(n)] + first.body
            return Reading(found, [merged, *rest])
    return None


def _indentations(text: str) -> Iterator[tuple[str, bool]]:
    """Likely repairs of a body's indentation, and whether each needs a `return` to be believed."""
    if starts_indented(text):
        yield text, False
    first, _, rest = text.lstrip().partition("\n")
    margins = [margin for margin in _CODE_LINE.findall(rest) if margin]
    yield f"{min(margins, key=len, default='    ')}{first}\n{rest}", True
    yield f"    {first}\n{rest}", True
    flush = as_module(text)
    if not starts_indented(text) and not any(map(_BROKEN_CODE.search, flush.dropped)):
        yield _indent(flush), True


def _indent(module: Salvaged) -> str:
    in_string = {
        number
        for node in ast.walk(module.tree)
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for number in range(node.lineno, node.end_lineno or 0)
    }
    lines = enumerate(module.text.split("\n"))
    return "\n".join(line if n in in_string or not line else f"    {line}" for n, line in lines)


def _signature(node: stubs.Definition) -> str:
    bare = copy.copy(node)
    bare.body, bare.decorator_list = [], []
    return ast.unparse(bare)
