"""Observing a draw whose chances come from a Beta or Dirichlet with continuous weights, by updating those weights.

Beta(x; a, b) x = Beta(x; a + 1, b) a / (a + b), so the joint density is the same. The evidence then bears on the
weights alone. That matters in a hierarchy: where they are small, x lies too close to 0 or 1 for a chain to follow it.
"""

from __future__ import annotations

from ..distributions.continuous import BETA
from ..distributions.discrete import Categorical
from ..evaluation.machine import Machine
from ..evaluation.tasks import Task
from ..graph.reals import ContinuousDraw
from ..graph.values import Distribution, Real, Value, is_known, key_of
from .operators import ADD, DIVIDE, MULTIPLY

Tosses = list[tuple[ContinuousDraw, bool]]
"""Each is the Beta draw that is a coin's chance of heads, and whether it fell heads."""


def as_tosses(machine: Machine, distribution: Distribution, value: Value) -> Tosses | None:
    """The observation as tosses of coins with Beta weights, if every run makes it and those can be updated."""
    trace, parameters = machine.handler.trace, distribution.parameters
    if trace is None or machine.path.parent is not None or trace.memo.shared_call is not None:
        return None
    family = distribution.family
    coins: tuple[Value, ...] = parameters if family.is_one_trial else ()
    if isinstance(family, Categorical) and parameters:
        shares, parts = trace.dirichlets.get(id(parameters[0]), ((), ()))
        coins = parts if list(map(id, shares)) == list(map(id, parameters)) else ()
    if not coins or machine.dialect.reports_faults or not all(_is_updatable(coin, machine) for coin in coins):
        return None
    outcomes = distribution.outcomes or tuple(range(len(coins) + 1))
    if not is_known((outcomes, value)) or (keys := list(map(key_of, outcomes))).count(key_of(value)) != 1:
        return None
    index = keys.index(key_of(value))
    if family.is_one_trial:
        return [(coins[0], index == 1)]
    return [(coin, position == index) for position, coin in enumerate(coins[: index + 1])]


def _is_updatable(coin: Value, machine: Machine) -> bool:
    if type(coin) is not ContinuousDraw or coin.distribution.family is not BETA or coin.path is not machine.path:
        return False
    return any(isinstance(weight, Real) for weight in coin.distribution.parameters)


def update(machine: Machine, tosses: Tosses) -> Task:
    """Count the tosses in their coins' distributions, and give their probability."""
    chance: Value = None
    for coin, is_heads in tosses:
        weights, side = list(coin.distribution.parameters), 0 if is_heads else 1
        own = yield machine.apply(DIVIDE, [weights[side], (yield machine.apply(ADD, weights))])
        chance = own if chance is None else (yield machine.apply(MULTIPLY, [chance, own]))
        # Each weight is its prior plus a count, so that a thousand tosses do not make a chain of a thousand sums.
        prior, counts = machine.trace.tallies.setdefault(coin, (coin.distribution.parameters, [0, 0]))
        counts[side] += 1
        weights[side] = yield machine.apply(ADD, [prior[side], counts[side]])
        coin.operands = tuple(weights)
    return chance
