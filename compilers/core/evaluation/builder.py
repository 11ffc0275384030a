"""The handler that collects a program's draws and events, from which `assembly.py` makes the network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from bnkit.errors import TooLargeError

from .. import limits
from ..graph.distribution import Distribution
from ..graph.events import Event
from ..graph.structures import Array, with_members
from ..graph.tables import materialise
from ..graph.values import PLAIN, Choice, Draw, Primitive, Random, Real, Value, Variable, key_of, settle
from .draws import continuous_draw, deferred_draw, discrete_draw
from .frames import Journal, undo
from .tasks import Task

if TYPE_CHECKING:
    import numpy as np

    from bnkit.answers import Answer

    from .machine import Machine
    from .memo import Memoised
    from .reads import Reads
    from .shared_calls import Entry

UNNAMED_MEMO = "memoised function"
"""A memoised function takes the name that it is first given, and its draws are named after it."""


class Builder:
    """`depth` says how far unbounded loops, recursions and supports are followed before their runs are cut."""

    def __init__(self, depth: int, outer: Builder | None = None, *, is_query: bool = True) -> None:
        self.depth = depth
        self.outer = outer
        self.is_query = is_query
        """Whether this is a model of its own, rather than a loop's body or a call that is being solved apart."""
        self.events: list[Event] = []
        self.names: dict[Variable | Real, str] = {}
        """The program's name for each variable that has one, in order of assignment."""
        self.reads: Reads | None = None
        """Present if the network is to have an arc from all that the program reads, and absent if it may simplify."""
        self.lacks_arcs = False
        """Whether some of those arcs were wanted and could not be kept."""
        self.is_continuous = False
        self.doubts: list[Answer] = []
        """The inexact answers from which the program has computed."""
        self.checked: set[Hashable] = set()
        """The conditions on continuous values whose faults have been recorded."""
        self.dirichlets: dict[int, tuple[tuple[Value, ...], tuple[Value, ...]]] = {}
        """The shares of each Dirichlet draw and the Beta draws that make them, by the identity of the first share."""
        self.tallies: dict[Real, tuple[tuple[Value, ...], list[int]]] = {}
        """The prior weights of each Beta draw that `conjugacy.py` has updated, and the tosses that it has counted."""
        self.shared_call: Entry | None = None
        """The memoised call that is being evaluated once for all runs, if only some of them make it here."""
        self.queried: list[Value] = []
        """The functions that inner queries have been given."""
        self.recalls: Counter[Memoised] = Counter()
        """For each memoised function, how often more runs may have come to remember one of its draws."""
        self.draws = 0
        self.cells = 0
        self._unnamed: set[Variable] = set()
        self._tables: dict[Hashable, tuple[np.ndarray, np.ndarray]] = outer._tables if outer else {}
        """The values and probabilities of each known distribution, since loops draw from the same ones."""

    def restart(self) -> None:
        """Forget an evaluation, for another of the same program."""
        Builder.__init__(self, self.depth, self.outer, is_query=self.is_query)

    def draw(self, machine: Machine, distribution: Distribution) -> Task | Value:
        self.draws += 1
        parameters = distribution.parameters
        key = None
        if PLAIN.issuperset(map(type, parameters)):
            is_plain = distribution.outcomes is None or PLAIN.issuperset(map(type, distribution.outcomes))
            if is_plain and not (machine.complements.known and any(map(machine.complements.of, parameters))):
                key = (distribution.family, parameters, distribution.outcomes and key_of(distribution.outcomes))
                if (known := self._tables.get(key)) is not None:
                    return Draw(known[0], (), known[1], machine.path, machine.at, len(known[1]))
        else:
            parameters = tuple([settle(parameter) for parameter in parameters])
            if Choice in (kinds := list(map(type, parameters))):
                return self._draw_by_cases(machine, distribution, kinds.index(Choice))
            if any(issubclass(kind, Real) for kind in kinds) and not distribution.family.continuous:
                return deferred_draw(
                    machine, Distribution(distribution.family, parameters, distribution.outcomes), self.depth
                )
        if distribution.family.continuous:
            self.is_continuous = True
            return continuous_draw(machine, Distribution(distribution.family, parameters))
        value = discrete_draw(machine, distribution, parameters, self.depth)
        if type(value) is Draw:
            self._count(value.table.size)
            if key is not None:
                self._tables[key] = value.values, value.table
        return value

    def _draw_by_cases(self, machine: Machine, distribution: Distribution, position: int) -> Task | Value:
        before, after = distribution.parameters[:position], distribution.parameters[position + 1 :]
        return machine.by_cases(
            distribution.parameters[position],
            lambda case: self.draw(machine, distribution.with_parts(((*before, case, *after), distribution.outcomes))),
        )

    def record(self, machine: Machine, event: Event) -> None:
        self.events.append(event.only_if(machine.path.truth()))

    def name(self, machine: Machine, name: str, value: Value, earlier: Value) -> Value:
        """A random value gets a node of its own when it is named, so that the network reads like the program."""
        value = settle(value)
        if type(value) is Random:
            reads = machine.reads
            materialise(value, even_if_certain=reads is not None)
            if (variable := value.variable) is None:
                return machine.complements.keep(value.table.item(), machine.complements.of(value))
            if reads is not None and (node := reads.node_for(name, variable)) is not None:
                node.at = machine.at if node.at < 0 else node.at
                return value if node is variable else machine.complements.carried(value, node.random())
            if variable not in self.names:
                self.names[variable] = name
                if variable.path is None:
                    variable.at = machine.at
                    self._count(variable.table.size)
        elif isinstance(value, Real):
            self.names.setdefault(value, name)
        elif type(value) is Primitive and value.name == UNNAMED_MEMO:
            value.name = name
        elif not _is_new_plain_array(value, earlier):
            named = with_members(value, earlier, partial(self._name_part, machine, name))
            if named is not value:
                machine.originals[id(named)] = named, machine.original(value)
            return named
        return value

    def _name_part(self, machine: Machine, name: str, suffix: str, part: Value, before: Value) -> Value:
        if type(part) in PLAIN:
            return part
        machine.step(machine.at, "structure")
        named = self.name(machine, name + suffix, part, before)
        return part if machine.reads is None or named is settle(part) else named

    def count_events(self) -> int:
        """Those so far, with the ones that a shared call is holding back."""
        return len(self.events) + (len(self.shared_call.held) if self.shared_call else 0)

    def absorb(self, inner: Builder) -> None:
        """Take note of a model inside this one, whose outcomes become a draw here."""
        self.doubts += inner.doubts
        self.queried += inner.queried

    def count_unnamed(self, variables: Iterable[Variable]) -> None:
        """Count the tables of function nodes that no assignment has counted, such as those of a call's arguments."""
        for variable in variables:
            is_function = variable.path is None and variable.table is not None
            if is_function and variable not in self.names and variable not in self._unnamed:
                self._unnamed.add(variable)
                self._count(variable.table.size)

    def _count(self, cells: int) -> None:
        self.cells += cells
        if self.cells > limits.TOTAL_CELLS:
            raise TooLargeError(f"the network's tables have grown past {limits.TOTAL_CELLS:,} entries")


def _is_new_plain_array(value: Value, earlier: Value) -> bool:
    """Such as a loop makes by appending. Seeing that it has nothing to name is far quicker than listing its parts."""
    if type(value) is not Array or (type(earlier) is Array and len(earlier) == len(value)):
        return False
    return PLAIN.issuperset(map(type, value))


@contextmanager
def apart(
    machine: Machine, outer: Builder, *, is_query: bool = False, knowing: bool = False
) -> Iterator[tuple[Builder, Journal]]:
    """Evaluate with events of its own and a fresh root path, and undo the assignments afterwards."""
    saved = machine.handler, machine.path, machine.journal, machine.reads
    inner = Builder(outer.depth, outer, is_query=is_query)
    journal: Journal = {}
    machine.handler, machine.path, machine.journal = inner, machine.path.inner_root(knowing=knowing), journal
    machine.reads = None
    machine.memos.append({})
    try:
        yield inner, journal
    finally:
        machine.memos.pop()
        undo(journal)
        machine.handler, machine.path, machine.journal, machine.reads = saved
