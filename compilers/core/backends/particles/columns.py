"""The values of many runs, held as one structure with an array in place of each scalar."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice
from typing import TypeAlias

import numpy as np

from ...graph.frames import Closure
from ...graph.structures import Array, Record, members
from ...graph.tables import as_array, distinct
from ...graph.values import PLAIN, Primitive, Value, is_structure, parts_of, shape_of, with_parts

_PROBES = 8
"""Each costs a pass over the sample, and a chain that is stuck shows it in the first few."""

Columns: TypeAlias = Value
"""An array with a value for each run, or a tuple or `Compound` of columns."""


class Variables(Record):
    """A model's variables by name, sampled in place of its result."""

    __slots__ = ()


def stacked(values: Sequence[Value]) -> Columns:
    """Values that differ in shape stay whole, in an array of objects."""
    if not PLAIN.issuperset(map(type, values)) and is_structure(values[0]) and parts_of(values[0]):
        shape = shape_of(values[0])
        if all(shape_of(value) == shape for value in values):
            return with_parts(values[0], [stacked(parts) for parts in zip(*map(parts_of, values), strict=True)])
    return as_array(values)


def values_at(columns: Columns, rows: np.ndarray) -> list[Value]:
    if isinstance(columns, np.ndarray):
        return list(columns[rows].tolist())
    return [with_parts(columns, parts) for parts in zip(*[values_at(p, rows) for p in parts_of(columns)], strict=True)]


def arrays_in(columns: Columns) -> Iterator[np.ndarray]:
    if isinstance(columns, np.ndarray):
        yield columns
    else:
        for part in parts_of(columns):
            yield from arrays_in(part)


def is_constant(array: np.ndarray) -> bool:
    return array.strides == (0,) or (array.dtype.kind != "O" and bool((array == array[0]).all()))


def probes(columns: Columns) -> Iterator[np.ndarray]:
    """A few numbers for each run that show whether its value is changing."""
    for array in islice(filterfalse(is_constant, arrays_in(columns)), _PROBES):
        if array.dtype.kind == "O":
            codes = distinct(array)[1]
            array = codes == np.bincount(codes).argmax()
        yield array.astype(float)


def named_parts(name: str, columns: Columns) -> Iterator[tuple[str, Columns]]:
    """The scalar parts, each with its name: `a[2]`, `point.x`."""
    parts = list(members(columns))
    if not parts:
        yield name, columns
    for suffix, part, _ in parts:
        yield from named_parts(name + suffix, part)


def shared_parts(values: np.ndarray, counts: np.ndarray) -> dict[str, Columns]:
    """The length of some lists and the elements that each has, if they are lists in all the runs that count."""
    filler = values[counts.argmax()]
    lists = [value if is_counted else filler for value, is_counted in zip(values, counts.tolist(), strict=True)]
    if not {tuple, Array}.issuperset(map(type, lists)):
        return {}
    elements = {f"[{index}]": stacked(column) for index, column in enumerate(zip(*lists, strict=False))}
    return {".length": np.array(list(map(len, lists))), **elements}


def cases_of(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """A row for each different value, in order where the values have one, and each row's index among those."""
    codes = None
    for array in arrays_in(columns):
        atoms, own = (array[:1], np.zeros(len(array), dtype=np.int64)) if is_constant(array) else distinct(array)
        codes = own if codes is None else distinct(codes * len(atoms) + own)[1]
    assert codes is not None
    rows = np.empty(codes.max() + 1, dtype=np.int64)
    rows[codes] = np.arange(len(codes))
    return rows, codes


def scalars_in(variables: Variables, *, with_data: bool) -> dict[str, Columns]:
    """The variables' scalar parts, without functions. Arrays that are the same in every run are data."""
    found = {}
    for variable, columns in variables.fields.items():
        if with_data or isinstance(columns, np.ndarray) or not all(map(is_constant, arrays_in(columns))):
            for name, part in named_parts(variable, columns):
                if type(values_at(part, np.zeros(1, dtype=int))[0]) not in (Closure, Primitive, type(None)):
                    found[name] = part
    return found
