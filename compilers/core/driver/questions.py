"""The questions that the driver puts to a solution, with what a search of the tail must know about each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bnkit.answers import Answer, Distribution, Number
from bnkit.errors import ImpossibleEvidenceError
from bnkit.queries.lowering import gives_means, request_of
from bnkit.queries.syntax import Query

from ..backends.exact import ExactSolution
from ..graph.trace import Trace
from ..graph.values import Value


class Question(NamedTuple):
    """`ask` gives an answer with a `log_evidence`, or raises ImpossibleEvidenceError if no run that ends fits."""

    ask: Callable[[ExactSolution], Answer]
    averaged: Callable[[Trace], Iterable[Value]] | None = None
    """The values of a trace whose means the answer may give."""
    log_likelihood_peak: float = 0.0
    """The most that the question's own soft evidence adds to a run's log-weight."""


def _result(solution: ExactSolution) -> Answer:
    try:
        return solution.result()
    except ImpossibleEvidenceError:
        if solution.stopped.fault == -math.inf or solution.is_cut:
            raise
        return Distribution([], [], log_evidence=-math.inf)  # Every run ends in an error, which is reported.


RESULT = Question(_result, lambda trace: [trace.result])
EVIDENCE = Question(lambda solution: Number(0, log_evidence=solution.log_evidence()))


def question_for(query: Query) -> Question:
    def ask(solution: ExactSolution) -> Answer:
        try:
            return solution.answer(query)
        except ImpossibleEvidenceError:
            solution.log_evidence()  # If the program's own evidence is to blame, this says where.
            raise

    def averaged(trace: Trace) -> list[Value]:
        from ..backends.trace_queries import TraceQuery

        return TraceQuery(trace).averaged(request)

    request = request_of(query)
    peak = sum(math.log(max(1.0, *likelihood.weights)) for likelihood in query.likelihoods)
    return Question(ask, averaged if gives_means(request) else None, peak)
