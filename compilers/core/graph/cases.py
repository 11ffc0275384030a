"""Splitting a value into the known values that it can be."""

from __future__ import annotations

import numpy as np

from bnkit.errors import TooLargeError, UnsupportedError

from .. import limits
from .merging import select
from .tables import align, common_scope, distinct, make
from .values import ABSENT, Choice, Index, Random, Real, Value, is_known, parts_of, settle, with_parts


def enumerate_cases(value: Value) -> tuple[Index, list[Value]]:
    """An index, random or not, and the list of known values into which it points."""
    value = settle(value)
    if type(value) is Random:
        atoms, codes = distinct(value.table)
        return make(value.scope, codes) if len(atoms) > 1 else 0, atoms.tolist()
    if type(value) is Choice:
        indices, cases = [], list[Value]()
        for option in value.options:
            index, own = enumerate_cases(option)
            indices.append(
                Random(index.scope, index.table + len(cases)) if type(index) is Random else index + len(cases)
            )
            cases += own
        return select(value.selector, indices), cases
    if isinstance(value, Real):
        raise UnsupportedError("a continuous value is used where its possible values must be listed")
    if value is ABSENT or is_known(value):
        return 0, [value]
    return _enumerate_parts(value)


def _enumerate_parts(structure: Value) -> tuple[Index, list[Value]]:
    """Pair the parts one at a time, keeping only the pairs that occur."""
    index: Index = 0
    steps: list[tuple[np.ndarray | None, list[Value]]] = []
    count = 1
    for part in parts_of(structure):
        own, cases = enumerate_cases(part)
        if type(own) is not Random:
            steps.append((None, [cases[own]]))
            continue
        scope = common_scope((index, own))
        found, codes = distinct(align(index, scope) * len(cases) + align(own, scope))
        if (count := len(found)) > limits.STATES:
            raise TooLargeError(f"this value has more than {limits.STATES:,} cases")
        index = make(scope, codes)
        steps.append((found, cases))
    columns = []
    rows = np.arange(count)
    for pairs, cases in reversed(steps):
        if pairs is None:
            columns.append(cases * count)
        else:
            rows, own = np.divmod(pairs[rows], len(cases))
            columns.append([cases[case] for case in own.tolist()])
    return index, [with_parts(structure, parts) for parts in zip(*reversed(columns), strict=True)]
