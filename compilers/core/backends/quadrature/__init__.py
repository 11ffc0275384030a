"""Solving a model with continuous values by integration.

    trace -> integrand (lowering) -> cases -> plan (nesting, rules, landmarks) -> panels -> answers

What would take too long raises LimitError or UnsupportedError, and is then sampled.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from bnkit.answers import Answer
from bnkit.errors import LimitError, UnsupportedError
from bnkit.model.compiled import ProgramNetwork

from ...driver import method as discrete
from ...driver.deepening import EVIDENCE, deepen
from ...evaluation.jobs import Job
from ...graph.trace import Trace
from .refusals import without_sampling_blindly
from .solution import Solution

if TYPE_CHECKING:
    from bnkit.queries.syntax import Query


def network(job: Job, trace: Trace) -> ProgramNetwork:
    """The program's network, in which the continuous nodes are sketches: a query goes back to the program."""
    from .coarse import coarse_network

    with suppress(LimitError, UnsupportedError):
        Solution(trace, job.budget)
    return coarse_network(trace) or discrete.network(job, trace)


@without_sampling_blindly()
def result(job: Job, trace: Trace) -> Answer:
    """The distribution of the program's result; every marginal if it has none."""
    return discrete.result(job, trace, Solution)


@without_sampling_blindly()
def answer(job: Job, trace: Trace, query: Query | None) -> Answer:
    """The answer to a query, or every marginal, over the runs that end without a fault."""
    return discrete.answer(job, trace, query, Solution)


@without_sampling_blindly()
def samples(job: Job, trace: Trace) -> Callable[[int, np.random.Generator], list[Any]]:
    """A function that draws results from the posterior."""
    from .sampling import Drawer

    solution, _ = deepen(job, Solution(trace, job.budget), EVIDENCE)
    return Drawer(solution.events, solution.trace.result)
