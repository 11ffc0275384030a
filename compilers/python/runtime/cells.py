"""Making cells and reading through them, and the means by which the other primitives are written."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import GeneratorType
from typing import NoReturn

from ...core.evaluation.lifting import MISUSE
from ...core.evaluation.machine import Machine
from ...core.evaluation.tasks import Task
from ...core.graph.frames import Cell, Closure
from ...core.graph.structures import Array
from ...core.graph.values import PLAIN, Choice, Fault, Primitive, RunEnded, Value, is_structure, parts_of, with_parts
from .values import (
    ITEMS,
    UNSET,
    URN,
    Dict,
    Module,
    Set,
    Wrapped,
    atoms_of,
    contents,
    described,
    is_class,
    is_mixed,
    is_scalar,
    is_shuffled,
    kind_of,
)

Code = Callable[..., "Task | Value"]

LIBRARY = "library"
"""The one builtin of the dialect: a function from a path such as `random.choice` to its value, or to None."""

INTRINSICS: dict[str, Primitive] = {}
"""What the lowering and the prelude are built from. The prelude calls them with an underscore in front."""

_DEFINITE = PLAIN | {tuple, range, Array, Closure, Primitive, Wrapped, Module}
"""The commonest kinds of value that are their own contents, and the same object on every run."""


def intrinsic(definite: int = 0, *, opens: bool = False, if_shuffled: str = "") -> Callable[[Code], Primitive]:
    """Makes a primitive of a function that takes the machine. See `by_object` for the first arguments.

    `if_shuffled` is the path of a function that does the same for a shuffled list, and draws no more than it needs.
    """

    def register(function: Code) -> Primitive:
        name = function.__name__.strip("_")
        code = partial(by_object, function, definite, opens) if definite else function
        code = partial(_unless_shuffled, code, if_shuffled) if if_shuffled else code
        INTRINSICS[name] = Primitive(name, code, controls=True)
        return INTRINSICS[name]

    return register


def _unless_shuffled(function: Code, path: str, machine: Machine, value: Value, *others: Value) -> Task | Value:
    if type(value) in _DEFINITE:
        return function(machine, value, *others)
    if type(value) not in (Cell, Choice) and any(map(is_shuffled, atoms_of(value) or ())):
        return for_each_case(machine, value, partial(_unless_shuffled, function, path, machine), others)
    if is_shuffled(value):
        return machine.apply(library(machine, path), (value, *others))
    return function(machine, value, *others)


def by_object(function: Code, definite: int, opens: bool, machine: Machine, *arguments: Value) -> Task | Value:
    """Call a function for each object or shape that its first `definite` arguments can be.

    If it `opens` them, it gets the contents of a list, a dict or a set in place of the cell.
    """
    for position, value in enumerate(arguments[:definite]):
        if type(value) is Cell and not opens:
            continue
        if type(value) not in _DEFINITE:
            before, after = arguments[:position], arguments[position + 1 :]
            if opens and is_shuffled(value):
                return revealed(machine, value, partial(by_object, function, definite, opens, machine, *arguments))
            if is_mixed(value := contents(value) if opens else value):
                return for_each_case(
                    machine, value, partial(by_object, function, definite, opens, machine, *before), after
                )
            arguments = (*before, value, *after)
    result = function(machine, *arguments)
    return _reporting_misuse(result, arguments[0]) if opens and type(result) is GeneratorType else result


def _reporting_misuse(task: Task, operand: Value) -> Task:
    """A graph also evaluates cases that no run meets, in which a list's place may hold anything."""
    try:
        return (yield task)
    except MISUSE:
        raise Fault(f"this cannot be done with {described(operand)}") from None


def revealed(machine: Machine, shuffled: Cell, then: Callable[[], Task | Value]) -> Task:
    """Draw all that is left of a shuffled list, and go on."""
    yield machine.apply(library(machine, "random.reveal_all"), (shuffled,))
    return machine.apply(_RUN, (then,))


def for_each_case(machine: Machine, value: Value, function: Code, others: Sequence[Value] = ()) -> Task | Value:
    """A fault in one case must end only the runs of that case."""
    return machine.by_cases(value, lambda case: machine.apply(_RUN, (function, case, *others)))


_RUN = Primitive("this operation", lambda machine, function, *arguments: function(*arguments), controls=True)


def library(machine: Machine, path: str) -> Value:
    return machine.dialect.builtins[LIBRARY].function(path)


def helper(machine: Machine, name: str, *arguments: Value) -> Task | Value:
    """Call a function of `prelude/helpers.py`."""
    return INTRINSICS["call"].function(machine, library(machine, f"helpers.{name}"), (), *arguments)


@intrinsic()
def new(machine: Machine, items: Value) -> Cell:
    return Cell({ITEMS: items, URN: None}, machine.journal, kind_of(items))


@intrinsic(1)
def store(machine: Machine, cell: Value, items: Value, urn: Value = None) -> None:
    if type(cell) is not Cell or is_class(cell):
        raise Fault(f"{described(cell)} cannot be changed")
    machine.write(cell, ITEMS, items)
    if cell.variables[URN] is not urn:
        machine.write(cell, URN, urn)


@intrinsic(1)
def shuffle_of(machine: Machine, cell: Cell) -> tuple[Value, Value]:
    """The elements of a list that have been drawn, and its urn or None."""
    return cell.variables[ITEMS], cell.variables[URN]


@intrinsic()
def opened(machine: Machine, value: Value) -> Task | Value:
    """The contents of a container that nothing will change."""
    if type(value) is Choice or Cell in map(type, atoms_of(value) or ()):
        return for_each_case(machine, value, partial(opened.function, machine))
    if is_shuffled(value):
        return revealed(machine, value, partial(contents, value))
    return value if is_class(value) else contents(value)


@intrinsic()
def fail(machine: Machine, reason: Value) -> Task:
    return machine.by_cases(reason, machine.fail)


@intrinsic()
def unreachable(machine: Machine) -> NoReturn:
    """The end of a function that always returns before it. A table would otherwise list None among its results."""
    raise RunEnded


@intrinsic()
def defined(machine: Machine, value: Value, complaint: str) -> Task | Value:
    if value is UNSET:
        raise Fault(complaint)
    if type(value) is Choice or UNSET in (atoms_of(value) or ()):
        return for_each_case(machine, value, partial(defined.function, machine), (complaint,))
    return value


@intrinsic()
def snapshot(machine: Machine, value: Value) -> Task | Value:
    """The value with the contents of every list, dict and set inside it."""
    if is_scalar(value) or is_class(value):
        return value
    if is_shuffled(value):
        return revealed(machine, value, partial(snapshot.function, machine, value))
    if is_mixed(value := contents(value)):
        return for_each_case(machine, value, partial(snapshot.function, machine))
    return with_each(value, partial(snapshot.function, machine))


def with_each(value: Value, change: Code) -> Task | Value:
    if type(value) is Dict:
        return _rebuilt(value.values, change, lambda values: Dict(value.tag, value.keys, Array(values), None))
    if type(value) is Set or not is_structure(value):
        return value
    if PLAIN.issuperset(map(type, items := value if type(value) is Array else parts_of(value))):
        return value
    return _rebuilt(items, change, Array if type(value) is Array else partial(with_parts, value))


def _rebuilt(items: Iterable[Value], change: Code, build: Callable[[list[Value]], Value]) -> Task:
    changed = []
    for item in items:
        changed.append((yield change(item)))
    return build(changed)


def call_with(machine: Machine, function: Value, *values: Value) -> Task | Value:
    return machine.apply(INTRINSICS["call"], (function, (), *values))
