"""Solving a model by sampling. A job's trace, if it has one, lets thousands of runs be evaluated at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnkit import progress
from bnkit.answers import Answer, Distribution
from bnkit.errors import BnkitError, LimitError, UnsupportedError

from ...distributions.families import draw_indices
from ...effort import Effort
from ...evaluation.jobs import Job
from ...graph.events import CUT, Cause, Stop
from ...graph.trace import Trace
from ...graph.values import ABSENT, Closure, Primitive, Value
from .columns import Columns, Variables, arrays_in, is_constant, named_parts, values_at
from .estimates import Sample
from .reports import Report

if TYPE_CHECKING:
    from bnkit.queries.syntax import Query

_DEEP_SUPPORT = 4096


@np.errstate(all="ignore")
def result(job: Job, trace: Trace | None) -> Answer:
    """The distribution of the program's result; every marginal if it has none."""
    sample, show = _sample(job, trace, variables=False), job.dialect.show
    if sample.failed is not None and sample.failed.all():
        nothing = Distribution([], [], error_probability=1.0, log_evidence=-math.inf)
        return Report(sample, sample.weights, show).finished(nothing)
    if type(sample.result) is Variables:
        return _marginals(job, sample)
    report = Report(sample, sample.ending(), show)
    found = report.whole(sample.result)
    found = report.finished(report.with_faults(found) if job.dialect.reports_faults else found)
    if job.dialect.may_sample:
        found.resample = partial(_resample, sample)
    return found


@np.errstate(all="ignore")
def answer(job: Job, trace: Trace | None, query: Query | None) -> Answer:
    """The answer to a query, or every marginal, over the runs that end without a fault."""
    sample = _ending(_sample(job, trace, variables=True, query=query))
    if query is None:
        found = _marginals(job, sample)
    else:
        from .questions import answer_query

        found = answer_query(sample, _scalars(sample.result, with_data=True), query, job.dialect.show)
    if sample.failed is None:
        return found
    return found.with_details(notes=[*found.notes, "Some runs end in an error. This answer is about the others."])


def samples(job: Job, trace: Trace | None) -> Callable[[int, np.random.Generator], list[Value]]:
    """A function that draws results from the posterior."""
    return partial(_resample, _ending(_sample(job, trace, variables=False)))


def _ending(sample: Sample) -> Sample:
    if sample.failed is not None and sample.failed.all():
        raise BnkitError("every run that was sampled ends in an error")
    return sample


def _scalars(variables: Variables, *, with_data: bool) -> dict[str, Columns]:
    """The variables' scalar parts, without functions. Arrays that are the same in every run are data."""
    found = {}
    for variable, columns in variables.fields.items():
        if with_data or isinstance(columns, np.ndarray) or not all(map(is_constant, arrays_in(columns))):
            for name, part in named_parts(variable, columns):
                if type(values_at(part, np.zeros(1, dtype=int))[0]) not in (Closure, Primitive, type(None)):
                    found[name] = part
    return found


def _marginals(job: Job, sample: Sample) -> Answer:
    report = Report(sample, sample.ending(), job.dialect.show)
    return report.finished(report.marginals(_scalars(sample.result, with_data=False)))


def _resample(sample: Sample, count: int, random: np.random.Generator) -> list[Value]:
    sums = sample.ending().shares.cumsum()
    return values_at(sample.result, draw_indices(sums, count, random))


def _sample(job: Job, trace: Trace | None, *, variables: bool, query: Query | None = None) -> Sample:
    """Runs with their results or, if asked for or if the program has no result, their variables."""
    random = np.random.default_rng([job.seed % (1 << 128), 1])
    with job.budget.sampling() as effort, progress.task("Sampling"), np.errstate(all="ignore"):
        if trace is not None and trace.result is not ABSENT:
            if (sample := _many_at_once(job, trace, random, effort, variables, query)) is not None:
                return sample
            effort.spent = min(effort.spent, effort.allowed / 10)
        from .traces import sample_runs

        return sample_runs(job, random, effort, variables=variables)


def _many_at_once(
    job: Job, trace: Trace, random: np.random.Generator, effort: Effort, variables: bool, query: Query | None
) -> Sample | None:
    from .moves import NeedsRuns
    from .splitting import sample_graph

    variables = variables or (trace.result is None and job.dialect.result_is_optional)
    subject, events = Variables(trace.variables) if variables else trace.result, trace.events
    if query is not None and query.given:
        from ..questions import TraceQuery

        # As events, the query's conditions steer the sampler, and so may be rare.
        events = [*events, *TraceQuery(trace, query._replace(likelihoods=())).conditions]
    try:
        return sample_graph(job, events, subject, random, effort)._replace(is_continuous=trace.is_continuous)
    except (LimitError, UnsupportedError):
        return None  # Such as an inner query that is too hard to integrate for every particle.
    except NeedsRuns:
        cuts = {event.cause for event in trace.events if type(event) is Stop and event.kind == CUT}
    # A longer support costs little, unlike a loop or recursion that is followed further.
    if cuts == {Cause.SUPPORT} and trace.depth < _DEEP_SUPPORT:
        with suppress(LimitError, UnsupportedError):
            return _many_at_once(job, job.trace(_DEEP_SUPPORT), random, effort, variables, query)
    return None
