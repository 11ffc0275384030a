"""The Dirichlet distribution, by breaking a stick at Beta draws."""

from __future__ import annotations

from collections.abc import Sequence

from ..distributions import family_of
from ..evaluation.machine import Machine
from ..evaluation.tasks import Task
from ..graph.values import Distribution, Fault, Value
from .operators import ADD, MULTIPLY, SUBTRACT


def dirichlet(machine: Machine, alphas: Sequence[Value]) -> Task:
    """A tuple of shares that sum to 1. Each is a Beta's part of what the earlier ones left, and so a polynomial."""
    if not alphas:
        raise Fault("Dirichlet needs at least one weight")
    later = [alphas[-1]]
    for alpha in alphas[-2:0:-1]:
        later.append((yield machine.apply(ADD, [alpha, later[-1]])))
    shares, parts, left = [], [], 1
    for alpha in alphas[:-1]:
        part = yield machine.draw(Distribution(family_of("BETA"), (alpha, later.pop())))
        parts.append(part)
        shares.append((yield machine.apply(MULTIPLY, [left, part])))
        left = yield machine.apply(MULTIPLY, [left, (yield machine.apply(SUBTRACT, [1, part]))])
    if machine.handler.follows_all_runs:
        machine.trace.dirichlets[id([*shares, left][0])] = (*shares, left), tuple(parts)
    return (*shares, left)
