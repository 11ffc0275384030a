"""The driver: it evaluates a model, chooses the back end for each question, and keeps the work for the next one.

job -> graph -> the exact back ends, cheapest first -> deepened until a cut cannot matter -> answer
       '-- if that grows: rows of reachable states, and then the graph again with more patience
       '-- if all refuse, and sampling is allowed: the samplers, cheapest first
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from functools import cache, cached_property, partial
from typing import NamedTuple, TypeVar

from bnkit import progress
from bnkit.answers import Answer
from bnkit.errors import BnkitError, LimitError, Refusal, TooDenseError, TooLargeError, attempt, required
from bnkit.queries.methods import SAMPLERS, Settings
from bnkit.queries.syntax import EVERY_MARGINAL, Query

from ..backends import registry
from ..backends.protocol import Backend, Plan, Solution, UnsampleableError
from ..backends.registry import ExactBackend
from ..backends.results import WITHOUT_FAULTS
from ..effort import Impatient, OutOfEffortError, Tangled, integrating
from ..evaluation.builder import Builder
from ..evaluation.dialect import NeedsWholeModel
from ..evaluation.jobs import FIRST_DEPTH, Job
from ..evaluation.machine import EndlessRunError
from ..graph.trace import Trace
from ..states.wanted import Wanted
from .choice import cheapest
from .deepening import Depths, deepen
from .endless import endless_loop
from .provenance import inherit, with_obstacle, with_shortfall
from .questions import RESULT, question_for

T = TypeVar("T")

_FIRST_PATIENCE = 40_000
"""The work on a graph after which rows get their turn, in microseconds. Most programs need far less."""
_LAST_PATIENCE = 500_000
"""The same once rows have proved too many, if sampling comes next. A graph then seldom gets through."""
_QUICK_ROWS, ALL_ROWS = 1_000_000, 20_000_000
"""The work on rows: before the graph has its second turn, and in all."""
_OVERTIME = 3
"""Times their first turn, for rows that have stopped multiplying. They mostly finish, and would have to start again."""
_BRIEF_ROWS = 5_000_000
_FINAL = (UnsampleableError, EndlessRunError)


class Policy(Enum):
    """Whether a model may be sampled, or must be."""

    EXACT_ONLY = auto()
    PREFER_EXACT = auto()
    SAMPLE = auto()

    @staticmethod
    def of(settings: Settings) -> Policy:
        return Policy.SAMPLE if settings.method in SAMPLERS else Policy.PREFER_EXACT


class Solved(NamedTuple):
    answer: Answer
    solution: Solution
    """The back end's own, at the depth that the answer needed."""
    depths: Depths | None = None
    """Where an exact one can be had at other depths."""


class Driver:
    """All that has been worked out about one model. One thread uses it at a time."""

    samplers = registry.SAMPLERS

    def __init__(self, job: Job) -> None:
        self.job = job
        self._builder = Builder(FIRST_DEPTH)
        """That of the first evaluation. If that fails, this still tells what it had met."""
        self._traces: dict[int, Trace | Refusal] = {}
        self._depths: dict[ExactBackend, Depths] = {}
        self.has_outgrown_tables = self.is_slow_on_rows = self._is_tangled = False
        self._samplers: dict[tuple[Backend[registry.Evaluated, Solution], int, int | None], Solution] = {}
        self._outlasted = 0.0
        """The most patience that making the graph has used up."""
        self._too_many_rows: dict[Collection[str] | None, Refusal] = {}
        """By the variables that were wanted."""

    def trace(self, depth: int = FIRST_DEPTH) -> Trace | Refusal:
        """The model's graph, with whatever is unbounded followed to this depth."""
        if depth not in self._traces:
            builder = Builder(depth)
            if depth == FIRST_DEPTH:
                self._builder = builder
            found = attempt(partial(self.job.trace_with, builder))
            if depth == FIRST_DEPTH and isinstance(found, Trace) and found.is_continuous:
                found = endless_loop(self.job, found) or found
            self._traces[depth] = found
        return self._traces[depth]

    def graph_to_sample(self, depth: int) -> Trace | Refusal:
        """The graph, unless it has outgrown the tables and is slow to make: its nodes would be slow to sample too."""
        found = self.within(4 * _LAST_PATIENCE if self.has_outgrown_tables else None, partial(self.trace, depth))
        return found or Refusal(LimitError, "its graph is too large to sample")

    def result(self, policy: Policy = Policy.PREFER_EXACT) -> Solved | Refusal:
        """The distribution of the model's result; every marginal if it has none."""
        return self._solve(self._exact_result, None, policy)

    def quick_result(self, work: float, *, on_rows: bool) -> Solved | None:
        """The same, exactly, if the graph or the rows give it for so much work."""
        found = self.within(work, partial(self.exactly, self._exact_result))
        if not isinstance(found, Solved) and on_rows and work > _FIRST_PATIENCE:
            found = self._on_rows(self._exact_result, None, work)
        if not isinstance(found, Solved):
            return None
        return found._replace(answer=inherit(found.answer, self._builder.trace.inexact_inputs))

    def _exact_result(self, depths: Depths) -> Solved:
        if depths.first.trace.result is None and self.job.dialect.result_is_optional:
            return _answered(EVERY_MARGINAL, depths)
        solution, found = deepen(depths, RESULT)
        found = solution.sharing_with_faults(found) if solution.trace.reports_faults else found
        return Solved(found, solution, depths)

    def answer(self, query: Query, policy: Policy = Policy.PREFER_EXACT) -> Solved | Refusal:
        """The answer to a query about the model's variables."""
        return self._solve(partial(_answered, query), query, policy)

    def exactly(self, work: Callable[[Depths], T], backends: Sequence[ExactBackend] = registry.EXACT) -> T | Refusal:
        """Do some work on the graph, with the cheapest of these back ends that can."""
        with self.job.budget.solving_exactly(could_sample=self.job.dialect.may_sample):
            trace = self.trace()
            if isinstance(trace, Refusal):
                found: T | Refusal = trace
            else:
                with integrating(self.job.integrals):
                    found = cheapest(self._exact_plan(backend, trace, work) for backend in backends)
        if isinstance(found, Refusal) and found.cause is TooDenseError:
            self.job.budget.meet_dense_tables()
        return self._without_extra_arcs.exactly(work, backends) if self._may_drop_arcs(found) else found

    @property
    def has_grammar(self) -> bool:
        """Whether the runs build endlessly many structures. Rows gain nothing there, and are slow to join them."""
        return self._builder.trace.has_grammar

    def within(self, patience: float | None, work: Callable[[], T]) -> T | None:
        """Some work on the graph; None if it takes more than this, beyond what the program's length explains."""
        if patience is not None and patience <= self._outlasted and FIRST_DEPTH not in self._traces:
            return None
        try:
            with self.job.budget.hurried(patience):
                return work()
        except Impatient as signal:
            self._is_tangled, self._outlasted = isinstance(signal, Tangled), patience or 0.0
            return None

    def answer_on_rows(
        self, query: Query, wanted: Collection[str] | None, *, is_brief: bool = False
    ) -> Solved | Refusal:
        """An exact answer that keeps only these variables. The work `is_brief` where it is one of many like it."""
        return self._listed(partial(_answered, query), wanted, _BRIEF_ROWS if is_brief else ALL_ROWS)

    def _solve(self, exact_work: Callable[[Depths], Solved], query: Query | None, policy: Policy) -> Solved | Refusal:
        """Without a query, the question is the result."""
        found: Solved | Refusal
        policy = policy if self.job.budget.may_sample else Policy.EXACT_ONLY
        if policy is Policy.SAMPLE:
            with self.job.budget.solving_exactly(could_sample=True):
                self.has_outgrown_tables = self.within(_LAST_PATIENCE, self.trace) is None
            found = self._sampled(query)
        elif isinstance(found := self._exact(exact_work, query, policy), Refusal):
            if issubclass(found.cause, UnsampleableError):
                # Not a limit, past which a query around this one would be sampled.
                raise BnkitError(found.reason, found.position)
            if policy is Policy.PREFER_EXACT and (found.cause is not EndlessRunError or self.job.dialect.may_sample):
                is_too_large = issubclass(found.cause, LimitError) and not self._builder.trace.is_continuous
                self.has_outgrown_tables = is_too_large or FIRST_DEPTH not in self._traces
                found = _in_place_of(found, self._sampled(query))
        if isinstance(found, Refusal):
            return found
        return found._replace(answer=inherit(found.answer, self._builder.trace.inexact_inputs))

    def _exact(self, work: Callable[[Depths], Solved], query: Query | None, policy: Policy) -> Solved | Refusal:
        """Neither the cost of a graph nor that of rows is known before it is paid, so they take turns."""
        on_graph = partial(self.exactly, work)
        dense = self.within(_FIRST_PATIENCE if self.job.syntax else None, on_graph)
        if isinstance(dense, Solved) or (dense and (issubclass(dense.cause, _FINAL) or not self.job.syntax)):
            return dense
        if dense and self.has_grammar and issubclass(dense.cause, LimitError) and policy is not Policy.EXACT_ONLY:
            return dense
        # A program that says how many samples it wants does not expect to wait long for an exact answer.
        most = _QUICK_ROWS if self.job.samples and policy is not Policy.EXACT_ONLY else ALL_ROWS
        first = most if dense or self._is_tangled else _QUICK_ROWS
        sparse = self._on_rows(work, query, first, is_first_turn=first < most)
        if isinstance(sparse, Solved) or issubclass(sparse.cause, _FINAL):
            return sparse
        if dense is None:
            dense = self.within(self._patience_after(sparse, policy), on_graph)
            if isinstance(dense, Solved) or (dense and issubclass(dense.cause, _FINAL)):
                return dense
            if sparse.cause is OutOfEffortError and first < most:
                return self._on_rows(work, query, most)
        return sparse if dense is None or issubclass(sparse.cause, (TooLargeError, OutOfEffortError)) else dense

    def _patience_after(self, rows: Refusal, policy: Policy) -> float | None:
        """A graph seldom gets through where the states are too many, unless all that is left is the engine's work."""
        has_graph, is_last = isinstance(self._traces.get(FIRST_DEPTH), Trace), policy is Policy.EXACT_ONLY
        if not issubclass(rows.cause, (TooLargeError, OutOfEffortError)):
            # Continuous values in lists of random length, as in a queue, can keep a graph growing for hours.
            may_not_end = self._builder.trace.is_continuous and not has_graph
            # A script that asks for an exact answer of its own accord has another way if there is none, and
            # soon takes it.
            has_other_way = not is_last or (self.job.dialect.may_sample and self.job.budget.may_sample)
            return _LAST_PATIENCE * (0.5 if is_last else 4) if may_not_end and has_other_way else None
        if has_graph and is_last:
            return None
        return _LAST_PATIENCE * (10 if has_graph or is_last else 4 if rows.cause is OutOfEffortError else 1)

    def _on_rows(
        self, work: Callable[[Depths], Solved], query: Query | None, allowed: float, *, is_first_turn: bool = False
    ) -> Solved | Refusal:
        return self._listed(work, () if query is None else Wanted.by(query), allowed, is_first_turn=is_first_turn)

    def _listed(
        self,
        work: Callable[[Depths], Solved],
        wanted: Collection[str] | None,
        allowed: float,
        *,
        is_first_turn: bool = False,
    ) -> Solved | Refusal:
        from ..states.tracing import trace_of

        def trace(depth: int) -> Trace | Refusal:
            if wanted in self._too_many_rows:
                return self._too_many_rows[wanted]
            with self.job.budget.listing_states(allowed) as effort:
                effort.overtime = _OVERTIME * effort.allowed if is_first_turn else 0.0
                found = attempt(partial(trace_of, self.job, wanted, effort, depth))
            is_final = isinstance(found, Refusal) and (found.cause is not OutOfEffortError or allowed >= ALL_ROWS)
            if isinstance(found, Refusal) and is_final and depth == FIRST_DEPTH and not self.job.budget.is_sampling:
                self._too_many_rows[wanted] = found
            return found

        with self.job.budget.hurried(None), progress.task("Listing states"):
            return attempt(partial(work, Depths(self.job, cache(trace), registry.tables, _FIRST_PATIENCE)))

    def _exact_plan(self, backend: ExactBackend, trace: Trace, work: Callable[[Depths], T]) -> Plan[T] | Refusal:
        """The work at the back end's price. It gets `Depths` and not the plan's solution, since it may go deeper."""
        if isinstance(plan := backend((self.job, trace)), Refusal):
            return plan
        depths = self._depths.setdefault(backend, Depths(self.job, self.trace, backend))
        return Plan(plan.seconds, partial(work, depths))

    def _sampled(self, query: Query | None) -> Solved | Refusal:
        def solve(backend: Backend[registry.Evaluated, Solution], plan: Plan[Solution]) -> Solved:
            if (key := (backend, self.job.seed, self.job.budget.samples)) not in self._samplers:
                self._samplers[key] = plan.solve()
            solution = self._samplers[key]
            found = attempt(solution.result if query is None else partial(solution.answer, query))
            self.is_slow_on_rows |= isinstance(found, Refusal) and found.cause is OutOfEffortError
            return Solved(with_shortfall(required(found), self.job.budget), solution)

        if self.has_grammar:
            self._traces.setdefault(FIRST_DEPTH, Refusal(LimitError, "its tables keep growing"))
        self.is_slow_on_rows = False  # Another question may keep fewer variables, or allow more effort.
        offers = {backend: backend(self) for backend in self.samplers}
        with self.job.budget.hurried(None):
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
        found = found.with_details(notes=[*found.notes, WITHOUT_FAULTS])
    return Solved(found, solution, depths)


def _in_place_of(obstacle: Refusal, sampled: Solved | Refusal) -> Solved | Refusal:
    """A sampled answer that says why it is not exact. If sampling makes no sense, the obstacle is the news."""
    if isinstance(sampled, Refusal):
        return obstacle if sampled.cause in (NeedsWholeModel, UnsampleableError) else sampled
    return sampled._replace(answer=with_obstacle(sampled.answer, obstacle))
