"""The complements of probabilities that the program computed and that floats round to 1, or nearly.

`1 - 1e-20` stays the float 1.0, so it compares and prints as it does in every language. Its complement is kept beside
it, by identity, for the draws and the arithmetic that need it. This serves known and discrete values; continuous ones
have `graph/rewriting.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from ..distributions.intervals import logistic
from ..distributions.numerics import rest_beside
from ..graph.merging import is_number, select
from ..graph.tables import NEAR_ONE, align, common_scope, make
from ..graph.values import ABSENT, Primitive, Random, Real, Value

LARGE = 1 / NEAR_ONE
"""Odds above this make a probability `odds / (1 + odds)` that is near 1."""

_MOST_KEPT = 1 << 16
"""A sampler's runs may make new ones without end, and never read the old."""

_RULES: dict[object, Callable[..., np.ndarray]] = {
    np.add: lambda a, b, rest_a, rest_b: np.where(a > b, rest_a - b, rest_b - a),
    np.subtract: lambda a, b, rest_a, rest_b: rest_a + b,
    np.multiply: lambda a, b, rest_a, rest_b: rest_a + a * rest_b,
    np.divide: lambda a, b, rest_a, rest_b: (rest_a - rest_b) / b,
    np.power: lambda a, n, rest_a, _: -np.expm1(n * np.log1p(-rest_a)),
    np.sqrt: lambda a, rest: rest / (1 + np.sqrt(a)),
    np.exp: lambda a, _: -np.expm1(a),
    np.tanh: lambda a, _: 2 * logistic(-2 * a),
    logistic: lambda a, _: logistic(-a),
    np.minimum: lambda a, b, rest_a, rest_b: np.maximum(rest_a, rest_b),
    np.maximum: lambda a, b, rest_a, rest_b: np.minimum(rest_a, rest_b),
}
"""1 minus the result, from the operands and then 1 minus each."""

_SATURATING = frozenset({np.tanh, logistic})
SOURCES = frozenset({np.add, np.subtract, np.divide, np.exp, *_SATURATING})
"""What can bring a value close to 1 when no operand has a complement yet."""


class Complements:
    def __init__(self) -> None:
        self.known: dict[int, tuple[Value, Value]] = {}
        """Each value with its complement, by the value's `id`."""
        self._last_odds: tuple[Value, Value] = (None, None)
        """The latest sum `1 + odds` with large odds, and those odds."""

    def of(self, value: Value) -> Value | None:
        """1 minus the value, if that has more digits than subtracting floats would give."""
        if (pair := self.known.get(id(value))) is not None:
            return pair[1]
        if type(value) is Fraction and 0 < 1 - value < NEAR_ONE:
            return float(1 - value)
        if type(value) is Random and value.table.dtype.kind == "O" and is_number(value):
            rests = np.asarray(1 - value.table, dtype=float)
            return Random(value.scope, rests) if _has_tiny(rests) else None
        return None

    def keep(self, value: Value, rest: Value | None) -> Value:
        """An equal value that has this complement."""
        if rest is None:
            return value
        if len(self.known) > _MOST_KEPT:
            self.known.clear()
        # A new object, since the old one may also stand for a plain 1.
        if type(value) is not Fraction:
            value = Random(value.scope, value.table) if type(value) is Random else float(value) * 1.0
        self.known[id(value)] = value, rest
        return value

    def carried(self, value: Value, equal: Value) -> Value:
        """A value that equals another, with the complement of that one."""
        pair = self.known.get(id(value)) if equal is not value else None
        return equal if pair is None else self.keep(equal, pair[1])

    def refined(self, primitive: Primitive, operands: Sequence[Value], result: Value) -> Value:
        """A primitive's result, with its own complement noted, or with the digits that its operands' give it."""
        function = primitive.real
        if type(result) is Fraction or not (function in _RULES or function is np.log):
            return result
        if function is np.add and (odds := _large_odds(operands)) is not None:
            self._last_odds = result, odds
        elif function is np.divide and operands[-1] is self._last_odds[0] and _is_discrete(operands[0]):
            scope = common_scope([*operands, odds := self._last_odds[1]])
            over, under, odds = (align(value, scope).astype(float) for value in (*operands, odds))
            with np.errstate(all="ignore"):
                return self.keep(result, make(scope, np.where(over == odds, 1 / under, 1 - over / under)))
        if type(result) is float and abs(1 - result) > NEAR_ONE < abs(result):
            return result
        has_rest = any(id(operand) in self.known for operand in operands)
        if not (
            has_rest
            or function in _SATURATING
            or (function is not np.divide and function in SOURCES and any(map(_is_tiny, operands)))
        ):
            return result
        if not all(map(_is_discrete, (result, *operands))) or len(operands) != getattr(function, "nin", 1):
            return result
        rests = list(map(self.of, operands))
        scope = common_scope([result, *operands, *filter(None, rests)])
        found, *values = (align(value, scope).astype(float) for value in (result, *operands))
        pairs = zip(values, rests, strict=True)
        gaps = [1 - value if rest is None else rest_beside(value, align(rest, scope)) for value, rest in pairs]
        with np.errstate(all="ignore"):
            if function is np.log:
                return make(scope, np.where(abs(gaps[0]) < NEAR_ONE, np.log1p(-gaps[0]), found))
            if function is np.subtract and has_rest and (both := abs(gaps[0]) + abs(gaps[1]) < NEAR_ONE).any():
                return make(scope, np.where(both, gaps[1] - gaps[0], found))
            rest = rest_beside(found, _RULES[function](*values, *gaps))
        return self.keep(result, make(scope, rest)) if _has_tiny(rest) else result

    def merged(self, selector: Random, options: Sequence[Value], result: Value) -> Value:
        """The `result` of choosing among some options, with the same choice among their complements."""
        live = [option for option in options if option is not ABSENT]
        if id(result) in self.known or not any(id(o) in self.known for o in live) or not all(map(_is_discrete, live)):
            return result
        return self.keep(result, select(selector, [o if o is ABSENT else self._rest(o) for o in options]))

    def _rest(self, value: Value) -> Value:
        if (rest := self.of(value)) is not None:
            return rest
        return Random(value.scope, 1 - value.table.astype(float)) if type(value) is Random else 1 - float(value)


def _is_discrete(value: Value) -> bool:
    """Whether it is a number, or a table of numbers, that floats can hold."""
    return is_number(value) and (type(value) is Random or (not isinstance(value, Real) and abs(value) < 1e300))


def _large_odds(summands: Sequence[Value]) -> Value | None:
    for one, odds in (summands, summands[::-1]) if len(summands) == 2 else ():
        if type(odds) is Random and type(one) is not Random and one == 1 and odds.table.dtype.kind == "f":
            return odds if odds.table.max() > LARGE else None
        if type(odds) is float and odds > LARGE and one == 1:
            return odds
    return None


def _is_tiny(value: Value) -> bool:
    if type(value) is Random:
        return value.table.dtype.kind == "f" and _has_tiny(value.table)
    return type(value) in (float, Fraction) and 0 < abs(value) < NEAR_ONE


def _has_tiny(table: np.ndarray) -> bool:
    return bool(np.count_nonzero(abs(table) < NEAR_ONE) + np.count_nonzero(table) > table.size)
