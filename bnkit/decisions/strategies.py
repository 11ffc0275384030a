"""The best joint states of decisions that see nothing."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from .. import progress
from ..errors import LimitError
from ..inference.posteriors import impossible
from ..model import Model, Utility, Weight
from .diagram import Graph
from .expectations import count_of, expected, possible, shape_of, spread, tolerance
from .sweep import Found, Sweep, leading

SMALL_TABLE = 1 << 10
"""Up to this many joint choices, tables are tried before the sweep, which has more to set up."""
MAX_TABLE = 1 << 22
"""A table over joint choices then takes 32 MB."""


def best_strategies(model: Model, decisions: Sequence[str], utilities: Sequence[Utility], count: int) -> Found:
    """The best `count`, of those under which the evidence is possible. `decisions` are roots of `model`."""
    graph = Graph(model, {})
    place = {name: number for number, name in enumerate(decisions)}
    scopes = [
        tuple(sorted(graph.needs(term.parents).tables & place.keys(), key=place.__getitem__)) for term in utilities
    ]
    swaying = tuple(filter(graph.sways_evidence, decisions))
    largest = max(count_of(model, scope) for scope in (*scopes, swaying))
    methods = [partial(_by_sweep, model, decisions, utilities, scopes, swaying, count)] if decisions else []
    if largest <= MAX_TABLE:
        by_tables = partial(_by_tables, model, decisions, utilities, scopes, swaying, count)
        methods.insert(0 if largest <= SMALL_TABLE else 1, by_tables)
    for method in methods:
        try:
            found = method()
        except LimitError as problem:
            cause = problem.message
            continue
        if not found:
            raise impossible()
        return found
    raise LimitError(
        f"the best strategy for {len(decisions):,} linked decisions is past the limit: {cause}. Fix some with do(...)"
    )


def _by_sweep(
    model: Model,
    decisions: Sequence[str],
    utilities: Sequence[Utility],
    scopes: Sequence[tuple[str, ...]],
    swaying: tuple[str, ...],
    count: int,
) -> Found:
    # What no decision bears on is a constant, which the engine finds in its own, better order.
    terms = [term if scope else _tabulated(model, term, ()) for term, scope in zip(utilities, scopes, strict=True)]
    return Sweep(model, decisions, terms, tilted=bool(swaying)).best(count)


def _by_tables(
    model: Model,
    decisions: Sequence[str],
    utilities: Sequence[Utility],
    scopes: Sequence[tuple[str, ...]],
    swaying: tuple[str, ...],
    count: int,
) -> Found:
    """Sum every chance node out of each term, which leaves a table over the decisions that bear on it."""
    pairs = progress.track(list(zip(utilities, scopes, strict=True)), "Weighing utilities", len(scopes))
    terms = [_tabulated(model, term, scope) for term, scope in pairs]
    barred = np.where(possible(model, swaying), 0.0, -np.inf)
    if count_of(model, decisions) * (len(terms) + 1) > 32 * MAX_TABLE or count_of(model, decisions) > MAX_TABLE:
        weights = [Weight(swaying, barred)] if barred.any() else []
        alone = Model([model.node[name] for name in decisions], weights=weights)
        return Sweep(alone, decisions, terms, tilted=bool(weights)).best(count)
    totals = np.zeros(shape_of(model, decisions)) + spread(barred, swaying, decisions)
    for term in terms:
        totals += spread(term.table, term.parents, decisions)
    return [
        (tuple(map(int, np.unravel_index(place, totals.shape))), float(totals.flat[place]))
        for place in leading(totals.ravel(), count, tolerance(terms))
    ]


def _tabulated(model: Model, term: Utility, scope: tuple[str, ...]) -> Utility:
    return term._replace(parents=scope, table=expected(model, term, scope))
