"""Forward sampling through cycles of logical rules."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..inference.index import index_of
from ..inference.problem import Findings
from ..model import IntArray, Model
from ..model.compiled import Cycle
from .forward import ForwardSampler, Given


class CycleSampler:
    """Draws the inputs of each cycle, and gives its atoms their values in the rules' least model."""

    def __init__(self, model: Model, cycles: Sequence[Cycle]) -> None:
        number = index_of(model).number.__getitem__
        self._cycles = [(list(map(number, c.atoms)), list(map(number, c.inputs)), c.least_model) for c in cycles]
        self.atoms = [atom for atoms, _, _ in self._cycles for atom in atoms]
        self.inputs = [variable for _, inputs, _ in self._cycles for variable in inputs]

    def as_weights(self, findings: Findings) -> Findings:
        """The rules decide an atom, so a row can only be checked against its observation."""
        observed, weights = dict(findings.observed), dict(findings.weights)
        for atom in observed.keys() & self.atoms:
            weights[atom,] = weights.get((atom,), 0.0) + np.where(np.arange(2) == observed.pop(atom), 0.0, -np.inf)
        return Findings(observed, weights)

    def draw(
        self, forward: ForwardSampler, seed: int, start: int, count: int, given: Given, on_kernel: bool
    ) -> IntArray:
        """A variable gets the same random numbers each time, so rows are drawn again until every cycle has settled."""
        atoms: dict[int, int | IntArray] = dict.fromkeys(self.atoms, 0)
        line = forward.line.__getitem__
        read = {parent for draw in forward.draws for parent, _ in draw.parents}
        while True:
            states = forward.draw(seed, start, count, {**given, **atoms}, on_kernel=on_kernel)
            is_settled = True
            for members, inputs, least_model in self._cycles:
                lines, found = list(map(line, members)), least_model(states[list(map(line, inputs))])
                is_settled &= read.isdisjoint(lines) or np.array_equal(found, states[lines])
                states[lines] = found
                atoms.update(zip(members, found, strict=True))
            if is_settled:
                return states
