"""Making a value read variables that do not change it, so that its node gets their arcs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np

from .ancestry import nodes_in
from .tables import certain, distinct, table_of
from .values import PLAIN, Random, Scope, Value, Variable, settle


def copy_of(random: Random) -> Variable:
    """A new function node that equals the value."""
    if (variable := random.variable) is not None:
        return Variable(variable.values, (variable,), np.arange(variable.size))
    values, codes = distinct(random.table)
    return Variable(values, random.scope, codes)


def source_of(variable: Variable) -> Variable | None:
    """The variable that this one is a copy of, if any."""
    parents = variable.parents
    is_copy = len(parents) == 1 and variable.path is None and variable.values is parents[0].values
    return parents[0] if is_copy else None


def reading(value: Value, reads: Scope, since: float = math.inf) -> Value:
    """An equal value that descends from `reads`. Only a discrete scalar can be given arcs.

    A variable whose serial is above `since` was made by the code that has read them, and takes the arcs itself.
    """
    if not reads or value is None:
        return value
    if type(value) in PLAIN:
        return certain(table_of(value).reshape(1), reads).random()
    if type(value := settle(value)) is not Random:
        return value
    if not value.scope:
        return reading(value.table.item(), reads)
    found = set(ancestors_since(value.scope, since))
    if not (missing := tuple([read for read in reads if read not in found])):
        return value
    variable = value.variable
    if variable is None or variable.serial < since:
        variable = copy_of(value)
    variable.unused += missing
    return variable.random()


def ancestors_since(variables: Iterable[Variable], since: float) -> Iterator[Variable]:
    """The variables and their ancestors, up to and including the first whose serials are below `since`."""
    pending = list(variables)
    seen = set(pending)
    while pending:
        yield (variable := pending.pop())
        if variable.serial >= since:
            fresh = [parent for parent in (*variable.parents, *variable.unused) if parent not in seen]
            seen.update(fresh)
            pending += fresh


def discrete_reads(values: Iterable[Value]) -> Scope:
    """The variables of the values' discrete parts, each once."""
    return tuple({node: None for node in nodes_in(values) if isinstance(node, Variable)})
