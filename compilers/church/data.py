"""Church's values. A list is a tuple, and a symbol is a string, as in WebChurch."""

from __future__ import annotations

from bnkit.model import State

from ..core.graph.frames import Closure
from ..core.graph.tables import EXACT_INTEGERS
from ..core.graph.values import NUMBERS, Compound, Fault, Primitive, Value, is_known
from ..core.scripts.javascript import number_text


class Pair(Compound):
    """A pair whose tail is not a list."""

    __slots__ = ("head", "tail")

    def __init__(self, head: Value, tail: Value) -> None:
        self.head = head
        self.tail = tail

    @property
    def parts(self) -> tuple[Value, ...]:
        return (self.head, self.tail)


def as_number(number: Value) -> Value:
    """Integers are exact as far as JavaScript's are."""
    return float(number) if type(number) is int and abs(number) >= EXACT_INTEGERS else number


def show(value: Value) -> str:
    kind = type(value)
    if kind is str:
        return str(value)
    if kind is bool:
        return "#t" if value else "#f"
    if kind in NUMBERS:
        return number_text(value)
    if kind is tuple:
        return f"({' '.join(map(show, value))})"
    if kind is Pair:
        tail = show(value.tail)
        return f"({show(value.head)} {tail[1:] if type(value.tail) is Pair else f'. {tail})'}"
    if kind is Closure or kind is Primitive:
        name = value.name if kind is Primitive else value.code.name or f"lambda@{value.code.at}"
        return f"#<procedure {name}>"
    return "undefined"


def as_data(value: Value) -> Value:
    return value if type(value) in NUMBERS else show(value)


def from_state(state: State) -> Value:
    if type(state) is str:
        return {"#t": True, "#f": False}.get(state, state)
    return float(state) if type(state) in NUMBERS and type(state) is not int else state  # type: ignore[arg-type]


def wrong(name: str, wanted: str, value: Value) -> Fault:
    text = show(value) if is_known(value) else "a random value"
    return Fault(f"'{name}' needs {wanted}, not {text if len(text) <= 40 else f'{text[:37]}...'}")


def as_list(name: str, value: Value) -> tuple[Value, ...]:
    if type(value) is not tuple:
        raise wrong(name, "a list", value)
    return value
