"""The method for an inner query that draws or reads continuous values, which each `Job` is given."""

from __future__ import annotations

from collections.abc import Sequence

from ..evaluation.machine import Machine
from ..evaluation.tasks import Task
from ..graph.events import Event
from ..graph.values import Value, Variable


def by_quadrature(machine: Machine, events: Sequence[Event], result: Variable, failure: Value) -> Task:
    from ..backends.quadrature.inner import inner_distribution  # Most programs never need to load this back end.

    return inner_distribution(machine, events, result, failure)
