"""How a loop goes through a value.

A loop has an iterable from `iterate` and a count. It asks if there is `more` at that count, and then for the `item`.
Only an iterator has state of its own, so a loop over anything else adds one integer to the state of a run.
"""

from __future__ import annotations

from ...core.evaluation.machine import Machine
from ...core.evaluation.tasks import Task
from ...core.graph.frames import Cell
from ...core.graph.structures import ELEMENT, Array, check_length
from ...core.graph.values import Fault, Primitive, Value
from ...core.library import operators as core
from .cells import call_with, helper, intrinsic, new
from .containers import AT, SEQUENCES, length
from .operators import SCALAR, plain
from .values import Dict, Set, View, contents, described, is_instance, kind_of, special

_SOURCE, _COUNT, _CURRENT = " source", " count", " current"
"""The variables of an iterator."""


_AS_TUPLE = Primitive("list", tuple)


@intrinsic(1, opens=True)
def elements(machine: Machine, value: Value) -> Task | Value:
    """All the elements of an iterable, as an `Array`."""
    if type(value := plain(value)) in (*SEQUENCES, str, range):
        check_length(len(value))
        return value if type(value) is Array else Array(value)
    if type(value) in (Dict, Set) or kind_of(value) == "str":
        return _spread(machine, value.keys if type(value) in (Dict, Set) else value)
    if type(value) is View and value.tag == "view" and value.parts[1] != "items":
        return machine.apply(values if value.parts[1] == "values" else elements, value.parts[:1])
    if (method := special(value, "__items__")) is not None:
        return _elements_of(machine, call_with(machine, method))
    return helper(machine, "elements", value)


def _elements_of(machine: Machine, items: Task | Value) -> Task:
    return machine.apply(elements, ((yield items),))


def _spread(machine: Machine, items: Value) -> Task:
    return elements.function(machine, items if type(items) is tuple else (yield machine.apply(_AS_TUPLE, (items,))))


@intrinsic(1, opens=True)
def values(machine: Machine, items: Dict) -> Array:
    return items.values


@intrinsic(1, opens=True)
def as_tuple(machine: Machine, items: Array) -> tuple[Value, ...]:
    return tuple(items)


@intrinsic(1, opens=True)
def unpacked(machine: Machine, value: Value, before: int, after: int | None) -> Task:
    """The values for so many targets. Unless `after` is None, a starred one and so many more follow."""
    if type(value) not in SEQUENCES:
        return unpacked.function(machine, (yield machine.apply(elements, (value,))), before, after)
    items = tuple(value)
    if len(items) != before if after is None else len(items) < before + after:
        raise Fault(
            f"{len(items)} values cannot be unpacked into {before if after is None else before + after + 1} names"
        )
    if after is None:
        return items
    return (
        *items[:before],
        new.function(machine, Array(items[before : len(items) - after])),
        *items[len(items) - after :],
    )


@intrinsic(1)
def iterate(machine: Machine, value: Value) -> Task | Value:
    if (method := special(value, "__iter__")) is not None and special(value, "__next__") is None:
        return helper(machine, "iterate_call", method)
    if special(value, "__next__") is not None:
        raise Fault("a class with __next__ is not supported; write __iter__ as a generator, with yield")
    if special(value, "__getitem__") and special(value, "__len__"):
        return View("indexed", value)
    if is_instance(value := plain(value)) or kind_of(value) in ("int", "float", "bool", "NoneType", "function"):
        raise Fault(f"a loop cannot go through {described(value)}")
    return value


@intrinsic(1, opens=True, if_shuffled="helpers.is_within")
def more(machine: Machine, source: Value, count: Value) -> Task | Value:
    if type(source) in SEQUENCES or type(source) is range:
        return count < len(source) if type(count) is int else machine.apply(core.LESS, (count, len(source)))
    if type(source) is View:
        return helper(machine, f"more_{source.tag}", source.parts, count)
    return _advance(machine, source) if type(source) is Cell else _is_within(machine, source, count)


def _is_within(machine: Machine, source: Value, count: Value) -> Task:
    return machine.apply(core.LESS, (count, (yield machine.apply(length, (source,)))))


def _advance(machine: Machine, iterator: Cell) -> Task:
    """An iterator takes its next element when it is asked if it has one."""
    source, count = iterator.variables[_SOURCE], iterator.variables[_COUNT]
    found, current = yield helper(machine, "take", source, count)
    machine.write(iterator, _CURRENT, current)
    machine.write(iterator, _COUNT, (yield machine.apply(SCALAR["add"], (count, found))))
    return found


@intrinsic(1, opens=True, if_shuffled="random.shuffled_item")
def item(machine: Machine, source: Value, count: Value) -> Task | Value:
    if type(source) in SEQUENCES:
        return source[count] if type(count) is int else machine.apply(ELEMENT, (source, count))
    if type(source) is View:
        return helper(machine, f"item_{source.tag}", source.parts, count)
    if type(source) is Cell:
        return source.variables[_CURRENT]
    source = source.keys if type(source) in (Dict, Set) else source
    return machine.apply(ELEMENT if type(source) is tuple else AT, (source, count))


@intrinsic(2, opens=True)
def pairwise(machine: Machine, first: Array, second: Array, function: Value) -> Task:
    """A function's values for the pairs from two lists of one length. A loop would take several times as long."""
    machine.step(machine.at, "loop", len(first) // 4)
    found = []
    for pair in zip(first, second, strict=True):
        found.append((yield call_with(machine, function, *pair)))
    return Array(found)


@intrinsic()
def view(machine: Machine, tag: str, *parts: Value) -> View:
    return View(tag, *parts)


@intrinsic(1)
def iterator(machine: Machine, source: Value) -> Cell:
    if type(source) is Cell and _SOURCE in source.variables:
        return source
    return Cell({_SOURCE: source, _COUNT: 0, _CURRENT: None}, machine.journal, "iterator")


@intrinsic(1)
def unwrapped(machine: Machine, value: Value) -> Value:
    """What a new container or iterator holds, for code that only goes through it once."""
    return value.variables.get(_SOURCE, contents(value)) if type(value) is Cell else value
