"""One contraction on logarithms, with every entry accurate however far it lies below the others."""

from functools import lru_cache
from math import prod

import numpy as np

from .arithmetic import Pairing, alignment, destinations, matmul, parse

_LOWEST = np.finfo(np.float64).min
_SAFE_SUM = 1e-280
"""A sum above this lost nothing of note to terms that underflowed."""
_SAFE_SPAN = 640.0  # exp(-640) is still above `_SAFE_SUM`, so within this span no term underflows.
_CHUNK = 1 << 16  # Entries in a temporary array that stays in the processor's cache.


@lru_cache(maxsize=1024)
def _layout(subscripts: str) -> tuple[list[tuple[list[int], tuple]], int]:
    """How to broadcast each input with the eliminated axes first, and how many those are."""
    labels, output = parse(subscripts)
    gone = "".join([letter for letter in dict.fromkeys("".join(labels)) if letter not in output])
    return [alignment(label, gone + output) for label in labels], len(gone)


def contract_small(subscripts: str, tables: list[np.ndarray], maximise: bool = False) -> np.ndarray:
    """Build the whole product, and reduce it."""
    alignments, gone = _layout(subscripts)
    total, *others = [table.transpose(order)[where] for table, (order, where) in zip(tables, alignments, strict=True)]
    for other in others:
        total = total + other
    if not gone:
        return total
    total = total.reshape(-1, *total.shape[gone:])
    if maximise:
        return total.max(axis=0)
    return np.logaddexp.reduce(total, axis=0) if total.size < 400 else log_sum(total, 0)


def log_sum(table: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    peak = np.maximum(table.max(axis=axis, keepdims=True), _LOWEST)
    with np.errstate(divide="ignore", under="ignore"):
        return np.log(np.exp(table - peak).sum(axis=axis)) + peak.squeeze(axis)


def contract(subscripts: str, tables: list[np.ndarray], maximise: bool = False) -> np.ndarray:
    """The same for large operands, without building their product."""
    if len(tables) != 2 or tables[0].size * tables[1].size < _CHUNK:
        return contract_small(subscripts, tables, maximise)
    labels, output = parse(subscripts)
    shared = ["".join([c for c in label if c in other + output]) for label, other in (labels, labels[::-1])]
    first, second = (contract_small(f"{labels[i]}->{shared[i]}", [tables[i]], maximise) for i in (0, 1))
    pair = Pairing(first, shared[0], second, shared[1], output)
    left = pair.pack(first, shared[0], pair.batch, pair.rows, pair.inner)
    right = pair.pack(second, shared[1], pair.batch, pair.inner, pair.columns)
    product = _max_product(left, right) if maximise or not pair.inner else _sum_product(left, right)
    return pair.unpack(product, pair.batch + pair.rows + pair.columns)


def _max_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    left, right = left.transpose(2, 0, 1)[..., None], right.transpose(1, 0, 2)[:, :, None]
    best = left[0] + right[0]
    width = max(1, _CHUNK // best.size)
    for start in range(1, len(left), width):
        sums = left[start : start + width] + right[start : start + width]
        np.maximum(best, sums.max(axis=0) if width > 1 else sums[0], out=best)
    return best


def _sum_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Multiply on BLAS with each row and column scaled, then redo the few sums in which that was not enough."""
    left_scaled, left_peak, left_span = _exponentiate(left, 2)
    right_scaled, right_peak, right_span = _exponentiate(right, 1)
    product = matmul(left_scaled, right_scaled)
    doubtful = None
    if left_span + right_span > _SAFE_SPAN and product.min() < _SAFE_SUM:
        np.greater(left, -np.inf, out=left_scaled)
        np.greater(right, -np.inf, out=right_scaled)
        doubtful = np.flatnonzero((matmul(left_scaled, right_scaled) > 0) & (product < _SAFE_SUM))
    np.log(product, out=product)
    product += left_peak
    product += right_peak
    if doubtful is not None:
        width = max(1, _CHUNK // left.shape[2])
        for start in range(0, len(doubtful), width):
            batch, row, column = np.unravel_index(doubtful[start : start + width], product.shape)
            product[batch, row, column] = log_sum(left[batch, row] + right[batch, :, column], 1)
    return product


def _exponentiate(table: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The table scaled to a peak of 1 along an axis, the logarithms of the peaks, and how far below them it reaches."""
    peak = table.max(axis=axis, keepdims=True)
    scaled = table - np.maximum(peak, _LOWEST)
    span = -float(scaled.min(initial=0.0, where=scaled > -np.inf))
    return np.exp(scaled, out=scaled), peak, span


def scatter(subscripts: str, function: np.ndarray, table: np.ndarray, states: int) -> np.ndarray:
    entries, positions, shape = destinations(subscripts, function, table, states)
    peak = np.full(prod(shape), _LOWEST)
    np.maximum.at(peak, positions, entries)
    return (np.log(np.bincount(positions, np.exp(entries - peak[positions]), len(peak))) + peak).reshape(shape)
