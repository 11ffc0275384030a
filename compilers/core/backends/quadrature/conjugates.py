"""Integrals and posteriors that have a closed form, taken before any points are placed."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...distributions.continuous import GAUSSIAN
from ...distributions.family import Likelihood
from .lowering import Integrand, Prior
from .precision import without_offsets
from .priors import is_gaussian, is_gaussian_reading, known_numbers
from .terms import Axis, Mass, Term, Terms

_LARGEST_READING = 1e150
"""The square of a larger one may overflow."""


def simplified(integrand: Integrand) -> Integrand:
    """The same integral, with fewer axes and factors."""
    integrand = _updated(integrand)
    if sum(map(is_gaussian, integrand.priors.values())) + sum(map(is_gaussian_reading, integrand.factors)) > 1:
        from .gaussians import collapsed

        integrand = _pooled(_gaussian_means_integrated(collapsed(integrand)))
    return without_offsets(integrand)


def _updated(integrand: Integrand) -> Integrand:
    """Factors to which a prior is conjugate become part of it, as tosses do of a Beta and counts of a Gamma."""
    terms, factors, priors = integrand.terms, Counter(integrand.factors), dict(integrand.priors)
    evidence: dict[Axis, dict[Term, Likelihood]] = {}
    for factor in factors:
        if len(factor.axes) == 1 and not factor.scope:
            [axis] = factor.axes
            if (likelihood := _likelihood(terms, factor, axis)) is not None:
                evidence.setdefault(axis, {})[factor] = likelihood
    for axis, own in evidence.items():
        family, numbers = priors[axis].family, known_numbers(priors[axis].parameters)
        if family is None or numbers is None or not family.valid(*numbers):
            continue
        usable = {factor: likelihood for factor, likelihood in own.items() if family.updated(likelihood, *numbers)}
        # To multiply likelihoods is to add their fields.
        total = np.array([factors[factor] for factor in usable]) @ list(usable.values())
        if usable and (update := family.updated(Likelihood(*total.tolist()), *numbers)):
            for factor in usable:
                del factors[factor]
            factors[terms.constant(update.log_evidence)] += 1
            priors[axis] = Prior(update.family, tuple(map(terms.constant, update.parameters)))
    return integrand._replace(factors=factors, priors=priors).pruned()


def _likelihood(terms: Terms, factor: Term, axis: Axis) -> Likelihood | None:
    """A factor as a function of the axis, if it is the chance of a known count given the axis or its complement."""
    found = Likelihood(1, 0, 0, 0) if factor.operation is np.log else None
    if type(mass := factor.operation) is Mass and (known := known_numbers(factor.operands[:-1])):
        found = None if known[0] == mass.tail else mass.family.likelihood(*known)
    if found is None or (parameter := factor.operands[-1]) is axis:
        return found
    if found.rate or parameter.operation is not np.subtract or parameter.operands != (terms.one, axis):
        return None
    return found._replace(power=found.complement_power, complement_power=found.power)


def _gaussian_means_integrated(integrand: Integrand) -> Integrand:
    """A Gaussian draw that is only the mean of one Gaussian reading adds its variance to that reading's."""
    terms, factors = integrand.terms, Counter(integrand.factors)
    uses = Counter(axis for term in (*factors, *integrand.targets, *integrand.parameters) for axis in term.axes)
    for factor, times in integrand.factors.items():
        if is_gaussian_reading(factor) and type(axis := factor.operands[1]) is Axis and uses[axis] == times == 1:
            prior, (value, _, deviation) = integrand.priors[axis], factor.operands
            if is_gaussian(prior) and axis not in value.axes | deviation.axes and deviation.bounds[0] > 0:
                del factors[factor]
                mean, own = prior.parameters
                factors[terms.apply(Mass(GAUSSIAN), value, mean, terms.apply(np.hypot, own, deviation))] += 1
    return integrand._replace(factors=factors).pruned()


def _pooled(integrand: Integrand) -> Integrand:
    """Readings of one Gaussian count only through their number, mean and scatter."""
    terms, groups = integrand.terms, dict[tuple[Term, ...], list[Term]]()
    for factor in integrand.factors:
        if (
            is_gaussian_reading(factor)
            and (value := factor.operands[0].number) is not None
            and abs(value) < _LARGEST_READING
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
