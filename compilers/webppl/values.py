"""JavaScript's values, their conversions, and how they are printed.

`undefined` is None, an array is a tuple and an object is a `Record` with text keys. A whole number may be an int or a
float, and the two behave alike.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable

from ..core.graph.frames import Closure
from ..core.graph.structures import Record, check_length
from ..core.graph.values import NUMBERS, Fault, Primitive, Value
from ..core.scripts.javascript import DECIMAL, SAFE_INTEGER, by_position, number_text, tidy

NULL: Value = type("Null", (), {"__repr__": lambda _: "null", "__bool__": lambda _: False})()
FUNCTIONS = (Closure, Primitive)

_RADIX = r"0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)"


class Tensor(Record):
    """Has the fields `dims`, `length` and `data`, the last in row-major order."""

    __slots__ = ()


class Sketch(Record):
    """An object that has more fields in WebPPL. Reading one of those is refused, where a `Record` gives undefined."""

    __slots__ = ()


class Composite(Sketch):
    """A distribution that the prelude builds from others. Its fields include the functions `sample` and `score`."""

    __slots__ = ()


def is_index(key: str) -> bool:
    return key.isdigit() and key.isascii() and (key[0] != "0" or key == "0") and len(key) < 10


def make_object(pairs: Iterable[tuple[str, Value]]) -> Record:
    """As in JavaScript, keys that are indices come first and in order."""
    fields = dict(pairs)
    if indices := sorted(filter(is_index, fields), key=int):
        fields = dict.fromkeys(indices) | fields
    return Record(fields)


def is_nullish(value: Value) -> bool:
    return value is None or value is NULL


def to_number(value: Value) -> int | float:
    if type(value) in NUMBERS:
        return value
    if type(value) is bool or value is NULL:
        return int(value is True)
    if type(value) is not str and type(value) is not tuple:
        return math.nan
    text = to_text(value).strip()
    if re.fullmatch(_RADIX, text):
        return tidy(int(text, 0))
    return tidy(float(text or 0)) if not text or re.fullmatch(DECIMAL, text) else math.nan


def to_integer(value: Value, default: int = 0) -> int:
    """For a position or a count: cut toward zero, with `default` for undefined."""
    if type(value) is int:
        return value
    if value is None:
        return default
    number = to_number(value)
    return int(max(-SAFE_INTEGER, min(number, SAFE_INTEGER))) if number == number else 0


def to_text(value: Value) -> str:
    kind = type(value)
    if kind is str:
        return value
    if kind is bool:
        return "true" if value else "false"
    if kind in NUMBERS:
        return number_text(value)
    if kind is tuple:
        return joined(value)
    if is_nullish(value):
        return "undefined" if value is None else "null"
    return "[Function]" if kind in FUNCTIONS else "[object Object]" if isinstance(value, Record) else "[Distribution]"


def joined(items: tuple[Value, ...], separator: Value = None) -> str:
    glue = "," if separator is None else to_text(separator)
    texts = ["" if is_nullish(item) else to_text(item) for item in items]
    check_length(sum(map(len, texts)) + len(glue) * len(texts))
    return glue.join(texts)


def to_json(value: Value, *, infinities: bool = False, indent: str = "", margin: str = "\n") -> str | None:
    """As `JSON.stringify`. WebPPL's own serialisation keeps `infinities`, as strings."""
    kind = type(value)
    if kind is str:
        return json.dumps(value, ensure_ascii=False)
    if kind in NUMBERS and not math.isfinite(value):
        return f'"{number_text(value)}"' if infinities and value == value else "null"
    if value is None or kind in FUNCTIONS:
        return None
    if kind is not tuple and not isinstance(value, Record):
        return to_text(value) if kind in NUMBERS or kind is bool or value is NULL else f'"{to_text(value)}"'
    value = _as_printed(value)
    inner = margin + indent if indent else ""
    parts = value if kind is tuple else value.parts
    texts = [to_json(part, infinities=infinities, indent=indent, margin=inner) for part in parts]
    if kind is tuple:
        (start, end), items = "[]", [text or "null" for text in texts]
    else:
        pairs = zip(value.fields, texts, strict=True)
        (start, end), items = "{}", [f"{to_json(key)}:{' ' * bool(indent)}{text}" for key, text in pairs if text]
    return f"{start}{inner}{f',{inner}'.join(items)}{margin if indent else ''}{end}" if items else start + end


def _as_printed(value: Value) -> Value:
    """A tensor's elements are a typed array, which JSON takes for an object."""
    if type(value) is Tensor:
        return Record({**value.fields, "data": Record(dict(entries(value.fields["data"])))})
    return value


def entries(value: Value) -> tuple[tuple[str, Value], ...]:
    """The keys and values of an object, an array or a string. Other values have none."""
    if isinstance(value, Record):
        return tuple(value.fields.items())
    if type(value) not in (tuple, str):
        return ()
    return tuple([(str(index), part) for index, part in enumerate(by_position(value))])


def show(value: Value) -> str:
    """Strings bare, and structures as compact JSON."""
    if type(value) is tuple or isinstance(value, Record):
        return to_json(value, infinities=True) or ""
    return to_text(value)


def as_data(value: Value) -> Value:
    """A printed value as JSON data."""
    if type(value) is tuple:
        return list(map(as_data, value))
    if isinstance(value, Record):
        return {key: as_data(part) for key, part in _as_printed(value).fields.items()}
    if type(value) in NUMBERS and math.isfinite(value):
        return tidy(value)
    return value if type(value) is bool else None if value is NULL else to_text(value)


def array_of(value: Value, user: str) -> tuple[Value, ...]:
    """The elements of an argument that must be an array. A string serves as its characters."""
    if type(value) is tuple:
        return value
    if type(value) is str:
        return tuple(by_position(value))
    raise Fault(f"{user} needs an array, not {kind_of(value)}")


def kind_of(value: Value) -> str:
    if is_nullish(value):
        return to_text(value)
    names = {str: "a string", bool: "a truth value", tuple: "an array", Record: "an object", Tensor: "a tensor"}
    if type(value) in FUNCTIONS:
        return "a function"
    return names.get(type(value), "a number" if type(value) in NUMBERS else "this kind of value")
