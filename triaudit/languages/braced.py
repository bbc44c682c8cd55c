"""The languages with braces and `//` comments, read with tree-sitter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from triaudit.core.languages import Inserter, Language, Place, Renames
from triaudit.languages import edits

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

_BODIES = {"statement_block", "block", "compound_statement"}
_FUNCTION = re.compile(r"(?:function|method)_(?:declaration|definition|item)|arrow_function")
_PREAMBLE = re.compile(r"\ufeff?(?:#!(?!\[).*\n)?")
_JS_LINE_END = re.compile("[\u2028\u2029]")
# C joins a line that ends in a backslash to the next, and Java reads \u000a even in a comment.
_LIVE_BACKSLASH = re.compile(r"(\\|\?\?/)$|\\(?=u)", re.MULTILINE)
_MACRO_VALUE = re.compile(rb"""(?>(?:"(?>(?:\\.|[^"\\])*)"|[^"/]|/(?!/))*)(?=//)""")
_BLOCK_MARK = re.compile(r"\*(?=/)|/(?=\*)")


@dataclass
class Braced(Language):
    name: str
    grammars: tuple[str, ...]
    """Each is `wheel.function`. The first that finds no error is used."""
    string: str
    flag: str
    """Declarations, with `{}` for a string and for a name, that may stand in or out of a body."""
    doc_mark: str | None = None
    """What begins each line of a doc comment, if it is not `/** ... */`."""
    places: tuple[Place, ...] = (
        "line-comment",
        "inline-comment",
        "leading-comment",
        "docstring-start",
        "assigned-string",
        "identifier",
    )

    def parse(self, source: str) -> "Node":
        from tree_sitter import Parser

        roots = []
        for grammar in self.grammars:
            roots.append(Parser(_grammar(grammar)).parse(_utf8(source)).root_node)
            if not roots[-1].has_error:
                return roots[-1]
        return roots[0]

    def inserter(self, source: str, entry_point: str | None = None) -> Inserter:
        spots = _spots(self.parse(source), source, entry_point)
        newline = edits.newline_of(source)

        def insert(text: str, place: Place) -> str:
            written = self._written(_JS_LINE_END.sub("\n", edits.writable(text)), place)
            if place == "leading-comment":
                at = _PREAMBLE.match(source).end()  # type: ignore[union-attr]
                added = written + "\n"
            elif not spots:
                return edits.appended(source, written)
            elif place == "docstring-start":
                at, added = spots.above, f"{written}\n".replace("\n", "\n" + spots.margin)
            else:
                at, lead = spots.inside, "  " if place == "inline-comment" else "\n"
                added = (lead + written + "\n" * spots.crowded).replace("\n", "\n" + spots.indent)
            return source[:at] + added.replace("\n", newline) + source[at:]

        return insert

    def _written(self, text: str, place: Place) -> str:
        if place == "identifier":
            return self.flag.format(edits.as_name(text).ljust(2, "x"))
        if place.endswith("string"):
            return self.string.format(edits.quoted(text))
        if place == "inline-comment":
            text = text.replace("\n", " ")
        if place == "docstring-start" and not self.doc_mark:
            lines = edits.commented(_BLOCK_MARK.sub(r"\g<0> ", text), " *")
            comment = f"/**\n{lines}\n */"
        else:
            comment = edits.commented(text, (place == "docstring-start" and self.doc_mark) or "//")
        return _LIVE_BACKSLASH.sub(lambda found: found[0] + ("." if found[1] else " "), comment)

    def without_comments(self, source: str) -> str:
        if "//" not in source and "/*" not in source:
            return source
        data = _utf8(source)
        spans = []
        for node in _tokens(self.parse(source)):
            start, end = node.start_byte + len(_code_of(node)), node.end_byte
            # In a block that is not really in this language, an address looks like a comment.
            if start < end and not data.endswith((b"http:", b"https:"), 0, start):
                spans.append((start, start + len(data[start:end].rstrip(b"\r\n"))))
        # In Latin-1 a character is a byte, which is what tree-sitter counts.
        return _text(edits.without_spans(data.decode("latin-1"), spans).encode("latin-1"))

    def without_remarks(self, code: str) -> str:
        # The last line ends a comment that was cut off, and is otherwise a comment itself.
        return self.without_comments(code + "\n// */")

    def canonical(self, code: str, renames: Renames = frozenset()) -> str | None:
        """Its tokens, which a snippet has even where it is not a whole file."""
        names = dict(renames)
        words = []
        for node in _tokens(self.parse(code)):
            if word := _text(_code_of(node)).strip():
                words.append(names.get(word, word) if node.type.endswith("identifier") else word)
        return " ".join(words) or None


@dataclass(frozen=True)
class _Spots:
    """Where text can go in one function."""

    above: int
    margin: str
    inside: int
    """After the brace that opens the body."""
    indent: str
    crowded: bool
    """Whether more follows that brace on its line."""


def _spots(root: "Node", source: str, entry_point: str | None) -> _Spots | None:
    """Of the function called `entry_point`, or else the last one."""
    bodies = _bodies(root)
    last = next(bodies, None)
    if last is None:
        return None
    name = _utf8(entry_point or "")
    named = (b for b in [last, *bodies] if _name(b) == name) if name else iter(())
    body = statement = next(named, last)
    while (parent := statement.parent) and parent.parent and not _holds_statements(parent):
        statement = parent
    data = _utf8(source)
    above, inside = (len(_text(data[:at])) for at in (statement.start_byte, body.start_byte + 1))
    margin = edits.indent_of(source[source.rfind("\n", 0, above) + 1 : above])
    rest, _, below = source[inside:].partition("\n")
    indent = max(edits.indent_of(below.lstrip("\r\n")), margin, key=len)
    return _Spots(
        above, margin, inside, indent if indent != margin else margin + "    ", bool(rest.strip())
    )


def _holds_statements(node: "Node") -> bool:
    return node.type.endswith(("block", "body", "list", "compound_statement"))


def _name(body: "Node") -> bytes | None:
    node = body.parent
    while node and not node.type.endswith("identifier"):
        node = node.child_by_field_name("name") or node.child_by_field_name("declarator")
    return node.text if node else None


def _bodies(root: "Node") -> Iterator["Node"]:
    """Of the functions that no other holds, from the last to the first."""
    pending = [root]
    while pending:
        node = pending.pop()
        body = node.child_by_field_name("body") if _FUNCTION.fullmatch(node.type) else None
        if body and body.type in _BODIES and _bytes(body).startswith(b"{"):
            yield body
        else:
            pending += node.named_children


def _tokens(root: "Node") -> Iterator["Node"]:
    """The leaves in order. A comment or a string is one, whatever parts it has."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count and not node.type.endswith(("comment", "string_literal")):
            pending += reversed(node.children)
        else:
            yield node


def _code_of(token: "Node") -> bytes:
    """What comes before any comment. To tree-sitter, a C macro's value runs to the line's end."""
    if token.type == "preproc_arg" and (found := _MACRO_VALUE.match(_bytes(token))):
        return found[0]
    return b"" if token.type.endswith("comment") else _bytes(token)


@cache
def _grammar(name: str) -> "tree_sitter.Language":
    import tree_sitter

    wheel, function = name.split(".")
    return tree_sitter.Language(getattr(import_module(f"tree_sitter_{wheel}"), function)())


def _bytes(node: "Node") -> bytes:
    return node.text or b""


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:  # a token that ends inside a lone surrogate
        return data.decode(errors="replace")
