"""What a program asks of a distribution whose answer depends on the order of the values: their list, and the mode."""

from __future__ import annotations

import math
from functools import partial

from bnkit import answers
from bnkit.errors import UnsupportedError

from ..distributions.discrete import CATEGORICAL
from ..evaluation.machine import Machine
from ..evaluation.tasks import Task
from ..graph.cases import enumerate_cases
from ..graph.merging import select
from ..graph.values import Distribution, Primitive, Real, Value, is_known
from ..library import operators
from .enumeration import indices_first
from .listing import TIE, listing_of, mode_of
from .operations import as_posterior, for_each_case, outcomes, table_of
from .posterior import Posterior
from .queries import for_each_input, is_finite
from .requests import InnerQuery
from .script import at_top_level, script_of


def _will_list(machine: Machine) -> None:
    script_of(machine).lists_values = True


WILL_LIST = Primitive("support", _will_list, controls=True)
"""A program that may use this module calls this first."""


@for_each_case
def listed(machine: Machine, distribution: Distribution | Posterior, in_order: bool = True) -> Task:
    """The values and their probabilities, as the program's own language would list them."""
    if isinstance(distribution, InnerQuery):
        return for_each_input(machine, distribution, lambda machine, posterior: listed(machine, posterior, in_order))
    if isinstance(distribution, Posterior) and table_of(distribution) is not None and in_order:
        if at_top_level(machine):
            distribution.script.origins[id(listing_of(distribution))] = listing_of(distribution), distribution.answer
        return listing_of(distribution)
    values, chances = result = yield outcomes(machine, distribution)
    if isinstance(distribution, Posterior) or distribution.family is not CATEGORICAL:
        return result
    if not is_known(values):
        # Equal values merge, and whole numbers come first.
        selector, cases = enumerate_cases(distribution.outcomes)
        known = [Distribution(CATEGORICAL, distribution.parameters, case) for case in cases]
        return machine.branch(selector, [partial(listed, machine, case) for case in known])
    order = indices_first(values)
    return tuple([values[at] for at in order]), tuple([chances[at] for at in order])


@for_each_case
def most_probable(machine: Machine, distribution: Distribution | Posterior) -> Task:
    """The first of the most probable values, and its probability. Of a continuous posterior, its density's peak."""
    if not isinstance(distribution, Posterior) and not is_finite(distribution):
        distribution = as_posterior(machine, distribution) or distribution
    if isinstance(distribution, Posterior):
        return _peak(distribution.answer) if table_of(distribution) is None else mode_of(distribution)
    is_inner = isinstance(distribution, InnerQuery)
    values, chances = yield (outcomes if is_inner else listed)(machine, distribution)
    if distribution.outcomes == (False, True) and distribution.family is not CATEGORICAL:
        values, chances = values[::-1], chances[::-1]
    index, chance = 0, chances[0]
    for other in enumerate(chances[1:], 1):
        is_better = yield machine.truth((yield machine.apply(operators.GREATER, [other[1], chance])))
        index, chance = select(is_better, ((index, chance), other))
    if isinstance(distribution, InnerQuery) and (yield _may_tie(machine, chances, chance)):
        return for_each_input(machine, distribution, most_probable)
    return select(index, values), chance


def _may_tie(machine: Machine, chances: tuple[Value, ...], best: Value) -> Task:
    if any(isinstance(chance, Real) for chance in chances):
        return True
    count = Primitive("MAP", lambda top, *all: sum(math.isclose(top, each, rel_tol=TIE) for each in all) > 1)
    return any(machine.possible((yield machine.apply(count, [best, *chances]))))


def _peak(found: answers.Answer) -> tuple[float, float]:
    if isinstance(found, answers.Continuous) and found.point_masses:
        return max(found.point_masses.items(), key=lambda pair: pair[1])
    if not isinstance(found, answers.Continuous) or (curve := found.curve(2000)) is None:
        raise UnsupportedError("the most probable value of a result with continuous parts is not supported")
    x, y = curve
    for _ in range(4):
        top = int(y.argmax())
        low, high = x[max(top - 1, 0)], x[min(top + 1, len(x) - 1)]
        x = low + (high - low) * (x - x[0]) / (x[-1] - x[0] or 1.0)
        y = found.density(x)
    return float(x[y.argmax()]), float(y.max())
