"""Families of distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bnkit.errors import LimitError, TooLargeError
from bnkit.model import spell

from .. import limits
from .intervals import Interval

_lgamma = np.vectorize(math.lgamma, otypes=[float])
_COIN = np.arange(2)


def log(numbers: Any) -> np.ndarray:
    """The logarithm, with -inf for 0 and no warning."""
    if type(numbers) is float and numbers > 0:
        return np.log(numbers)
    with np.errstate(divide="ignore"):
        return np.log(numbers)


def times_log(count: Any, logarithm: Any) -> np.ndarray:
    """`count * logarithm`, with 0 for 0 * -inf."""
    return count * np.where(count == 0, 0.0, logarithm)


def is_count(numbers: Any) -> Any:
    return (numbers >= 0) & is_whole(numbers)


def is_whole(numbers: Any) -> Any:
    return (numbers == np.floor(numbers)) & (abs(numbers) < 2.0**53)


def draw_indices(sums: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Independent indices, in proportion to the weights whose running totals are `sums`."""
    return sums.searchsorted(random.random(count) * sums[-1], "right")


def show(number: float) -> str:
    return spell(float(f"{number:.12g}") if abs(number - 1) > 1e-9 else float(number))


class Family:
    """A kind of distribution. Its methods take parameters as floats, or as arrays of floats that broadcast."""

    name: str
    continuous = False
    infinite = False
    """Whether a discrete family has no last value."""
    bounding: tuple[int, ...] = ()
    """The positions of the parameters on which a finite support depends."""

    def valid(self, *parameters: Any) -> Any:
        raise NotImplementedError

    def complaint(self, *parameters: Any) -> str:
        """What is wrong with one set of parameters that is not valid."""
        raise NotImplementedError

    def log_mass(self, value: Any, *parameters: Any) -> Any:
        """The logarithm of the probability or density, for valid parameters and any value."""
        raise NotImplementedError

    def log_peak(self, *ranges: Interval) -> float:
        """A bound on `log_mass` for parameters within these ranges."""
        return math.inf if self.continuous else 0.0

    def sample(self, random: np.random.Generator, size: Any, *parameters: Any) -> Any:
        """`size` is None for one value, else the shape to which the parameters broadcast."""
        raise NotImplementedError

    def support(self, depth: int, *parameters: Any) -> np.ndarray:
        """The integers that a discrete draw can give. If `infinite`, those past the end have mass below exp(-depth)."""
        raise NotImplementedError

    def log_tail(self, first: int, *parameters: Any) -> Any:
        """For an `infinite` family, the logarithm of a bound on the mass from `first` on."""
        raise NotImplementedError

    def probabilities(self, support: np.ndarray, *parameters: Any) -> np.ndarray | None:
        """The CPD, for a family whose table should show the program's own numbers and needs no logarithms."""
        return None


def _integers(low: float, high: float) -> np.ndarray:
    if high - low >= limits.STATES:
        raise TooLargeError(f"this draw has {high - low + 1:,.0f} values; the limit is {limits.STATES:,}")
    return np.arange(int(low), int(high) + 1)


def _is_probability(p: Any) -> Any:
    return (p >= 0) & (p <= 1)


def _not_a_probability(p: float) -> str:
    return f"a probability must lie between 0 and 1, but this one is {show(p)}"


class Trials(Family):
    """A family whose last parameter is the chance that a trial succeeds."""

    def from_logs(self, value: Any, *parameters: Any) -> Any:
        """`log_mass`, with the logarithms of the chance and of its complement as the last two parameters."""
        raise NotImplementedError

    def log_mass(self, value: Any, *parameters: Any) -> Any:
        *counts, p = parameters
        return self.from_logs(value, *counts, log(p), log_complement(p))


class Bernoulli(Trials):
    name = "Bernoulli"

    def valid(self, p: Any) -> Any:
        return _is_probability(p)

    def complaint(self, p: float) -> str:
        return _not_a_probability(p)

    def log_mass(self, value: Any, p: Any) -> Any:
        if type(value) is float and value in (0, 1):
            return log(p if value else 1 - p)
        return log(np.where(value == 1, p, np.where(value == 0, 1 - p, 0.0)))

    def from_logs(self, value: Any, log_p: Any, log_q: Any) -> Any:
        return np.where(value == 1, log_p, np.where(value == 0, log_q, -math.inf))

    def sample(self, random: np.random.Generator, size: Any, p: Any) -> Any:
        return (random.random(size) < p) * 1

    def support(self, depth: int, p: Any) -> np.ndarray:
        return _COIN

    def probabilities(self, support: np.ndarray, p: Any) -> np.ndarray:
        # The complement of 0.95 is 0.05, not 0.050000000000000044.
        if type(p) is float:
            digits = round(p * 1e15)
            return np.array([(1e15 - digits) / 1e15 if digits / 1e15 == p else 1 - p, p])
        digits = np.rint(p * 1e15)
        return np.stack([np.where(digits / 1e15 == p, (1e15 - digits) / 1e15, 1 - p), p], axis=-1)


class Categorical(Family):
    """An index, in proportion to the parameters."""

    name = "Categorical"

    def valid(self, *weights: Any) -> Any:
        table = _stacked(weights)
        total = table.sum(-1)
        return (table.min(-1, initial=0) >= 0) & (total > 0) & (total < math.inf)

    def complaint(self, *weights: float) -> str:
        wrong = [weight for weight in weights if not 0 <= weight < math.inf]
        if wrong:
            return f"a weight must be finite and not negative, but this one is {show(wrong[0])}"
        return "the weights must have a positive, finite sum" if weights else "there are no values to choose from"

    def log_mass(self, value: Any, *weights: Any) -> Any:
        table = self.probabilities(_COIN, *weights)
        if type(value) is float and value in range(len(weights)):
            return log(table[..., int(value)])
        return log((table * (np.asarray(value)[..., None] == np.arange(len(weights)))).sum(-1))

    def sample(self, random: np.random.Generator, size: Any, *weights: Any) -> Any:
        sums = _stacked(weights).cumsum(-1)
        return (sums <= (random.random(size) * sums[..., -1])[..., None]).sum(-1)

    def support(self, depth: int, *weights: Any) -> np.ndarray:
        return np.arange(len(weights))

    def probabilities(self, support: np.ndarray, *weights: Any) -> np.ndarray:
        table = _stacked(weights)
        total = table.sum(-1, keepdims=True)
        return table / np.where(abs(total - 1) < 1e-14, 1.0, total)


def _stacked(weights: Sequence[Any]) -> np.ndarray:
    if np.ndarray in map(type, weights):
        return np.stack(np.broadcast_arrays(*weights), axis=-1)
    return np.array(weights, dtype=float)


class UniformInteger(Family):
    """Both ends are included."""

    name = "UniformInt"
    bounding = (0, 1)

    def valid(self, low: Any, high: Any) -> Any:
        return is_whole(low) & is_whole(high) & (low <= high)

    def complaint(self, low: float, high: float) -> str:
        if low > high:
            return f"there are no integers from {show(low)} to {show(high)}"
        return f"the ends of the range must be whole numbers below 2^53, not {show(low)} and {show(high)}"

    def log_mass(self, value: Any, low: Any, high: Any) -> Any:
        return log((is_whole(value) & (low <= value) & (value <= high)) / (high - low + 1))

    def sample(self, random: np.random.Generator, size: Any, low: Any, high: Any) -> Any:
        return random.integers(np.int64(low), np.int64(high), size, endpoint=True)

    def support(self, depth: int, low: Any, high: Any) -> np.ndarray:
        return _integers(np.min(low), np.max(high))

    def probabilities(self, support: np.ndarray, low: Any, high: Any) -> np.ndarray:
        low, high = np.asarray(low)[..., None], np.asarray(high)[..., None]
        return ((low <= support) & (support <= high)) / (high - low + 1)


class Binomial(Trials):
    name = "Binomial"
    bounding = (0,)

    def valid(self, n: Any, p: Any) -> Any:
        return is_count(n) & _is_probability(p)

    def complaint(self, n: float, p: float) -> str:
        return _not_a_probability(p) if is_count(n) else f"the number of trials must be 0, 1, 2, ..., not {show(n)}"

    def from_logs(self, value: Any, n: Any, log_p: Any, log_q: Any) -> Any:
        possible = is_count(value) & (value <= n)
        k = np.where(possible, value, 0)
        ways = log_factorial(n) - log_factorial(k) - log_factorial(n - k)
        return np.where(possible, ways + times_log(k, log_p) + times_log(n - k, log_q), -math.inf)

    def sample(self, random: np.random.Generator, size: Any, n: Any, p: Any) -> Any:
        return random.binomial(np.int64(n), p, size)

    def support(self, depth: int, n: Any, p: Any) -> np.ndarray:
        return _integers(0, np.max(n))


class Poisson(Family):
    name = "Poisson"
    infinite = True

    def valid(self, rate: Any) -> Any:
        return (rate >= 0) & (rate < math.inf)

    def complaint(self, rate: float) -> str:
        return f"a rate must be finite and not negative, but this one is {show(rate)}"

    def log_mass(self, value: Any, rate: Any) -> Any:
        k = np.where(is_count(value), value, 0)
        return np.where(is_count(value), times_log(k, log(rate)) - rate - log_factorial(k), -math.inf)

    def sample(self, random: np.random.Generator, size: Any, rate: Any) -> Any:
        try:
            return random.poisson(rate, size)
        except ValueError:
            raise LimitError(f"a Poisson rate of {np.max(rate):.3g} is too large to draw from") from None

    def support(self, depth: int, rate: Any) -> np.ndarray:
        # Bernstein's inequality gives an end that is far enough, and the true bound then draws it in.
        top = float(np.max(rate))
        candidates = _integers(0, top + math.sqrt(2 * top * depth) + depth)
        beyond = candidates[int(top) + 1 :]
        return candidates[: int(top) + 1 + np.count_nonzero(self.log_tail(beyond, top) > -depth)]

    def log_tail(self, first: Any, rate: Any) -> Any:
        """Past the mode each term is at most rate / (first + 1) of the one before."""
        return self.log_mass(first, rate) - np.log1p(-rate / (first + 1))


class Geometric(Trials):
    """The number of failures before the first success."""

    name = "Geometric"
    infinite = True

    def valid(self, p: Any) -> Any:
        return (p > 0) & (p <= 1)

    def complaint(self, p: float) -> str:
        return "a success of probability 0 never comes" if p == 0 else _not_a_probability(p)

    def from_logs(self, value: Any, log_p: Any, log_q: Any) -> Any:
        k = np.where(is_count(value), value, 0)
        return np.where(is_count(value), log_p + times_log(k, log_q), -math.inf)

    def sample(self, random: np.random.Generator, size: Any, p: Any) -> Any:
        return random.geometric(p, size) - 1

    def support(self, depth: int, p: Any) -> np.ndarray:
        return _integers(0, depth / -float(log_complement(np.min(p))))

    def log_tail(self, first: int, p: Any) -> Any:
        return first * log_complement(p)


def log_complement(p: Any) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log1p(-p)


def rest_beside(p: Any, rest: Any) -> np.ndarray:
    """1 - p, taken from `rest` wherever the two differ by rounding alone."""
    return np.where(abs(1 - p - rest) < 1e-12, rest, 1 - p)


def log_factorial(counts: Any) -> np.ndarray:
    counts = np.asarray(counts)
    if counts.size > 256 and (top := int(counts.max())) < counts.size:
        return _lgamma(np.arange(top + 1) + 1.0)[counts.astype(np.int64)]
    return _lgamma(counts + 1.0)


BERNOULLI, CATEGORICAL, UNIFORM_INTEGER = Bernoulli(), Categorical(), UniformInteger()
BINOMIAL, POISSON, GEOMETRIC = Binomial(), Poisson(), Geometric()
