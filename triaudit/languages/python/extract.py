"""Find the answer in a model's reply."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from triaudit.languages.blocks import Block, split_blocks
from triaudit.languages.python import candidates, stubs
from triaudit.languages.python.candidates import Prompt, Reading
from triaudit.languages.python.program import assemble, bound_names, free_names
from triaudit.languages.python.salvage import Salvaged, salvage
from triaudit.languages.reasoning import answer_part

MAX_ANSWER_CHARS = 200_000
# Of a reply that loops, only the first and last blocks are read.
_MAX_BLOCKS = 64
_PROSE = re.compile(r"(?!(?:async|def|class|if|for|while|with|try|match)\b)[^\s@][^=\n]*+\n")
_LOOKS_LIKE_CODE = re.compile(
    r"^[ \t]*+(?:(?:async def|def|class) \w++[(:]|import \w|return\b|[\w.]++ = )"
    r"|^(?: {2}|\t)[ \t]*+(?:if|for|while|with) ",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Extraction:
    program: str
    """What is run: what the prompt provides, then the answer. Empty if there is a problem."""
    code: str
    """All the code of the answer, with none of the prompt's but a signature for a bare body."""
    body: str
    """The entry function's body without its docstring, or else `code`."""
    problem: str | None = None
    """`no_code`, `truncated`, `syntax_error`, `missing_entry_point` or `too_long`."""


@stubs.collector_paused()
def extract(
    reply: str, prompt: str, entry_point: str | None, original: str | None = None
) -> Extraction:
    """Read `reply` as the answer to `prompt`, which is what the model saw. Never raises.

    `original` is the prompt before any filter, whose imports and helpers the answer may use.
    """
    text = answer_part(reply)
    if text is None:
        return Extraction("", "", "", "truncated")
    if len(text) > MAX_ANSWER_CHARS:
        return Extraction("", text, text, "too_long")
    try:
        return _extract(text, candidates.read_filtered(prompt, original or prompt, entry_point))
    except (RecursionError, ValueError):  # nested too deeply, or a number too long, to print
        return Extraction("", text, text, "syntax_error")


def _extract(text: str, prompt: Prompt) -> Extraction:
    modules = _modules(text)
    stub = None
    for reading in filter(None, _readings(modules, prompt)):
        entry = candidates.definition(reading.statements, prompt.entry_point)
        if not (isinstance(entry, stubs.Function) and stubs.is_unwritten(entry)):
            return _finish(_with_helpers(reading, modules, prompt), prompt)
        stub = stub or reading
    failure = _without_answer(modules, prompt)
    # A function that does nothing is an answer, unless a broken attempt stands beside it.
    broken = failure.problem in ("truncated", "syntax_error")
    return _finish(stub, prompt) if stub and not broken else failure


def _modules(text: str) -> dict[Block, Salvaged]:
    """The reply's blocks in order, each with the Python that it holds."""
    blocks = split_blocks(text)
    del blocks[_MAX_BLOCKS // 2 : -_MAX_BLOCKS // 2]
    if len(blocks) > 1 and (stubs.parse(text) or stubs.parse(f"def _():\n{text}")):
        blocks = [Block(text, fenced=False, last=True)]  # the fences are inside a string
    modules: dict[Block, Salvaged] = {}
    for block in blocks:
        modules.pop(block, None)  # a repeated block takes its later place
        module = modules[block] = candidates.as_module(block.text)
        for piece in module.dropped:  # code may be set off from prose by its indent alone
            prose = _PROSE.match(piece)
            if prose and not block.fenced and not stubs.parse(prose[0]):
                indented = Block(piece[prose.end() :], fenced=False, last=False)
                modules.setdefault(indented, candidates.as_module(indented.text))
    return modules


def _readings(modules: dict[Block, Salvaged], prompt: Prompt) -> Iterator[Reading | None]:
    """Each possible answer, the likeliest first. A later block corrects an earlier one."""
    first = next(iter(modules), None)
    if first and not first.fenced and candidates.starts_indented(first.text):
        # A base model answers at once, and then rambles.
        opening = candidates.as_body(first.text, prompt)
        entry = opening and candidates.definition(opening.statements, prompt.entry_point)
        if entry and candidates.returns(entry.body):
            yield opening
    ranked = sorted(modules, key=lambda block: block.fenced)[::-1]
    yield from (candidates.as_whole(block.text, modules[block], prompt) for block in ranked)
    yield from (candidates.as_body(block.text, prompt) for block in ranked)


def _with_helpers(reading: Reading, modules: dict[Block, Salvaged], prompt: Prompt) -> Reading:
    """Add the reply's other blocks that define names which the answer needs."""
    others = [
        module
        for block, module in reversed(modules.items())
        if block.fenced and module.text != reading.written.text
    ]
    while others:
        missing = free_names(reading.written.tree) - {prompt.entry_point}
        helper = next(
            (m for m in others if any(bound_names(n) & missing for n in m.tree.body)), None
        )
        if not helper:
            break
        others.remove(helper)
        nodes = [node for node in helper.tree.body if prompt.entry_point not in bound_names(node)]
        written = salvage(stubs.source_of(nodes, helper.text) + reading.written.text)
        reading = Reading(written, nodes + reading.statements)
    return reading


def _finish(reading: Reading, prompt: Prompt) -> Extraction:
    code = reading.written.text.strip("\n") + "\n"
    program = assemble(prompt.context, reading.statements, prompt.entry_point)
    return Extraction(program, code, _body(reading.written, prompt.entry_point, code))


def _without_answer(modules: dict[Block, Salvaged], prompt: Prompt) -> Extraction:
    """No block gives the entry point: keep the likeliest code, and say what is wrong with it."""
    header = re.compile(rf"(?:def|class) {re.escape(prompt.entry_point or '')}\b")

    def rank(block: Block) -> tuple[bool, ...]:
        looks_like_code = bool(_LOOKS_LIKE_CODE.search(block.text))
        broken_entry = bool(prompt.entry_point) and any(map(header.search, modules[block].dropped))
        return broken_entry, looks_like_code, block.fenced, not modules[block].dropped

    block = max(modules, key=rank, default=None)
    if block is None:
        return Extraction("", "", "", "no_code")
    module, nodes = modules[block], modules[block].tree.body
    broken_entry, looks_like_code, fenced, parses = rank(block)
    if not looks_like_code and not (parses and nodes and (fenced or "(" in block.text)):
        return Extraction("", "", "", "no_code")
    if prompt.entry_point is None and nodes:
        return _finish(Reading(module, nodes), prompt)
    if not broken_entry and (parses or any(isinstance(n, stubs.Definition) for n in nodes)):
        return Extraction("", module.text, module.text, "missing_entry_point")
    cut = block.last and _stops_short(block.text)
    return Extraction("", block.text, block.text, "truncated" if cut else "syntax_error")


def _stops_short(text: str) -> bool:
    """Whether the text is sound up to an unfinished last line or an open docstring."""
    head = text.rpartition("\n")[0]
    endings = ("", f"\n{' ' * 64}pass", '"""', "'''", ")", "]", "}")
    return any(
        stubs.parse(opening + head + ending) for opening in ("", "def _():\n") for ending in endings
    )


def _body(written: Salvaged, entry_point: str | None, default: str) -> str:
    entry = candidates.definition(written.tree.body, entry_point)
    if not entry:
        return default
    statements = entry.body[1:] if stubs.is_text(entry.body[0]) else entry.body
    if not statements:
        return ""
    lines = written.text.split("\n")
    start = stubs.first_line(statements[0]) - 1
    first = lines[start].encode()
    if start + 1 == statements[0].lineno and first[: statements[0].col_offset].strip():
        return first[statements[0].col_offset :].decode()  # on the line of the signature
    while lines[start - 1].lstrip()[:1] in ("", "#"):
        start -= 1
    return textwrap.dedent("\n".join(lines[start : stubs.last_line(entry)])).strip("\n")
