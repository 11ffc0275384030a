"""Which `enumeration-query` forms have their lists taken apart. Ordering the others would be wasted work."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .queries import BuiltinCalled
from .reader import Form, Group, Symbol, head_of

_SHOWS = ("barplot", "display", "multiviz")
_MOST_CALLS = 3
"""Functions that return functions are followed this far, which keeps the analysis finite."""


class _Origin(NamedTuple):
    """A value that gives the lists of the query at `at`, once it has been called so many times."""

    at: int
    calls: int = 0


def read_by_position(forms: Sequence[Form], builtin_called: BuiltinCalled) -> set[int]:
    """The offsets of the queries whose lists may be used for more than showing them or drawing from them.

    All variables of one name count as one, and any use that is not understood counts as reading.
    """
    read: set[int] = set()
    held: defaultdict[str, set[_Origin]] = defaultdict(set)

    def escape(parts: Sequence[Form]) -> None:
        read.update(origin.at for part in parts for origin in origins(part))

    def last(body: Sequence[Form]) -> set[_Origin]:
        return [set(), *map(origins, body)][-1]

    def function(body: Sequence[Form]) -> set[_Origin]:
        found = last(body)
        read.update(origin.at for origin in found if origin.calls == _MOST_CALLS)
        return {_Origin(at, calls + 1) for at, calls in found if calls < _MOST_CALLS}

    def origins(form: Form) -> set[_Origin]:
        if type(form) is Symbol:
            return set(held[form.name])
        if type(form) is not Group or not form.items:
            return set()
        head, builtin, parts = head_of(form), builtin_called(form), form.items[1:]
        first = parts[0] if parts else None
        if head == "define" and type(first) is Symbol:
            held[first.name].update(last(parts[1:]))
        elif head == "define" and type(first) is Group:
            held[head_of(first)].update(function(parts[1:]))
        elif head == "lambda":
            return function(parts[1:])
        elif head in ("let", "let*", "letrec") and type(first) is Group:
            for binding in first.items:
                held[head_of(binding)].update(last(binding.items[1:]) if type(binding) is Group else ())
            return last(parts[1:])
        elif head == "if":
            escape(parts[:1])
            return set().union(*map(origins, parts[1:]))
        elif builtin in ("mem", "begin"):
            return last(parts)
        elif builtin in _SHOWS or _is_draw(builtin, parts):
            last(parts if builtin != "multinomial" else ())
        else:
            escape(parts)
            called = origins(form.items[0])
            read.update(origin.at for origin in called if not origin.calls)
            own = {_Origin(form.at)} if head == "enumeration-query" else set()
            return own | {_Origin(at, calls - 1) for at, calls in called if calls}
        return set()

    known = -1
    while known < (known := sum(map(len, held.values()))):
        last(forms)
    if read:
        # A query that is read may draw from lists that a variable holds, and then inherits their order.
        read.update(origin.at for origins in held.values() for origin in origins if not origin.calls)
    return read


def _is_draw(builtin: str, parts: Sequence[Form]) -> bool:
    """`(apply multinomial lists)` or `(multinomial (first lists) (second lists))`."""
    match builtin, parts:
        case "apply", (Symbol("multinomial"), _):
            return True
        case "multinomial", (Group((Symbol("first"), Symbol(one))), Group((Symbol("second"), Symbol(other)))):
            return one == other
    return False
