"""A sweep over a graph of rules, each of which reads at most one atom of the cycle.

The atoms enter one by one, and leave once all their rules are in. A chain of nodes holds which of those present imply
which: only the relations that can arise are states, and those are far fewer than elimination's coefficients can
spell. On a grid with two-way edges, they are the partitions of one row.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from ..circuit import Census, Circuit, Tabulated
from ..ground import Body
from .elimination import Elimination

MAX_PRESENT = 12
"""Each atom of the frontier is a bit in a 16-bit row, and the states grow faster than exponentially with them."""
MAX_STATES = 1 << 19
MAX_CELLS = 1 << 22
MAX_SECONDS = 10.0
"""Planning a sweep already lists its states, so it is given up before it costs more than it could save."""

_OUTSIDE = 0
"""The source of a rule that reads no atom."""
_IS_TRUE = np.uint16(1 << 15)
_FEW_NEIGHBOURS = 2
"""Eliminating an atom with so few neighbours never makes the graph denser."""

Graph = Mapping[int, set[int]]


class _Exit(NamedTuple):
    """An atom as it leaves: for each state of the chain's `link`, the places of the atoms that imply it."""

    atom: int
    link: int
    implied_by: np.ndarray
    others: dict[int, int]
    """The places of the atoms that stay."""


class Sweep:
    def __init__(self, circuit: Circuit, start: Elimination, width: int) -> None:
        self.seconds = start.seconds
        self._circuit = circuit
        self._start = start
        self._links: list[tuple[int, np.ndarray]] = []
        """For each node of the chain, the input that it reads, and its state given the one before and that input."""
        self._exits: list[_Exit] = []
        self._places: dict[int, int] = {}
        self._relations = np.zeros((1, -(-width // 4) * 4), np.uint16)
        """For each state and place, the places that imply it, as bits; or `_IS_TRUE` alone."""

    @classmethod
    def plan(cls, circuit: Circuit, census: Census, component: list[int], seconds: float) -> Self | None:
        start = Elimination(circuit, census, component)
        if not start.is_linear or seconds < 0.01:
            return None
        # Branches and chains cost elimination nothing, but would keep atoms waiting here.
        start.eliminate(seconds, _FEW_NEIGHBOURS)
        arcs, needed = start.remainder()
        graph: dict[int, set[int]] = {atom: set() for atom in arcs}
        for atom, sources in arcs.items():
            for source in set(map(abs, sources)) - {_OUTSIDE}:
                graph[atom].add(source)
                graph[source].add(atom)
        order, width = _narrow_order(graph, needed)
        if not order:
            return None
        self = cls(circuit, start, width)
        for _ in self._sweep(order, graph, arcs, needed):
            # Once an atom that is needed has left, the engine carries the values of those present as well.
            cells = len(self._relations) << (len(self._places) if self._exits else 0)
            self.seconds += 2e-4 + 1e-6 * len(self._relations) + 3e-8 * cells
            if len(self._relations) > MAX_STATES or cells > MAX_CELLS or self.seconds > min(seconds, MAX_SECONDS):
                return None
        return self

    def apply(self) -> None:
        circuit = self._circuit
        self._start.apply()
        at = circuit.offsets[self._exits[0].atom]
        chain: list[tuple[int, ...]] = [()]
        for node, table in self._links:
            link = circuit.add(at, [])
            circuit.tabulate(
                link, Tabulated((*chain[-1], node), table if chain[-1] else table[0], int(table.max()) + 1)
            )
            chain.append((link,))
        for atom, link, implied_by, others in self._exits:
            true = np.array(_IS_TRUE)
            for place in others.values():
                true = true[..., None] | np.array([0, 1 << place], np.uint16)
            holds = np.bitwise_and.outer(implied_by if link else implied_by[0], true) != 0
            # As a function it would have to be summed before its parents, which is against the order of the chain.
            circuit.tabulate(atom, Tabulated((*chain[link], *others), np.stack((~holds, holds), -1).astype(np.float64)))

    def _sweep(
        self, order: list[int], graph: Graph, arcs: Mapping[int, Mapping[int, Body]], needed: set[int]
    ) -> Iterator[None]:
        """Pauses after each step, which may turn out too large."""
        places = self._places
        waiting = {atom: len(others) for atom, others in graph.items()}
        for atom in order:
            places[atom] = place = min(set(range(MAX_PRESENT)) - set(places.values()))
            self._relations[:, place] = 1 << place
            for other in (*sorted(graph[atom] & places.keys(), key=waiting.__getitem__), _OUTSIDE):
                pairs: dict[Body, list[tuple[int, int]]] = {}
                # What the path between the two brings comes in with their arcs, as they all share its coins.
                for source, target in dict.fromkeys([(other, atom), (atom, other), (-other, atom), (-atom, other)]):
                    if source in arcs.get(target, ()):
                        pairs.setdefault(arcs[target][source], []).append((source, target))
                for condition, implications in pairs.items():
                    self._add(condition, implications)
                    yield
                if other != _OUTSIDE:
                    waiting[atom] -= 1
                    waiting[other] -= 1
                    if not waiting[other]:
                        self._leave(other, needed)
            if not waiting[atom]:
                self._leave(atom, needed)

    def _add(self, condition: Body, implications: list[tuple[int, int]]) -> None:
        before = after = self._relations
        for source, target in implications:
            causes = _IS_TRUE if source <= _OUTSIDE else after[:, self._places[source], None]
            after = np.where(after >> self._places[target] & 1, after | causes, after)
            after = np.minimum(after, _IS_TRUE)
        if not condition:
            self._relations = after
            return
        outcomes = np.stack((before, after) if condition[0] > 0 else (after, before), 1).reshape(-1, before.shape[1])
        words = outcomes.view(np.uint64)
        order = np.lexsort(words.T)
        is_new = np.append(True, (words[order[1:]] != words[order[:-1]]).any(1))
        table = np.empty(len(order), np.int32)
        table[order] = is_new.cumsum() - 1
        self._links.append((abs(condition[0]), table.reshape(-1, 2)))
        self._relations = outcomes[order[is_new]]

    def _leave(self, atom: int, needed: set[int]) -> None:
        place = self._places.pop(atom)
        if self._exits or atom in needed:
            self._exits.append(_Exit(atom, len(self._links), self._relations[:, place].copy(), dict(self._places)))
        self._relations[:, place] = 0
        self._relations &= ~np.uint16(1 << place)


def _narrow_order(graph: Graph, needed: set[int]) -> tuple[list[int], int]:
    """An order in which few atoms are present at once, and that number. It ends near what is needed if it can."""
    if not needed:
        return [], 0
    first = list(_distances(graph, min(needed)))[-1]
    starts = [first, list(_distances(graph, first))[-1], *sorted(graph)[: 200 // len(graph)]]
    tries = [found for start in dict.fromkeys(starts) if (found := _greedy_order(graph, start))]
    _, order, width = min(tries, key=lambda found: found[0], default=(0, [], 0))
    return order, width


def _distances(graph: Graph, start: int) -> dict[int, int]:
    distances, pending = {start: 0}, [start]
    for atom in pending:
        for other in sorted(graph[atom]):
            if other not in distances:
                distances[other] = distances[atom] + 1
                pending.append(other)
    return distances


def _greedy_order(graph: Graph, start: int) -> tuple[int, list[int], int] | None:
    """Next comes the atom that leaves the fewest present. Gives a measure of the cost too, or None if too wide."""
    distances = _distances(graph, start)
    missing = {atom: set(others) for atom, others in graph.items()}
    present: set[int] = set()
    candidates, order, cost, width = {start}, [], 0, 0

    def growth(atom: int) -> tuple[int, ...]:
        leaving = sum(len(missing[other]) == 1 for other in graph[atom] & present) + (not missing[atom])
        return -leaving, distances[atom], len(missing[atom]), atom

    while candidates:
        candidates.remove(atom := min(candidates, key=growth))
        order.append(atom)
        candidates |= missing[atom]
        for other in graph[atom]:
            missing[other].discard(atom)
        width, cost = max(width, len(present) + 1), cost + 8 ** len(present)
        present = {other for other in (*present, atom) if missing[other]}
        if width > MAX_PRESENT:
            return None
    return (cost, order, width) if len(order) == len(graph) else None
