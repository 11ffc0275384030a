"""Walking the graph of variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bnkit.errors import UnsupportedError

from .events import Event, Observation, Score
from .values import PLAIN, Choice, Random, Real, Value, Variable, is_structure, parts_of, settle


class ContinuousError(UnsupportedError):
    """Work that needs tables has met a continuous value."""

    def __init__(self, message: str = "this depends on a continuous value and has no exact form", *rest: Value) -> None:
        super().__init__(message, *rest)


def subject_of(event: Event) -> Value:
    """The value that decides an event."""
    return event.holds if type(event) is Observation else event.log_weight if type(event) is Score else event[1]


def variables_in(value: Value) -> Iterator[Variable]:
    """The variables that a discrete value reads, with repeats."""
    pending = [value]
    while pending:
        value = settle(pending.pop())
        if type(value) is Random:
            yield from value.scope
        elif type(value) is Choice:
            pending += (*value.options, value.selector)
        elif is_structure(value):
            pending += [part for part in reversed(parts_of(value)) if type(part) not in PLAIN]
        elif isinstance(value, Real):
            raise ContinuousError


class Ancestry:
    """Variables with all that they descend from, parents first. Those of outer models are `free`, and end the walk.

    With `all_reads`, a variable also descends from those that it has `unused`.
    """

    def __init__(self, level: int = 0, *, all_reads: bool = False) -> None:
        self._all_reads = all_reads
        self.level = level
        self.order: dict[Variable, None] = {}
        self.free: dict[Variable, None] = {}

    def add(self, variables: Iterable[Variable]) -> list[Variable]:
        """Take in more variables, and return the model's own that are new."""
        order, level = self.order, self.level
        new = []
        pending = list(variables)[::-1]
        while pending:
            variable = pending[-1]
            if variable.level < level:
                self.free[variable] = None
            elif variable not in order:
                if variable.law is not None:
                    raise ContinuousError
                parents = variable.parents + variable.unused if self._all_reads else variable.parents
                waiting = [p for p in parents if p not in order and p not in self.free]
                if waiting:
                    pending += reversed(waiting)
                    continue
                order[variable] = None
                new.append(variable)
            pending.pop()
        return new
