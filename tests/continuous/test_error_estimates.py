"""Seeded models that are hard for quadrature. The true error must lie within the estimate, which must be small."""

import math
from itertools import pairwise

import numpy as np
import pytest
from bnkit.compilers.core.distributions import continuous
from bnkit.compilers.core.driver.driver import Driver, Policy
from bnkit.compilers.core.graph.values import Distribution
from scipy import integrate, special, stats

from bnkit.errors import required
from bnkit.languages import compilation_of
from bnkit.model import Program


def scale(random, low, high):
    return float(10 ** random.uniform(low, high))


def spike_beside_a_plain(random):
    at, width = random.uniform(0.05, 0.95), scale(random, -8, -2.5)
    return f"x ~ Uniform(0, 1); if (Bernoulli(0.5)) observeGaussian({at}, x, {width:.20f}); return x;", (0.5 + at) / 2


def spike_in_a_formula(random):
    at, width = random.uniform(0.05, 0.95), scale(random, -6, -2.5)
    text = (
        f"x ~ Uniform(0, 1); z = (x - {at}) / {width:.20f}; factor(log(1 + exp(-z * z / 2) / {width:.20f})); return x;"
    )
    return text, (0.5 + at * math.sqrt(math.tau)) / (1 + math.sqrt(math.tau))


def spike_across_two_axes(random):
    at, width = random.uniform(0.1, 0.9), scale(random, -7, -4)
    text = f"""x ~ Uniform(0, 1); y ~ Uniform(-2, 3);
        if (Bernoulli(0.5)) {{
            observeGaussian({at}, x + y, {width:.20f});
            observeGaussian({at}, x - y, {width:.20f});
        }}
        return x;"""
    return text, (0.5 + at / 10) / 1.1


def far_tail(random):
    at, width = random.uniform(-3000, 3000), scale(random, -2, 0.5)
    return f"x ~ Gaussian(0, 1); z = (x - {at}) / {width}; factor(-z * z / 2); return x;", at / (1 + width**2)


def two_narrow_modes(random):
    count, heads = 20_000, int(random.integers(2_000, 18_000))
    text = f"x ~ Uniform(0, 1); observeBinomial({heads}, {count}, 4 * x * (1 - x)); observe(Bernoulli(x)); return x;"
    # The likelihood is symmetric about 1/2, and E[x^2] = 1/2 - E[p] / 4 under it.
    return text, 1 - (heads + 1) / (count + 1.5) / 2


def narrow_window(random):
    at, width = random.uniform(-6, 6), scale(random, -6, -1)
    text = f"x ~ Gaussian(0, 1); observe(abs(x + x * x * x - {at + at**3}) < {width:.20f}); return x;"
    ends = [min(np.roots([1, 0, 1, -at - at**3 - side]), key=lambda z: abs(z.imag)).real for side in (-width, width)]
    weight, moment = (integrate.fixed_quad(lambda x, k=k: x**k * stats.norm.pdf(x), *ends, n=20)[0] for k in (0, 1))
    return text, moment / weight


def many_slivers(random):
    waves, level = int(random.integers(20, 400)), 1 - scale(random, -6, -1)
    return f"return sin({waves * math.tau} * Uniform(0, 1)) > {level};", math.acos(level) / math.pi


def poles(random):
    a, b, at = scale(random, -2, 1), scale(random, -2, 1), random.uniform(0, 1)
    return f"return Beta({a}, {b}) < {at};", special.betainc(a, b, at)


def gamma_power(random):
    shape, size, power = scale(random, -1, 3), scale(random, -1, 1), random.uniform(0.1, 0.9)
    return f"return pow(Gamma({shape}, {size}), {power});", special.poch(shape, power) * size**power


def race(random):
    a, b, ratio = scale(random, -0.7, 2), scale(random, -0.7, 2), scale(random, -1, 1)
    return f"return Gamma({a}, 1) < Gamma({b}, {ratio});", special.betainc(a, b, ratio / (1 + ratio))


def unequal_scales(random):
    mean, width = random.uniform(0.2, 0.8), scale(random, -7, -1.7)
    return f"return Gaussian({mean}, {width:.20f}) < Uniform(0, 1);", 1 - mean


def small_disc(random):
    (a, b), radius = random.uniform(0.2, 0.8, 2), scale(random, -4, -1)
    text = (
        f"x = Uniform(0, 1) - {a}; y = Uniform(0, 1) - {b}; observe(x * x + y * y < {radius**2:.30f}); return abs(x);"
    )
    return text, 4 * radius / (3 * math.pi)


def unknown_mean_and_scale(random):
    data = random.normal(random.uniform(-20, 20), scale(random, -1, 1), int(random.integers(3, 200))).round(3)
    text = f"""t ~ Gamma(2, 1); m ~ Gaussian(0, 10 / sqrt(t)); data = {data.tolist()};
        for (i = 0; i < {len(data)}; i++) observeGaussian(data[i], m, 1 / sqrt(t));
        return t;"""
    n = len(data)
    return text, (2 + n / 2) / (1 + n * data.var() / 2 + 0.01 * n * data.mean() ** 2 / (2 * (0.01 + n)))


def kinks(random):
    a, b = sorted(random.uniform(-2, 2, 2))
    cuts = [-12, a, b, 12]
    value = sum(
        integrate.quad(
            lambda x: math.sqrt(abs(x - a)) * min(x, b) * stats.norm.pdf(x), *ends, epsabs=1e-13, epsrel=1e-13
        )[0]
        for ends in pairwise(cuts)
    )
    return f"x ~ Gaussian(0, 1); return sqrt(abs(x - {a})) * min(x, {b});", value


def peak_on_a_floor(random):
    (a, b), k, turn = random.uniform(0.2, 0.8, 2), scale(random, 4, 9), random.uniform(0, math.pi)
    peak, area = [
        ("1 / (1 + pow(d, 4))", math.pi**2 / 8**0.5),
        ("exp(-d * d - 3)", math.pi**1.5 / 2 / math.exp(3)),
        ("pow(1 + d, -6)", math.pi / 5),
        ("(pow(u, 4) + pow(v, 4) < 1)", 4 * math.gamma(1.25) ** 2 / math.gamma(1.5)),
    ][random.integers(4)]
    cos, sin = k**0.5 * math.cos(turn), k**0.5 * math.sin(turn)
    text = f"""x = Uniform(0, 1) - {a}; y = Uniform(0, 1) - {b};
        u = {cos} * x + {sin} * y; v = {sin} * x - {cos} * y; d = u * u + v * v;
        factor(log(1 + {k} * {peak})); return x;"""
    return text, (0.5 - a) / (1 + area)


def thin_ring(random):
    (a, b), k = random.uniform(0.3, 0.7, 2), scale(random, 3, 6)
    text = f"""x = Uniform(0, 1) - {a}; y = Uniform(0, 1) - {b};
        factor(log(1 + {k} / (1 + pow({k} * (x * x + y * y - 0.04), 8)))); return x;"""
    return text, (0.5 - a) / (1 + math.pi**2 / 4 / math.sin(math.pi / 8))


def thin_bands_that_cross(random):
    (a, b), width = random.uniform(0.2, 0.8, 2), scale(random, -6, -3)
    text = f"""x = Uniform(0, 1); u = x - {a}; v = Uniform(0, 1) - {b};
        observe(abs(u + v + pow(v, 3)) < {width:.20f} && abs(u - v - pow(v, 5)) < {width:.20f}); return x;"""
    return text, a


def under_a_curve(random):
    end = random.uniform(1, math.pi)
    return f"x = Uniform(0, 1); y = Uniform(0, {end}); return x < sin(y);", (1 - math.cos(end)) / end


def logarithm_of_a_tiny_draw(random):
    shape, size = scale(random, -6, 0), scale(random, -50, 50)
    return f"return {shape} * log(Gamma({shape}, {size}));", shape * (special.digamma(shape) + math.log(size))


def piled_up_at_one(random):
    shape, gap = scale(random, -3, -1), scale(random, -200, -5)
    return f"return 1 - Beta(1, {shape}) < {gap};", gap**shape


MODELS = [
    peak_on_a_floor,
    thin_ring,
    thin_bands_that_cross,
    under_a_curve,
    logarithm_of_a_tiny_draw,
    piled_up_at_one,
    spike_beside_a_plain,
    spike_in_a_formula,
    spike_across_two_axes,
    far_tail,
    two_narrow_modes,
    narrow_window,
    many_slivers,
    poles,
    gamma_power,
    race,
    unequal_scales,
    small_disc,
    unknown_mean_and_scale,
    kinks,
]


def solve(text):
    return required(
        Driver(compilation_of(Program(language="prob", text=text, name="model.prob")).job()).result(Policy.EXACT_ONLY)
    ).answer


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(8))
def test_the_error_is_within_its_estimate(model, seed):
    text, mean = model(np.random.default_rng(seed))
    found = solve(text)
    estimate, size = found.error_estimate or 0, max(abs(mean), 1)
    assert abs(found.mean - mean) <= estimate + 1e-13 * size
    assert estimate < 1e-5 * size


@pytest.mark.parametrize(
    ("family", "parameters", "law"),
    [
        (continuous.UNIFORM, [-1.0, 3.0], stats.uniform(-1, 4)),
        (continuous.BETA, [0.5, 2.5], stats.beta(0.5, 2.5)),
        (continuous.BETA, [30.0, 2.0], stats.beta(30, 2)),
        (continuous.GAMMA, [0.4, 2.0], stats.gamma(0.4, scale=2)),
        (continuous.EXPONENTIAL, [3.0], stats.expon(scale=1 / 3)),
        (continuous.GAUSSIAN, [1.0, 2.0], stats.norm(1, 2)),
        (continuous.LAPLACE, [1.0, 2.0], stats.laplace(1, 2)),
        (continuous.CAUCHY, [1.0, 2.0], stats.cauchy(1, 2)),
        (continuous.STUDENT_T, [3.0, 1.0, 2.0], stats.t(3, 1, 2)),
        (continuous.PARETO, [3.0, 2.0], stats.pareto(3, scale=2)),
        (continuous.WEIBULL, [2.0, 0.7], stats.weibull_min(0.7, scale=2)),
        (continuous.RAYLEIGH, [2.0], stats.rayleigh(scale=2)),
        (continuous.LOG_NORMAL, [1.0, 0.5], stats.lognorm(0.5, scale=math.e)),
    ],
)
def test_families_match_scipy(family, parameters, law):
    points = np.append(law.ppf([0.01, 0.3, 0.9]), -5)
    assert family.log_mass(points, *parameters) == pytest.approx(law.logpdf(points))
    assert stats.kstest(family.sample(np.random.default_rng(0), 2000, *parameters), law.cdf).pvalue > 1e-3

    job = compilation_of(Program(language="prob", text="return 0;", name="model.prob")).job()
    found = required(
        Driver(job._replace(start=lambda machine: machine.draw(Distribution(family, parameters)))).result(
            Policy.EXACT_ONLY
        )
    ).answer
    assert found.cdf(points) == pytest.approx(law.cdf(points), abs=1e-8)
    assert found.mean == pytest.approx(law.mean(), nan_ok=True)


@pytest.mark.parametrize("count", [1, 2, 52, 128])
def test_gauss_rules_are_exact_to_their_degree(count):
    degree = 2 * count - 1
    points, weights = continuous.BETA.gauss_rule(count, 0.5, 10.0)
    assert special.logsumexp(degree * np.log(points), b=weights) == pytest.approx(
        special.betaln(0.5 + degree, 10) - special.betaln(0.5, 10), abs=1e-10
    )
    points, weights = continuous.GAMMA.gauss_rule(count, 2.0, 1.0)
    assert special.logsumexp(degree * np.log(points), b=weights) == pytest.approx(math.lgamma(2 + degree), abs=1e-10)
