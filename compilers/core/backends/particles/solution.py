"""Solving a model by sampling. A job's trace, if it has one, lets thousands of runs be evaluated at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bnkit import progress
from bnkit.answers import Answer, Distribution
from bnkit.errors import BnkitError
from bnkit.queries.syntax import EVERY_MARGINAL, Query

from ...distributions.numerics import draw_indices
from ...evaluation.jobs import Job
from ...graph.events import Event
from ...graph.frames import Closure
from ...graph.trace import Trace
from ...graph.values import Primitive, Value
from .columns import Columns, Variables, arrays_in, is_constant, named_parts, values_at
from .estimates import Sample
from .reports import Report


class SampledSolution:
    """A `Solution` by weighted samples: of the trace's graph if one is given, else of runs made one at a time."""

    def __init__(self, job: Job, trace: Trace | None) -> None:
        self._job, self._trace = job, trace
        self._samples: dict[bool, Sample] = {}
        """Those without a query's conditions, by whether they hold the variables or the result."""

    @np.errstate(all="ignore")
    def result(self) -> Answer:
        sample, dialect = self._sample(variables=False), self._job.dialect
        if sample.failed is not None and sample.failed.all():
            nothing = Distribution([], [], error_probability=1.0, log_evidence=-math.inf)
            return Report(sample, sample.weights, dialect.show).finished(nothing)
        if type(sample.result) is Variables:
            return _marginals(self._job, sample)
        report = Report(sample, sample.ending(), dialect.show)
        found = report.whole(sample.result)
        return report.finished(report.with_faults(found) if dialect.reports_faults else found)

    @np.errstate(all="ignore")
    def answer(self, query: Query) -> Answer:
        sample = _ending(self._sample(variables=True, query=query))
        if query == EVERY_MARGINAL:
            found = _marginals(self._job, sample)
        else:
            from .queries import answer_query

            found = answer_query(sample, _scalars(sample.result, with_data=True), query, self._job.dialect.show)
        if sample.failed is None:
            return found
        return found.with_details(notes=[*found.notes, "Some runs end in an error. This answer is about the others."])

    def draws(self, count: int, random: np.random.Generator) -> list[Value]:
        sample = _ending(self._sample(variables=False))
        return values_at(sample.result, draw_indices(sample.ending().shares.cumsum(), count, random))

    def _sample(self, *, variables: bool, query: Query = EVERY_MARGINAL) -> Sample:
        """Runs with their results or, if asked for or if the program has no result, their variables."""
        if self._trace is not None and query.given:
            from ..trace_queries import TraceQuery

            # As events, the query's conditions steer the sampler, and so may be rare.
            return self._drawn(variables, TraceQuery(self._trace, query._replace(likelihoods=())).conditions)
        if variables not in self._samples:
            self._samples[variables] = self._drawn(variables, ())
        return self._samples[variables]

    def _drawn(self, variables: bool, conditions: Sequence[Event]) -> Sample:
        job, trace = self._job, self._trace
        random = np.random.default_rng([job.seed % (1 << 128), 1])
        with job.budget.sampling() as effort, progress.task("Sampling"), np.errstate(all="ignore"):
            if trace is None:
                from .traces import sample_runs

                return sample_runs(job, random, effort, variables=variables)
            from .splitting import sample_graph

            variables = variables or (trace.result is None and job.dialect.result_is_optional)
            subject = Variables(trace.variables) if variables else trace.result
            sample = sample_graph(job, [*trace.events, *conditions], subject, random, effort)
            return sample._replace(is_continuous=trace.is_continuous)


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
