"""Python's values as the core's, and known ones as Python's own again.

A list is an `Array`, a dict a `Dict` and a set a `Set`. Those are immutable, so one that the program could change lives
in a `Cell`, as its variable `ITEMS`. Instances and classes are cells too, with a variable for each attribute.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from operator import is_
from types import NoneType

from ...core.graph.frames import Cell
from ...core.graph.structures import Array, Record, check_length, with_members
from ...core.graph.values import (
    PLAIN,
    Choice,
    Compound,
    Draw,
    Fault,
    Random,
    Real,
    Value,
    is_structure,
    objects_in,
    parts_of,
    settle,
)

ITEMS, CLASS, ANCESTORS = " items", "__class__", " ancestors"
URN = " urn"
"""A shuffled list draws its elements as they are looked at. This has those that are left: see `random.shuffle`."""


@dataclass(frozen=True, repr=False)
class Label:
    """What has no value but its text, such as an enum's member in an answer."""

    text: str

    def __repr__(self) -> str:
        return self.text


UNSET = Label("unset")
"""What a variable or an attribute holds on the runs that have not assigned it."""


@dataclass(frozen=True)
class Module:
    path: str


class Keys:
    """The keys of a dict or a set, in order, as one atom. A set of random elements is then one random value.

    A back end must be able to find every cell, so keys that hold any stay a tuple: see `keys_of`.
    """

    __slots__ = ("_hash", "_items", "positions")

    def __init__(self, items: tuple[Value, ...]) -> None:
        self._items = items
        self.positions = {native(item): position for position, item in enumerate(items)}
        self._hash = hash(tuple(self.positions))

    def __iter__(self) -> Iterator[Value]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, position: int) -> Value:
        return self._items[position]

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Keys and list(self.positions) == list(other.positions)

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self.positions))}}}" if self._items else "set()"


def keys_of(items: Iterable[Value]) -> Keys | tuple[Value, ...]:
    return items if any(map(_holds_instance, items := tuple(items))) else Keys(items)


def _holds_instance(value: Value) -> bool:
    if type(value) is Named:
        return _holds_instance(value.items)
    return type(value) is Cell or (is_structure(value) and any(map(_holds_instance, parts_of(value))))


class Tagged(Compound):
    """A structure whose `tag` is part of its shape."""

    __slots__ = ("_parts", "tag")

    def __init__(self, tag: Value, *parts: Value) -> None:
        self.tag, self._parts = tag, parts

    @property
    def shape(self) -> Hashable:
        return self.tag, len(self._parts)

    @property
    def parts(self) -> tuple[Value, ...]:
        return self._parts

    def with_parts(self, parts: tuple[Value, ...]) -> Value:
        return type(self)(self.tag, *parts)


WORD = 52
"""The bits that a table of integers has for each of its entries."""


class Bits(Tagged):
    """The keys of a set of small whole numbers, as words with a bit for each. Known ones can be listed like `Keys`."""

    __slots__ = ()

    def __iter__(self) -> Iterator[int]:
        words = [(place * WORD, word) for place, word in enumerate(self._parts) if word]
        return iter({start + bit for start, word in words for bit in range(word.bit_length()) if word >> bit & 1})

    def __getitem__(self, position: int) -> int:
        return tuple(self)[position]


class Set(Tagged):
    """The tag is "set" or "frozenset"."""

    __slots__ = ()
    keys = property(lambda self: self._parts[0])


class Dict(Tagged):
    """The tag is "dict", "Counter" or "defaultdict". `values` is an `Array`, and `default` makes a missing one."""

    __slots__ = ()
    keys = property(lambda self: self._parts[0])
    values = property(lambda self: self._parts[1])
    default = property(lambda self: self._parts[2])

    @property
    def shape(self) -> Hashable:
        return self.tag, len(self.values)

    def with_members(self, earlier: Value, change: Callable[[str, Value, Value], Value]) -> Dict:
        if type(self.keys) is not Keys:
            return self
        values = [change(f"[{show(key)}]", value, None) for key, value in zip(self.keys, self.values, strict=True)]
        return self if all(map(is_, values, self.values)) else Dict(self.tag, self.keys, Array(values), self.default)


class Named(Tagged):
    """An instance that cannot change, and so needs no cell: its class, and then its fields.

    The tag has its kind, its class's name and its fields' names. The kind is "tuple" for a named tuple, "record" for a
    frozen dataclass, and "member" or "value" for a member of an enum, as it equals only itself or also its value.
    """

    __slots__ = ()
    kind = property(lambda self: self.tag[0])
    fields = property(lambda self: self.tag[2])
    owner = property(lambda self: self._parts[0])
    items = property(lambda self: self._parts[1:])

    def with_members(self, earlier: Value, change: Callable[[str, Value, Value], Value]) -> Named:
        record = Record(dict(zip(self.fields, self.items, strict=True)))
        changed = with_members(record, None, change)
        return self if changed is record else Named(self.tag, self.owner, *changed.parts)


class View(Tagged):
    """Elements that are worked out from other iterables when they are asked for. The tag says how, as "zip"."""

    __slots__ = ()


class Wrapped(Tagged):
    """A function with more to it. The tag is "bound", "property", "staticmethod", "classmethod" or "super"."""

    __slots__ = ()


class Function(Tagged):
    """A closure and the defaults of its parameters, with UNSET for those that have none. The tag is its `Signature`."""

    __slots__ = ()


@dataclass(frozen=True)
class Signature:
    """The closure takes `names`, and then `*args` and `**kwargs` if it has them."""

    names: tuple[str, ...]
    positional: int
    has_rest: bool
    has_keywords: bool


@dataclass(frozen=True)
class Builtin:
    """One of Python's own functions, which is safe to run on known values. One that `shows` turns them into text."""

    name: str
    function: Callable[..., object]
    shows: bool = False


EMPTY_KEYS = Keys(())


def atoms_of(value: Value) -> set[Value] | None:
    """The objects that a random value can be; None if it is any other value, or is a number or a truth."""
    while type(value) is Draw and value.outcome is not None:
        value = value.outcome
    table = value.table if type(value) is Random else value.values if type(value) is Draw else None
    return set(table.ravel().tolist()) if table is not None and table.dtype.kind == "O" else None


def is_scalar(value: Value) -> bool:
    """Whether it is a number, a truth, a string or None on every run."""
    if type(value) in PLAIN:
        return True
    if type(value) is Random or type(value) is Draw:
        return PLAIN.issuperset(map(type, atoms_of(value) or ()))
    return isinstance(value, Real)


def is_mixed(value: Value) -> bool:
    """Whether chance decides which object it is, or what shape it has."""
    return type(value) is Choice or (type(value) in (Random, Draw) and not is_scalar(value))


def is_instance(value: Value) -> bool:
    return type(value) is Named or (type(value) is Cell and CLASS in value.variables)


def is_class(value: Value) -> bool:
    return type(value) is Cell and ANCESTORS in value.variables


def is_shuffled(value: Value) -> bool:
    """Whether it is a list that has elements yet to be drawn on some runs, so that its `contents` are not all."""
    return type(value) is Cell and value.variables.get(URN) is not None


def contents(value: Value) -> Value:
    """What a list, a dict or a set holds now. Any other value is its own contents."""
    return value.variables.get(ITEMS, value) if type(value) is Cell else value


_KINDS = {Array: "list", tuple: "tuple", range: "range", NoneType: "NoneType", Module: "module", Label: "unset"}
_KINDS |= {bool: "bool", int: "int", float: "float", str: "str"}


def kind_of(value: Value) -> str | None:
    """The name of the type of a value that is not mixed; None for a scalar whose type is a matter of chance."""
    if type(value) in _KINDS:
        return _KINDS[type(value)]
    if is_instance(value):
        return str(value.tag[1] if type(value) is Named else value.variables[CLASS].variables["__name__"])
    if is_class(value):
        return "type"
    if type(value := settle(contents(value))) is Choice:
        # A graph can also list options that no run takes, such as the None that a variable held earlier.
        return kind_of(max(value.options, key=lambda option: type(option) in (Array, Dict, Set)))
    if type(value) is Random:
        kinds = {type(atom).__name__ for atom in atoms_of(value) or value.table.ravel()[:1].tolist()}
        return kinds.pop() if len(kinds) == 1 else None
    if type(value) in (Dict, Set, View):
        return str(value.tag)
    if isinstance(value, Real):
        return "float"
    return "iterator" if type(value) is Cell else _KINDS.get(type(value), "function")


def described(value: Value) -> str:
    kind = kind_of(value) or "number"
    return "None" if value is None else f"{'an' if kind[0].lower() in 'aeiou' else 'a'} {kind}"


class _Opaque:
    """A value of the program among Python's own. It hashes and compares as its `key`."""

    __slots__ = ("key", "value")

    def __init__(self, value: Value, key: Value) -> None:
        self.value, self.key = value, key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return bool(self.key == (other.key if type(other) is _Opaque else other))

    def __lt__(self, other: object) -> bool:
        return bool(self.key < (other.key if type(other) is _Opaque else other))

    def __gt__(self, other: object) -> bool:
        return bool(self.key > (other.key if type(other) is _Opaque else other))

    def __repr__(self) -> str:
        if type(value := self.value) is not Named:
            return f"<{kind_of(value)}>"
        fields = ", ".join(f"{name}={native(item)!r}" for name, item in zip(value.fields, value.items, strict=True))
        return f"{value.tag[1]}({fields})"


def native(value: Value) -> Value:
    """A known value as Python's own functions take it."""
    kind = type(value)
    if kind in PLAIN:
        return value
    if kind is tuple or kind is Array:
        items = value if PLAIN.issuperset(map(type, value)) else map(native, value)
        return tuple(items) if kind is tuple else list(items)
    if kind is Dict:
        found = dict(zip(map(native, value.keys), map(native, value.values), strict=True))
        return Counter(found) if value.tag == "Counter" else found
    if kind is Set:
        return (set if value.tag == "set" else frozenset)(map(native, value.keys))
    if kind is Named and not (value.owner and inherited(value.owner, "__eq__") is not UNSET):
        items = native(value.items)
        return _Opaque(
            value, items if value.kind == "tuple" else items[1] if value.kind == "value" else (value.tag, items)
        )
    if kind is Named or (is_instance(value) and inherited(value.variables[CLASS], "__eq__") is not UNSET):
        raise Fault(f"{described(value)} has an __eq__, which bnkit cannot use here; use a tuple or a frozen dataclass")
    if kind is Cell and ITEMS in value.variables and not is_class(value):
        raise Fault(f"{described(value)} can change, so it cannot be a key or an element of a set")
    return value if kind in (range, Label, Keys) else _Opaque(value, value)


def inherited(owner: Cell, name: str, *, after: Cell | None = None) -> Value:
    """A class's attribute, or else that of its nearest ancestor that has one, or UNSET."""
    line = (owner, *owner.variables[ANCESTORS])
    for each in line[line.index(after) + 1 :] if after else line:
        if name in each.variables:
            return each.variables[name]
    return UNSET


def from_native(value: Value) -> Value:
    kind = type(value)
    if kind is tuple or kind is list:
        return (Array if kind is list else tuple)(map(from_native, value))
    if kind is set or kind is frozenset:
        return Set(kind.__name__, in_set_order(value))
    if kind is str:
        check_length(len(value))
    return value.value if kind is _Opaque else value


def in_set_order(elements: Iterable[Value]) -> Keys | tuple[Value, ...]:
    """Equal sets must have equal keys. Python lists small whole numbers in order, and leaves any other order open."""
    found = list(elements)
    if {int, float, bool}.issuperset(map(type, found)):
        return Keys(tuple(set(sorted(found))))  # noqa: C414  # The order of a set depends on how it was filled.
    return keys_of(map(from_native, sorted(found, key=repr)))


def show(value: Value) -> str:
    """Messages show any value, but answers only those that hold no cell."""
    has_cells = any(type(each) is Cell for each in objects_in(value))
    return described(value) if has_cells else str(native(value))


def class_of(instance: Value) -> Cell:
    owner: Cell = instance.owner if type(instance) is Named else instance.variables[CLASS]
    return owner


def special(value: Value, name: str) -> Wrapped | None:
    """An instance's method such as `__len__`, if its class has one."""
    if not is_instance(value) or (method := inherited(class_of(value), name)) is UNSET:
        return None
    return Wrapped("bound", method, value)
