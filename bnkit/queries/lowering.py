"""What a query asks of a back end, and what a back end must offer to get every kind of query."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from typing import Generic, NamedTuple, TypeAlias

import numpy as np

from ..answers import Answer, Assignment, Distribution
from ..errors import BnkitError
from .expressions import QueryEvaluator, V
from .syntax import Expression, Kind, Name, Operation, Query, is_event

Headed: TypeAlias = tuple[tuple[Expression, str], ...]
"""Expressions, each with the text that heads it in an answer. None at all means every variable."""


class Probability(NamedTuple):
    """`P(x=1, y>2)`."""

    event: Expression


class Mean(NamedTuple):
    """`E[x + y]`."""

    number: Expression


class Joint(NamedTuple):
    """`P(x, y)`."""

    targets: Headed


class EachMarginal(NamedTuple):
    """`marginals(x, y)`."""

    targets: Headed


class Maximum(NamedTuple):
    """`MAP(x, y)`."""

    targets: Headed


Request: TypeAlias = Probability | Mean | Joint | EachMarginal | Maximum


def request_of(query: Query) -> Request:
    """What stands before the query's bar."""
    kind, targets = query.kind, query.targets
    if kind is Kind.E:
        return Mean(targets[0])
    if kind is Kind.P and targets and all(map(is_event, targets)):
        return Probability(Operation("and", targets) if targets[1:] else targets[0])
    headed = tuple(zip(targets, query.headings or ["value"] * len(targets), strict=False))
    return Joint(headed) if kind is Kind.P else Maximum(headed) if kind is Kind.MAP else EachMarginal(headed)


def gives_means(request: Request) -> bool:
    """Whether the answer has means, which rare runs with large values can move. A distribution shows its mean."""
    return not isinstance(request, Probability | Maximum)


class Target(NamedTuple, Generic[V]):
    """The model's variable of this name or, if there is a `value`, an expression under this heading."""

    name: str
    value: V | None = None


class Responder(ABC, Generic[V]):
    """A model's posterior under the conditions of one query. `V` is the type of its `Algebra`'s values.

    Each method raises `division_by_zero()` if a value is undefined with positive probability.
    """

    evaluator: QueryEvaluator[V]
    observed: Container[str]
    """The variables that evidence fixes, which `MAP()` leaves out."""

    @abstractmethod
    def mean(self, number: V) -> Answer: ...

    @abstractmethod
    def joint(self, targets: Sequence[Target[V]]) -> Answer:
        """The distribution of any number of discrete targets, or of one that is continuous."""

    @abstractmethod
    def marginals(self, targets: Sequence[Target[V]]) -> Answer: ...

    def probability(self, event: V) -> Answer:
        return self.mean(event)

    def maximum(self, targets: Sequence[Target[V]]) -> Answer:
        """The most probable states of discrete targets. Unless a subclass knows better, they are read off the joint."""
        joint = self.joint(targets)
        assert isinstance(joint, Distribution)
        states = np.unravel_index(joint.table.argmax(), [len(node.states) for node in joint.variables])
        chosen = list(zip(joint.variables, states, strict=True))
        return Assignment(
            {node.name: node.states[state] for node, state in chosen},
            float(joint.table.max()),
            labels={node.name: node.labels[state] for node, state in chosen},
            accuracy=joint.accuracy,
            log_evidence=joint.log_evidence,
        )

    def is_continuous(self, target: Target[V]) -> bool:
        return False


def respond(responder: Responder[V], query: Query) -> Answer:
    """The answer to a query, from a responder that was made for its conditions."""
    found = _dispatch(responder, request_of(query))
    if not (query.text or responder.evaluator.notes):
        return found  # A copy would add a tenth to the time of a small query.
    return found.with_details(label=query.text, notes=[*found.notes, *dict.fromkeys(responder.evaluator.notes)])


def _dispatch(responder: Responder[V], request: Request) -> Answer:
    evaluator = responder.evaluator
    if isinstance(request, Probability):
        return responder.probability(evaluator.truth(request.event))
    if isinstance(request, Mean):
        return responder.mean(evaluator.number(request.number))
    targets = targets_of(request, evaluator, responder.observed)
    if isinstance(request, EachMarginal):
        return responder.marginals(targets)
    if isinstance(request, Maximum):
        if target := next(filter(responder.is_continuous, targets), None):
            raise BnkitError(f"MAP needs discrete variables, but '{target.name}' is continuous")
        return responder.maximum(targets)
    if len(targets) == 1 or not any(map(responder.is_continuous, targets)):
        return responder.joint(targets)
    parts = responder.marginals(targets)
    return parts.with_details(notes=[*parts.notes, "A joint distribution with continuous parts is shown part by part."])


def targets_of(
    request: Joint | EachMarginal | Maximum, evaluator: QueryEvaluator[V], observed: Container[str] = ()
) -> list[Target[V]]:
    """A target for each expression and each element of an array; if the request names none, for every variable."""
    vocabulary = evaluator.vocabulary
    targets: list[Target[V]] = []
    for expression, heading in request.targets:
        if isinstance(expression, Name):
            targets += map(Target, vocabulary.expand(*expression))
        else:
            targets.append(Target(heading, evaluator.value(expression)))
    if targets:
        return targets
    if isinstance(request, Maximum):
        return [Target(name) for name in vocabulary.visible if name not in observed]
    return [Target(name) for name in (*vocabulary.visible, *vocabulary.shown_constants)]
