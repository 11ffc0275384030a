"""A query inside a model: a distribution for each value of the outer variables that it reads, from one contraction."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from bnkit.inference import log_joint

from ..assembly.naming import whole_variable
from ..assembly.networks import assemble
from ..assembly.real_names import has_real
from ..assembly.stops import until_stopped
from ..distributions.families import BERNOULLI, CATEGORICAL
from ..graph.ancestry import ContinuousError
from ..graph.distribution import Distribution
from ..graph.events import CUT, FAULT, Cause, Event, Stop
from ..graph.tables import cells, check_cells, joined, make, shape_over, spread
from ..graph.values import ABSENT, RunEnded, Scope, Value, Variable, settle
from .builder import Builder, apart
from .machine import Machine
from .snapshots import Snapshots
from .tasks import Task

_IMPOSSIBLE = "the evidence of this inner query is impossible: it has probability 0"


def infer(machine: Machine, start: Callable[[], Task | Value], *, failure: Value = ABSENT) -> Task:
    """The distribution of what `start` evaluates to, given its own events and normalised apart from the outer model.

    A fault in the inner model is one in the outer, unless `failure` is given to stand for it as an outcome.
    """
    outer, at = machine.handler, machine.at
    assert isinstance(outer, Builder)
    with apart(machine, outer, is_query=True) as (inner, _):
        try:
            value = yield start()
            Snapshots().check_result(machine, value, "this inner query")
        except RunEnded:
            value = None
    machine.at = at
    if has_real(value):
        raise ContinuousError("an inner query with a continuous result that reads random values has no exact form")
    outer.absorb(inner)
    result = whole_variable(value)
    guarded, kind = until_stopped(inner.events)
    stopped = whole_variable(kind)
    try:
        own_scope, logs = _log_weights(machine, inner.events, result)
        stop_scope, stop_logs = _log_weights(machine, guarded, stopped) if kind != 0 else ((), np.zeros(1))
    except ContinuousError:
        from ..backends.quadrature.inner import inner_distribution

        return inner_distribution(machine, inner, result, failure, _IMPOSSIBLE)
    scope = joined(own_scope, stop_scope)
    check_cells(cells(scope) * result.size)
    logs = np.broadcast_to(spread(logs, own_scope, scope), (*shape_over(scope), result.size))
    stop_logs = np.broadcast_to(spread(stop_logs, stop_scope, scope), (*shape_over(scope), stopped.size))
    fault, cut = (np.where(stopped.values == each, stop_logs, -np.inf).max(-1) for each in (FAULT, CUT))

    outcomes = result.values.tolist()
    if failure is not ABSENT:
        outcomes.append(failure)
        logs = np.concatenate([logs, fault[..., None]], axis=-1)
    elif (fault > -np.inf).any():
        _record_faults(machine, inner.events)
    total = np.logaddexp.reduce(logs, axis=-1)
    if (cut > -np.inf).any():
        yield _record_cut(machine, inner.events, scope, cut, total)
    if (impossible := total == -np.inf).any():
        machine.record(Stop(Cause.IMPOSSIBLE_EVIDENCE, make(scope, impossible.astype(np.int64)), [_IMPOSSIBLE], at))
        if impossible.all():
            raise RunEnded
    kept = np.flatnonzero((logs > -np.inf).reshape(-1, len(outcomes)).any(0))
    chances = np.exp(logs[..., kept] - np.where(impossible, 0.0, total)[..., None])
    chances[impossible] = 1 / len(kept)
    parameters = [make(scope, chances[..., column]) for column in range(len(kept))]
    return Distribution(CATEGORICAL, parameters, [outcomes[index] for index in kept])


def _log_weights(machine: Machine, events: Sequence[Event], variable: Variable) -> tuple[Scope, np.ndarray]:
    """The outer variables that matter, and for each of their configurations the log-weight of each value."""
    level = machine.path.level + 1
    if variable.level < level:
        variable = Variable(variable.values, (variable,), np.arange(variable.size))
        variable.level = level
    model, name_of, free = assemble(events, [variable], level=level)
    check_cells(cells(free) * variable.size)
    names = [name_of[each] for each in (*free, variable)]
    return free, log_joint(model, names, max_seconds=machine.budget.max_seconds) + math.log(cells(free))


def _record_faults(machine: Machine, events: Sequence[Event]) -> None:
    """Each fault of the inner model, on the outer runs for which an inner run can reach it."""
    for number, stop in enumerate(events):
        if type(stop) is Stop and stop.kind == FAULT:
            which = whole_variable(stop.which)
            scope, logs = _log_weights(machine, events[:number], which)
            reached = np.where(logs > -np.inf, which.values, 0).max(-1)
            machine.record(stop._replace(which=make(scope, reached)))


def _record_cut(machine: Machine, events: Sequence[Event], scope: Scope, cut: np.ndarray, total: np.ndarray) -> Task:
    """Cut the outer run with the share of the inner posterior that was cut, so that one bound covers both."""
    share = np.exp(cut - np.where(cut > -np.inf, np.logaddexp(cut, total), 0.0))
    is_cut = settle((yield machine.draw(Distribution(BERNOULLI, [make(scope, share)]))))
    first = next(event for event in events if type(event) is Stop and event.kind == CUT)
    machine.record(first._replace(which=is_cut))
