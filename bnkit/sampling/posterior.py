"""Exact samples of the ancestors of the evidence, by a random walk down the tree that sums it."""

from __future__ import annotations

import numpy as np

from ..inference.executor import Executor
from ..inference.index import index_of
from ..inference.planner import Planner
from ..inference.posteriors import impossible
from ..inference.problem import Findings, Problem
from ..inference.walk import Walk
from ..model import FloatArray, IntArray, Model
from . import streams


class PosteriorSampler:
    """Runs the elimination once and keeps its tables. Each row then only makes choices in them."""

    def __init__(self, model: Model, findings: Findings, max_memory: int | None) -> None:
        # The rows depend on the plan, so the plan must not depend on what was asked before.
        planner = Planner(None, max_memory)
        problem, draft = planner.simplify(Problem(index_of(model), findings), 4)
        self.variables = problem.variables
        self.walk = Walk(problem, planner.tree_of(draft))
        self.plan = planner.plan(problem, draft, self.walk.wanted())
        self.executor = Executor(problem, self.plan, logs=True)
        self.slices: list[dict[int, int]] = [{}]
        if self.plan.sliced:
            sums = [(states, float(outputs[-1])) for states, outputs in self.executor.slices()]
            self.slices, self.log_sums = [states for states, _ in sums], np.array([total for _, total in sums])
        else:
            self.outputs = self.executor.run()
            self.log_sums = np.reshape(self.outputs[-1], 1)
        if self.log_sums.max() == -np.inf:
            raise impossible()

    def draw(self, seed: int, start: int, count: int, dtype: np.dtype) -> dict[int, IntArray]:
        origins = streams.starting_points(seed, "posterior", len(self.plan.tree.scopes) + 1)
        positions = streams.positions(start, count)
        if not self.plan.sliced:
            drawn = self._walk(self.outputs, {}, origins, positions)
            return {variable: drawn[variable] for variable in self.variables}
        states = {variable: np.empty(count, dtype) for variable in self.variables}
        slices = _choose(self.log_sums[:, None], np.zeros(count, np.intp), positions + origins[-1])
        for chosen in np.unique(slices):
            rows, sliced = np.flatnonzero(slices == chosen), self.slices[chosen]
            drawn = self._walk(self.executor.run_slice(sliced), sliced, origins, positions[rows])
            for variable in self.variables:
                states[variable][rows] = drawn[variable]
        return states

    def _walk(
        self, outputs: list[np.ndarray], sliced: dict[int, int], origins: IntArray, positions: IntArray
    ) -> dict[int, IntArray]:
        def choose(tensor: int, log_weights: FloatArray, cases: IntArray | None, part: slice) -> IntArray:
            counters = positions[part] + origins[tensor]
            if cases is None:
                cases = np.arange(len(counters)) if log_weights.shape[1] > 1 else np.zeros(len(counters), np.intp)
            return _choose(log_weights, cases, counters)

        return self.walk.states(outputs, sliced, len(positions), choose)


def _choose(log_weights: FloatArray, cases: IntArray, counters: IntArray) -> IntArray:
    # An impossible case gives NaN, but no row is in it.
    with np.errstate(invalid="ignore", under="ignore"):
        limits, bits = streams.thresholds(np.exp(log_weights - log_weights.max(axis=0)).T)
    return streams.choose(limits, bits, cases, streams.scramble(counters))
