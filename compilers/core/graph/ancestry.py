"""Walking the graph: the nodes that a value reads, the inputs of a node, and all that lies behind those."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from bnkit.errors import UnsupportedError

from .events import Event, Observation, Score
from .tables import tabulate
from .values import (
    PLAIN,
    Choice,
    Distribution,
    Node,
    Random,
    Real,
    Value,
    Variable,
    is_structure,
    leaves,
    parts_of,
    settle,
)

N = TypeVar("N", bound=Node)
T = TypeVar("T")


class ContinuousError(UnsupportedError):
    """Work that needs tables has met a continuous value."""

    def __init__(self, message: str = "this depends on a continuous value and has no exact form", *rest: Value) -> None:
        super().__init__(message, *rest)


def subject_of(event: Event) -> Value:
    """The value that decides an event."""
    return event.holds if type(event) is Observation else event.log_weight if type(event) is Score else event[1]


def nodes_in(values: Iterable[Value]) -> list[Node]:
    """The nodes that some values read directly, in order and with repeats."""
    found: list[Node] = []
    for value in values:
        if isinstance(value, Real):
            found.append(value)
        elif type(value) in PLAIN:
            continue
        elif type(value := settle(value)) is Random:
            found += value.scope
        elif type(value) is Choice:
            found += nodes_in((value.selector, *reversed(value.options)))
        elif is_structure(value):
            found += nodes_in(parts_of(value))
    return found


def variables_in(value: Value) -> Iterator[Variable]:
    """The same for a value that must be discrete."""
    for node in nodes_in([value]):
        if isinstance(node, Real):
            raise ContinuousError
        yield node


def has_real(value: Value) -> bool:
    """Whether any part of a value is continuous. Unlike `nodes_in`, it leaves draws free to merge."""
    return any(isinstance(leaf, Real) for leaf in leaves(value))


def inputs_of(node: Node) -> Sequence[Node]:
    """The nodes from which one is computed or drawn."""
    if isinstance(node, Real):
        return nodes_in(node.operands)
    if (definition := node.definition) is None:
        return node.parents
    return nodes_in(definition.parameters if isinstance(definition, Distribution) else definition.operands)


def walk(
    roots: Iterable[N], inputs: Callable[[N], Iterable[N]], compute: Callable[[N], T], found: dict[N, T]
) -> dict[N, T]:
    """Add to `found` what `compute` gives for the roots and all behind them, each node after its `inputs`.

    Nodes that are there already end the walk. It does not recurse, as a chain may be as long as a program's run.
    """
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, is_ready = pending.pop()
        if node not in found:
            if is_ready or not (waiting := [(each, False) for each in inputs(node) if each not in found]):
                found[node] = compute(node)
            else:
                pending += (node, True), *reversed(waiting)
    return found


def ancestors(values: Iterable[Value]) -> set[Node]:
    """All the nodes that some values read, directly or not."""
    return set(walk(nodes_in(values), inputs_of, id, {}))


class Ancestry:
    """Discrete variables with all that they descend from, in `order` of parents first.

    Those of outer models are `free`, and end the walk. With `all_reads`, a variable also descends from those that it
    has `unused`.
    """

    def __init__(self, level: int = 0, *, all_reads: bool = False) -> None:
        self._all_reads = all_reads
        self._seen: dict[Variable, None] = {}
        self.level = level
        self.order: list[Variable] = []
        self.free: dict[Variable, None] = {}

    def add(self, variables: Iterable[Variable]) -> list[Variable]:
        """Take in more variables, and return the model's own that are new."""
        known = len(self.order)
        walk(variables, self._parents, self._take, self._seen)
        return self.order[known:]

    def _parents(self, variable: Variable) -> Sequence[Variable]:
        if variable.level < self.level:
            return ()
        if variable.definition is not None:
            if not variable.is_symbolic:
                raise ContinuousError
            tabulate(variable)
        return variable.parents + variable.unused if self._all_reads else variable.parents

    def _take(self, variable: Variable) -> None:
        if variable.level < self.level:
            self.free[variable] = None
        else:
            self.order.append(variable)
