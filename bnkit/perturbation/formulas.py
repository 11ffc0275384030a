"""Recovering a distance as a rational function of eps, from its values."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..model import FloatArray

_FRESH = 2
"""At least this many points take no part in the fit, and so verify it."""
_MOST_UNKNOWNS = 10
"""With more coefficients the fit is too ill-conditioned to trust, and the formula too long to read."""
_MOST_DENOMINATOR = 10**8
"""Whole coefficients with more digits than this read no better than decimals."""


class Rational(NamedTuple):
    """`|eps * top(eps)| / bottom(eps)`, with coefficients from the constant up."""

    top: tuple[float, ...]
    bottom: tuple[float, ...]

    def slope(self, eps: FloatArray) -> FloatArray:
        return np.polyval(self.top[::-1], eps) / np.polyval(self.bottom[::-1], eps)

    def text(self, low: float, high: float) -> str:
        """As Python would read it, but for the bars and `^`."""
        power = 1 + next(index for index, coefficient in enumerate(self.top) if coefficient)
        top = [coefficient * math.copysign(1, self.top[power - 1]) for coefficient in self.top[power - 1 :]]
        text = "|eps|" if power == 1 else f"eps^{power}" if power % 2 == 0 else f"|eps|^{power}"
        if len(top) > 1:
            is_positive = (np.polyval(top[::-1], np.linspace(low, high, 101)) > -1e-12).all()
            text += f" * ({_polynomial(top)})" if is_positive else f" * |{_polynomial(top)}|"
        elif _number(top[0]) != "1":
            text = f"{_number(top[0])}*{text}"
        if len(self.bottom) > 1:
            return f"{text} / ({_polynomial(self.bottom)})"
        return text if self.bottom[0] == 1 else f"{text} / {_number(self.bottom[0])}"


def _number(value: float) -> str:
    return f"{value:.0f}" if value == round(value) and value < 1e12 else f"{value:.9g}"


def _polynomial(coefficients: tuple[float, ...] | list[float]) -> str:
    terms: list[str] = []
    for power, coefficient in enumerate(coefficients):
        factors = [_number(abs(coefficient)), *["eps" if power == 1 else f"eps^{power}"] * (power > 0)]
        if coefficient:
            terms += ("-" if coefficient < 0 else "+", "*".join(factors).removeprefix("1*"))
    return " ".join(terms[1:])


def recover(eps: FloatArray, changes: FloatArray, noise: float, most_inexact: int) -> Rational | None:
    """The simplest function of which these are the values, to within `noise`; None if there is none.

    Any smooth curve is close to some rational function. So one with more than `most_inexact` coefficients counts only
    if they are simple fractions.
    """
    reach = abs(eps).max()
    x = eps / reach
    # Points far from each other fit best, and the one nearest to 0 says least.
    order = np.argsort(-abs(eps), kind="stable")
    for unknowns in range(1, min(len(eps) - _FRESH, _MOST_UNKNOWNS) + 1):
        used = order[: max(unknowns, len(eps) // 2)]
        for degree in range(unknowns):
            columns = [x**power for power in range(1, unknowns - degree + 1)]
            columns += [-changes * x**power for power in range(1, degree + 1)]
            matrix = np.array(columns).T[used]
            sizes = abs(matrix).max(0) + 1e-300
            solution = np.linalg.lstsq(matrix / sizes, changes[used], rcond=None)[0] / sizes
            top, bottom = solution[: unknowns - degree], np.array([1, *solution[unknowns - degree :]])
            top, bottom = (np.where(abs(part) > 1e-9 * abs(part).max(), part, 0.0) for part in (top, bottom))
            fitted = Rational(
                tuple((top / reach ** np.arange(1, len(top) + 1)).tolist()),
                tuple((bottom / reach ** np.arange(len(bottom))).tolist()),
            )
            if not _holds(fitted, eps, changes, 30 * noise):
                continue
            for digits in (1e-11, 1e-9, 1e-7, 1e-5):
                if (simple := _with_integers(fitted, digits)) and _holds(simple, eps, changes, noise):
                    return simple
            if unknowns <= most_inexact and _holds(fitted, eps, changes, noise):
                return fitted
    return None


def _holds(function: Rational, eps: FloatArray, changes: FloatArray, noise: float) -> bool:
    """Whether the function has no pole in the range of `eps`, and gives the `changes` to within `noise`."""
    between = np.append(np.linspace(eps.min(), eps.max(), 101), [0.0, *eps])
    if not any(function.top) or (np.polyval(function.bottom[::-1], between) <= 0).any():
        return False
    return bool(abs(eps * function.slope(eps) - changes).max() <= noise)


def _with_integers(function: Rational, digits: float) -> Rational | None:
    """The function with whole coefficients, if each is within the relative error `digits` of a simple fraction."""
    fractions = []
    for coefficient in (*function.top, *function.bottom):
        near = Fraction(coefficient).limit_denominator(min(_MOST_DENOMINATOR, int((100 * digits) ** -0.5)))
        if abs(near - coefficient) > digits * max(abs(coefficient), 1e-3):
            return None
        fractions.append(near)
    scale = math.lcm(*(fraction.denominator for fraction in fractions))
    if scale > _MOST_DENOMINATOR:
        return None
    # A function with no divisor but a power of ten reads better in the program's own decimals.
    is_decimal = len(function.bottom) == 1 and 10**8 % scale == 0
    whole = [float(fraction if is_decimal else fraction * scale) for fraction in fractions]
    return Rational(tuple(whole[: len(function.top)]), tuple(whole[len(function.top) :]))
