"""The branches of a fixed graph's discrete choices, and which of them a sample cannot vouch for."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from ..symbolic.events import Observation
from ..symbolic.values import Random
from .estimates import Weights
from .graph import Graph
from .outputs import CHUNK_CELLS

SIZEABLE = 0.01
"""A branch with this share is sampled apart if few runs stand for it, even where they have it about right."""

_MOST_BRANCHES, _MOST_CELLS = 80, 4096
"""A choice with more values, or a larger table, is a quantity rather than a switch."""
_LOOKED_AT = 16_384
_ENOUGH_RUNS, _ENOUGH_CHAINS = 50, 12
"""What the independent runs in a branch must be worth, or its chains, for the spread of their weights to be known."""
_APART = 0.02
"""Chains hardly cross into a branch if this share of its indicator's variance lies between them: an R-hat of 1.01."""
_MANY_ALIKE = 12
"""So many choices of one shape are one for each datum, as in a mixture, and chains may disagree on their labels."""


class Branch(NamedTuple):
    holds: Random
    share: float
    """Of the sample's weight."""
    is_apart: bool
    """Whether chains stay on their own side of it."""
    rank: int
    """How many doubtful branches of the same shape come before it."""

    def condition(self, *, inside: bool) -> Observation:
        return Observation(Random(self.holds.scope, self.holds.table == inside), -1)


def doubtful_branches(graph: Graph, state: np.ndarray, weights: Weights) -> list[Branch]:
    """Those that few of the particles in `state` are in, with one of each shape first."""
    if not (branches := list(_branches(graph))):
        return []
    most = min(_LOOKED_AT, max(int(4 * CHUNK_CELLS / (graph.cells + 1)), 256))
    # An odd stride meets every particle of an island.
    rows = slice(None, None, state.shape[1] // most | 1)
    values, shares = graph.evaluate(state[:, rows]), weights.shares[rows]
    shares, groups = shares / (shares.sum() or 1), weights.groups()[rows]
    whole = np.bincount(groups, shares) if weights.chains else shares
    alike, ranks, found = Counter(shape for shape, _ in branches), Counter[Hashable](), []
    for shape, holds in branches:
        inside = holds.table[tuple(values[batch][row] for batch, row in map(graph.compiler.node, holds.scope))]
        own = np.bincount(groups, shares * inside) if weights.chains else shares * inside
        share, is_apart = float(own.sum()), False
        worth = 1 / float(((own / share) ** 2).sum()) if share else 0.0
        enough: float = _ENOUGH_RUNS
        if weights.chains and alike[shape] > _MANY_ALIKE:
            enough = 1
        elif weights.chains:
            between = float(np.nansum((own - share * whole) ** 2 / whole))
            is_apart = between > _APART * share * (1 - share) > 1e-9
            # Chains that are all slowly seeping into a branch agree on a small share.
            enough = _ENOUGH_CHAINS if share > SIZEABLE else math.inf
        if is_apart or (worth < enough - 1e-9 and share < 1 - 1e-12):
            found.append(Branch(holds, share, is_apart, ranks[shape]))
            ranks[shape] += 1
    return sorted(found, key=lambda branch: (branch.rank, branch.is_apart))


def _branches(graph: Graph) -> Iterator[tuple[Hashable, Random]]:
    """For each value of each choice that the conditions leave open, its shape and where it is taken."""
    seen: set[Hashable] = set()
    for (batch, _), choice in graph.choices.items():
        sizes = [variable.size for variable in choice.scope]
        if not sizes or np.prod(sizes) > _MOST_CELLS:
            continue
        table, is_open = np.broadcast_to(choice.table, sizes), graph.open_cells(choice.scope)
        options = np.unique(table[is_open & np.isfinite(table)])
        for number, option in enumerate(options if 1 < len(options) <= _MOST_BRANCHES else ()):
            holds = table == option
            if (key := (choice.scope, holds.tobytes())) not in seen:
                seen.add(key)
                yield (batch, number), Random(choice.scope, holds)
