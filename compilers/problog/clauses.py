"""Clauses in the form that the grounder runs, and predicates that find theirs by index."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

from .terms import Arguments, Struct, Term, Var, is_ground

Goals: TypeAlias = "tuple[Term, Goals] | None"
"""A linked list, so that the branches of a proof share what is left to do."""
Key: TypeAlias = tuple[str, int]

_FEW_CLAUSES = 4
"""Trying so few clauses is quicker than indexing another argument."""


class Annotation:
    """What the heads of one probabilistic clause share. Each grounding of `variables` makes a choice of its own."""

    __slots__ = ("heads", "is_decision", "probabilities", "variables")

    def __init__(self, probabilities: Arguments, heads: Arguments, variables: Arguments) -> None:
        self.probabilities = probabilities
        self.heads = heads
        self.variables = variables
        self.is_decision = probabilities[0] == "?"


class Clause(NamedTuple):
    head: Arguments
    goals: Goals
    at: int
    """The offset in the program, or -1 in a library."""
    annotation: Annotation | None = None
    option: int = 0
    """Which head of the annotation this is."""
    body: Term = "true"


class Predicate:
    def __init__(self, name: str, arity: int, *, inhibits: str = "", is_library: bool = False) -> None:
        self.name = name
        self.arity = arity
        self.inhibits = inhibits
        """For the clauses with a negated head, the name of the predicate that they negate."""
        self.is_library = is_library
        self.clauses: list[Clause] = []
        self.is_plain_data = True
        """Whether all its clauses are certain, ground facts, which need no table."""
        self._indexes: dict[int, _Index] = {}

    def __str__(self) -> str:
        return f"{self.name}/{self.arity}"

    def add(self, clause: Clause) -> None:
        self.clauses.append(clause)
        if clause.goals or clause.annotation or not all(map(is_ground, clause.head)):
            self.is_plain_data = False

    def candidates(self, args: Arguments) -> Sequence[Clause]:
        """In order, the clauses that may match resolved arguments: those that the most telling argument leaves."""
        best: Sequence[Clause] = self.clauses
        for place, arg in enumerate(args):
            if len(best) <= _FEW_CLAUSES:
                break
            if type(arg) is not Var:
                if place not in self._indexes:
                    self._indexes[place] = _Index(self.clauses, place)
                best = min(best, self._indexes[place].matches(arg, len(best)), key=len)
        return best


class _Index:
    """Clauses by one argument: by all of it where every clause has it ground, else by its functor."""

    def __init__(self, clauses: list[Clause], place: int) -> None:
        self._clauses = clauses
        self._is_exact = all(is_ground(clause.head[place]) for clause in clauses)
        self._numbers: dict[Hashable, list[int]] = {}
        self._open: list[int] = []
        self._found: dict[Hashable, list[Clause]] = {}
        for number, clause in enumerate(clauses):
            arg = clause.head[place]
            if type(arg) is Var:
                self._open.append(number)
                continue
            self._numbers.setdefault(_functor(arg), []).append(number)
            if self._is_exact and type(arg) is Struct:
                self._numbers.setdefault(arg, []).append(number)

    def matches(self, arg: Term, most: int) -> Sequence[Clause]:
        key = arg if self._is_exact and is_ground(arg) else _functor(arg)
        if key not in self._found:
            numbers = self._numbers.get(key, [])
            if len(numbers) + len(self._open) >= most:
                return self._clauses
            self._found[key] = [self._clauses[number] for number in sorted(numbers + self._open)]
        return self._found[key]


def _functor(term: Term) -> Hashable:
    return (term.name, len(term.args)) if type(term) is Struct else term


def linked(goals: Sequence[Term], rest: Goals = None) -> Goals:
    for goal in reversed(goals):
        rest = goal, rest
    return rest
