"""The cells of a DataFrame as indices of states."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from ..errors import BnkitError, listing, suggest, warn
from ..model import IntArray, Model, Node, State
from ..model.matching import constant_node, find_state, fold, match_states
from ..source import Position

EMPTY = -1
_UNKNOWN = -2
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
"""What other tools write for an empty cell. Where a node has such a state, the state is meant."""
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # 1,000 could be a thousand.
_EXPLAINED_VALUES = 20  # Looking for a near miss is slow, and a wrong column may hold a million values.


class BadCell(NamedTuple):
    """A cell that names no state."""

    row: int
    """The row's position in the frame, from 0."""
    column: str
    """The node that the column stands for."""
    message: str


class Encoded(NamedTuple):
    columns: tuple[str, ...]
    """The nodes that have a column."""
    codes: IntArray
    """A row for each row and a column for each of `columns`, in the narrowest signed type and stored by column.
    It holds -1 for an empty cell, and for one that is among the `problems`."""
    problems: list[BadCell]
    """In order of row."""
    ignored: tuple[Hashable, ...]
    """The frame's columns that name no node."""

    def raise_first(self, frame: pd.DataFrame) -> None:
        if self.problems:
            row, column, message = self.problems[0]
            more = f" ({len(self.problems):,} cells name no state)" if len(self.problems) > 1 else ""
            raise row_error(frame, row, message + more, column)


def row_error(frame: pd.DataFrame, row: int, message: str, column: Hashable | None = None) -> BnkitError:
    """An error about the row at position `row`: at its line if it came from `read_csv`, else by its index."""
    where = "" if column is None else f"column '{column}': "
    if "file" in frame.attrs and frame.index.name == "line":
        return BnkitError(where + message, Position(frame.attrs["file"], int(frame.index[row]), 1))
    return BnkitError(f"row {frame.index[row]}{', ' if where else ': '}{where}{message}")


def encode(model: Model, frame: pd.DataFrame, *, skip: Collection[Hashable] = (), quiet: bool = False) -> Encoded:
    """Match columns to nodes and cells to states, as queries do. `skip` holds nodes or columns to leave out.

    `quiet` leaves out the note on ignored columns, for a first look at rows that will be encoded again.
    """
    if not isinstance(frame, pd.DataFrame):
        raise BnkitError(f"the data must be a pandas DataFrame, not {type(frame).__name__}")
    matched: dict[str, ExtensionArray] = {}
    ignored = []
    for heading, series in frame.items():
        name = heading if heading in skip else _name_of(model, heading)
        if name in skip:
            continue
        if not isinstance(name, str):
            ignored.append(heading)
        elif name in matched:
            raise BnkitError(f"two columns stand for '{name}'")
        else:
            matched[name] = series.array
    alone = len(ignored) == frame.shape[1]
    if ignored and (alone or not quiet):
        _report_ignored(model, ignored, alone=alone)

    columns = tuple([name for name in matched if name in model.node])
    widest = max([len(model.node[name].states) for name in columns], default=1)
    codes = np.empty((len(columns), len(frame)), np.min_scalar_type(-widest - 1))
    problems = []
    na_is_missing = frame.attrs.get("na_is_missing", False)
    for name, out in zip(columns, codes, strict=True):
        problems += _encode_column(model.node[name], matched.pop(name), out, na_is_missing=na_is_missing)
    # A program's constants observe nothing, but a cell must not contradict them.
    for name, cells in matched.items():
        problems += _encode_column(constant_node(name, model.constants[name]), cells, np.empty(len(frame), np.int8))
    return Encoded(columns, codes.T, sorted(problems), tuple(ignored))


def distinct_cells(cells: ExtensionArray) -> tuple[IntArray, list[State]]:
    """Each cell's number among the distinct values, or -1 if it is empty, and those values."""
    if isinstance(cells, pd.Categorical):
        return cells.codes, cells.categories.tolist()
    numbers, values = cells.factorize()
    return numbers, values.tolist()


def with_decimal_point(text: str) -> str:
    """A number as Python reads it, where a spreadsheet gave it a decimal comma or a typeset minus."""
    text = text.replace("\N{MINUS SIGN}", "-")
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def _name_of(model: Model, heading: Hashable) -> str | None:
    text = str(heading)
    if text in model.node or text in model.constants:
        return text
    by_folded = model.cache.get(_name_of)
    if by_folded is None:
        by_folded = {}
        for name in (*model.node, *model.constants):
            by_folded.setdefault(fold(name), []).append(name)
        model.cache[_name_of] = by_folded
    matches = by_folded.get(fold(text), [None])
    if len(matches) > 1:
        raise BnkitError(f"the column '{text}' could be {' or '.join(map(repr, matches))}; spell it exactly")
    return matches[0]


def _report_ignored(model: Model, headings: Sequence[Hashable], *, alone: bool) -> None:
    listed = listing([f"'{heading}'" for heading in headings])
    hint = next(filter(None, (suggest(str(heading), model.node) for heading in headings[:5])), "")
    if alone:
        raise BnkitError(f"no column names a node: found {listed}{hint or '; the nodes are ' + listing(model.node)}")
    warn(f"ignoring columns that name no node: {listed}{hint}", stacklevel=4)


def _encode_column(node: Node, cells: ExtensionArray, out: IntArray, *, na_is_missing: bool = False) -> list[BadCell]:
    if len(set(node.states)) < len(node.states) and pd.api.types.is_object_dtype(cells.dtype):
        # pandas would take true and 1 for one value.
        numbers, values = np.where(cells.isna(), EMPTY, np.arange(len(cells))), cells.tolist()
    else:
        try:
            numbers, values = distinct_cells(cells)
        except TypeError as problem:
            raise BnkitError(f"column '{node.name}' holds something that cannot be a state: {problem}") from None
    labels = node.labels
    exact: dict[tuple[type, object], int] = {(str, label): index for index, label in enumerate(labels)}
    if len(exact) < len(labels):
        exact.clear()
    exact |= {(type(state), state): index for index, state in enumerate(node.states)}
    if na_is_missing:
        exact[str, "NA"] = EMPTY
    states = [
        exact[key] if (key := (type(value), value)) in exact else _state_of(node, labels, value) for value in values
    ]
    if states == list(range(len(states))):
        out[:] = numbers
        return []
    np.array([*states, EMPTY], out.dtype).take(numbers, out=out, mode="wrap")
    if _UNKNOWN not in states:
        return []
    rows = np.flatnonzero(out == _UNKNOWN)
    out[rows] = EMPTY
    unknown = numbers[rows].tolist()
    messages = {
        number: _complaint(node, values[number], explain=rank < _EXPLAINED_VALUES)
        for rank, number in enumerate(dict.fromkeys(unknown))
    }
    return [BadCell(row, node.name, messages[number]) for row, number in zip(rows.tolist(), unknown, strict=True)]


def _state_of(node: Node, labels: Sequence[str], value: object) -> int:
    matches = match_states(value, node.states, labels)
    if not matches and isinstance(value, str):
        text = fold(value)
        if text in NO_VALUE:
            return EMPTY
        matches = match_states(with_decimal_point(text), node.states, labels)
    return matches[0] if len(matches) == 1 else _UNKNOWN


def _complaint(node: Node, value: object, *, explain: bool) -> str:
    if explain:
        try:
            find_state(node, value)
        except BnkitError as problem:
            return problem.message
    return f"'{node.name}' has no state '{value}'"
