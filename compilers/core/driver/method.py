"""The exact method for discrete models."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bnkit.answers import Answer, Distribution, Value
from bnkit.errors import ImpossibleEvidenceError, LimitError
from bnkit.inference import joint
from bnkit.model.compiled import ProgramNetwork

from ..assembly.stops import first_fault
from ..backends.tables import Solution
from ..distributions.families import draw_indices
from ..evaluation.jobs import Job
from ..graph.trace import Trace
from .deepening import Question, deepen

if TYPE_CHECKING:
    from bnkit.queries.syntax import Query

_CHECK_MEMORY = 1 << 26


def network(job: Job, trace: Trace, solution: Solution | None = None) -> ProgramNetwork:
    """The program's network. What is unbounded is cut where the posterior no longer notices."""

    def evidence(solution: Solution) -> Answer:
        try:
            with solution.blaming_evidence():
                return Value(0, log_evidence=joint(solution.model, [], max_memory=_CHECK_MEMORY).log_evidence)
        except LimitError:
            # A network that is too dense to check is still good for sampling, which reports impossible evidence itself.
            if solution.is_cut:
                raise
            return Value(0, log_evidence=0.0)

    solution = solution or Solution(trace, job.budget)
    if not solution.events:
        return ProgramNetwork(solution.model)
    solution, _ = deepen(job, solution, Question(evidence))
    return ProgramNetwork(solution.model, solution.sketches())


def result(job: Job, trace: Trace, kind: type[Solution] = Solution) -> Answer:
    """The distribution of the program's result; every marginal if it has none."""
    if trace.result is None and job.dialect.result_is_optional:
        return answer(job, trace, None, kind)

    def question(solution: Solution) -> Answer:
        try:
            return solution.result()
        except ImpossibleEvidenceError:
            if solution.stopped.fault == -math.inf or solution.is_cut:
                raise
            return Distribution([], [], log_evidence=-math.inf)

    solution, found = deepen(job, kind(trace, job.budget), Question(question, lambda own: [own.result]))
    return _with_faults(found, solution, shares=True)


def answer(job: Job, trace: Trace, query: Query | None, kind: type[Solution] = Solution) -> Answer:
    """The answer to a query, or every marginal, over the runs that end without a fault."""
    from bnkit.queries.syntax import EVERY_MARGINAL

    def question(solution: Solution) -> Answer:
        try:
            return solution.answer(query or EVERY_MARGINAL)
        except ImpossibleEvidenceError:
            solution.log_evidence()
            raise

    solution, found = deepen(job, kind(trace, job.budget), as_question(question, query or EVERY_MARGINAL))
    return _with_faults(found, solution, shares=False)


def as_question(ask: Callable[[Solution], Answer], query: Query) -> Question:
    from bnkit.queries.lowering import gives_means, lower

    def averaged(trace: Trace) -> list[Any]:
        from ..backends.questions import TraceQuery

        return TraceQuery(trace).averaged(request)

    request = lower(query)
    peak = sum(math.log(max(1.0, *likelihood.weights)) for likelihood in query.likelihoods)
    return Question(ask, averaged if gives_means(request) else None, peak)


def samples(job: Job, trace: Trace) -> Callable[[int, np.random.Generator], list[Any]]:
    """A function that draws results from the posterior."""
    _, found = deepen(job, Solution(trace, job.budget), Question(Solution.result))
    assert isinstance(found, Distribution) and found.outcomes is not None
    values, sums = found.outcomes, found.table.cumsum()

    def draw(count: int, random: np.random.Generator) -> list[Any]:
        return [values[index] for index in draw_indices(sums, count, random).tolist()]

    return draw


def _with_faults(found: Answer, solution: Solution, *, shares: bool) -> Answer:
    """With `shares`, the values and the error divide the whole probability between them."""
    fault = solution.stopped.fault
    if not solution.trace.reports_faults or (fault == -math.inf and not shares):
        return found
    if not shares:
        return found.with_details(notes=[*found.notes, "Some runs end in an error. This answer is about the others."])
    assert found.log_evidence is not None
    total = float(np.logaddexp(fault, found.log_evidence))
    notes = [*found.notes]
    if fault > -math.inf:
        first = first_fault(solution.trace.events, solution.weigh)
        notes.append(f"The first error is on line {solution.trace.source.line_of(first.at)}: {first.error()}.")
    shared = found.with_details(error_probability=math.exp(fault - total), notes=notes)
    if isinstance(shared, Distribution):
        shared.table = shared.table * math.exp(found.log_evidence - total)
    return shared
