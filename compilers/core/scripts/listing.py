"""The values of a posterior in the order in which the program's own language would list them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from types import MethodType

from ..distributions.discrete import CATEGORICAL
from ..evaluation.evaluator import Evaluator
from ..evaluation.tasks import Task
from ..graph.values import Distribution, Value, key_of
from .enumeration import Search, indices_first, rounded_key
from .posterior import Posterior
from .requests import MARGINAL

TIE = 1e-12
"""Probabilities that differ by less than this share are equal but for rounding."""


def listing_of(posterior: Posterior) -> tuple[tuple[Value, ...], tuple[float, ...]]:
    """The values of its `table`, and their probabilities."""
    return posterior.once(MethodType(_listing, posterior))  # Unlike a `partial`, this equals the one made last time.


def mode_of(posterior: Posterior) -> tuple[Value, float]:
    """The first of the most probable values in its listing, and its probability."""
    return posterior.once(MethodType(_mode, posterior))


def _listing(posterior: Posterior) -> tuple[tuple[Value, ...], tuple[float, ...]]:
    table = posterior.whole_table
    assert table is not None and table.outcomes is not None
    if posterior.is_in_order and (tally := posterior.solve().tally):
        order = indices_first(tally.values)
        return tuple([tally.values[at] for at in order]), tuple([tally.chances[at] for at in order])
    values, chances = list(table.outcomes), list(table.parameters)
    if (rules := posterior.request.enumeration) and rules.ignores_weights and posterior.answer.accuracy.is_exact:
        reachable = Search(posterior.job, rules).reachable() or ()
        known = set(map(key := rounded_key if posterior.script.machine.is_rational else key_of, values))
        values += [value for value in reachable if key(value) not in known]
        chances += [0.0] * (len(values) - len(chances))
    order = list(_order(posterior, values))
    return tuple([values[at] for at in order]), tuple([chances[at] for at in order])


def _mode(posterior: Posterior) -> tuple[Value, float]:
    assert posterior.table is not None and posterior.table.outcomes is not None
    best = max(posterior.table.parameters)
    pairs = zip(posterior.table.outcomes, posterior.table.parameters, strict=True)
    tied = [value for value, chance in pairs if math.isclose(chance, best, rel_tol=TIE)]
    return tied[next(_order(posterior, tied))], best


def _order(posterior: Posterior, values: Sequence[Value]) -> Iterator[int]:
    parent = posterior.parent
    if posterior.request.enumeration is None or posterior.is_in_order or (parent and parent.table is None):
        return iter(indices_first(values))
    if parent is None:
        return Search(posterior.job, posterior.request.enumeration).order(values)
    function, snapshot = posterior.stages[-1]

    def start(machine: Evaluator) -> Task:
        machine.at = posterior.at
        snapshot.restore(machine)
        listed, chances = listing_of(parent)
        return machine.apply(function, [(yield machine.draw(Distribution(CATEGORICAL, chances, listed)))])

    return Search(posterior.job._replace(start=start), MARGINAL).order(values)
