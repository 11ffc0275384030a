"""The questions that can be put to a model, each answered by the most exact method that can."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from bnkit.answers import Answer
from bnkit.errors import BnkitError, LimitError, TooLargeError, UnsupportedError
from bnkit.model.compiled import ProgramNetwork
from bnkit.model.matching import constant_node
from bnkit.queries.names import Vocabulary
from bnkit.queries.syntax import Query

from ..backends.tables import Solution
from ..evaluation.builder import Builder
from ..evaluation.dialect import NeedsWholeModel
from ..evaluation.jobs import FIRST_DEPTH, Job
from ..graph.trace import Trace
from ..graph.values import ABSENT, Value
from ..syntax import Block, Return
from . import method as discrete
from .deepening import EVIDENCE, deepen

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")


def network(job: Job) -> ProgramNetwork:
    found = _network_or_names(job, wants_sketch=True)
    assert isinstance(found, ProgramNetwork)
    return found


def _network_or_names(job: Job, *, wants_sketch: bool, keeps_reads: bool = True) -> ProgramNetwork | Vocabulary:
    job = job._replace(keeps_reads=keeps_reads)
    builder = Builder(FIRST_DEPTH)
    try:
        with job.budget.solving_exactly(could_sample=job.dialect.may_sample):
            trace = job.trace_with(builder)
            solution = None if builder.trace.is_continuous else Solution(trace, job.budget)
            # Where no run has ended yet, only a deeper trace has the variables.
            if not wants_sketch and (not solution or solution.is_cut) and trace.result is not ABSENT:
                from ..backends.questions import TraceQuery

                return TraceQuery(trace).vocabulary
            found = discrete.network(job, trace, solution) if solution else _method_for(trace).network(job, trace)
    except (LimitError, UnsupportedError) as error:
        if _may_simplify(builder, error):
            return _network_or_names(job, wants_sketch=wants_sketch, keeps_reads=False)
        error.may_be_sampled = _falls_back(job, builder, error)
        raise
    is_whole = keeps_reads and not builder.trace.lacks_arcs
    return found if is_whole else found._replace(model=found.model.replace(lacks_arcs=True))


def _may_simplify(builder: Builder, error: BnkitError) -> bool:
    """Whether the arcs that were kept for their own sake may be what made a discrete network too dense to solve."""
    has_extra_arcs = builder.trace.has_extra_arcs
    return has_extra_arcs and isinstance(error, LimitError) and not builder.trace.is_continuous


def names(job: Job) -> ProgramNetwork | Vocabulary:
    """The network of a finite, discrete trace; else the names in the trace or, with none, those that runs assign."""
    try:
        return _network_or_names(job, wants_sketch=False)
    except BnkitError as error:
        if not error.may_be_sampled:
            raise
    marginals: Any = answer(job, None)
    return Vocabulary(
        {
            name: part.variables[0]._replace(name=name) if hasattr(part, "variables") else constant_node(name, 0.0)
            for name, part in marginals.items()
        }
    )


def result(job: Job, *, sample: bool = False) -> Answer:
    """The distribution of the model's result; every marginal if it has none."""
    if job.dialect.result_is_optional and type(job.syntax) is Block and Return not in map(type, job.syntax.statements):
        job = job._replace(keeps_reads=True)
    return _solve(job, sample, lambda method, *start: method.result(*start))


def exact_result(job: Job) -> Answer:
    """Like `result`, but refused where it would have to be sampled."""
    with job.budget.solving_exactly(could_sample=job.dialect.may_sample):
        trace = job.trace()
        found: Answer = _method_for(trace).result(job, trace)
    return found


def deepened(job: Job) -> Solution:
    """The solution behind an answer that was not sampled, as deep as its probabilities need."""
    with job.budget.solving_exactly(could_sample=job.dialect.may_sample):
        trace = job.trace()
        return deepen(job, _method_for(trace).Solution(trace, job.budget), EVIDENCE)[0]


def first_trace(job: Job) -> Trace:
    """The trace from which an exact answer would start, refused like `exact_result`."""
    with job.budget.solving_exactly(could_sample=job.dialect.may_sample):
        return job.trace()


def answer(job: Job, query: Query | None, *, sample: bool = False) -> Answer:
    """The answer to a query about the model's variables, or every marginal."""
    return _solve(job._replace(keeps_reads=True), sample, lambda method, *start: method.answer(*start, query))


def samples(job: Job, *, sample: bool = False) -> Callable[[int, np.random.Generator], list[Value]]:
    """A function that draws any number of results, as known values, from the posterior."""
    return _solve(job, sample, lambda method, *start: method.samples(*start))


def _method_for(trace: Trace) -> Any:
    return import_module("..backends.quadrature", __package__) if trace.is_continuous else discrete


def _solve(job: Job, sample: bool, ask: Callable[..., T]) -> T:
    """Each method is a module with `result`, `answer` and `samples`, which take the job and its first trace."""
    builder, trace, obstacle = Builder(FIRST_DEPTH), None, None
    try:
        with job.budget.solving_exactly(could_sample=sample or job.dialect.may_sample):
            trace = job.trace_with(builder)
            if not sample:
                return _with_doubts(ask(_method_for(trace), job, trace), builder)
    except (LimitError, UnsupportedError) as error:
        if not sample and _may_simplify(builder, error):
            return _solve(job._replace(keeps_reads=False), sample, ask)
        if not (sample or _falls_back(job, builder, error)):
            raise _with_advice(error) from None
        obstacle = error.with_traceback(None)
    try:
        found = ask(import_module("..backends.particles", __package__), job, trace)
    except NeedsWholeModel as error:
        raise obstacle or error from None
    if isinstance(found, Answer) and obstacle is not None and not sample:
        place = f" (line {obstacle.position.line})" if obstacle.position else ""
        note = f"This was sampled, as no table can hold it{place}: {re.split(r'[.;] ', obstacle.message)[0]}."
        found = found.with_details(notes=[note, *found.notes])
    return _with_doubts(found, builder)


def _falls_back(job: Job, builder: Builder, error: BnkitError) -> bool:
    """The sampler in turn refuses what one run cannot do either: an unsupported construct, an endless loop."""
    return isinstance(error, UnsupportedError) or builder.trace.is_continuous or job.dialect.may_sample


def _with_advice(error: BnkitError) -> BnkitError:
    """A discrete program asks for an exact answer, so the choice to sample it is left to the user."""
    if not isinstance(error, TooLargeError):
        return error
    advice = ", or with" if "--method" in error.message else ". Estimate it with"
    return TooLargeError(f"{error.message}{advice} `bnkit run --sample`", error.position)


def _with_doubts(found: T, builder: Builder) -> T:
    if builder.trace.inexact_inputs and isinstance(found, Answer):
        from ..scripts.provenance import inherit

        return inherit(found, builder.trace.inexact_inputs)
    return found
