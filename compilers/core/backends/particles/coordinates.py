"""A continuous draw as a coordinate that ranges over all numbers, so that a step never leaves the support.

Beta and Gamma draws with small shapes have much of their mass closer to an end than a float can show. Their
coordinates are drawn and scored directly, and still tell those values apart.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distributions.densities import BETA, GAMMA, UNIFORM, Beta, Density, Gamma, Shifted, log_gamma

TINY, ALMOST_ONE = 1e-300, 1 - 2.0**-53


class Coordinate:
    """The value itself."""

    follows_parameters = False
    """Whether the value at a coordinate changes with the parameters."""

    def __init__(self, family: Density) -> None:
        self.family = family

    def draw(self, random: np.random.Generator, size: Any, *parameters: Any) -> Any:
        return self.of(self.family.sample(random, size, *parameters), *parameters)

    def of(self, value: Any, *parameters: Any) -> Any:
        return value

    def value(self, z: Any, *parameters: Any) -> Any:
        return z

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        return self.family.inside(value, *parameters)

    def spot(self, *parameters: Any) -> tuple[Any, Any]:
        """Roughly where the coordinate lies, and how widely."""
        return self.family.spot(*parameters)


class Standardised(Coordinate):
    """Another coordinate's distance from its spot, in widths. Its prior hardly depends on the parameters."""

    follows_parameters = True

    def __init__(self, usual: Coordinate) -> None:
        self.family, self._usual = usual.family, usual

    def from_usual(self, z: Any, *parameters: Any) -> Any:
        centre, width = self._usual.spot(*parameters)
        return (z - centre) / width

    def to_usual(self, z: Any, *parameters: Any) -> Any:
        centre, width = self._usual.spot(*parameters)
        return centre + width * z

    def value(self, z: Any, *parameters: Any) -> Any:
        return self._usual.value(self.to_usual(z, *parameters), *parameters)

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        if isinstance(self.family, Shifted):
            return self.family.standard(z, *parameters[:-2])
        centre, width = self._usual.spot(*parameters)
        return self._usual.log_density(centre + width * z, value, *parameters) + np.log(width)


class _Logarithm(Coordinate):
    """That of the distance from the lower end."""

    @property
    def follows_parameters(self) -> bool:  # type: ignore[override]
        return bool(self.family.bounds(*[1.0] * len(self.family.parameters))[0])

    def of(self, value: Any, *parameters: Any) -> Any:
        return np.log(np.maximum(value - self.family.bounds(*parameters)[0], TINY))

    def value(self, z: Any, *parameters: Any) -> Any:
        return self.family.bounds(*parameters)[0] + np.maximum(np.exp(z), TINY)

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        return self.family.inside(value, *parameters) + z

    def spot(self, *parameters: Any) -> tuple[Any, Any]:
        centre, width = self.family.spot(*parameters)
        return self.of(centre, *parameters), width / (centre - self.family.bounds(*parameters)[0])


class _GammaLogarithm(_Logarithm):
    def draw(self, random: np.random.Generator, size: Any, *parameters: Any) -> Any:
        shape, scale = parameters
        return _log_of_gamma_draw(random, size, shape) + np.log(scale)

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        shape, scale = parameters
        return shape * (z - np.log(scale)) - value / scale - log_gamma(shape)

    def spot(self, *parameters: Any) -> tuple[Any, Any]:
        mean, variance = _moments_of_log_gamma(parameters[0])
        return mean + np.log(parameters[1]), np.sqrt(variance)


class _BetaOdds(Coordinate):
    def draw(self, random: np.random.Generator, size: Any, *parameters: Any) -> Any:
        return _log_of_gamma_draw(random, size, parameters[0]) - _log_of_gamma_draw(random, size, parameters[1])

    def value(self, z: Any, *parameters: Any) -> Any:
        return _logistic(z)

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        a, b = parameters
        return a * z - (a + b) * _soft_plus(z) + (log_gamma(a + b) - log_gamma(a) - log_gamma(b))

    def spot(self, *parameters: Any) -> tuple[Any, Any]:
        first, second = map(_moments_of_log_gamma, parameters)
        return first[0] - second[0], np.sqrt(first[1] + second[1])


class _BareGammaLogarithm(_GammaLogarithm):
    def value(self, z: Any, *parameters: Any) -> Any:
        return z

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        return super().log_density(z, np.exp(z), *parameters)


class _BareBetaOdds(_BetaOdds):
    def value(self, z: Any, *parameters: Any) -> Any:
        return z


class _UniformOdds(Coordinate):
    follows_parameters = True

    def draw(self, random: np.random.Generator, size: Any, *parameters: Any) -> Any:
        return random.logistic(size=size)

    def value(self, z: Any, *parameters: Any) -> Any:
        low, high = parameters
        return low + (high - low) * _logistic(z)

    def log_density(self, z: Any, value: Any, *parameters: Any) -> Any:
        return z - 2 * _soft_plus(z)


def _log_of_gamma_draw(random: np.random.Generator, size: Any, shape: Any) -> Any:
    return np.log(random.standard_gamma(shape + 1, size)) - random.standard_exponential(size) / shape


def _moments_of_log_gamma(shape: Any) -> tuple[Any, Any]:
    """Approximations to the digamma and trigamma functions."""
    return np.log(shape + 0.5) - 1 / shape, 1 / (shape + 0.5) + 1 / (shape * shape)


def _logistic(z: Any) -> Any:
    return np.minimum(1 / (1 + np.exp(-z)) + TINY, ALMOST_ONE)


def _soft_plus(z: Any) -> Any:
    return np.maximum(z, 0) + np.log1p(np.exp(-abs(z)))


GAMMA_AS_LOG, BETA_AS_ODDS = Gamma(), Beta()
"""Draws of these have their coordinate as their value."""

_SPECIAL = {
    GAMMA_AS_LOG: _BareGammaLogarithm,
    BETA_AS_ODDS: _BareBetaOdds,
    BETA: _BetaOdds,
    GAMMA: _GammaLogarithm,
    UNIFORM: _UniformOdds,
}


def coordinate_of(family: Density) -> Coordinate:
    return _SPECIAL.get(family, Coordinate if isinstance(family, Shifted) else _Logarithm)(family)
