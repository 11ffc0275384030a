"""The arithmetic of `small_query_kernel`, and the arrays in which it describes its tensors."""

from __future__ import annotations

from functools import partial
from typing import cast

import numpy as np

from ..jit import compiled
from ..model import FloatArray, IntArray

MAX_AXES = 32  # A table with more would be far over any budget of work.
FIRST, END, ENTRIES, START, LEFT, RIGHT, NEXT, ADJOINT = range(8)
"""The columns of `tensors`: its axes, its size and place, what it is joined from, and the next in its bucket."""
VARIABLE, STRIDE = range(2)
"""The columns of `axes`."""
SIZE, RANK, HOLDERS, HOME, BUCKET, MARK, KEPT, ALONG = range(8)
"""The columns of `free`, which has a row for each unobserved variable. A mark holds the number of a tensor."""

_ROWS, _BATCH, _SUMMED, _COLUMNS = range(4)
"""The groups of a join's variables: kept from the large operand, from both, from neither, and from the small one."""
_LAYOUTS = np.array(
    [
        [(_ROWS, _SUMMED, _BATCH), (_SUMMED, _COLUMNS, _BATCH), (_ROWS, _COLUMNS, _BATCH)],
        [(_BATCH, _SUMMED, _ROWS), (_BATCH, _SUMMED, _COLUMNS), (_BATCH, _ROWS, _COLUMNS)],
        [(_SUMMED, _ROWS, _BATCH), (_SUMMED, _COLUMNS, _BATCH), (_ROWS, _COLUMNS, _BATCH)],
    ]
)
"""By the innermost group: the groups of the large operand, the small one and the result, fastest first."""
_BLOCK, _LONG_RUN = 128, 16
"""Short axes are copied together, by a list of so many offsets; one this long is a loop of its own."""
ZERO = cast(int, np.int64(0))  # Given a plain 0, Numba compiles a function twice: once for that very value.
_at = np.uint64  # An unsigned index spares Numba the test for a negative one.
borrowing = partial(compiled, _nrt=False)
"""For a function that makes no array. Counting references to those that it gets would take a tenth of a small query."""


@compiled
def run(
    tables: FloatArray, tensors: IntArray, axes: IntArray, free: IntArray, count: int, variables: int, last: int
) -> FloatArray:
    """Do the joins, each as a batch of matrix products. This settles the order of its axes, and its place."""
    results = spare = used = ZERO
    for tensor in range(count + 1, last + 1):
        results += tensors[tensor, ENTRIES]
        spare = max(spare, tensors[tensors[tensor, LEFT], ENTRIES] + tensors[tensors[tensor, RIGHT], ENTRIES])
    room = np.empty(results + spare)  # After the results come copies of the two operands, arranged for the product.
    for variable in range(variables):
        free[variable, MARK] = free[variable, KEPT] = -1
    groups = np.empty((4, 2 * MAX_AXES, 3), np.int64)  # For each variable, its strides in the operands and its number.
    lengths, sizes = np.empty(4, np.int64), np.empty(4, np.int64)
    view, offsets = np.empty((3, 2 * MAX_AXES), np.int64), np.empty(_BLOCK, np.uint32)
    for tensor in range(count + 1, last + 1):
        large, small = tensors[tensor, LEFT], tensors[tensor, RIGHT]
        if tensors[large, ENTRIES] < tensors[small, ENTRIES]:
            large, small = small, large
        for axis in range(tensors[tensor, FIRST], tensors[tensor, END]):
            free[axes[axis, VARIABLE], KEPT] = tensor
        for axis in range(tensors[small, FIRST], tensors[small, END]):
            free[axes[axis, VARIABLE], MARK], free[axes[axis, VARIABLE], ALONG] = tensor, axes[axis, STRIDE]
        for group in range(4):
            lengths[group], sizes[group] = 0, 1
        for side, operand in enumerate((large, small)):
            for axis in range(tensors[operand, FIRST], tensors[operand, END]):
                variable = axes[axis, VARIABLE]
                is_in_small = free[variable, MARK] == tensor
                if side and not is_in_small:  # It was shared, and has its group.
                    continue
                group = _COLUMNS if side else _BATCH if is_in_small else _ROWS
                group = group if free[variable, KEPT] == tensor else _SUMMED
                groups[group, lengths[group], 0] = 0 if side else axes[axis, STRIDE]
                groups[group, lengths[group], 1] = free[variable, ALONG] if is_in_small else 0
                groups[group, lengths[group], 2], free[variable, MARK] = variable, -1
                lengths[group] += 1
                sizes[group] *= free[variable, SIZE]
        batch, rows, summed, columns = sizes[_BATCH], sizes[_ROWS], sizes[_SUMMED], sizes[_COLUMNS]
        # The innermost loop should be long. Along the rows it can also skip the zeros of the small operand.
        inner = ZERO + (_ROWS if rows >= min(8, max(batch, summed)) else _BATCH if batch > summed else _SUMMED)
        if results + batch * summed * (rows + columns) > len(room):
            larger = np.empty(results + batch * summed * (rows + columns))
            for entry in range(used):
                larger[entry] = room[entry]
            room = larger
        first = second = results
        for side, operand in enumerate((large, small)):
            width = ZERO
            for group in _LAYOUTS[inner, side]:
                for member in range(lengths[group]):
                    size, stride = free[groups[group, member, 2], SIZE], groups[group, member, side]
                    if width and stride == view[0, width - 1] * view[1, width - 1]:
                        view[0, width - 1] *= size
                    else:
                        view[0, width], view[1, width] = size, stride
                        width += 1
            start, place = tensors[operand, START], results + side * batch * summed * rows
            if operand <= count:
                _gather(tables, start, view, width, offsets, room, place)
            elif width > 1 or (width and view[1, 0] != 1):
                _gather(room, start, view, width, offsets, room, place)
            else:
                place = start
            first, second = first if side else place, place
        _multiply(room, first, second, used, inner, batch, rows, summed, columns)
        axis, stride = tensors[tensor, FIRST], 1
        for group in _LAYOUTS[inner, 2]:
            for member in range(lengths[group]):
                axes[axis, VARIABLE], axes[axis, STRIDE] = groups[group, member, 2], stride
                axis, stride = axis + 1, stride * free[groups[group, member, 2], SIZE]
        tensors[tensor, START] = used
        used += stride
    return room


@borrowing
def _gather(
    source: FloatArray, start: int, view: IntArray, width: int, offsets: IntArray, room: FloatArray, place: int
) -> None:
    """Copy a view of `width` axes, whose sizes and strides are the first two rows of `view`, to a place in `room`."""
    block, inner, offsets[0] = 1, 0, 0
    while inner < width and block * view[0, inner] <= _BLOCK and view[0, 0] < _LONG_RUN:
        for entry in range(block, block * view[0, inner]):
            offsets[_at(entry)] = offsets[_at(entry - block)] + view[1, inner]
        block *= view[0, inner]
        inner += 1
    is_run = width > 0 and not inner
    if is_run:
        block, inner = view[0, 0], 1
    for axis in range(inner, width):
        view[2, axis] = 0
    stride = view[1, 0]
    while True:
        if is_run:
            for entry in range(block):
                room[_at(place + entry)] = source[_at(start + entry * stride)]
        else:
            for entry in range(block):
                room[_at(place + entry)] = source[_at(start + offsets[entry])]
        place, axis = place + block, inner
        while axis < width and view[2, axis] == view[0, axis] - 1:
            start -= view[2, axis] * view[1, axis]
            view[2, axis], axis = 0, axis + 1
        if axis == width:
            return
        view[2, axis] += 1
        start += view[1, axis]


@partial(borrowing, fastmath={"reassoc", "contract"})  # Sums may then use vector instructions.
def _multiply(
    room: FloatArray, large: int, small: int, out: int, inner: int, batch: int, rows: int, summed: int, columns: int
) -> None:
    """The product of the operands at two places in `room`, which lie as `_LAYOUTS` says for the `inner` group."""
    for entry in range(batch * rows * columns):
        room[_at(out + entry)] = 0.0
    if inner == _ROWS:
        for _ in range(batch):
            for _ in range(columns):
                waiting, factor = -1, 0.0  # Terms go in twos, which halves the stores.
                for term in range(summed):
                    value, line = room[_at(small + term)], large + term * rows
                    if value and waiting < 0:
                        waiting, factor = line, value
                    elif value:
                        for row in range(rows):
                            room[_at(out + row)] += factor * room[_at(waiting + row)] + value * room[_at(line + row)]
                        waiting = -1
                for row in range(rows if waiting >= 0 else 0):
                    room[_at(out + row)] += factor * room[_at(waiting + row)]
                small, out = small + summed, out + rows
            large += summed * rows
    elif inner == _BATCH:
        for column in range(columns):
            for row in range(rows):
                for term in range(summed):
                    left, right = large + (row * summed + term) * batch, small + (column * summed + term) * batch
                    for entry in range(batch):
                        room[_at(out + entry)] += room[_at(left + entry)] * room[_at(right + entry)]
                out += batch
    else:
        for _ in range(batch):
            for _ in range(columns):
                for row in range(rows):
                    total = 0.0
                    for term in range(summed):
                        total += room[_at(large + row * summed + term)] * room[_at(small + term)]
                    room[_at(out + row)] = total
                small, out = small + summed, out + rows
            large += summed * rows
