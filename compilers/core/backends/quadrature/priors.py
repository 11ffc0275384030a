"""Asking a family about a prior whose parameters are terms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...distributions.continuous import Gaussian
from ...distributions.density import Density, Possible
from ...distributions.family import Apply
from .lowering import Integrand, Prior, new_axis
from .terms import Axis, Mass, Term, Terms


def is_gaussian(prior: Prior) -> bool:
    """The solvers that work by linear algebra need this very family."""
    return isinstance(prior.family, Gaussian)


def is_gaussian_reading(factor: Term) -> bool:
    """Whether it is a Gaussian's log-density. Its operands are then a value, a mean and a standard deviation."""
    return type(mass := factor.operation) is Mass and isinstance(mass.family, Gaussian)


def possible(parameters: Iterable[Term]) -> list[Possible]:
    return [Possible(parameter.bounds, None if parameter.axes else parameter.data) for parameter in parameters]


def known_numbers(terms: Sequence[Term]) -> list[float] | None:
    """Their values, if each has only one."""
    numbers = [number for term in terms if (number := term.number) is not None]
    return numbers if len(numbers) == len(terms) else None


def as_term(terms: Terms, value: Term | float) -> Term:
    return value if isinstance(value, Term) else terms.constant(value)


def applier(terms: Terms) -> Apply[Term]:
    """With this a family builds terms from its parameters."""
    return lambda function, first, second: terms.apply(function, as_term(terms, first), as_term(terms, second))


class Standardised(NamedTuple):
    """A draw as `location + scale * unit`, where the unit is of the same family with the parameters `numbers`."""

    location: Term
    scale: Term
    family: Density
    numbers: list[float]

    def in_place_of(self, axis: Axis, integrand: Integrand) -> Integrand:
        terms, (location, scale, family, numbers) = integrand.terms, self
        bounds = family.bounds(*numbers)
        unit = new_axis(terms, bounds, *family.centre_and_width(*numbers), *bounds)
        priors = {unit: Prior(family, tuple(map(terms.constant, numbers)))} | integrand.priors
        return integrand._replace(priors=priors).changed({axis: terms.add(location, terms.multiply(scale, unit))})


def standardised(terms: Terms, prior: Prior) -> Standardised | None:
    """None unless the family has such a form, and the unit's parameters are numbers."""
    family, parameters = prior
    found = family and family.standardised(applier(terms), *parameters)
    if family is None or not found or (numbers := known_numbers([as_term(terms, own) for own in found[2]])) is None:
        return None
    return Standardised(as_term(terms, found[0]), found[1], family, numbers)


class Posterior(NamedTuple):
    """The log-evidence of the readings, and some sums, each as a mean and multiples of standard Gaussians."""

    log_evidence: float
    means: np.ndarray
    loadings: np.ndarray
