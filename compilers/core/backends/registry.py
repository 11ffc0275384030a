"""The back ends for programs.

To add one, write a function that gives a `Plan` or a `Refusal`, and list it in `EXACT` or `SAMPLERS`. Import its
solution inside the plan, as these do, so that only the chosen back end costs start-up time.
"""

from __future__ import annotations

from typing import Protocol

from bnkit.errors import LimitError, Refusal, UnsupportedError, required

from ..effort import SAMPLING
from ..evaluation.jobs import FIRST_DEPTH, Job
from ..graph.ancestry import ancestors, subject_of
from ..graph.events import Cause, Score, cuts_among
from ..graph.trace import Trace
from ..graph.values import ABSENT
from .exact import ExactSolution, extent_of
from .protocol import Backend, Plan, Solution
from .tables import TableSolution

_DEEP_SUPPORT = 4096
"""A depth at which what is left of a Poisson or geometric draw is far too faint for any sample to reach."""
_STEADY = 1.25
"""A graph that grows by more when the depth doubles would be huge at that one."""
_LONG_GRAPH = 10_000
"""Steps. The graph's sampler then gets a few thousand runs, and rows a hundred times as many."""

_SAMPLING_SECONDS = SAMPLING / 1e6

_GRAMMAR = Refusal(UnsupportedError, "single runs are quicker where each builds a structure of its own")

_EFFICIENT_SIZE, _USEFUL_SIZE = 20_000, 3_000
"""Effective runs: more than the graph's sampler aims at, and more than single runs reach."""


ExactBackend = Backend[tuple[Job, Trace], ExactSolution]


class Evaluated(Protocol):
    """What the driver shows a sampler: a model, and its graph at any depth if it has one."""

    job: Job
    has_outgrown_tables: bool
    """Whether it is discrete, and only too large for an exact answer."""
    is_slow_on_rows: bool
    """Whether sampling on rows has run out of effort."""

    @property
    def has_grammar(self) -> bool: ...

    def graph_to_sample(self, depth: int) -> Trace | Refusal: ...


def tables(subject: tuple[Job, Trace]) -> Plan[ExactSolution] | Refusal:
    """Variable elimination on dense tables."""
    job, trace = subject
    if trace.is_continuous:
        return Refusal(UnsupportedError, "a continuous value has no table")
    return Plan(2e-4 + trace.cells * 5e-8 + extent_of(trace) * 3e-6, lambda: TableSolution(trace, job.budget))


def quadrature(subject: tuple[Job, Trace]) -> Plan[ExactSolution] | Refusal:
    """Closed forms and numerical integration. An integral is taken for each state of whatever was cut."""
    job, trace = subject
    if not trace.is_continuous:
        return Refusal(UnsupportedError, "there is no continuous value to integrate over")

    def solve() -> ExactSolution:
        from .quadrature.solution import QuadratureSolution

        return QuadratureSolution(trace, job.budget)

    return Plan(2e-4 + trace.cells * 5e-8 + extent_of(trace) * 3e-4, solve)


def particles(subject: Evaluated, depth: int = FIRST_DEPTH) -> Plan[Solution]:
    """Sampling thousands of runs at once, as columns of the graph."""

    def solve() -> Solution:
        if (trace := required(subject.graph_to_sample(depth))).result is ABSENT:
            raise UnsupportedError("no run ends within the graph")
        return _sampled(subject.job, trace)

    return Plan(_SAMPLING_SECONDS, solve)


def particles_on_long_supports(subject: Evaluated) -> Plan[Solution]:
    """For when particles reach a cut. A longer support costs little, unlike a loop that is followed further."""

    def solve() -> Solution:
        first = required(subject.graph_to_sample(FIRST_DEPTH))
        if {cut.cause for cut in cuts_among(first.events)} != {Cause.SUPPORT}:
            raise UnsupportedError("what was cut is not a support")
        if required(subject.graph_to_sample(2 * FIRST_DEPTH)).steps > _STEADY * first.steps:
            raise UnsupportedError("the graph grows with the support, as when that is the length of a list")
        return particles(subject, _DEEP_SUPPORT).solve()

    return Plan(2 * _SAMPLING_SECONDS, solve)


def rows_if_efficient(subject: Evaluated) -> Plan[Solution] | Refusal:
    """Sampling from the prior on rows, where the evidence leaves most runs some weight. It needs no graph."""
    if subject.has_grammar:
        return _GRAMMAR
    if not subject.has_outgrown_tables and not _is_mostly_unrolled(subject.graph_to_sample(FIRST_DEPTH)):
        return Refusal(UnsupportedError, "the graph's own sampler looks for what is rare")
    return Plan(_SAMPLING_SECONDS / 2, lambda: _on_rows(subject, _EFFICIENT_SIZE))


def _is_mostly_unrolled(graph: Trace | Refusal) -> bool:
    """As that of a queue is. Without scores or rare choices, the graph's sampler has nothing to look for."""
    if isinstance(graph, Refusal) or graph.steps < _LONG_GRAPH or Score in map(type, graph.events):
        return False
    if not any(cut.cause is Cause.LOOP for cut in cuts_among(graph.events)):
        return False
    from .particles.rare_states import has_rare_states

    read = [graph.result, *graph.variables.values(), *map(subject_of, graph.events)]
    return not any(map(has_rare_states, ancestors(read)))


def rows(subject: Evaluated) -> Plan[Solution] | Refusal:
    """The same, so long as it gives about what single runs would."""
    if subject.has_grammar:
        return _GRAMMAR
    return Plan(10 * _SAMPLING_SECONDS, lambda: _on_rows(subject, _USEFUL_SIZE))


def _on_rows(subject: Evaluated, least_size: float) -> Solution:
    from .particles.forward import ForwardSolution

    if subject.is_slow_on_rows:
        raise LimitError("its runs take too long to sample side by side")
    return ForwardSolution(subject.job, least_size)


def single_runs(subject: Evaluated) -> Plan[Solution]:
    """Sampling by running the program again and again. It needs no graph, and takes far longer for the same error."""
    return Plan(100 * _SAMPLING_SECONDS, lambda: _sampled(subject.job, None))


def _sampled(job: Job, trace: Trace | None) -> Solution:
    from .particles.solution import SampledSolution

    return SampledSolution(job, trace)


EXACT: tuple[ExactBackend, ...] = (tables, quadrature)
FOR_NETWORKS: tuple[ExactBackend, ...] = (tables, quadrature)
"""Those from whose solutions a network, or rows, can be made."""
SAMPLERS: tuple[Backend[Evaluated, Solution], ...] = (
    rows_if_efficient,
    particles,
    particles_on_long_supports,
    rows,
    single_runs,
)
