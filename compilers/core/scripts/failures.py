"""A query that fails inside a model. Like any fault, that counts only if a run of positive probability reaches it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from bnkit.errors import BnkitError, ImpossibleEvidenceError, LimitError, UnsupportedError

from ..assembly.networks import variable_of
from ..assembly.stops import log_weights
from ..evaluation.machine import Machine
from ..evaluation.partial_trace import PartialTrace
from ..graph.events import Cause
from ..graph.values import RunEnded
from .script import script_of

T = TypeVar("T")

_MOST_ENDLESS = 8
"""A recursion of queries that has passed the nesting limit so often branches without end, and is followed no more."""


class EndlessQueryError(BnkitError):
    """Not a LimitError, on which each of the queries around this one would try again by sampling."""


def if_reached(machine: Machine, ask: Callable[[], T]) -> T:
    """Solve a query. Where all runs are followed, its error becomes a fault of the runs on the current path."""
    trace, script = machine.handler.trace, script_of(machine)
    if script.times_too_deep and trace is not None and _is_reached(machine, trace) is False:
        raise RunEnded
    try:
        return ask()
    except BnkitError as error:
        if trace is None or script.times_too_deep > _MOST_ENDLESS:
            raise
        # Each further case might take as long to meet the limit, and sampling the outer model may avoid it.
        if isinstance(error, LimitError | UnsupportedError | EndlessQueryError) and _is_reached(machine, trace):
            raise
        if error.position is not None:
            machine.at = script.source.offset_of(error.position)
        is_impossible = isinstance(error, ImpossibleEvidenceError)
        machine.fail(error.message, Cause.IMPOSSIBLE_EVIDENCE if is_impossible else Cause.ERROR)


def _is_reached(machine: Machine, trace: PartialTrace) -> bool | None:
    """Whether a run of positive probability is on the current path; None if the events so far do not settle that."""
    if trace.outer is not None or trace.memo.shared_call is not None:
        return None
    if machine.path.parent is None:
        return True
    if trace.is_continuous:
        return None
    return log_weights(trace.events, variable_of(machine.path.truth())).get(True, -math.inf) > -math.inf
