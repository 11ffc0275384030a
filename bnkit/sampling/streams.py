"""Random numbers that depend only on the seed, the stream and the row.

So a seed gives the same rows in blocks of any size, on any number of threads or machines, with or without Numba.
Each stream is SplitMix64 (Steele, Lea and Flood, 2014) from its own starting point, and a row is a position in it.
"""

from __future__ import annotations

import os
from hashlib import blake2b
from operator import index

import numpy as np

from ..errors import BnkitError
from ..model import FloatArray, IntArray

STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_30, _27, _1 = np.uint64(30), np.uint64(27), np.uint64(1)
RANGE = 2.0**63
"""Random numbers are integers below this."""


def scramble(counter: IntArray) -> IntArray:
    """63 random bits. This runs on arrays, which it overwrites, and in the kernel on single numbers.

    SplitMix64's last step is left out: it changes only the low bits, and draws are decided by the high ones.
    """
    counter ^= counter >> _30
    counter *= _FIRST
    counter ^= counter >> _27
    counter *= _SECOND
    counter >>= _1
    return counter


def resolve(seed: int | None) -> int:
    """The seed as an integer. None gets a fresh one from the operating system."""
    try:
        return int.from_bytes(os.urandom(16)) if seed is None else index(seed)
    except TypeError:
        raise BnkitError(f"a seed must be a whole number, not {seed!r}") from None


def starting_points(seed: int, purpose: str, count: int) -> IntArray:
    """Where each of `count` streams starts."""
    origin = np.frombuffer(blake2b(f"{purpose} {seed}".encode(), digest_size=8).digest(), "<u8")
    return scramble(origin + np.arange(count, dtype=np.uint64) * STEP)


def positions(start: int, count: int) -> IntArray:
    """What to add to a stream's starting point for each of these rows."""
    return np.arange(start, start + count, dtype=np.uint64) * STEP


def thresholds(weights: FloatArray) -> tuple[IntArray, int]:
    """For rows of weights, the random numbers at which each next option begins, and the bits that number an option.

    Rows are padded to a power of two and laid end to end, for `choose`.
    """
    options = weights.shape[-1]
    bits = (options - 1).bit_length()
    sums = weights.reshape(-1, options).cumsum(axis=1)
    padded = np.full((len(sums), 1 << bits), RANGE, np.uint64)
    # Dividing by the last sum makes it exactly 1, so an option of weight 0 is never chosen.
    padded[:, :options] = sums / sums[:, -1:] * RANGE
    return padded.ravel(), bits


def choose(limits: IntArray, bits: int, cases: IntArray | int, numbers: IntArray) -> IntArray:
    """For each random number, its option in its case's row of `thresholds`: a binary search, one bit a pass."""
    found = np.left_shift(cases, bits)
    for bit in reversed(range(bits)):
        beyond = limits[(1 << bit) - 1 :].take(found, mode="wrap") <= numbers
        if bits == 1:
            return beyond.view(np.int8)
        found = found + (beyond * (1 << bit) if bit else beyond)
    return found & ((1 << bits) - 1) if bits else np.zeros(len(numbers), np.int8)
