"""Terms as text, spelled as ProbLog spells them. These are the names of the nodes."""

from __future__ import annotations

import re

from bnkit.errors import LimitError

from .operators import INFIX, PREFIX
from .terms import CONS, NIL, Arguments, Struct, Term, Var, elements, has_functor

MAX_PIECES = 1_000_000
"""Terms share their parts, so the text of a small one can be exponentially long."""

_PLAIN = re.compile(r'[^\W\d_]\w*|\[\]|".*"', re.DOTALL)
_SPACED = {",": ", ", ";": "; ", ":-": " :- "}


def show(term: Term) -> str:
    if type(term) is not Struct:
        return _simple(term)
    if (
        term.name.isalnum()
        and term.name not in INFIX
        and term.name not in PREFIX
        and Struct not in map(type, term.args)
    ):
        return f"{_simple(term.name)}({','.join(map(_simple, term.args))})"
    pieces: list[str] = []
    pending: list[str | tuple[Term, int]] = [(term, 1200)]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif type(item[0]) is Struct:
            pending += reversed(_layout(*item))
        else:
            pieces.append(_simple(item[0]))
        if len(pieces) > MAX_PIECES:
            raise LimitError(f"a term is too long to print: it has over {MAX_PIECES:,} parts")
    return "".join(pieces)


def show_atom(name: str, args: Arguments) -> str:
    return show(Struct(name, args) if args else name)


def quote(term: Term) -> str:
    """A term for a message."""
    return shortened(show(term))


def shortened(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def _simple(term: Term) -> str:
    if type(term) is str:
        if _PLAIN.fullmatch(term) and not term[0].isupper():
            return term
        return "'" + term.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
    return term.name if type(term) is Var else repr(term)


def _layout(term: Struct, room: int) -> list[str | tuple[Term, int]]:
    """Text and subterms, each with the highest priority that it may have without brackets."""
    name, args = term.name, term.args
    parts: list[str | tuple[Term, int]]
    if has_functor(term, CONS, 2):
        items, tail = elements(term, {})
        parts = [] if tail == NIL else [" | ", (tail, 999)]
        return ["[", *_separated(items, ", "), *parts, "]"]
    if len(args) == 2 and (operator := INFIX.get(name)):
        between = f" {name} " if name.isalpha() else _SPACED.get(name, name)
        parts = [(args[0], operator.left), between, (args[1], operator.right)]
    elif len(args) == 1 and (operator := PREFIX.get(name)) and not name.isalpha():
        parts = [name, (args[0], operator.right)]
    else:
        return [_simple(name), "(", *_separated(list(args), ","), ")"]
    is_bracketed = room != operator.priority if name == "," else operator.priority > room
    return ["(", *parts, ")"] if is_bracketed else parts


def _separated(items: list[Term], separator: str) -> list[str | tuple[Term, int]]:
    return [part for item in items for part in (separator, (item, 1100))][1:]
