"""Proposals that move all the continuous coordinates together."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

_NEWTON_STEPS = 5
"""They start from the particles, near the peak, where each step doubles the digits."""
_LINE = 0.5 ** np.arange(12)
"""The shares of a Newton step that are tried, all in one evaluation."""


class Ellipse:
    """A Student t with the scale matrix `root @ root.T`. Its proposals leave it unchanged, so suit a target like it."""

    def __init__(self, centre: np.ndarray, root: np.ndarray) -> None:
        self.centre, self.root, self.inverse = centre, root, np.linalg.inv(root)
        self.freedom = 6.0 + 2 * len(root)

    @classmethod
    def around(cls, points: np.ndarray) -> Ellipse:
        size, count = points.shape
        points = np.clip(points, -1e100, 1e100)
        centre = points.mean(1, keepdims=True)
        deviations = points.std(1, keepdims=True) + 1e-12 * abs(centre) + 1e-100
        scaled = (points - centre) / deviations
        shrinkage = min(1.0, (size / count) ** 2 + 1e-10)
        correlations = (1 - shrinkage) * (scaled @ scaled.T) / count + shrinkage * np.eye(size)
        return cls(centre, deviations * np.linalg.cholesky(correlations))

    @classmethod
    def at_peak(cls, density: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> Ellipse | None:
        """Laplace's approximation to a log-density, by Newton's method from some points. None if it finds no peak.

        With dozens of coordinates, a few hundred particles tell the shape of a posterior far less well than this.
        """
        size = len(points)
        centre, root = points.mean(1, keepdims=True), np.diag(points.std(1))
        first, second = np.triu_indices(size, 1)
        axes = np.eye(size) / 2
        offsets = np.hstack([np.zeros((size, 1)), axes, -axes, axes[:, first] + axes[:, second]])
        for _ in range(_NEWTON_STEPS):
            if not np.isfinite(heights := density(centre + root @ offsets)).all():
                return None
            up, down, both = np.split(heights[1:] - heights[0], [size, 2 * size])
            curvature = np.diag(-4 * (up + down))
            curvature[first, second] = curvature[second, first] = -4 * (both - up[first] - up[second])
            strengths, directions = np.linalg.eigh(curvature)
            whitening = directions / np.sqrt(abs(strengths) + 1e-6)
            step, root = whitening.T @ (up - down), root @ whitening
            line = centre + (root @ step)[:, None] * _LINE
            centre = line[:, [np.nan_to_num(density(line), nan=-np.inf).argmax()]]
            if strengths[0] > 0 and step @ step < 1:
                return cls(centre, root)
        return None

    def draw(self, random: np.random.Generator) -> np.ndarray:
        size = np.sqrt(self.freedom / random.chisquare(self.freedom))
        point: np.ndarray = self.centre[:, 0] + self.root @ random.standard_normal(len(self.root)) * size
        return point

    def log_density(self, point: np.ndarray) -> float:
        standard, power = self.inverse @ (point - self.centre[:, 0]), (self.freedom + len(point)) / 2
        height = math.lgamma(power) - math.lgamma(self.freedom / 2) - len(point) / 2 * math.log(self.freedom * math.pi)
        return height - self._log_volume - power * math.log1p(standard @ standard / self.freedom)

    @cached_property
    def _log_volume(self) -> float:
        return float(np.linalg.slogdet(self.root)[1])

    def propose(self, random: np.random.Generator, points: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        """New points, and the logarithm of the proposal's ratio. With a `step` of 1 they forget the old ones."""
        old = self.inverse @ (points - self.centre)
        power, count = (self.freedom + len(old)) / 2, old.shape[1]
        before = self.freedom + (old * old).sum(0)
        steps = np.minimum(step * np.exp(0.5 * random.standard_normal(count)), 1.0)
        noise = np.sqrt(before / (2 * random.standard_gamma(power, count))) * steps
        new = np.sqrt(1 - steps * steps) * old + noise * random.standard_normal(old.shape)
        return self.centre + self.root @ new, power * np.log((self.freedom + (new * new).sum(0)) / before)


def leap(random: np.random.Generator, others: np.ndarray, count: int) -> np.ndarray:
    """Differences between other particles. A whole one leads from one mode to another, and a part along a ridge."""
    first, second = random.integers(others.shape[1], size=(2, count))
    parts = np.where(random.random(count) < 0.5, 1.0, random.random(count) * 2 / len(others) ** 0.5)
    return (others[:, first] - others[:, second]) * parts
