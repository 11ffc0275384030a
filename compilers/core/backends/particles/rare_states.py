"""Defensive importance sampling: a state that the prior would hardly ever give is drawn more often, and weighs less.

A rare state may explain the evidence, carry most of a mean, or lead to a fault.
"""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy

import numpy as np

from ...graph.values import Node, Variable
from .batches import Batch, Draws, Inputs, Tables

RARE = 1e-3
"""States that are more likely than this turn up often enough by themselves."""
RAISED_TO, ALL_RAISED = 0.02, 0.1
"""The chance that a rare state is given at most, and that all get together. The effective size falls by as much."""
FEW_STATES = 32
"""In a longer table, the rare states are a tail, whose end may stand for a cut."""


def _raised(chances: np.ndarray, floor: float) -> np.ndarray:
    """Rows of probabilities, with the rare ones that are not 0 brought up to about `floor`."""
    lifted = np.where(_are_rare(chances), np.maximum(chances, floor), chances)
    found: np.ndarray = lifted / lifted.sum(-1, keepdims=True)
    return found


def _are_rare(chances: np.ndarray) -> np.ndarray:
    return (chances > 0) & (chances < RARE)


def has_rare_states(node: Node) -> bool:
    """Whether it is a draw that a `Proposal` would change."""
    if type(node) is not Variable or node.path is None or node.definition is not None:
        return False
    return node.size <= FEW_STATES and bool(_are_rare(node.table).any())


class Proposal:
    """Draws for some batches."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        tables = [batch for batch in batches if isinstance(batch, Tables) and batch.states <= FEW_STATES]
        counts = {batch: int(_are_rare(batch.tables).sum(-1).reshape(len(batch), -1).max(1).sum()) for batch in tables}
        floor = min(RAISED_TO, ALL_RAISED / max(sum(counts.values()), 1))
        self._twins: dict[Batch, Tables] = {}
        for batch in filter(counts.get, tables):
            self._twins[batch] = twin = copy(batch)
            twin.use(_raised(batch.tables, floor))

    def draw(self, batch: Draws, random: np.random.Generator, inputs: Inputs, log_ratios: np.ndarray) -> np.ndarray:
        """Coordinates for each of `log_ratios`, to which the logarithm of prior over proposal is added."""
        if (twin := self._twins.get(batch)) is None:
            return batch.draw(random, inputs, len(log_ratios))
        z = twin.draw(random, inputs, len(log_ratios))
        log_ratios += (batch.log_prior(z, z, inputs, False) - twin.log_prior(z, z, inputs, False)).sum(0)
        return z
