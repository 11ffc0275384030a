"""Continuous models beside the same integrals written by hand for SciPy: `python benchmarks/continuous.py`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from bnkit.compilers.core.driver.driver import Driver, Policy
from common import duration, machine, print_table, timed
from scipy import integrate

from bnkit.errors import required
from bnkit.languages import compilation_of
from bnkit.model import Program

_REPEATS = 5
_DATA = [2.1, 3.4, 1.9, 2.8, 3.9, 2.5, 3.1, 2.2]


def _mean(density: Callable[..., float], ranges: list[Any]) -> float:
    """Of the first argument."""
    return float(integrate.nquad(lambda *x: x[0] * density(*x), ranges)[0] / integrate.nquad(density, ranges)[0])


def _readings(mean: float, deviation: float) -> float:
    squares = sum((value - mean) ** 2 for value in _DATA)
    return math.exp(-squares / (2 * deviation**2) - mean**2 / 200 - deviation) / deviation ** len(_DATA)


MODELS: dict[str, tuple[str, Callable[[], float]]] = {
    "A Gaussian past a threshold": (
        "x ~ Gaussian(0, 1); observe(x > 2); return x;",
        lambda: _mean(lambda x: math.exp(-x * x / 2), [(2, math.inf)]),
    ),
    "One Beta above another": (
        "a ~ Beta(9, 33); b ~ Beta(15, 27); observe(b > a); return b;",
        lambda: _mean(lambda b, a: 1e20 * a**8 * (1 - a) ** 32 * b**14 * (1 - b) ** 26, [lambda a: (a, 1), (0, 1)]),
    ),
    "Unknown mean and deviation": (
        f"m ~ Gaussian(0, 10); s ~ Exponential(1); d = {_DATA}; "
        f"for (i = 0; i < {len(_DATA)}; i++) observeGaussian(d[i], m, s); return m;",
        lambda: _mean(_readings, [(-15, 20), (0.1, 20)]),
    ),
    "Three exponentials in order": (
        "a ~ Exponential(1); b ~ Exponential(2); c ~ Exponential(3); observe(a < b && b < c); return a;",
        lambda: _mean(
            lambda a, b, c: math.exp(-a - 2 * b - 3 * c), [lambda b, c: (0, b), lambda c: (0, c), (0, math.inf)]
        ),
    ),
}


def _solve(text: str) -> Any:
    return required(
        Driver(compilation_of(Program(language="prob", text=text, name="model.prob")).job()).result(Policy.EXACT_ONLY)
    ).answer


def main() -> None:
    rows = []
    for name, (text, by_hand) in MODELS.items():
        own, found = min((timed(_solve, text) for _ in range(_REPEATS)), key=lambda run: run[0])
        other, mean = min(timed(by_hand) for _ in range(_REPEATS))
        assert abs(found.mean - mean) < 1e-6, name
        rows.append([name, found.method, duration(own), duration(other), f"{other / own:.2g}x"])
    print(machine())
    print_table(
        "Posterior means (bnkit also compiles the text)", ["Model", "Method", "bnkit", "SciPy nquad", "Speed-up"], rows
    )


if __name__ == "__main__":
    main()
