"""Gaussian elimination on Boolean equations.

The least solution of x = f(x, y) is f(false, y). So an atom's rules, without those that read the atom itself, can
replace it in the rules of all others. What is left for each atom reads only atoms that go later.
"""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from typing import Self

from ..circuit import Census, Circuit
from ..ground import Body

MAX_WIDTH = 34
"""Coefficients that meet at one step. The engine's tables would be over about that many."""
MAX_PRODUCTS = 2_000_000
"""Each product becomes part of the circuit, which is built in Python."""

Atoms = frozenset[int]
Equation = dict[Atoms, list[Body]]
"""For each set of the cycle's atoms, the conditions from outside under which they derive this one."""


class Elimination:
    def __init__(self, circuit: Circuit, census: Census, component: list[int]) -> None:
        self.seconds = 0.0
        self._circuit = circuit
        self._at = circuit.offsets[component[0]]
        self._equations: dict[int, Equation] = {}
        self._readers: dict[int, set[int]] = {atom: set() for atom in component}
        self._gates: dict[frozenset[frozenset[int]], int] = {}
        self._new_rules: list[list[Body]] = []
        self._solved: dict[int, list[Body]] = {}
        self._neighbours: dict[int, set[int]] = {}
        """Of each eliminated atom, when it went."""
        self._via: dict[tuple[int, Body], int] = {}
        """For an atom and a condition in its equation, the eliminated atom that brought it."""
        self._products = 0
        self._outputs = set(census.outputs(circuit, component)[0])
        for atom in component:
            self._equations[atom] = {}
            for body in circuit.rules[atom]:
                atoms = frozenset(self._readers.keys() & body)
                self._add(atom, atoms, tuple([literal for literal in body if literal not in atoms]))
        self.is_linear = all(len(atoms) <= 1 for equation in self._equations.values() for atoms in equation)

    @classmethod
    def plan(cls, circuit: Circuit, census: Census, component: list[int], seconds: float) -> Self | None:
        self = cls(circuit, census, component)
        return self if self.eliminate(seconds) else None

    def eliminate(self, seconds: float, most_neighbours: int = MAX_WIDTH) -> bool:
        """Eliminate the atoms with so few neighbours. False as soon as that is too wide or would take too long."""
        # If the few atoms that are read outside go last, nothing needs the others' values.
        last = self._outputs if len(self._outputs) <= 2 else set()
        heap = [(self._priority(atom, last), atom) for atom in self._equations]
        heapify(heap)
        while heap:
            priority, atom = heappop(heap)
            if atom in self._solved or priority != self._priority(atom, last):
                continue
            if not self.is_linear:  # A reader may have lost its term with another atom's elimination.
                self._readers[atom] = {reader for reader in self._readers[atom] if reader in self._equations}
            neighbours = self._readers[atom].union(*self._equations[atom])
            if len(neighbours) > most_neighbours or (atom in last and most_neighbours < MAX_WIDTH):
                continue
            width = self._width(atom, neighbours) + (0 if last else len(neighbours))
            self._products += len(self._readers[atom]) * len(self._equations[atom])
            self.seconds += 1e-4 * (1 + len(neighbours)) ** 2 + 1e-8 * 2.2 ** min(width, 100)
            if width > MAX_WIDTH or self._products > MAX_PRODUCTS or self.seconds > seconds:
                return False
            self._neighbours[atom] = neighbours
            self._eliminate(atom)
            for other in neighbours:
                heappush(heap, (self._priority(other, last), other))
        return not self._equations

    def remainder(self) -> tuple[dict[int, dict[int, Body]], set[int]]:
        """Of the linear equations that are left, each atom's coefficients by source; and the atoms that are needed.

        What needs no source has the key 0, or minus another atom if it comes from the path that led to that one.
        """
        arcs = {}
        for atom, equation in self._equations.items():
            terms = {min(atoms): bodies for atoms, bodies in equation.items() if atoms}
            ends: dict[int, int] = {}
            for body in equation.get(frozenset(), ()):
                terms.setdefault(-self._far_end(atom, self._via.get((atom, body), 0), ends), []).append(body)
            arcs[atom] = {source: self._gate(bodies) for source, bodies in terms.items()}
        needed = set(self._outputs)
        for atom, bodies in self._solved.items():
            if atom in needed:
                needed.update(*bodies)
        return arcs, needed & arcs.keys()

    def apply(self) -> None:
        for bodies in self._new_rules:
            self._circuit.add(self._at, bodies)
        self._circuit.rules |= self._solved

    def _far_end(self, atom: int, step: int, ends: dict[int, int]) -> int:
        """The atom at which a path of eliminated ones that starts at `atom` ends, or 0."""
        path = []
        while step in self._solved and step not in ends:
            path.append(step)
            step = min(self._neighbours[step] - {atom}, default=0)
        end = ends.get(step, step)
        ends |= dict.fromkeys(path, end)
        return end

    def _priority(self, atom: int, last: set[int]) -> tuple[bool, int]:
        """Markowitz's count of the terms that eliminating the atom makes."""
        return atom in last, len(self._readers[atom]) * len(self._equations[atom])

    def _width(self, atom: int, neighbours: set[int]) -> int:
        """How many different coefficients tie the atom and its neighbours to each other."""
        clique = neighbours | {atom}
        singles = [frozenset[int](), *(frozenset([other]) for other in clique)]
        shapes = set()
        for member in clique:
            equation = self._equations[member]
            # A hub has many more terms than the few that matter here.
            for atoms in filter(equation.__contains__, singles) if self.is_linear else equation:
                if atoms <= clique:
                    shapes.add(_shape(equation[atoms][-4:]))
        return len(shapes)

    def _add(self, atom: int, atoms: Atoms, condition: Body) -> None:
        if atom not in atoms:
            self._equations[atom].setdefault(atoms, []).append(condition)
            for other in atoms:
                self._readers[other].add(atom)

    def _eliminate(self, atom: int) -> None:
        own = self._equations.pop(atom)
        if self._readers[atom]:
            terms = [(atoms, self._gate(bodies)) for atoms, bodies in own.items()]
        else:
            terms = [(atoms, body) for atoms, bodies in own.items() for body in bodies]
        self._solved[atom] = [(*condition, *atoms) for atoms, condition in terms]
        for atoms, _ in terms:
            for other in atoms:
                self._readers[other].discard(atom)
        alone = frozenset([atom])
        for reader in sorted(self._readers.pop(atom)):
            equation = self._equations[reader]
            for key in [alone] if self.is_linear else [key for key in equation if atom in key]:
                factor = self._gate(equation.pop(key))
                for atoms, condition in terms:
                    product = tuple(dict.fromkeys(factor + condition))
                    self._add(reader, key - alone | atoms, product)
                    self._via[reader, product] = atom

    def _gate(self, bodies: list[Body]) -> Body:
        """At most one literal for a disjunction. Equal ones share it, which halves the width of an undirected graph."""
        if () in bodies:
            return ()
        if len(bodies) == 1 and len(bodies[0]) == 1:
            return bodies[0]
        shape = _shape(bodies)
        if shape not in self._gates:
            self._gates[shape] = len(self._circuit.offsets) + len(self._new_rules)
            self._new_rules.append(list(dict.fromkeys(bodies)))
        return (self._gates[shape],)


def _shape(bodies: list[Body]) -> frozenset[frozenset[int]]:
    return frozenset(map(frozenset, bodies))
