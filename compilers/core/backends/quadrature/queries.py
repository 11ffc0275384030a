"""Answering a query about the variables of a continuous model."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bnkit import answers
from bnkit.answers import Answer
from bnkit.errors import BnkitError, LimitError
from bnkit.queries.syntax import Operation, Query, is_event

from ...graph.events import Event, Observation, is_zero
from ...graph.tables import align, common_scope, make
from ...graph.values import Real
from ..questions import DIVISION_BY_ZERO, Question, Target
from .solution import Solution, marginals
from .splitting import estimate
from .summaries import Held, chances, combined, moments

_MOST_STATES = 1 << 16
_PART_BY_PART = "A joint distribution with continuous parts is shown part by part."


def answer(solution: Solution, query: Query) -> Answer:
    question = Question(solution.trace, query, readings=True)
    events = [*solution.events, *question.conditions]
    try:
        found = _answer(solution, question, events)
    finally:
        for stop in question.faults:
            if estimate([*events, Observation(is_zero(stop.avoided().holds), -1)]).log_weight > -math.inf:
                raise BnkitError(DIVISION_BY_ZERO)
    return found.with_details(label=query.text, notes=[*found.notes, *question.notes])


def _answer(solution: Solution, question: Question, events: list[Event]) -> Answer:
    query = question.query
    if query.kind == "E":
        found = moments(events, question.number(query.targets[0]), mean_only=True)
        if math.isnan(found.mean):
            raise BnkitError("the expectation does not settle in the tails, and may be infinite or undefined")
        return answers.Number(found.mean, **found.details)
    if query.kind == "P" and all(map(is_event, query.targets)):
        event = Operation("and", query.targets) if query.targets[1:] else query.targets[0]
        table, details = chances(events, question.truth(event), 2)
        return answers.Number(float(table[1]), **details)
    targets = question.targets()
    continuous = {node.name: value for node, value in targets if isinstance(value, Real)}
    if query.kind == "MAP":
        if continuous:
            raise BnkitError(f"MAP needs discrete variables, but '{next(iter(continuous))}' is continuous")
        return _most_probable(_joint(events, targets))
    if query.kind == "P" and not continuous:
        return _joint(events, targets)
    if query.kind == "P" and len(targets) == 1:
        return solution.reals(events, continuous)[targets[0].node.name]
    named = {target.node.name: target for target in targets}
    values = {name: target.value for name, target in named.items()}
    parts = marginals(solution, events, values, lambda own, _, name, held: _joint(own, [named[name]], held))
    return parts.with_details(notes=[*parts.notes, _PART_BY_PART]) if query.kind == "P" else parts


def _joint(events: Sequence[Event], targets: Sequence[Target], held: Held = None) -> answers.Distribution:
    sizes = [len(target.node.states) for target in targets]
    if math.prod(sizes) > _MOST_STATES:
        raise LimitError(f"the joint distribution has more than {_MOST_STATES:,} states")
    scope = common_scope([target.value for target in targets])
    index = np.ravel_multi_index(np.broadcast_arrays(*[align(target.value, scope) for target in targets]), sizes)
    table, details = chances(events, make(scope, index), math.prod(sizes), held)
    return answers.Distribution.over([target.node for target in targets], table.reshape(sizes)).with_details(**details)


def _most_probable(joint: answers.Distribution) -> Answer:
    chosen = list(zip(joint.variables, np.unravel_index(joint.table.argmax(), joint.table.shape), strict=True))
    best = answers.Assignment(
        {node.name: node.states[state] for node, state in chosen},
        float(joint.table.max()),
        labels={node.name: node.labels[state] for node, state in chosen},
        log_evidence=joint.log_evidence,
    )
    return combined(best, [joint])
