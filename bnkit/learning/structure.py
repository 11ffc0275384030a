"""A network from data alone: a node for each column, arcs from a search, and then its tables."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..data.encoding import NO_VALUE, distinct_cells, with_decimal_point
from ..errors import BnkitError, LimitError, listing, unknown_choice, warn
from ..model import Model, Node, State, spell
from ..model.matching import fold, number_of, states_of, truth_of
from .counting import Data, RowWeights, frame_and_weights, rows_for
from .parameters import Fit, check_amount, fit_rows

METHODS = ("hill-climb", "tree", "pc")
SCORES = ("bic", "aic", "bdeu", "k2")
MAX_STATES = 200
"""A column with more values than this is a measurement or an identifier."""
MAX_COLUMNS = 500  # Each step of the search tries every pair of columns.
_ALSO_ANSWERS = frozenset({"na", "n/a", "null"})
"""Marks for an empty cell that can also be meant: North America, not applicable."""


def learn(
    data: Data,
    *,
    method: str = "hill-climb",
    score: str = "bic",
    max_parents: int | None = None,
    smoothing: float = 0.0,
    weights: RowWeights = None,
) -> Fit:
    """A network with a node for each column of `data`, a DataFrame or the path of a CSV file.

    `score` and `max_parents` steer hill climbing. `smoothing` and `weights` are as in `fit`.
    """
    method, score = _choice("method", method, METHODS), _choice("score", score, SCORES)
    check_amount("smoothing", smoothing)
    if max_parents is not None:
        check_amount("max_parents", max_parents, whole=True)
        if method == "pc" or (method == "tree" and not max_parents):
            raise BnkitError(f"the method '{method}' cannot keep to max_parents; use 'hill-climb'")
    frame, row_weights = frame_and_weights(data, weights)
    if frame.empty:
        raise BnkitError("the data has no rows to learn from")
    if frame.shape[1] > MAX_COLUMNS:
        raise LimitError(f"the data has {frame.shape[1]:,} columns; the search takes at most {MAX_COLUMNS}")
    arcless = Model([_node_for(str(heading), cells) for heading, cells in frame.items()])
    rows = rows_for(arcless, frame, row_weights)
    if not rows.total:
        raise BnkitError("the data has no rows to learn from")

    from .search import find_parents

    sizes = {name: len(node.states) for name, node in arcless.node.items()}
    nodes = []
    for name, parents in find_parents(rows, sizes, method, score, max_parents).items():
        uniform = np.full([sizes[member] for member in (*parents, name)], 1 / sizes[name])
        nodes.append(arcless.node[name]._replace(parents=parents, table=uniform))
    return fit_rows(Model(nodes), rows, frame, smoothing)


def _choice(what: str, word: str, known: Collection[str]) -> str:
    if str(word).lower() not in known:
        raise unknown_choice(what, word, known)
    return word.lower()


def _node_for(name: str, column: pd.Series) -> Node:
    """A node whose states are the column's values: sorted, unless the user's own categories give an order."""
    try:
        values = [value for value in distinct_cells(column.array)[1] if not isinstance(value, str) or fold(value)]
    except TypeError as problem:
        raise BnkitError(f"column '{name}' holds something that cannot be a state: {problem}") from None
    values = _without_markers(name, values, column)
    if not values:
        raise BnkitError(f"column '{name}' is empty; remove it")
    if len(values) > MAX_STATES:
        cause = f"column '{name}' has {len(values):,} different values, over the limit of {MAX_STATES}"
        raise LimitError(f"{cause}; group them into ranges, or remove the column")
    if odd := [
        value for value in values if not isinstance(value, str | int | float | np.generic | pd.Interval | tuple)
    ]:
        raise BnkitError(f"column '{name}' holds {odd[0]!r}, which cannot be a state; convert it to text")
    if all(isinstance(value, bool) for value in values):
        return Node(name, tuple(sorted(values)), (), np.full(len(values), 1 / len(values)))
    labels = tuple(dict.fromkeys(map(spell, values)))
    if "file" in column.attrs or not isinstance(column.dtype, pd.CategoricalDtype):
        labels = tuple(label for _, label in sorted(zip(states_of(labels)[0], labels, strict=True)))
    if len(set(map(fold, labels))) < len(labels):
        message = f"column '{name}' has values that differ only in case or spacing; each is a state: {listing(labels)}"
        warn(message, stacklevel=4)
    states, spellings = states_of(labels)
    return Node(name, states, (), np.full(len(states), 1 / len(states)), spellings=spellings)


def _without_markers(name: str, values: list[State], column: pd.Series) -> list[State]:
    """The values that are states, where some are what other tools write for an empty cell."""
    markers = [value for value in values if isinstance(value, str) and fold(value) in NO_VALUE]
    if not markers or (isinstance(column.dtype, pd.CategoricalDtype) and "file" not in column.attrs):
        return values
    others = [spell(value) for value in values if value not in markers]
    is_typed = all(number_of(with_decimal_point(text)) is not None or truth_of(text) is not None for text in others)
    shown = {"NA"} if column.attrs.get("na_is_missing") else set()
    kept = [] if is_typed else [mark for mark in markers if fold(mark) in _ALSO_ANSWERS and mark not in shown]
    dropped = [mark for mark in markers if mark not in kept]
    if dropped:
        message = f"column '{name}': taking {listing(list(map(repr, dropped)))} for an empty cell"
        warn(message, stacklevel=5)
    if kept:
        message = f"column '{name}': taking {listing(list(map(repr, kept)))} for a state"
        warn(f"{message}; if it marks missing values, empty those cells", stacklevel=5)
    return [value for value in values if value not in dropped]
