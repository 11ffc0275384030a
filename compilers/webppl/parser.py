"""Reading JavaScript with tree-sitter: the tree, its positions, its literals and its syntax errors."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from bnkit.errors import BnkitError
from bnkit.source import Source

from ..core.scripts.javascript import tidy

_CLOSERS = {"(": ")", "[": "]", "{": "}", "${": "}"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_ESCAPE = r"(?s)\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))"

FUNCTION_NODES = ("function_expression", "function_declaration", "arrow_function", "method_definition")


class Tree:
    """A parsed text. tree-sitter counts bytes, and everything else counts characters."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._bytes = source.text.encode(errors="replace")
        self._continuations = [match.start() for match in re.finditer(rb"[\x80-\xbf]", self._bytes)]
        # The grammar inserts no semicolon before a no-break space. Strings keep theirs, as `text` reads the original.
        spaced = self._bytes.replace("\xa0".encode(), b"  ")
        self.root = Parser(Language(tree_sitter_javascript.language())).parse(spaced).root_node
        if self.root.has_error:
            raise self._syntax_error()

    def offset(self, node: Node) -> int:
        return node.start_byte - bisect_left(self._continuations, node.start_byte)

    def text(self, node: Node) -> str:
        return self._bytes[node.start_byte : node.end_byte].decode()

    def error(self, node: Node, message: str, kind: type[BnkitError] = BnkitError) -> BnkitError:
        return kind(message, self.source.at(self.offset(node)))

    def typographic_quote(self, token: Node) -> BnkitError | None:
        """The grammar takes these for letters."""
        if token.type in ("identifier", "ERROR") and (text := self.text(token)).startswith(tuple("‘’“”")):
            return self.error(token, f"{text[0]} is a typographic quote; strings need ' or \"")
        return None

    def _syntax_error(self) -> BnkitError:
        node = self.root
        while inner := next((child for child in node.children if child.has_error or child.is_error), None):
            node = inner
        tokens = list(leaves(self.root))
        # Recovery can give up a long way from the cause, so causes that the tokens show come first.
        for token, following in zip(tokens, [*tokens[1:], None], strict=True):
            if token.type == "..." and (following is None or following.start_point[0] > token.start_point[0]):
                return self.error(token, "'...' stands where an expression is needed: fill in this part")
            if typographic := self.typographic_quote(token):
                return typographic
        for token in leaves(node):
            if token.type in ("'", '"') and token.parent == node:
                return self.error(token, "this string is not closed on its line")
        if unbalanced := self._unbalanced(tokens):
            return unbalanced
        if node.is_missing:
            return self.error(node, f"expected {'an expression' if node.is_named else repr(node.type)}")
        culprit = node if node.start_point[0] == node.end_point[0] else list(leaves(node))[-1]
        return self.error(culprit, f"syntax error at {self.text(culprit)[:30]!r}")

    def _unbalanced(self, tokens: list[Node]) -> BnkitError | None:
        opened: list[Node] = []
        for token in tokens:
            if token.type in _CLOSERS:
                opened.append(token)
            elif token.type in _CLOSERS.values():
                if not opened:
                    return self.error(token, f"this '{token.type}' closes nothing")
                if _CLOSERS[(last := opened.pop()).type] != token.type:
                    found = f"'{token.type}' on line {token.start_point[0] + 1}"
                    return self.error(last, f"this '{last.type}' is not closed before the {found}")
        return self.error(opened[-1], f"this '{opened[-1].type}' is never closed") if opened else None


def descendants(node: Node) -> Iterator[Node]:
    """A node and all inside it, in the order of the text."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def leaves(node: Node) -> Iterator[Node]:
    return (each for each in descendants(node) if not each.child_count and not each.is_missing)


def parts(node: Node) -> list[Node]:
    """The children that are neither punctuation nor comments."""
    return [child for child in node.named_children if not child.is_extra]


def field(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    assert child is not None
    return child


def parameters_of(function: Node) -> list[Node]:
    listed = function.child_by_field_name("parameters")
    return parts(listed) if listed else [field(function, "parameter")]


def number_value(text: str) -> int | float:
    if re.fullmatch("0[0-7]+", text):
        return tidy(int(text, 8))
    return tidy(int(text, 0) if text[:2].lower() in ("0x", "0o", "0b") else float(text))


def unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2] or match[3]
        return chr(int(code, 16)) if code else _ESCAPES.get(match[4], match[4])

    if "\\" not in text:
        return text
    # Two escapes may be the halves of one character.
    return re.sub(_ESCAPE, character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
