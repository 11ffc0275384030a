"""The families of distributions that have a density."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .families import Family, log, log_complement, show, times_log
from .intervals import Interval

_LOG_ROOT_TAU = math.log(math.tau) / 2


def log_gamma(numbers: Any) -> Any:
    """SciPy has this, but importing `scipy.special` takes 0.13 s, as long as all the rest of a small run."""
    if np.ndim(numbers) == 0:
        return math.lgamma(numbers)
    if numbers.size < 64:
        return _each_log_gamma(numbers)
    # Stirling's series, after stepping up to where it is right to the last digit.
    small = numbers < 16
    x = np.where(small, numbers + 16, numbers)
    base = np.where(small, numbers, 1.0)
    steps = np.where(small, np.log(base) + np.log(math.prod(base + k for k in range(1, 16))), 0.0)
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    return (x - 0.5) * np.log(x) - x + _LOG_ROOT_TAU + series - steps


_each_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Density(Family):
    """`parameters` names the parameters; those in `positive` must be above 0, and all must be finite."""

    continuous = True
    parameters: tuple[str, ...]
    positive: tuple[str, ...] = ()

    def valid(self, *parameters: Any) -> Any:
        good: Any = True
        for name, value in zip(self.parameters, parameters, strict=True):
            good = good & (value > (0 if name in self.positive else -math.inf)) & (value < math.inf)
        return good

    def complaint(self, *parameters: float) -> str:
        for name, value in zip(self.parameters, parameters, strict=True):
            if not math.isfinite(value) or (name in self.positive and value <= 0):
                kind = "positive and finite" if name in self.positive else "finite"
                return f"the {name} of {self.name} must be {kind}, but it is {show(value)}"
        return f"the parameters of {self.name} are not valid"

    def bounds(self, *parameters: Any) -> tuple[Any, Any]:
        """The ends of the support."""
        return -math.inf, math.inf

    def spot(self, *parameters: Any) -> tuple[Any, Any]:
        """Roughly where the mass lies, and how widely."""
        raise NotImplementedError

    def inside(self, value: Any, *parameters: Any) -> Any:
        """The logarithm of the density at a value within the bounds."""
        raise NotImplementedError

    def log_mass(self, value: Any, *parameters: Any) -> Any:
        low, high = self.bounds(*parameters)
        with np.errstate(all="ignore"):
            within = (value >= low) & (value <= high) & (abs(value) < math.inf)
            return np.where(within, self.inside(np.asarray(value, dtype=float), *parameters), -math.inf)


class Uniform(Density):
    name = "Uniform"
    parameters = ("lower end", "upper end")

    def valid(self, low: Any, high: Any) -> Any:
        return super().valid(low, high) & (low < high)

    def complaint(self, *parameters: float) -> str:
        low, high = parameters
        if low >= high:
            return f"the lower end of Uniform must be below the upper end, but they are {show(low)} and {show(high)}"
        return super().complaint(low, high)

    def bounds(self, low: Any, high: Any) -> tuple[Any, Any]:
        return low, high

    def spot(self, low: Any, high: Any) -> tuple[Any, Any]:
        return (low + high) / 2, (high - low) / 2

    def inside(self, value: Any, low: Any, high: Any) -> Any:
        return -np.log(high - low)

    def log_peak(self, *ranges: Interval) -> float:
        return -float(log(max(ranges[1][0] - ranges[0][1], 0.0)))

    def sample(self, random: np.random.Generator, size: Any, low: Any, high: Any) -> Any:
        return random.uniform(low, high, size)


class Beta(Density):
    name = "Beta"
    parameters = positive = ("first shape", "second shape")

    def bounds(self, a: Any, b: Any) -> tuple[Any, Any]:
        return 0.0, 1.0

    def spot(self, a: Any, b: Any) -> tuple[Any, Any]:
        return a / (a + b), np.sqrt(a * b / (a + b + 1)) / (a + b)

    def inside(self, value: Any, a: Any, b: Any) -> Any:
        scale = log_gamma(a + b) - log_gamma(a) - log_gamma(b)
        return times_log(a - 1, log(value)) + times_log(b - 1, log_complement(value)) + scale

    def sample(self, random: np.random.Generator, size: Any, a: Any, b: Any) -> Any:
        return random.beta(a, b, size)


class Positive(Density):
    """A density on the numbers from 0 up."""

    def bounds(self, *parameters: Any) -> tuple[Any, Any]:
        return 0.0, math.inf


class Gamma(Positive):
    name = "Gamma"
    parameters = positive = ("shape", "scale")

    def spot(self, shape: Any, scale: Any) -> tuple[Any, Any]:
        return shape * scale, np.sqrt(shape) * scale

    def inside(self, value: Any, shape: Any, scale: Any) -> Any:
        return times_log(shape - 1, log(value)) - value / scale - shape * np.log(scale) - log_gamma(shape)

    def sample(self, random: np.random.Generator, size: Any, shape: Any, scale: Any) -> Any:
        return random.gamma(shape, scale, size)


class Exponential(Positive):
    name = "Exponential"
    parameters = positive = ("rate",)

    def spot(self, rate: Any) -> tuple[Any, Any]:
        return 1 / rate, 1 / rate

    def inside(self, value: Any, rate: Any) -> Any:
        return np.log(rate) - rate * value

    def log_peak(self, *ranges: Interval) -> float:
        return float(log(max(ranges[0][1], 0.0)))

    def sample(self, random: np.random.Generator, size: Any, rate: Any) -> Any:
        return random.exponential(1 / rate, size)


class Weibull(Positive):
    name = "Weibull"
    parameters = positive = ("scale", "shape")

    def spot(self, scale: Any, shape: Any) -> tuple[Any, Any]:
        return scale, scale / shape

    def inside(self, value: Any, scale: Any, shape: Any) -> Any:
        return np.log(shape / scale) + times_log(shape - 1, log(value / scale)) - (value / scale) ** shape

    def sample(self, random: np.random.Generator, size: Any, scale: Any, shape: Any) -> Any:
        return scale * random.weibull(shape, size)


class Rayleigh(Positive):
    name = "Rayleigh"
    parameters = positive = ("scale",)

    def spot(self, scale: Any) -> tuple[Any, Any]:
        return 1.25 * scale, 0.65 * scale

    def inside(self, value: Any, scale: Any) -> Any:
        return log(value / scale**2) - (value / scale) ** 2 / 2

    def sample(self, random: np.random.Generator, size: Any, scale: Any) -> Any:
        return random.rayleigh(scale, size)


class LogNormal(Positive):
    """The exponential of a Gaussian with these parameters."""

    name = "LogNormal"
    parameters = ("location", "scale")
    positive = ("scale",)

    def spot(self, location: Any, scale: Any) -> tuple[Any, Any]:
        return np.exp(location), np.exp(location) * scale

    def inside(self, value: Any, location: Any, scale: Any) -> Any:
        return np.where(value > 0, GAUSSIAN.inside(log(value), location, scale) - log(value), -math.inf)

    def sample(self, random: np.random.Generator, size: Any, location: Any, scale: Any) -> Any:
        return random.lognormal(location, scale, size)


class Pareto(Density):
    name = "Pareto"
    parameters = positive = ("shape", "scale")

    def bounds(self, shape: Any, scale: Any) -> tuple[Any, Any]:
        return scale, math.inf

    def spot(self, shape: Any, scale: Any) -> tuple[Any, Any]:
        return scale + scale / shape, scale / shape

    def inside(self, value: Any, shape: Any, scale: Any) -> Any:
        return np.log(shape / value) + shape * np.log(scale / value)

    def sample(self, random: np.random.Generator, size: Any, shape: Any, scale: Any) -> Any:
        return scale * (1 + random.pareto(shape, size))


class Shifted(Density):
    """A density on all numbers, whose last two parameters move and stretch it."""

    parameters: tuple[str, ...] = ("location", "scale")
    positive: tuple[str, ...] = ("scale",)

    def standard(self, z: Any, *shape: Any) -> Any:
        raise NotImplementedError

    def spot(self, *parameters: Any) -> tuple[Any, Any]:
        return parameters[-2], parameters[-1]

    def log_peak(self, *ranges: Interval) -> float:
        """Of the standard densities, Laplace's is the highest, at 1/2."""
        return -float(log(2 * max(ranges[-1][0], 0.0)))

    def log_mass(self, value: Any, *parameters: Any) -> Any:
        if {float}.issuperset(map(type, (value, *parameters))) and math.isfinite(value):
            return self.inside(value, *parameters)
        return super().log_mass(value, *parameters)

    def inside(self, value: Any, *parameters: Any) -> Any:
        *shape, location, scale = parameters
        return self.standard((value - location) / scale, *shape) - np.log(scale)


class Gaussian(Shifted):
    name = "Gaussian"
    parameters = ("mean", "standard deviation")
    positive = ("standard deviation",)

    def standard(self, z: Any) -> Any:
        return -z * z / 2 - _LOG_ROOT_TAU

    def sample(self, random: np.random.Generator, size: Any, mean: Any, deviation: Any) -> Any:
        return random.normal(mean, deviation, size)


class Laplace(Shifted):
    name = "Laplace"

    def standard(self, z: Any) -> Any:
        return -abs(z) - math.log(2)

    def sample(self, random: np.random.Generator, size: Any, location: Any, scale: Any) -> Any:
        return random.laplace(location, scale, size)


class Cauchy(Shifted):
    name = "Cauchy"

    def standard(self, z: Any) -> Any:
        return -2 * np.log(np.hypot(1, z)) - math.log(math.pi)

    def sample(self, random: np.random.Generator, size: Any, location: Any, scale: Any) -> Any:
        return location + scale * random.standard_cauchy(size)


class StudentT(Shifted):
    name = "StudentT"
    parameters = ("degrees of freedom", "location", "scale")
    positive = ("degrees of freedom", "scale")

    def standard(self, z: Any, freedom: Any) -> Any:
        scale = log_gamma((freedom + 1) / 2) - log_gamma(freedom / 2) - np.log(freedom * math.pi) / 2
        return scale - (freedom + 1) * np.log(np.hypot(1, z / np.sqrt(freedom)))

    def sample(self, random: np.random.Generator, size: Any, freedom: Any, location: Any, scale: Any) -> Any:
        return location + scale * random.standard_t(freedom, size)


UNIFORM, BETA, GAMMA, GAUSSIAN, EXPONENTIAL = Uniform(), Beta(), Gamma(), Gaussian(), Exponential()
LAPLACE, CAUCHY, STUDENT_T, PARETO = Laplace(), Cauchy(), StudentT(), Pareto()
WEIBULL, RAYLEIGH, LOG_NORMAL = Weibull(), Rayleigh(), LogNormal()
