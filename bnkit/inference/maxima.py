"""The most probable joint states: sum out the other variables, then take maxima in place of sums, and walk back."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, inf, log, prod
from typing import NamedTuple, Unpack

import numpy as np

from ..errors import LimitError
from ..model import Model, Weight
from .executor import Executor
from .index import index_of, one_hot
from .planner import Cost, Draft, Limits, Plan, Planner, describe_bytes
from .posteriors import NO_EVIDENCE, Observed, explain, impossible, joint, log_evidence_of
from .problem import Problem, Scope, collect
from .schedule import Wanted
from .walk import Walk

_SMALL_JOINT = 1 << 12  # Up to so many entries, reading the maximum off the joint table beats a second plan.
_LARGE_JOINT = 1 << 22  # The same where that plan would need functions as dense tables.
_MAXIMISED = frozenset([1])


class MostProbable(NamedTuple):
    states: tuple[int, ...]
    """The index of each target's state."""
    probability: float
    """The posterior probability of that assignment."""
    log_evidence: float | None
    log_probability: float
    """Its logarithm, for assignments to so many nodes that the probability underflows."""


class _Question(NamedTuple):
    problem: Problem
    variables: list[int]
    free: Scope
    made_dense: list[int]
    """Functions that cannot be looked up, as the child is maximised over and a parent summed out."""

    @classmethod
    def of(cls, model: Model, targets: Sequence[str], evidence: Observed, weights: Sequence[Weight]) -> _Question:
        index = index_of(model)
        variables = [index.number[name] for name in targets]
        problem = Problem(index, collect(model, evidence, weights), variables)
        free, scopes = problem.free(variables), problem.scopes
        maximised = set(free)
        made_dense = [
            f for f in problem.functions if scopes[f][-1] in maximised and not maximised.issuperset(scopes[f])
        ]
        return cls(problem, variables, free, made_dense)

    def is_small(self, max_memory: int) -> bool:
        """Whether to compute the whole joint table, and look for its largest entry."""
        size = prod([self.problem.sizes[variable] for variable in self.free])
        return size == 1 or size <= min(_LARGE_JOINT if self.made_dense else _SMALL_JOINT, max_memory // 64)

    def draft(self, planner: Planner) -> tuple[Problem, Draft, list[int]]:
        """Also the variables that may not be sliced: a sum cannot be moved outside a maximum."""
        problem = self.problem
        size = sum(16 * prod([problem.sizes[variable] for variable in problem.scopes[f]]) for f in self.made_dense)
        if size > planner.max_memory:
            raise LimitError(
                f"this MAP query is too large: its tables need {describe_bytes(size)} of memory, and the limit is "
                f"{describe_bytes(planner.max_memory)}. Ask about fewer variables"
            )
        for factor in self.made_dense:
            problem.tables[factor] = one_hot(problem.tables[factor], problem.sizes[problem.scopes[factor][-1]])
            problem.functions.remove(factor)
        return *planner.simplify(problem, 4, (self.free,)), list(set(problem.variables).difference(self.free))


def most_probable(
    model: Model,
    targets: Sequence[str],
    evidence: Observed = NO_EVIDENCE,
    weights: Sequence[Weight] = (),
    **limits: Unpack[Limits],
) -> MostProbable:
    """The joint states of the targets with the highest posterior; all other nodes are summed out."""
    question = _Question.of(model, targets, evidence, weights)
    planner = Planner(model, **limits)
    if question.is_small(planner.max_memory):
        names = [model.order[variable] for variable in question.free]
        table, log_evidence = joint(model, names, evidence, weights, **limits)
        best = np.unravel_index(first_best(table.ravel()), table.shape)
        states = question.problem.fixed | dict(zip(question.free, map(int, best), strict=True))
        probability = float(table[best])
        return MostProbable(tuple(states[v] for v in question.variables), probability, log_evidence, log(probability))
    problem, draft, summed = question.draft(planner)
    walk = Walk(problem, planner.tree_of(draft), first_stage=1)
    plan = planner.plan(problem, draft, walk.wanted(_MAXIMISED), unsliced=summed)
    log_evidence = log_evidence_of(model, evidence, weights, **limits)
    sliced, outputs = _best_slice(problem, plan)
    chosen = walk.states(outputs, sliced, 1, lambda tensor, log_weights, case, part: log_weights.argmax(axis=0))
    log_probability = min(0.0, float(outputs[-1]) + problem.log_scale - log_evidence)
    found = tuple(int(chosen[variable][0]) for variable in question.variables)
    return MostProbable(found, exp(log_probability), log_evidence, log_probability)


def explain_most_probable(
    model: Model,
    targets: Sequence[str],
    evidence: Observed = NO_EVIDENCE,
    weights: Sequence[Weight] = (),
    **limits: Unpack[Limits],
) -> Cost:
    """What finding the maximum would cost. Nothing is computed."""
    question = _Question.of(model, targets, evidence, weights)
    planner = Planner(model, **limits)
    if question.is_small(planner.max_memory):
        return explain(model, [model.order[v] for v in question.free], evidence, weights, **limits)
    problem, draft, summed = question.draft(planner)
    wanted = Walk(problem, draft.tree, first_stage=1).wanted(_MAXIMISED) if draft.tree else Wanted()
    return planner.cost(problem, draft, wanted, unsliced=summed)


def first_best(probabilities: np.ndarray) -> np.ndarray:
    """Along the last axis, the first that is highest but for rounding, so that a tie always goes the same way."""
    return (probabilities >= probabilities.max(axis=-1, keepdims=True) * (1 - 1e-12)).argmax(axis=-1)


def _best_slice(problem: Problem, plan: Plan) -> tuple[dict[int, int], list[np.ndarray]]:
    executor = Executor(problem, plan, logs=True)
    states: dict[int, int] = {}
    if plan.sliced:
        states = max(((states, float(outputs[-1])) for states, outputs in executor.slices()), key=lambda s: s[1])[0]
    outputs = executor.run_slice(states)
    if outputs[-1] == -inf:
        raise impossible()
    return states, outputs
