"""Tables over variables: lining them up for broadcasting, and keeping them small."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bnkit.errors import TooLargeError

from .. import limits
from .rows import Rows, RowVariable
from .values import NUMBERS, Random, Real, Scope, Value, Variable, key_of

SMALL = 1024
"""A table that would outgrow this has its operands turned into nodes first."""

_SHARED = 1 << 21
"""The same for many operands over few variables, as an inner query's probabilities are. Nodes would multiply."""

_FOR_ALL_INPUTS = 1 << 17
"""The same inside an inner query, where most of the entries come from the outer variables."""

_MOST_AXES = 26
"""Beyond this, a table that fits has variables of one state, which would pile up until NumPy runs out of axes."""

NEAR_ONE = 1e-7
"""A float that lies closer to 1 than this gives its complement to fewer than 9 digits."""

LEAST_LOG = -600.0
"""Probabilities whose logarithms are below this would soon underflow."""

EXACT_INTEGERS = 1 << 53
"""Tables of int64 stay below this, so they convert to floats exactly and sums of them cannot overflow."""


def as_array(atoms: Sequence[Value]) -> np.ndarray:
    """Atoms in the narrowest of the four table types that keeps them as they are."""
    kinds = set(map(type, atoms))
    if kinds == {bool}:
        return np.array(atoms, dtype=bool)
    if kinds == {float}:
        return np.array(atoms, dtype=np.float64)
    if kinds <= {int, float} and all(abs(atom) < EXACT_INTEGERS for atom in atoms if type(atom) is int):
        return np.array(atoms, dtype=np.float64 if float in kinds else np.int64)
    return np.fromiter(atoms, dtype=object, count=len(atoms))


def table_of(atom: Value) -> np.ndarray:
    """One atom as a table with no axes."""
    kind = type(atom)
    if kind is bool or kind is float or (kind is int and abs(atom) < EXACT_INTEGERS):
        return np.array(atom)
    return as_array([atom]).reshape(())


def as_floats(table: np.ndarray) -> np.ndarray:
    """What is not a number becomes NaN, which no family accepts."""
    if table.dtype.kind != "O":
        return table.astype(float)
    numbers = [float(atom) if type(atom) in NUMBERS and abs(atom) < 1e308 else np.nan for atom in table.flat]
    return np.array(numbers).reshape(table.shape)


def spread(table: np.ndarray, own: Scope, scope: Scope) -> np.ndarray:
    """A table over `own`, with its axes placed for broadcasting over `scope`. Further axes stay last."""
    if own == scope:
        return table
    shape = [1] * len(scope)
    previous, ordered = -1, True
    for variable in own:
        position = scope.index(variable)
        shape[position] = variable.size
        ordered = ordered and position > previous
        previous = position
    if not ordered:
        order = sorted(range(len(own)), key=lambda axis: scope.index(own[axis]))
        table = table.transpose(*order, *range(len(own), table.ndim))
    if table.ndim > len(own):
        shape += table.shape[len(own) :]
    return table.reshape(shape)


def align(value: Value, scope: Scope) -> np.ndarray:
    """A `Random` or an atom as a table that broadcasts over `scope`."""
    if type(value) is not Random:
        return table_of(value)
    if value.scope == scope:
        return value.table
    return scope[0].column(value) if type(scope[0]) is Rows else spread(value.table, value.scope, scope)


def shape_over(scope: Scope) -> tuple[int, ...]:
    return tuple([variable.size for variable in scope])


def cells(scope: Scope) -> int:
    count = 1
    for variable in scope:
        count *= variable.size
    return count


def joined(first: Scope, second: Scope) -> Scope:
    """The variables of both, in order of first mention."""
    if not first or first == second:
        return second
    for variable in second:
        if variable not in first:
            first += (variable,)
    return first


def common_scope(operands: Sequence[Value], *, may_be_huge: bool = False) -> Scope:
    """The scope for an operation on scalars. Operands become nodes, largest first, until that scope is small."""
    randoms = [operand for operand in operands if type(operand) is Random]
    if len(randoms) == 1 and randoms[0].table.size <= SMALL and len(randoms[0].scope) == 1:
        return randoms[0].scope
    scope = _union(randoms)
    if scope and isinstance(scope[0], RowVariable):
        return scope if len(scope) == 1 else (scope[0].cursor.rows,)
    if len(scope) > _MOST_AXES:
        scope = _with_fewer_axes(randoms, scope)
    if cells(scope) <= (_SHARED if len(randoms) > len(scope) + 2 else SMALL) or _is_small_for_each_input(scope):
        return scope
    if any(variable.is_symbolic for variable in scope):
        scope = _inlined(randoms, scope)
    whole, before = scope, [(random.scope, random.table) for random in randoms]
    for operand in sorted(randoms, key=lambda random: -random.table.size):
        if cells(scope) <= SMALL or any(len(random.scope) == len(scope) for random in randoms):
            break
        materialise(operand, only_if_smaller=True)
        scope = _union(randoms)
    if cells(whole) < min(cells(scope), _SHARED):
        # Functions of the same variables, each with many values, have more combinations than those variables.
        scope = whole
        for operand, earlier in zip(randoms, before, strict=True):
            operand.scope, operand.table = earlier
    if not may_be_huge:
        check_cells(cells(scope))
    return scope


def _is_small_for_each_input(scope: Scope) -> bool:
    """An inner query ends in a table over all the outer variables that it reads, so nodes would not save those."""
    level = max(variable.level for variable in scope)
    own = tuple([variable for variable in scope if variable.level == level])
    return cells(own) <= SMALL and cells(scope) <= _FOR_ALL_INPUTS


def _inlined(randoms: Sequence[Random], scope: Scope) -> Scope:
    """Unnamed symbolic values over the same variables, as in `a < b ? b - a : a`, are smaller as tables over those."""
    readers = Counter([*scope, *(parent for variable in scope if variable.is_symbolic for parent in variable.parents)])
    for operand in randoms:
        if len(operand.scope) == 1 and (variable := operand.scope[0]).is_symbolic and variable.at < 0:
            is_shared = any(readers[parent] > 1 for parent in variable.parents)
            if is_shared and cells(variable.parents) <= limits.CELLS:
                operand.scope, operand.table = variable.parents, operand.table[_states_of(variable)]
    return _union(randoms)


def tabulate(variable: Variable) -> None:
    """Give a symbolic variable its table. One that would be too large is refused before any of it is allocated."""
    variable.table, variable.definition = _states_of(variable), None


def _states_of(variable: Variable) -> np.ndarray:
    check_cells(cells(variable.parents))
    formula = variable.definition
    assert isinstance(formula, Real) and formula.operation is not None
    found = formula.operation(*[align(operand, variable.parents) for operand in formula.operands])
    return np.broadcast_to(found, shape_over(variable.parents)) - np.int64(variable.values[0])


def _with_fewer_axes(randoms: Sequence[Random], scope: Scope) -> Scope:
    """Drop the operands' idle variables, and let one variable with one state read them all."""
    for operand in randoms:
        if operand.variable is None or len(randoms) > _MOST_AXES:
            operand.scope, operand.table = drop_idle_axes(operand.scope, operand.table)
    kept = _union(randoms)
    idle = tuple([variable for variable in scope if variable not in kept])
    return (*kept, certain(np.zeros(1, dtype=np.int64), idle)) if idle else kept


def certain(values: np.ndarray, reads: Scope) -> Variable:
    """A function node that reads some variables, and has the one state in `values`."""
    parent = max(reads, key=lambda read: read.level)
    variable = Variable(values, (parent,), np.zeros(parent.size, dtype=np.int64))
    variable.unused = tuple([read for read in reads if read is not parent])
    return variable


def _union(randoms: Sequence[Random]) -> Scope:
    scope: Scope = ()
    for random in randoms:
        scope = joined(scope, random.scope)
    return scope


def check_cells(count: int) -> None:
    if count > limits.CELLS:
        raise TooLargeError(too_many_cells(count))


def too_many_cells(count: int) -> str:
    return f"this needs a table of {count:,} entries; the limit is {limits.CELLS:,}"


def make(scope: Scope, table: np.ndarray) -> Value:
    """A `Random`, or an atom if there are no variables."""
    return Random(scope, table) if scope else np.asarray(table).item()


def distinct(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A table's different atoms, sorted if they are numbers, and the index of each cell among them."""
    kind = table.dtype.kind
    if kind == "O":
        return _distinct_by_address(table) if table.size > SMALL else _distinct_objects(table)
    if table.size <= 64 and kind != "f":
        values = np.array(sorted(set(table.ravel().tolist())))
        return values, values.searchsorted(table)
    if kind == "i" and table.max() - (low := table.min()) < 4 * table.size:
        shifted = table - low
        present = np.bincount(shifted.ravel()).astype(bool)
        return np.flatnonzero(present) + low, (present.cumsum() - 1)[shifted]
    values, codes = np.unique(table, return_inverse=True)
    return values, codes.reshape(table.shape)


def _distinct_by_address(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A large table holds the same few objects again and again, so each is looked at only where it first occurs."""
    _, firsts, places = np.unique(np.frombuffer(table.tobytes(), np.intp), return_index=True, return_inverse=True)
    values, codes = _distinct_objects(table.ravel()[np.sort(firsts)])
    return values, codes[firsts.argsort().argsort()][places].reshape(table.shape)


def _distinct_objects(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    atoms = table.ravel().tolist()
    keys = atoms if {str}.issuperset(map(type, atoms)) else list(map(key_of, atoms))
    found = dict(zip(keys, atoms, strict=True))
    order = list(found)
    if NUMBERS.issuperset(map(type, found.values())):
        order.sort(key=found.__getitem__)
    index = {key: position for position, key in enumerate(order)}
    codes = np.fromiter(map(index.__getitem__, keys), dtype=np.int64, count=len(keys))
    return as_array([found[key] for key in order]), codes.reshape(table.shape)


def drop_idle_axes(scope: Scope, table: np.ndarray) -> tuple[Scope, np.ndarray]:
    """The same table without the variables that never change it."""
    axes, table = _busy_axes(table, len(scope))
    return tuple([scope[axis] for axis in axes]), table


def _busy_axes(table: np.ndarray, count: int) -> tuple[tuple[int, ...], np.ndarray]:
    kept = []
    index: Any = ()
    for axis in range(count):
        first = table[(*index, 0, ...)]
        # Comparing two slices as bytes settles nearly every case at a fraction of the cost.
        if first.tobytes() != table[(*index, -1, ...)].tobytes() or (table != table[(*index, slice(1))]).any():
            kept.append(axis)
            index += (slice(None),)
        else:
            table = first
    return tuple(kept), table


@lru_cache(maxsize=256)
def _small_function(
    content: bytes, dtype: np.dtype, shape: tuple[int, ...]
) -> tuple[np.ndarray, tuple[int, ...] | None, np.ndarray]:
    """A table's values, the axes that matter, and the indices over those. A loop makes the same table in each round."""
    values, codes = distinct(np.frombuffer(content, dtype).reshape(shape))
    return values, *_busy_axes(codes, len(shape))


def materialise(random: Random, *, only_if_smaller: bool = False, even_if_certain: bool = False) -> None:
    """Give the value a function node of its own. It is changed in place, so that all its users share the node."""
    if random.variable is not None or not random.scope:
        return
    table = random.table
    if table.size <= SMALL and table.dtype.kind != "O":
        values, axes, codes = _small_function(table.tobytes(), table.dtype, table.shape)
    else:
        (values, codes), axes = distinct(table), None
    if len(values) == 1 and not (only_if_smaller or even_if_certain):
        random.scope, random.table = (), values.reshape(())
    elif len(values) == 1:
        random.scope, random.table = (certain(values, random.scope),), values
    elif not (only_if_smaller and len(values) == table.size):
        if axes is None:
            axes, codes = _busy_axes(codes, codes.ndim)
        variable = Variable(values, tuple([random.scope[axis] for axis in axes]), codes)
        if len(variable.parents) < len(random.scope):
            variable.unused = tuple([read for read in random.scope if read not in variable.parents])
        random.scope, random.table = (variable,), values
