"""What a program can do with a distribution: draw, score, observe, list, and take marginals and expectations.

A distribution here is a `Distribution`, a `Posterior`, or one of several by chance.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import partial, wraps

import numpy as np

from bnkit import answers
from bnkit.answers import Method
from bnkit.errors import UnsupportedError

from ..evaluation.draws import known_parameters
from ..evaluation.machine import Machine
from ..evaluation.tasks import Task, then
from ..graph.frames import Frame
from ..graph.values import (
    NUMBERS,
    Choice,
    Distribution,
    Draw,
    Fault,
    Primitive,
    Random,
    Real,
    Value,
    is_known,
    key_of,
    settle,
)
from ..library import operators, scoring
from ..library.control import add_score, fold_values
from . import lists
from .failures import if_reached
from .listing import listing_of
from .posterior import Posterior
from .queries import AS_LISTED, for_each_input, inner_query, is_finite, note_query, posterior_of, query_log
from .requests import MARGINAL, InnerQuery, Request
from .script import at_top_level, script_of

_ROUNDING = 1e-13
"""The relative error that a sum over a table of probabilities from logarithms may have."""


def is_distribution(value: Value) -> bool:
    return isinstance(value, (Distribution, Posterior))


def for_each_case(function: Callable[..., Value]) -> Callable[..., Value]:
    """Let a function of one distribution take one that is chosen by chance. A posterior is solved first."""

    @wraps(function)
    def solved(machine: Machine, distribution: Value, *others: Value) -> Task | Value:
        if type(distribution) is Posterior and not distribution.is_solved:
            if_reached(machine, distribution.solve)
        return function(machine, distribution, *others)

    return _for_each_unsolved(solved)


def _for_each_unsolved(function: Callable[..., Value]) -> Callable[..., Value]:
    """Like `for_each_case`, for a function that may not need the whole of a posterior."""

    @wraps(function)
    def general(machine: Machine, distribution: Value, *others: Value) -> Task | Value:
        if type(distribution) is Distribution or is_distribution(distribution):
            return function(machine, distribution, *others)
        if type(distribution) not in (Random, Draw, Choice):
            machine.fail(f"{machine.describe(distribution)} is not a distribution")
        return machine.by_cases(distribution, lambda case: general(machine, case, *others))

    return general


def _draw(distribution: Distribution, machine: Machine) -> Task | Value:
    if isinstance(distribution, InnerQuery) and machine.is_choosing:
        return for_each_input(machine, distribution, sample)
    return machine.draw(distribution)


def as_posterior(machine: Machine, distribution: Distribution | Posterior) -> Posterior | None:
    """None if the distribution's parameters depend on chance."""
    if isinstance(distribution, Posterior):
        return distribution
    return posterior_of(machine, Primitive("sample", partial(_draw, distribution), controls=True), AS_LISTED)


def table_of(posterior: Posterior) -> Distribution | None:
    posterior.use()
    return posterior.table


def _table_or_samples(posterior: Posterior) -> Distribution:
    """A posterior's own table, or else equally likely samples of it."""
    if table_of(posterior) is not None and posterior.whole_table is not None:
        return posterior.whole_table
    table, summary = posterior.sample_table()
    posterior.script.use(summary)
    return table


@for_each_case
def sample(machine: Machine, distribution: Distribution | Posterior) -> Task | Value:
    if isinstance(distribution, Distribution):
        return _draw(distribution, machine)
    if (table := table_of(distribution)) is not None:
        if machine.is_choosing:
            values, chances = listing_of(distribution)
            return machine.choose(values, [math.log(chance) if chance else -math.inf for chance in chances])
        if not distribution.is_in_order:
            machine.handler.leave_order()
        if (tail := distribution.tail()) and not at_top_level(machine):
            if machine.handler.follows_all_runs:
                return tail.for_depth(machine, machine.trace.depth).draw(machine)
            if (evidence := distribution.log_evidence()) is not None:
                return _run_in_place(machine, distribution, evidence)
        return machine.draw(table)
    if machine.handler.is_simulation:
        return _simulated(distribution, 1)[0]
    if (evidence := distribution.log_evidence()) is None:
        return machine.draw(_table_or_samples(distribution))
    return _run_in_place(machine, distribution, evidence)


def _run_in_place(machine: Machine, posterior: Posterior, log_evidence: float) -> Task:
    """The query reads nothing random, so dividing by its evidence makes its conditions its own affair."""
    at, memos, machine.memos = machine.at, machine.memos, [{}]
    slots = {slot for stage in posterior.stages for slot in stage.snapshot.variables}
    before = {(frame, name): frame.variables[name] for frame, name in slots if name in frame.variables}
    try:
        value = yield posterior.run(machine)
    finally:
        machine.memos = memos
    for (frame, name), earlier in before.items():
        if frame.variables[name] is not earlier:
            machine.write(frame, name, earlier)
    machine.at = at
    if abs(log_evidence) > 1e-14:
        yield add_score(machine, -log_evidence)
    return value


def draws(machine: Machine, distribution: Value, count: Value) -> Task | Value:
    """A tuple of independent draws."""
    if not (isinstance(distribution, Posterior) and machine.handler.is_simulation):
        return lists.repeated(machine, count, Primitive("sample", lambda: sample(machine, distribution)))
    values = _simulated(distribution, lists.count_of(count))
    query_log(distribution.script).last_draws = values, distribution
    return values


def _simulated(posterior: Posterior, count: int) -> tuple[Value, ...]:
    script = posterior.script
    posterior.use()
    script.simulation.count += 1
    return tuple(posterior.draws(count, script.simulation.randomness.numpy))


@for_each_case
def score(machine: Machine, distribution: Distribution | Posterior, value: Value) -> Task | Value:
    """The logarithm of the probability or density of a value."""
    if isinstance(distribution, Distribution):
        return scoring.score(machine, distribution, value)
    if distribution.is_tallied and is_known(value):
        distribution.use()
        return distribution.log_probabilities.get(key_of(value), -math.inf)
    if (table := table_of(distribution)) is not None:
        if not isinstance(value, Real) and (tail := distribution.tail()):
            if machine.handler.follows_all_runs:
                return tail.for_depth(machine, machine.trace.depth).score(machine, value, cuts=True)
            return tail.holding(value).score(machine, value, cuts=False)
        if is_known(value) and not machine.is_rational:
            return distribution.log_probabilities.get(key_of(value), -math.inf)
        return scoring.score(machine, table, value)
    found = distribution.answer
    if not isinstance(found, answers.Continuous) or found.accuracy.sampling:
        raise UnsupportedError("the density of this query's result is not known, so it cannot be scored or observed")

    def log_density(point: Value) -> float:
        mass = (found.point_masses.get(point) or found.density(point)) if type(point) in NUMBERS else 0.0
        return math.log(mass) if mass > 0 else -math.inf

    return machine.apply(Primitive("score", log_density), [value])


@for_each_case
def observe(machine: Machine, distribution: Distribution | Posterior, value: Value) -> Task | None:
    if isinstance(distribution, Distribution):
        return scoring.observe_value(machine, distribution, value)
    return then(
        score(machine, distribution, value),
        partial(add_score, machine, bounded=distribution.is_tallied or distribution.table is not None),
    )


@for_each_case
def outcomes(machine: Machine, distribution: Distribution | Posterior) -> Task:
    """The values, each once if they are known, and their probabilities."""
    table = _table_or_samples(distribution) if isinstance(distribution, Posterior) else distribution
    if not is_finite(table):
        raise Fault(f"the values of a {table.family.name} distribution cannot be listed")
    indices, chances = yield _chances(machine, table)
    values = indices if table.outcomes is None else [table.outcomes[index] for index in indices]
    if not is_known(tuple(values)):
        return tuple(values), tuple(chances)
    merged: dict[Hashable, tuple[Value, Value]] = {}
    for value, chance in zip(values, chances, strict=True):
        if (key := key_of(value)) in merged:
            chance = yield machine.apply(operators.ADD, [merged[key][1], chance])
        merged[key] = value, chance
    result = tuple(zip(*merged.values(), strict=True))
    if isinstance(distribution, Posterior) and at_top_level(machine):
        distribution.script.origins[id(result)] = result, distribution.answer
    return result


@for_each_case
def log_evidence(machine: Machine, distribution: Distribution | Posterior) -> float:
    """The logarithm of the total weight of a query's runs."""
    found = distribution.answer if isinstance(distribution, Posterior) else None
    if found is None or found.log_evidence is None:
        raise UnsupportedError("the normalising constant of this distribution is not known")
    script_of(machine).use(found)
    return found.log_evidence


def _chances(machine: Machine, distribution: Distribution) -> Task:
    family, parameters = distribution.family, [settle(parameter) for parameter in distribution.parameters]
    if is_known(distribution.parameters):
        numbers = known_parameters(family, parameters)
        if machine.is_rational and (rationals := machine.dialect.rationals):
            from ..distributions.rationals import exact_weights

            if weights := exact_weights(family, list(map(rationals.number, parameters))):
                values, total = family.support(0, *numbers).tolist(), sum(weights.values())
                return values, [rationals.number(Fraction(weights.get(value, 0), total)) for value in values]
        support = family.support(0, *numbers)
        table = family.probabilities(support, *numbers)
        chances = (
            table.tolist() if table is not None else list(map(math.exp, np.ravel(family.log_mass(support, *numbers))))
        )
        return support.tolist(), chances
    if not all(is_known(parameters[position]) for position in family.bounding):
        raise UnsupportedError(f"the values of a {family.name} distribution with a random range cannot be listed")
    indices = family.support(0, *parameters).tolist()
    chances = []
    for index in indices:
        log_mass = yield scoring.score(machine, Distribution(family, parameters), index)
        chances.append((yield machine.apply(operators.EXP, [log_mass])))
    return indices, chances


@_for_each_unsolved
def marginal(machine: Machine, distribution: Distribution | Posterior, function: Value) -> Task | Value:
    """The distribution of a function of a draw."""
    note_query(machine, function)
    posterior = as_posterior(machine, distribution)
    if posterior is not None and (derived := posterior.derived(machine, function)) is not None:
        return derived

    if not machine.handler.follows_all_runs:
        raise UnsupportedError("this marginal reads values that are being sampled many at a time")
    parts = Frame({"distribution": distribution, "function": function}, None)
    model = Primitive("marginal", partial(_mapped_draw, parts), controls=True)
    return inner_query(machine, model, Request(enumeration=MARGINAL))


def _mapped_draw(parts: Frame, machine: Machine) -> Task:
    return machine.apply(parts.variables["function"], [(yield sample(machine, parts.variables["distribution"]))])


def _as_number(value: Value) -> Value:
    if type(value) not in NUMBERS and type(value) is not bool:
        raise Fault("an expectation needs values that are numbers")
    return value * 1


@_for_each_unsolved
def expectation(machine: Machine, distribution: Distribution | Posterior, function: Value = None) -> Task:
    if isinstance(distribution, Posterior) or not is_finite(distribution):
        posterior = as_posterior(machine, distribution)
        if posterior is not None and function is not None:
            posterior = posterior.derived(machine, function)
        if posterior is not None:
            return _mean(machine, posterior)
        if isinstance(distribution, Distribution) or if_reached(machine, lambda: distribution.table) is None:
            raise UnsupportedError(
                "this expectation over infinitely many values reads random values: it has no exact form"
            )
    terms = []
    for value, chance in zip(*(yield outcomes(machine, distribution)), strict=True):
        if type(chance) in NUMBERS and chance == 0:
            continue
        value = value if function is None else (yield machine.apply(function, [value]))
        term = yield machine.apply(operators.MULTIPLY, [chance, value])
        terms.append(term)
    return (yield fold_values(machine, operators.ADD, terms))


def _mean(machine: Machine, posterior: Posterior) -> Value:
    if (solved := if_reached(machine, posterior.solve)).tally and solved.answer is None and not at_top_level(machine):
        posterior.use()
        return math.fsum(
            [_as_number(v) * p for v, p in zip(solved.tally.values, solved.tally.chances, strict=True) if p]
        )
    found = posterior.answer
    if not isinstance(found, answers.Distribution | answers.Continuous):
        raise Fault("an expectation needs values that are numbers")
    if isinstance(found, answers.Distribution) and found.fractions is not None and found.mean is not None:
        return found.mean
    mean: float | None
    if isinstance(found, answers.Continuous):
        mean, error = found.mean, found.standard_error
    else:
        table = posterior.table
        values = [_as_number(value) for value in table.outcomes or ()] if table else []
        mean = found.mean
        if mean is None and table is not None and found.method is not Method.TRUNCATED:
            mean = sum(value * chance for value, chance in zip(values, table.parameters, strict=True))
        if mean is None:
            raise Fault("this expectation does not settle, and may be infinite")
        error = math.sqrt((found.variance or 0.0) / found.accuracy.effective_size) if found.accuracy.sampling else None
    posterior.script.use(found)
    if (share := found.accuracy.of_mean) is not None:
        estimate = max(share, _ROUNDING) * max(abs(mean), 1.0)
        posterior.script.use(answers.Answer(accuracy=answers.Accuracy(Method.TRUNCATED, estimate=estimate)))
    if type(mean) is Fraction:
        return mean
    mean = float(mean) + 0.0  # A float of its own, which `origins` can tell from all others.
    if at_top_level(machine):
        posterior.script.origins[id(mean)] = mean, answers.Value(mean, standard_error=error)
    return mean
