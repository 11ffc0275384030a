"""PSI's distributions, in terms of the core's families."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from ..core.distributions import discrete, family_of
from ..core.distributions.family import Family
from ..core.distributions.numerics import ROUNDING, Floats, Truths, show
from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.frames import Closure
from ..core.graph.structures import Array
from ..core.graph.values import Distribution, Primitive, Real, Value
from ..core.library import operators as core
from ..core.library.control import fold_values
from . import operators
from .operators import ARITHMETIC, COMPARISONS, as_sequence

HOLDER = "holder of draws"
"""A builtin that no program can name. If it is there, it wraps each continuous draw."""


class _Probabilities(discrete.Categorical):
    """Unlike weights, they must sum to 1."""

    name = "categorical"

    def valid(self, *weights: Floats) -> Truths:
        return super().valid(*weights) & (np.abs(sum(weights) - 1) < ROUNDING)

    def complaint(self, *weights: float) -> str:
        if super().valid(*weights):
            return f"the probabilities of categorical must sum to 1, but they sum to {show(sum(weights))}"
        return super().complaint(*weights)


_PROBABILITIES = _Probabilities()


def _plain(family: Family) -> Callable[..., Value]:
    return lambda machine, *parameters: machine.draw(_checked(family, parameters))


def _checked(family: Family, parameters: Sequence[Value]) -> Distribution:
    for parameter in parameters:
        if type(parameter) in (Array, tuple, Closure, Primitive):
            operators.wrong_type("a parameter of this distribution must be a number", parameter)
    return Distribution(family, parameters)


def _density(machine: Machine, name: str, *parameters: Value) -> Task:
    draw = yield machine.draw(_checked(family_of(name), parameters))
    cells = machine.dialect.builtins.get(HOLDER)
    return cells.hold(machine, draw) if cells else draw


def _unless(machine: Machine, first: Value, second: Value, point: Value, draw: Callable[[], Task | Value]) -> Task:
    """PSI gives a point mass where a width is 0. A continuous width is that with probability 0."""
    if isinstance(first, Real) or isinstance(second, Real):
        return draw()
    return machine.branch((yield machine.apply(core.EQUAL, [first, second])), (draw, lambda: point))


def _deviation(machine: Machine, variance: Value) -> Task:
    if not isinstance(variance, Real):
        yield require(machine, (yield machine.apply(COMPARISONS[">="], [variance, 0])), "a variance is negative")
    return machine.apply(core.SQRT, [variance])


def require(machine: Machine, truth: Value, reason: str) -> Task | Value:
    """Put the runs on which a truth does not hold into the error state."""
    return machine.branch(truth, (partial(machine.fail, reason), tuple))


def _announce(machine: Machine, name: Family | str, *parameters: Value) -> None:
    """Show a sensitivity analysis the program's own parameters, where the core's family takes others."""
    if machine.dialect.watch:
        machine.show_watcher(Distribution(family_of(name), parameters))


def _gauss(machine: Machine, mean: Value, variance: Value) -> Task:
    _announce(machine, "GAUSSIAN", mean, variance)
    return _shifted("GAUSSIAN", machine, mean, (yield _deviation(machine, variance)))


def _truncated_gauss(machine: Machine, mean: Value, variance: Value, low: Value, high: Value) -> Task:
    _announce(machine, "TRUNCATED_GAUSSIAN", mean, variance, low, high)
    deviation = yield _deviation(machine, variance)
    draw = partial(_density, machine, "TRUNCATED_GAUSSIAN", mean, deviation, low, high)
    return _unless(machine, deviation, 0, mean, draw)


def _shifted(family: str, machine: Machine, location: Value, scale: Value) -> Task:
    return _unless(machine, scale, 0, location, partial(_density, machine, family, location, scale))


def _rayleigh(machine: Machine, variance: Value) -> Task:
    _announce(machine, "RAYLEIGH", variance)
    scale = yield _deviation(machine, variance)
    return _unless(machine, scale, 0, 0, partial(_density, machine, "RAYLEIGH", scale))


def _uniform(machine: Machine, low: Value, high: Value) -> Task:
    return _unless(machine, low, high, low, partial(_density, machine, "UNIFORM", low, high))


def _beta(machine: Machine, a: Value, b: Value) -> Task:
    if type(a) is type(b) is int and a == b == 0:
        return machine.draw(Distribution(discrete.BERNOULLI, (0.5,)))
    proper = partial(_unless, machine, b, 0, 1, partial(_density, machine, "BETA", a, b))
    return _unless(machine, a, 0, 0, proper)


def _gamma(machine: Machine, shape: Value, rate: Value) -> Task:
    _announce(machine, "GAMMA", shape, rate)
    scale = yield machine.apply(operators.DIVIDE, [1, rate])
    return _unless(machine, shape, 0, 0, partial(_density, machine, "GAMMA", shape, scale))


def _chi_squared(machine: Machine, freedom: Value) -> Task:
    is_whole = yield machine.apply(core.EQUAL, [freedom, (yield machine.apply(operators.FLOOR, [freedom]))])
    yield require(machine, is_whole, "the degrees of freedom of chiSquared must be a whole number")
    return _gamma(machine, (yield machine.apply(operators.DIVIDE, [freedom, 2])), Fraction(1, 2))


def _student_t(machine: Machine, freedom: Value) -> Task:
    return _unless(machine, freedom, 0, 0, partial(_density, machine, "STUDENT_T", freedom, 0, 1))


def _weibull(machine: Machine, scale: Value, shape: Value) -> Task:
    proper = partial(_unless, machine, shape, 0, 0, partial(_density, machine, "WEIBULL", scale, shape))
    return _unless(machine, scale, 0, 0, proper)


def _uniform_int(machine: Machine, low: Value, high: Value) -> Task | Value:
    if type(low) is type(high) is int and not machine.dialect.watch:
        return machine.draw(Distribution(discrete.UNIFORM_INTEGER, (low, high)))
    return _uniform_int_between(machine, low, high)


def _uniform_int_between(machine: Machine, low: Value, high: Value) -> Task:
    _announce(machine, discrete.UNIFORM_INTEGER, low, high)
    ends = (yield machine.apply(operators.CEIL, [low])), (yield machine.apply(operators.FLOOR, [high]))
    return machine.draw(Distribution(discrete.UNIFORM_INTEGER, ends))


def _categorical(machine: Machine, chances: Value) -> Task | Value:
    distribution = Distribution(_PROBABILITIES, tuple(as_sequence(chances, "categorical")))
    if any(isinstance(chance, Real) for chance in distribution.parameters):
        return _continuous_categorical(machine, distribution)
    return machine.draw(distribution)


def _continuous_categorical(machine: Machine, distribution: Distribution) -> Task:
    """The core takes continuous chances as weights. Their sum is checked in the model unless it is plainly 1."""
    from .examples import examples

    if not np.all(abs(sum(examples(distribution.parameters)) - 1) < ROUNDING):
        total = yield fold_values(machine, ARITHMETIC["+"], distribution.parameters)
        is_one = yield machine.apply(core.EQUAL, [total, 1])
        yield require(machine, is_one, "the probabilities of categorical must sum to 1")
    return machine.draw(distribution)


def _dirichlet(machine: Machine, weights: Value) -> Task:
    from ..core.library.dirichlet import dirichlet

    return Array((yield dirichlet(machine, tuple(as_sequence(weights, "dirichlet")))))


def _multi_gauss(machine: Machine, means: Value, covariances: Value) -> Task:
    """Each coordinate is drawn given the earlier ones, by eliminating one row of the covariance matrix at a time."""

    def less(value: Value, factor: Value, other: Value) -> Task:
        return machine.apply(ARITHMETIC["-"], [value, (yield machine.apply(ARITHMETIC["*"], [factor, other]))])

    centre = list(as_sequence(means, "multiGauss"))
    rows = [list(as_sequence(row, "multiGauss")) for row in as_sequence(covariances, "multiGauss")]
    count = len(centre)
    yield require(machine, [len(row) for row in rows] == [count] * count, "the covariance matrix has the wrong shape")
    symmetric = yield machine.apply(core.EQUAL, [tuple(map(tuple, rows)), tuple(zip(*rows, strict=True))])
    yield require(machine, symmetric, "the covariance matrix is not symmetric")
    draws = []
    for i, pivot in enumerate(rows):
        draws.append((yield _gauss(machine, centre[i], pivot[i])))
        shortfall = yield machine.apply(ARITHMETIC["-"], [centre[i], draws[i]])
        for j in range(i + 1, count):
            factor = yield _unless(
                machine, pivot[i], 0, 0, partial(machine.apply, operators.DIVIDE, [pivot[j], pivot[i]])
            )
            if factor != 0:
                centre[j] = yield less(centre[j], factor, shortfall)
                for k in range(i + 1, count):
                    rows[j][k] = yield less(rows[j][k], factor, pivot[k])
    return Array(draws)


def _draw(name: str, count: int, function: Callable[..., Value], inspects: Sequence[int] = ()) -> tuple[Primitive, int]:
    return Primitive(name, function, inspects=inspects, controls=True), count


DRAWS = [
    _draw("flip", 1, _plain(discrete.BERNOULLI)),
    _draw("bernoulli", 1, _plain(discrete.BERNOULLI)),
    _draw("uniformInt", 2, _uniform_int),
    _draw("categorical", 1, _categorical, (0,)),
    _draw("binomial", 2, _plain(discrete.BINOMIAL)),
    _draw("negBinomial", 2, _plain(discrete.NEGATIVE_BINOMIAL)),
    _draw("geometric", 1, _plain(discrete.GEOMETRIC)),
    _draw("poisson", 1, _plain(discrete.POISSON)),
    _draw("dirac", 1, lambda machine, value: value),
    _draw("uniform", 2, _uniform),
    _draw("gauss", 2, _gauss),
    _draw("truncatedGauss", 4, _truncated_gauss),
    _draw("beta", 2, _beta),
    _draw("gamma", 2, _gamma),
    _draw("exponential", 1, lambda machine, rate: _density(machine, "EXPONENTIAL", rate)),
    _draw("laplace", 2, partial(_shifted, "LAPLACE")),
    _draw("cauchy", 2, partial(_shifted, "CAUCHY")),
    _draw("pareto", 2, lambda machine, shape, scale: _density(machine, "PARETO", shape, scale)),
    _draw("studentT", 1, _student_t),
    _draw("chiSquared", 1, _chi_squared),
    _draw("weibull", 2, _weibull),
    _draw("rayleigh", 1, _rayleigh),
    _draw("dirichlet", 1, _dirichlet, (0,)),
    _draw("multiGauss", 2, _multi_gauss, (0, 1)),
]
"""Each function that draws, with its number of parameters."""
