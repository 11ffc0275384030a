"""The posteriors of the published models whose own tool gets them wrong, mostly because its chain does not converge.

Each function works one out, and yields bnkit's figures beside the true ones. The models are those of Forest and of
*Probabilistic Language Understanding*, and so are their numbers.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
from corpora_answers import Output
from scipy.special import beta, expit, xlog1py, xlogy

Runs = Sequence[Sequence[Output]]
Figures = Iterator[tuple[float, float, float]]
"""What bnkit found, what is true, and the standard error of the first."""


def _share(output: Output, value: str, expected: float) -> tuple[float, float, float]:
    error = math.sqrt(expected * (1 - expected) / output["effective_size"])
    return output["distribution"].get(value, 0.0), expected, error


def _moments(part: Output, mean: float, variance: float, size: float) -> Figures:
    yield part["mean"], mean, math.sqrt(variance / size)
    yield part["variance"], variance, variance * math.sqrt(2 / size)


def _diagnosis(runs: Runs) -> Figures:
    """Four symptoms, each a noisy-OR of five causes."""
    priors = np.array([0.01, 0.005, 0.2, 0.1, 0.1])
    links = np.array([[0.3, 0.7, 0.5, 0, 0.01], [0, 0.2, 0.3, 0.5, 0.01], *[[0.4, 0.5, 0, 0, 0.01]] * 2])
    weights = Counter[str]()
    for causes in product((0, 1), repeat=5):
        weight = np.where(causes, priors, 1 - priors).prod() * (1 - (1 - links * causes).prod(axis=1)).prod()
        weights[f"(#{'ft'[causes[0]]} #{'ft'[causes[1]]})"] += weight
    return (_share(runs[0][0], value, weight / weights.total()) for value, weight in weights.items())


def _kalman(runs: Runs) -> Figures:
    """The state moves a thousand times less than the noise, so it is one Gaussian mean."""
    readings = [0.38, 0.49, 0.47, 0.28, 0.24, 0.33, 0.47, 0.40, 0.44]
    precision = 1 + len(readings) / 0.01**2
    return _moments(runs[0][0], sum(readings) / 0.01**2 / precision, 1 / precision, runs[0][0]["effective_size"])


def _regression(runs: Runs) -> Figures:
    """51 points lie on a line. Integrating the line out leaves a power of the precision."""
    precisions = np.linspace(1e4, 1e5, 10_000)
    weights = np.exp(49 / 2 * np.log(precisions / 5e4) - precisions**2 / 2e8)
    mean, square, noise = (np.average(precisions**power, weights=weights) for power in (1, 2, -1))
    parts, size = runs[0][0]["marginals"], runs[0][0]["effective_size"]
    yield from _moments(parts["[0]"], 25, noise / 51, size)
    yield from _moments(parts["[1]"], 1, noise / sum((x - 25) ** 2 for x in range(51)), size)
    yield from _moments(parts["[3]"], mean, square - mean**2, size)


def _polynomial(runs: Runs) -> Figures:
    """Nine points lie on a parabola, which three coefficients or four fit exactly. Each has a prior of width 6."""
    designs = [np.vander(np.arange(-4, 5), count, increasing=True) for count in (3, 4)]
    covariances = [0.1 * np.linalg.inv(design.T @ design) for design in designs]
    evidence = np.array([math.sqrt(np.linalg.det(2 * np.pi * each)) / 6 ** len(each) for each in covariances])
    shares, parts, size = evidence / evidence.sum(), runs[0][0]["marginals"], runs[0][0]["effective_size"]
    yield _share(parts["[0]"] | {"effective_size": size}, "4", shares[1])
    for power, mean in enumerate((0, 0, 1)):
        yield from _moments(parts[f"[{power + 1}]"], mean, shares @ [each[power, power] for each in covariances], size)


def _groups(runs: Runs) -> Figures:
    """A sum over the partitions of six people, with the chance that one group talks to another integrated out."""
    talks = dict.fromkeys([(0, 1), (0, 2), (2, 1), (3, 4), (3, 5), (5, 4)], True)
    talks |= dict.fromkeys([(3, 1), (3, 2), (4, 1), (4, 0), (5, 2), (5, 0)], False)
    partitions: list[tuple[int, ...]] = [(0,)]
    for _ in range(5):
        partitions = [(*groups, group) for groups in partitions for group in range(max(groups) + 2)]
    totals = np.zeros(3)
    for groups in partitions:
        counts = Counter((groups[one], groups[other], does) for (one, other), does in talks.items())
        weight = float(math.prod(math.factorial(size - 1) for size in Counter(groups).values()))
        for pair in {key[:2] for key in counts}:
            weight *= beta(0.5 + counts[*pair, True], 0.5 + counts[*pair, False]) / beta(0.5, 0.5)
        totals += weight * np.array([1, groups[0] == groups[1], groups[0] == groups[3]])
    return (_share(output, "#t", total / totals[0]) for output, total in zip(runs[0], totals[1:], strict=True))


def _observed_counts(runs: Runs) -> Figures:
    """The query is the list of the observed draws themselves. WebChurch ignores the value given to a `poisson`."""
    yield _share(runs[0][0], "(5 5 5 5 20 20 20 20)", 1.0)


def _reference_game(runs: Runs) -> Figures:
    """Each speaker and listener chooses between two things. The posterior is on a grid of rationality and cost."""
    rationality, cost = np.meshgrid(np.linspace(0.01, 10, 500), np.linspace(-0.4, 0.4, 201))
    speakers = [expit(rationality * (gain - cost)) for gain in (-math.log(2), math.log(2), 0)]
    blue_circle = 71 * speakers[0] / (71 * speakers[0] + 30 * speakers[2])
    green_square = 139 * (1 - speakers[1]) / (139 * (1 - speakers[1]) + 30 * (1 - speakers[2]))
    counts = (9, 135), (119, 25), (63, 81), (65, 115), (117, 62)
    pairs = zip((*speakers, blue_circle, green_square), counts, strict=True)
    logs = sum(xlogy(yes, chance) + xlog1py(no, -chance) for chance, (yes, no) in pairs)
    draws = np.array([line.split(",") for run in runs for line in run[1]["value"].split("\n")], dtype=float)
    for column, chance in zip(draws.T[[0, 6, 8]], speakers, strict=True):
        expected = 144 * np.average(chance, weights=np.exp(logs - np.max(logs)))
        yield column.mean(), expected, column.std() / math.sqrt(len(column))


_FIGURES: dict[str, Callable[[Runs], Figures]] = {
    "medical-bayesnet.1.church": _diagnosis,
    "kalman-filter.1.church": _kalman,
    "linear-regression.2.church": _regression,
    "symbolic-regression.1.church": _polynomial,
    "irm.1.church": _groups,
    "event-detection.2.church": _observed_counts,
    "app-04-BDA.11.wppl": _reference_game,
}


def agrees_with_arithmetic(name: str, runs: Runs) -> bool:
    """False too if the program has not been worked out."""
    return name in _FIGURES and all(
        abs(found - expected) <= 4.5 * error + 1e-9 for found, expected, error in _FIGURES[name](runs)
    )
