"""A model with numbers in place of names, made once and kept with the model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..errors import UnsupportedError
from ..model import Model


class Index(NamedTuple):
    """Variables are numbered parents first, and every list here is by that number."""

    number: dict[str, int]
    sizes: list[int]
    families: list[tuple[int, ...]]
    """A variable's parents and then itself: the axes of its table."""
    tables: list[np.ndarray]
    functions: frozenset[int]
    """The variables whose table holds state indices. Small functions are quicker as dense tables, and are not here."""
    constants: dict[int, int]
    """The variables with one state, each mapped to that state."""

    def ancestors(self, variables: Iterable[int]) -> list[int]:
        """The variables and all that they descend from, parents first."""
        families = self.families
        found = set(variables)
        pending = list(found)
        for variable in pending:
            for parent in families[variable]:
                if parent not in found:
                    found.add(parent)
                    pending.append(parent)
        pending.sort()
        return pending


def index_of(model: Model) -> Index:
    index = model.cache.get("index")
    if index is None:
        index = model.cache["index"] = _build(model)
    return index


def one_hot(states: np.ndarray, size: int) -> np.ndarray:
    """State indices as a table with one more axis."""
    return (states[..., None] == np.arange(size)).astype(np.float64)


def _is_small_function(entries: int, states: int) -> bool:
    return states == 1 or entries * states <= (1 << 16 if states <= 4 else 1 << 10)


def _build(model: Model) -> Index:
    for name in model.decisions:  # Its table would be read as a coin flip.
        raise UnsupportedError(f"'{name}' is a decision that has not been made; set it with do(...)")
    number: dict[str, int] = {}
    sizes, families, tables, functions, constants = [], [], [], [], {}
    dense: dict[tuple[int, int], np.ndarray] = {}
    number_of, nodes = number.__getitem__, model.node
    for variable, name in enumerate(model.order):
        node = nodes[name]
        number[name] = variable
        table, size = node.table, len(node.states)
        if table.dtype.kind != "f":
            if _is_small_function(table.size, size):
                key = (id(table), size)
                if key not in dense:
                    dense[key] = one_hot(table, size)
                table = dense[key]
            else:
                functions.append(variable)
        if size == 1:
            constants[variable] = 0
        sizes.append(size)
        families.append((*map(number_of, node.parents), variable))
        tables.append(table)
    return Index(number, sizes, families, tables, frozenset(functions), constants)
