"""Families that give only what `Family` and `Density` require work in every back end. Expected values are SciPy's."""

import math

import numpy as np
import pytest
from bnkit.compilers.core.distributions import continuous
from bnkit.compilers.core.distributions.density import Density, LocationScale
from bnkit.compilers.core.distributions.discrete import integers
from bnkit.compilers.core.distributions.family import COUNT, POSITIVE, REAL, Family
from bnkit.compilers.core.distributions.numerics import is_count, log_factorial, log_gamma
from bnkit.compilers.prob import builtins
from scipy import integrate, stats

from bnkit.errors import BnkitError


class InverseGamma(Density):
    name = "InverseGamma"
    parameters = {"shape": POSITIVE, "scale": POSITIVE}
    ends = 0, math.inf

    def log_density(self, value, shape, scale):
        return shape * np.log(scale) - log_gamma(shape) - (shape + 1) * np.log(value) - scale / value

    def centre_and_width(self, shape, scale):
        return scale / shape, scale / shape**1.5

    def sample(self, random, size, shape, scale):
        return scale / random.gamma(shape, 1, size)


class Power(Density):
    name = "Power"
    parameters = {"shape": POSITIVE}
    ends = 0, 1

    def log_density(self, value, shape):
        return np.log(shape) + (shape - 1) * np.log(value)

    def centre_and_width(self, shape):
        return shape / (shape + 1), np.sqrt(shape / (shape + 2)) / (shape + 1)

    def sample(self, random, size, shape):
        return random.power(shape, size)


class Shortfall(Density):
    name = "Shortfall"
    parameters = {"top": REAL, "scale": POSITIVE}
    ends = -math.inf, "top"

    def log_density(self, value, top, scale):
        return (value - top) / scale - np.log(scale)

    def centre_and_width(self, top, scale):
        return top - scale, scale

    def sample(self, random, size, top, scale):
        return top - random.exponential(scale, size)


class Gumbel(LocationScale):
    name = "Gumbel"

    def standard_log_density(self, z):
        return -z - np.exp(-z)

    def sample(self, random, size, location, scale):
        return random.gumbel(location, scale, size)


class Polya(Family):
    """The beta-binomial with equal shapes."""

    name = "Polya"
    parameters = {"number of trials": COUNT, "shape": POSITIVE}

    def log_mass(self, value, n, a):
        possible = is_count(value) & (value <= n)
        k = np.where(possible, value, 0.0)
        ways = log_factorial(n) - log_factorial(k) - log_factorial(n - k)
        rising = log_gamma(k + a) + log_gamma(n - k + a) - log_gamma(n + 2 * a) + log_gamma(2 * a) - 2 * log_gamma(a)
        return np.where(possible, ways + rising, -math.inf)

    def sample(self, random, size, n, a):
        return random.binomial(np.int64(n), random.beta(a, a, size))

    def support(self, depth, n, a):
        return integers(0, np.max(n))


@pytest.fixture(autouse=True)
def named_in_prob(monkeypatch):
    """What a line for each in PROB's table of families would do."""
    for family in InverseGamma(), Power(), Shortfall(), Gumbel(), Polya(), continuous.TRUNCATED_GAUSSIAN:
        for prefix in "", "observe":
            primitive = builtins._draw(family.name, family, *family.parameters, is_observed=bool(prefix))
            monkeypatch.setitem(builtins.DIALECT.builtins, f"{prefix}{family.name}()", primitive)


def posterior_mean(prior, likelihood):
    def moment(power):
        with np.errstate(over="ignore"):
            return integrate.quad(lambda x: x**power * prior.pdf(x) * likelihood(x), *prior.support(), epsabs=1e-12)[0]

    return moment(1) / moment(0)


READING = "observeGaussian(0.7, x, 0.5); return x;"
UNKNOWN = "x ~ Uniform(1, 2);"


def reading(x):
    return stats.norm.pdf(0.7, x, 0.5)


MODELS = {
    f"x ~ InverseGamma(5, 2); {READING}": (stats.invgamma(5, scale=2), reading),
    f"x ~ Power(0.5); {READING}": (stats.powerlaw(0.5), reading),
    f"x ~ Shortfall(1, 2); {READING}": (stats.weibull_max(1, 1, 2), reading),
    f"x ~ Gumbel(1, 2); {READING}": (stats.gumbel_r(1, 2), reading),
    f"x ~ truncatedGauss(1, 1, -1, 0.5); {READING}": (stats.truncnorm(-2, -0.5, 1), reading),
    f"{UNKNOWN} observeInverseGamma(0.4, 3, x); return x;": (
        stats.uniform(1),
        lambda x: stats.invgamma.pdf(0.4, 3, scale=x),
    ),
    f"{UNKNOWN} y ~ Shortfall(x, x); observe(y > 0.5); return x;": (
        stats.uniform(1),
        lambda x: -math.expm1(0.5 / x - 1),
    ),
    f"{UNKNOWN} y ~ Power(x); observe(y < 0.5); return x;": (stats.uniform(1), lambda x: 0.5**x),
    f"{UNKNOWN} k ~ Polya(4, x); observe(k == 0); return x;": (
        stats.uniform(1),
        lambda x: stats.betabinom.pmf(0, 4, x, x),
    ),
}


@pytest.mark.parametrize("text", MODELS)
def test_quadrature(run, text):
    assert run(text, sample=False).mean == pytest.approx(posterior_mean(*MODELS[text]), abs=1e-7)


@pytest.mark.parametrize("method", ["particles", "islands", "runs", "chains"])
@pytest.mark.parametrize("text", MODELS)
def test_samplers(run, use, text, method):
    use(method)
    answer = run(text)
    assert answer.standard_error < 0.06
    assert answer.mean == pytest.approx(posterior_mean(*MODELS[text]), abs=4 * answer.standard_error)


def test_tables(run):
    answer = run("n ~ UniformInt(2, 3); k ~ Polya(n, 0.5); return k;", sample=False)
    assert answer[2] == pytest.approx(stats.betabinom.pmf(2, [2, 3], 0.5, 0.5).mean())


@pytest.mark.parametrize("text", ["x ~ Power(-1);", "s ~ Gaussian(0, 1); x ~ Power(s);"])
def test_parameters_are_checked(run, text):
    with pytest.raises(BnkitError, match="the shape of Power must be positive"):
        run(f"{text} return x;", sample=False)


@pytest.mark.parametrize("method", ["islands", "chains"])
def test_chains_stay_below_an_upper_end(run, use, method):
    use(method)
    answer = run("x ~ truncatedGauss(1, 1, -1, 0.5); observeGaussian(1, x, 0.1); return x;")
    deviation = 101**-0.5
    expected = stats.truncnorm.mean(-2 / deviation, -0.5 / deviation, 1, deviation)
    assert answer.mean == pytest.approx(expected, abs=0.01)
