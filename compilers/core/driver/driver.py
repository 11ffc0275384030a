"""The driver: it evaluates a model, chooses the back end for each question, and keeps the work for the next one.

job -> trace -> the exact back ends, cheapest first -> deepened until a cut cannot matter -> answer
                '-- if all refuse, and sampling is allowed: the samplers, cheapest first
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from bnkit.answers import Answer
from bnkit.errors import BnkitError, LimitError, Refusal, UnsupportedError, attempt
from bnkit.queries.syntax import EVERY_MARGINAL, Query

from ..backends import registry
from ..backends.protocol import Backend, Plan, Solution, UnsampleableError
from ..backends.registry import ExactBackend
from ..evaluation.builder import Builder
from ..evaluation.dialect import NeedsWholeModel
from ..evaluation.jobs import FIRST_DEPTH, Job
from ..graph.trace import Trace
from .choice import cheapest
from .deepening import Depths, deepen
from .provenance import inherit
from .questions import RESULT, question_for

T = TypeVar("T")


class Policy(Enum):
    """Whether a model may be sampled, or must be."""

    EXACT_ONLY = auto()
    PREFER_EXACT = auto()
    SAMPLE = auto()


class Solved(NamedTuple):
    answer: Answer
    solution: Solution
    """The back end's own, at the depth that the answer needed."""


class Driver:
    """All that has been worked out about one model. One thread uses it at a time."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._builder = Builder(FIRST_DEPTH)
        """That of the first evaluation. If that fails, this still tells what it had met."""
        self._traces: dict[int, Trace | Refusal] = {}
        self._depths: dict[ExactBackend, Depths] = {}
        self._samplers: dict[Backend[registry.Evaluated, Solution], Solution] = {}

    def trace(self, depth: int = FIRST_DEPTH) -> Trace | Refusal:
        """The model's graph, with whatever is unbounded followed to this depth."""
        if depth not in self._traces:
            builder = self._builder if depth == FIRST_DEPTH else Builder(depth)
            self._traces[depth] = attempt(partial(self.job.trace_with, builder))
        return self._traces[depth]

    def result(self, policy: Policy = Policy.PREFER_EXACT) -> Solved | Refusal:
        """The distribution of the model's result; every marginal if it has none."""

        def exact_work(depths: Depths) -> Solved:
            if depths.first.trace.result is None and self.job.dialect.result_is_optional:
                return _answered(EVERY_MARGINAL, depths)
            solution, found = deepen(depths, RESULT)
            return Solved(solution.sharing_with_faults(found) if solution.trace.reports_faults else found, solution)

        return self._solve(exact_work, lambda solution: solution.result(), policy)

    def answer(self, query: Query, policy: Policy = Policy.PREFER_EXACT) -> Solved | Refusal:
        """The answer to a query about the model's variables."""
        return self._solve(partial(_answered, query), lambda solution: solution.answer(query), policy)

    def exactly(self, work: Callable[[Depths], T], backends: Sequence[ExactBackend] = registry.EXACT) -> T | Refusal:
        """Do some work with the cheapest of these back ends that can."""
        with self.job.budget.solving_exactly(could_sample=self.job.dialect.may_sample):
            trace = self.trace()
            if isinstance(trace, Refusal):
                found: T | Refusal = trace
            else:
                found = cheapest(self._exact_plan(backend, trace, work) for backend in backends)
        return self._without_extra_arcs.exactly(work, backends) if self._may_drop_arcs(found) else found

    def may_sample(self, refusal: Refusal) -> bool:
        """A discrete program that is only too large asks for an exact answer, so sampling it is left to the user."""
        if issubclass(refusal.cause, UnsampleableError):
            return False
        return (
            issubclass(refusal.cause, UnsupportedError)
            or self._builder.trace.is_continuous
            or self.job.dialect.may_sample
        )

    def _solve(
        self, exact_work: Callable[[Depths], Solved], ask: Callable[[Solution], Answer], policy: Policy
    ) -> Solved | Refusal:
        found: Solved | Refusal
        if policy is Policy.SAMPLE:
            with self.job.budget.solving_exactly(could_sample=True):
                self.trace()
            found = self._sampled(ask)
        elif isinstance(found := self.exactly(exact_work), Refusal):
            if issubclass(found.cause, UnsampleableError):
                # Not a limit, past which a query around this one would be sampled.
                raise BnkitError(found.reason, found.position)
            if policy is Policy.PREFER_EXACT and self.may_sample(found):
                found = _in_place_of(found, self._sampled(ask))
        if isinstance(found, Refusal):
            return found
        return found._replace(answer=inherit(found.answer, self._builder.trace.inexact_inputs))

    def _exact_plan(self, backend: ExactBackend, trace: Trace, work: Callable[[Depths], T]) -> Plan[T] | Refusal:
        """The work at the back end's price. It gets `Depths` and not the plan's solution, since it may go deeper."""
        if isinstance(plan := backend((self.job, trace)), Refusal):
            return plan
        depths = self._depths.setdefault(backend, Depths(self.job, self.trace, backend))
        return Plan(plan.seconds, partial(work, depths))

    def _sampled(self, ask: Callable[[Solution], Answer]) -> Solved | Refusal:
        def solve(backend: Backend[registry.Evaluated, Solution], plan: Plan[Solution]) -> Solved:
            if backend not in self._samplers:
                self._samplers[backend] = plan.solve()
            return Solved(ask(self._samplers[backend]), self._samplers[backend])

        offers = {backend: backend(self) for backend in registry.SAMPLERS}
        return cheapest(
            offer if isinstance(offer, Refusal) else Plan(offer.seconds, partial(solve, backend, offer))
            for backend, offer in offers.items()
        )

    def _may_drop_arcs(self, found: object) -> bool:
        """Whether arcs that were kept only because the program reads them may be what made the tables too dense."""
        met, is_limit = self._builder.trace, isinstance(found, Refusal) and issubclass(found.cause, LimitError)
        return is_limit and met.has_extra_arcs and not met.is_continuous

    @cached_property
    def _without_extra_arcs(self) -> Driver:
        return Driver(self.job._replace(keeps_reads=False))


def _answered(query: Query, depths: Depths) -> Solved:
    solution, found = deepen(depths, question_for(query))
    if solution.stopped.fault > -math.inf:
        found = found.with_details(notes=[*found.notes, "Some runs end in an error. This answer is about the others."])
    return Solved(found, solution)


def _in_place_of(obstacle: Refusal, sampled: Solved | Refusal) -> Solved | Refusal:
    """A sampled answer that says why it is not exact. If single runs make no sense, the obstacle is the news."""
    if isinstance(sampled, Refusal):
        return obstacle if sampled.cause is NeedsWholeModel else sampled
    place = f" (line {obstacle.position.line})" if obstacle.position else ""
    note = f"This was sampled, as no table can hold it{place}: {obstacle.reason}."
    return sampled._replace(answer=sampled.answer.with_details(notes=[note, *sampled.answer.notes]))
