"""Splitting a large CSV file whose cells have no quotes and few different values, as files of states do.

This takes under half the time of pandas or PyArrow, and halves that of fitting a network to such a file.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..jit import compiled

_MOST_VALUES = 1 << 15
"""In all the columns together."""
_SLOTS = 1 << 17  # The hash table stays three quarters empty, so probes are short.
_NEWLINE = ord("\n")


def split_plain(content: bytes, separator: str, width: int) -> pd.DataFrame | None:
    """`width` categorical columns, in which short rows end in empty cells. None if the file is of another kind."""
    rows = content.count(b"\n") + (not content.endswith(b"\n"))
    if b'"' in content or rows * width > 2 * len(content) or width > _MOST_VALUES:
        return None
    codes = np.zeros((width, rows), np.int16)
    values = np.zeros((_MOST_VALUES, 4), np.int64)
    count = _split(np.frombuffer(content, np.uint8), ord(separator), codes, values)
    if count < 0:
        return None
    texts = [[""] for _ in range(width)]
    for column, start, length, _ in values[:count].tolist():
        texts[column].append(content[start : start + length].decode())
    columns = [pd.Categorical.from_codes(codes[k], pd.Index(texts[k], dtype=str), validate=False) for k in range(width)]
    return pd.DataFrame(dict(enumerate(columns)), copy=False)


@compiled
def _split(content: np.ndarray, separator: int, codes: np.ndarray, values: np.ndarray) -> int:
    """Number each column's values from 1. `values` gets each one's column, start, length and number. -1 if full."""
    slots = np.full(_SLOTS, -1, np.int32)
    known = np.zeros(len(codes), np.int64)
    count = row = column = start = 0
    while start < len(content):
        end, key = start, column
        while end < len(content) and content[end] != separator and content[end] != _NEWLINE:
            key = key * 33 + content[end]
            end += 1
        if column == len(codes):
            return -1
        slot, length = (key * 2654435761 >> 16) & (_SLOTS - 1), end - start
        while length:
            value = slots[slot]
            if value < 0:
                if count == len(values) - 1:
                    return -1
                known[column] += 1
                values[count, 0], values[count, 1], values[count, 2] = column, start, length
                values[count, 3] = known[column]
                value = slots[slot] = count
                count += 1
            if values[value, 0] == column and values[value, 2] == length:
                first, same = values[value, 1], 0
                while same < length and content[first + same] == content[start + same]:
                    same += 1
                if same == length:
                    codes[column, row] = values[value, 3]
                    break
            slot = (slot + 1) & (_SLOTS - 1)
        column += 1
        if end < len(content) and content[end] == _NEWLINE:
            row, column = row + 1, 0
        start = end + 1
    return count
