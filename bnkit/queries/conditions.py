"""What follows the bar of a query, in the engine's terms: a changed model, evidence and weights."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..errors import BnkitError, ImpossibleEvidenceError, UnsupportedError
from ..inference import joint
from ..model import Model, Node, Weight
from ..model.cycle import Cycle
from ..model.matching import find_state
from .names import Vocabulary
from .syntax import Expression, Likelihood, Literal, Name, Operation, Query, names_in
from .terms import Term, TermBuilder


class Conditioned(NamedTuple):
    """The first three arguments of the engine's calls."""

    model: Model
    evidence: dict[str, int]
    weights: tuple[Weight, ...]


Strategy: TypeAlias = Callable[[Model, Mapping[str, int], Sequence[Weight], Iterable[str] | None], tuple[Model, str]]
"""Given a `Conditioned` model and the wanted nodes, the model with its decisions made, and a note on how."""


class Context(NamedTuple):
    """What a query needs to know of a model besides its tables."""

    original: Vocabulary | None = None
    """The names and states before the query's `do`, if not the model's own."""
    strategy: Strategy | None = None
    """Needed if the model has decisions."""
    is_sketch: bool = False
    """Whether the tables leave out some values of a program's variables."""
    cycles: tuple[Cycle, ...] = ()
    """Rules that a sampler follows in place of tables."""


TABLES_ALONE = Context()


class Conditions:
    """The conditions of one query. Its targets share `terms`, so call `ready` after building them."""

    def __init__(self, model: Model, query: Query, context: Context = TABLES_ALONE) -> None:
        self.context = context
        self.terms = TermBuilder(model, context.original, is_sketch=context.is_sketch)
        self.evidence: dict[str, int] = {}
        self.weights = [self._soft(model, likelihood) for likelihood in query.likelihoods]
        self.strategy = ""
        """After `ready`, a note on how any decisions were made."""
        self._doubtful: list[Term] = []
        for condition in conjuncts(query.given):
            self._require(model, condition)

    def ready(self, wanted: Iterable[str] | None = None, *, deciding: bool = False) -> Conditioned:
        """Unless the caller is `deciding`, decisions that bear on the `wanted` nodes follow the context's strategy."""
        suspects = [self.terms.node_for(term) for term in self._doubtful]
        conditioned = Conditioned(self.terms.extended_model(), self.evidence, tuple(self.weights))
        if conditioned.model.decisions and (suspects or not deciding):
            if deciding:
                raise UnsupportedError("a condition for a decision problem must not be able to divide by zero")
            assert self.context.strategy
            model, self.strategy = self.context.strategy(*conditioned, None if suspects else wanted)
            conditioned = conditioned._replace(model=model)
        for node in suspects:
            if joint(conditioned.model, [node.name], *conditioned[1:]).table[-1] > 0:
                raise BnkitError("a condition divides by zero with positive probability")
        return conditioned

    def _require(self, model: Model, condition: Expression) -> None:
        match condition:
            case Operation("=", (Name() as name, Literal() as state)):
                node = self.terms.vocabulary.node(*name)
                if node.name in model.node:
                    return self._observe(node, find_state(node, state.value, state.position), condition)
        term = self.terms.truth(condition)
        allowed = np.array([value is not False for value in term.values.ravel().tolist()]).reshape(term.values.shape)
        if not allowed.any():
            raise ImpossibleEvidenceError("the evidence is impossible: this condition never holds", condition.position)
        if term.may_be_undefined:
            self._doubtful.append(term)
        if len(term.scope) == 1 and allowed.sum() == 1 and term.scope[0] in model.node:
            node, index = model.node[term.scope[0]], int(allowed.argmax())
            self._observe(node, index, condition)
            if isinstance(condition, Name) and not isinstance(node.states[index], bool):
                # In a textbook, P(L | G) would be a table over every state of G.
                self.terms.notes.append(f"the condition '{condition.text}' means {node.name} = {node.labels[index]}")
        elif not allowed.all():
            self.weights.append(Weight(term.scope, np.where(allowed, 0.0, -np.inf)))
        return None

    def _observe(self, node: Node, state: int, condition: Expression) -> None:
        if (earlier := self.evidence.setdefault(node.name, state)) != state:
            both = f"'{node.name}' cannot be both {node.labels[earlier]} and {node.labels[state]}"
            raise ImpossibleEvidenceError(f"the evidence is impossible: {both}", condition.position)

    def _soft(self, model: Model, likelihood: Likelihood) -> Weight:
        position = likelihood.name.position
        node = self.terms.vocabulary.node(*likelihood.name)
        indices = list(range(len(node.states)))
        if likelihood.states is not None:
            indices = [find_state(node, state.value, state.position) for state in likelihood.states]
        if len(likelihood.weights) != len(node.states) or len(set(indices)) != len(node.states):
            message = f"the likelihood of '{node.name}' needs one weight for each of its {len(node.states)} states"
            raise BnkitError(message, position)
        weights = np.empty(len(indices))
        weights[indices] = likelihood.weights
        if not (np.isfinite(weights).all() and weights.min() >= 0):
            raise BnkitError(f"the likelihood of '{node.name}' must be finite and not negative", position)
        if not weights.any():
            message = f"the evidence is impossible: the likelihood of '{node.name}' is 0 for every state"
            raise ImpossibleEvidenceError(message, position)
        with np.errstate(divide="ignore"):
            logs = np.log(weights)
        return Weight((node.name,), logs) if node.name in model.node else Weight((), logs.reshape(()))


def without_conditions_on(names: Container[str], query: Query, vocabulary: Vocabulary) -> Query:
    """The query without the conditions that mention any of these nodes."""

    def is_kept(expression: Expression) -> bool:
        return not any(vocabulary.resolve(*name) in names for name in names_in(expression))

    likelihoods = tuple(likelihood for likelihood in query.likelihoods if is_kept(likelihood.name))
    return query._replace(given=tuple(filter(is_kept, conjuncts(query.given))), likelihoods=likelihoods)


def conjuncts(conditions: Iterable[Expression]) -> Iterator[Expression]:
    for condition in conditions:
        if isinstance(condition, Operation) and condition.operator == "and":
            yield from conjuncts(condition.operands)
        else:
            yield condition
