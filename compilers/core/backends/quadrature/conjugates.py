"""Integrals and posteriors that have a closed form, taken before any points are placed."""

from __future__ import annotations

import math
from collections import Counter

import numpy as np

from ...distributions.densities import BETA, EXPONENTIAL, GAMMA, GAUSSIAN, UNIFORM
from ...distributions.families import BERNOULLI, BINOMIAL, POISSON
from .gaussians import collapsed
from .lowering import Integrand, Prior
from .operations import Mass
from .precision import without_offsets
from .terms import Axis, Term, Terms


def simplified(integrand: Integrand) -> Integrand:
    return without_offsets(_pooled(_without_middlemen(collapsed(_updated(integrand)))))


def _updated(integrand: Integrand) -> Integrand:
    """Tosses become part of a Beta prior, and counts part of a Gamma prior."""
    terms, factors, priors = integrand.terms, Counter(integrand.factors), dict(integrand.priors)
    alone: dict[Axis, list[Term]] = {}
    for factor in factors:
        if len(factor.axes) == 1 and not factor.scope:
            alone.setdefault(next(iter(factor.axes)), []).append(factor)
    for axis, own in alone.items():
        if (start := _as_beta_or_gamma(priors[axis])) is None:
            continue
        family, a, b = start
        gains = {f: gain for f in own if (gain := (_tosses if family is BETA else _count)(terms, f, axis))}
        if gains:
            more_a, more_b, log_weight = np.array([factors.pop(factor) for factor in gains]) @ list(gains.values())
            log_weight += _log_area(family, a + more_a, b + more_b) - _log_area(family, a, b)
            factors[terms.constant(float(log_weight))] += 1
            parameters = a + more_a, b + more_b if family is BETA else 1 / (b + more_b)
            priors[axis] = Prior(family, tuple([terms.constant(float(number)) for number in parameters]))
    return integrand._replace(factors=factors, priors=priors).pruned()


def _as_beta_or_gamma(prior: Prior) -> tuple[object, float, float] | None:
    """A Beta's shapes, or a Gamma's shape and rate."""
    family, numbers = prior.family, [parameter.number for parameter in prior.parameters]
    if family is UNIFORM and numbers == [0, 1]:
        return BETA, 1.0, 1.0
    valid = [number for number in numbers if number is not None and 0 < number < math.inf]
    if family not in (BETA, GAMMA, EXPONENTIAL) or len(valid) < len(numbers):
        return None
    if family is EXPONENTIAL:
        return GAMMA, 1.0, valid[0]
    return family, valid[0], valid[1] if family is BETA else 1 / valid[1]


def _log_area(family: object, a: float, b: float) -> float:
    return math.lgamma(a) + (math.lgamma(b) - math.lgamma(a + b) if family is BETA else -a * math.log(b))


def _tosses(terms: Terms, factor: Term, axis: Axis) -> tuple[float, float, float] | None:
    """The powers of the axis and of its complement in a factor, and the logarithm of what remains."""
    if factor.operation is np.log:
        heads, trials = 1.0, 1.0
    elif factor.operation in (Mass(BERNOULLI), Mass(BINOMIAL)):
        heads, trials = [*[operand.number for operand in factor.operands[:-1]], 1.0][:2]  # type: ignore[assignment]
    else:
        return None
    chance = factor.operands[-1]
    is_complement = chance.operation is np.subtract and chance.operands == (terms.one, axis)
    if None in (heads, trials) or heads % 1 or trials % 1 or not 0 <= heads <= trials:
        return None
    ways = math.lgamma(trials + 1) - math.lgamma(heads + 1) - math.lgamma(trials - heads + 1)
    return (heads, trials - heads, ways) if chance is axis else (trials - heads, heads, ways) if is_complement else None


def _count(terms: Terms, factor: Term, axis: Axis) -> tuple[float, float, float] | None:
    """The power of the axis in a factor, the rate at which it falls, and the logarithm of what remains."""
    if type(mass := factor.operation) is not Mass or mass.family is not POISSON or factor.operands[1] is not axis:
        return None
    count = factor.operands[0].number
    if count is None or count < 0 or count % 1 or count == mass.tail:
        return None
    return count, 1.0, -math.lgamma(count + 1)


def _without_middlemen(integrand: Integrand) -> Integrand:
    """A Gaussian draw that is only the mean of one Gaussian reading adds its variance to that reading's."""
    terms, factors = integrand.terms, Counter(integrand.factors)
    parameters = [parameter for prior in integrand.priors.values() for parameter in prior.parameters]
    uses = Counter(axis for term in (*factors, *integrand.targets, *parameters) for axis in term.axes)
    for factor, times in integrand.factors.items():
        if factor.operation == Mass(GAUSSIAN) and type(axis := factor.operands[1]) is Axis and uses[axis] == times == 1:
            (family, own), (value, _, deviation) = integrand.priors[axis], factor.operands
            if family is GAUSSIAN and axis not in value.axes | deviation.axes and deviation.bounds[0] > 0:
                del factors[factor]
                factors[terms.apply(Mass(GAUSSIAN), value, own[0], terms.apply(np.hypot, own[1], deviation))] += 1
    return integrand._replace(factors=factors).pruned()


def _pooled(integrand: Integrand) -> Integrand:
    """Readings of one Gaussian count only through their number, mean and scatter."""
    terms, groups = integrand.terms, dict[tuple[Term, ...], list[Term]]()
    for factor in integrand.factors:
        if (
            factor.operation == Mass(GAUSSIAN)
            and (value := factor.operands[0].number) is not None
            and abs(value) < 1e150
        ):
            groups.setdefault(factor.operands[1:], []).append(factor)
    factors = Counter(integrand.factors)
    for (mean, deviation), members in groups.items():
        if len(members) > 1:
            counts = np.array([factors.pop(member) for member in members])
            values = np.array([member.operands[0].data for member in members])
            centre = float(values @ counts / counts.sum())
            factors[terms.apply(Mass(GAUSSIAN), terms.constant(centre), mean, deviation)] += int(counts.sum())
            scatter = terms.constant(float((values - centre) ** 2 @ counts))
            factors[terms.apply(_scatter, scatter, deviation)] += 1
    return integrand._replace(factors=factors)


def _scatter(squares: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    return np.asarray(-squares / (2 * deviation * deviation))
