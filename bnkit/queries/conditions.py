"""What follows the bar of a query, in the engine's terms: a changed model, evidence and weights."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..errors import BnkitError, ImpossibleEvidenceError, UnsupportedError
from ..inference import joint
from ..languages import compiled_model
from ..model import Model, Node, Program, State, Weight
from ..model.matching import find_state, match_states, truth_of
from .names import Vocabulary, with_nodes_for
from .syntax import Expression, Intervention, Likelihood, Literal, Name, Operation, Query, names_in
from .terms import Term, TermBuilder


class Conditioned(NamedTuple):
    """The first three arguments of the engine's calls."""

    model: Model
    evidence: dict[str, int]
    weights: tuple[Weight, ...]


class Conditions:
    """The conditions of one query. Its targets share `terms`, so call `ready` after building them."""

    def __init__(self, model: Model, query: Query, original: Model | None = None) -> None:
        self.terms = TermBuilder(model, original or model)
        self.evidence: dict[str, int] = {}
        self.weights = [self._soft(model, likelihood) for likelihood in query.likelihoods]
        self.strategy = ""
        """After `ready`, a note on how any decisions were made."""
        self._doubtful: list[Term] = []
        for condition in conjuncts(query.given):
            self._require(model, condition)

    def ready(self, wanted: Iterable[str] | None = None, *, deciding: bool = False) -> Conditioned:
        """Unless the caller is `deciding`, decisions that bear on the `wanted` nodes follow the best strategy."""
        suspects = [self.terms.node_for(term) for term in self._doubtful]
        conditioned = Conditioned(self.terms.extended_model(), self.evidence, tuple(self.weights))
        if conditioned.model.decisions and (suspects or not deciding):
            from ..decisions import following_best

            if deciding:
                raise UnsupportedError("a condition for a decision problem must not be able to divide by zero")
            model, self.strategy = following_best(*conditioned, None if suspects else wanted)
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


def settled_part(model: Model, query: Query) -> Query:
    """The query without the conditions on coarse nodes, whose tables cannot tell what those mean."""
    vocabulary = Vocabulary.of(model)

    def is_settled(expression: Expression) -> bool:
        return not any(vocabulary.resolve(*name) in model.coarse for name in names_in(expression))

    likelihoods = tuple(likelihood for likelihood in query.likelihoods if is_settled(likelihood.name))
    return query._replace(given=tuple(filter(is_settled, conjuncts(query.given))), likelihoods=likelihoods)


def intervene(model: Model, interventions: Iterable[Intervention]) -> Model:
    """The model after `do`. A program is compiled again, so the value need not be a state of its node."""
    interventions = tuple(interventions)
    if not interventions:
        return model
    if model.decisions and (chosen := _options_set(model, interventions)):
        rest = [each for each in interventions if Vocabulary.of(model).resolve(*each.name) not in chosen]
        changed = intervene(model, rest)
        if any(changed.evidence.get(name, state) != state for name, state in chosen.items()):
            raise ImpossibleEvidenceError("the evidence is impossible: it rules out the option that is set")
        return changed.replace(evidence={**changed.evidence, **chosen}, program=None)
    if model.program:
        program = intervened_program(model, interventions)
        # What is set stays a node, so that it keeps its column in samples and its place in drawings.
        return with_nodes_for(compiled_model(program), dict(program.interventions))
    model.require_arcs("an intervention without the program")
    if model.recall:
        from ..model.recall import with_recall_as_arcs

        model = with_recall_as_arcs(model)  # Cutting an arc must not make a later decision forget.
    nodes = dict(model.node)
    settings = _settings(model, interventions)
    for name, value in settings.items():
        node = Vocabulary.of(model).node(name)
        table = np.zeros(len(node.states))
        table[find_state(node, value)] = 1
        if name not in nodes:
            raise UnsupportedError(f"'{name}' is a constant, and the program that used it is not at hand")
        if name in model.unsettable:
            raise UnsupportedError(f"the arcs from '{name}' are not all causal, so do({name}) needs the program itself")
        nodes[name] = node._replace(parents=(), table=table)
    still_open = {name: options for name, options in model.decisions.items() if name not in settings}
    return model.replace(nodes=nodes.values(), decisions=still_open)


def _options_set(model: Model, interventions: Iterable[Intervention]) -> dict[str, int]:
    """The settings of options that exclude others. They restrict the choice, as cutting an arc would allow two."""
    rivals = {
        (option, (name,))
        for name, options in model.decisions.items()
        if sum(map(bool, options)) > 1
        for option in options
    }
    nodes = [(Vocabulary.of(model).node(name), value) for name, value in _settings(model, interventions).items()]
    return {node.name: find_state(node, value) for node, value in nodes if (node.name, node.parents) in rivals}


def intervened_program(model: Model, interventions: Iterable[Intervention]) -> Program:
    assert model.program
    settings = dict(model.program.interventions) | _settings(model, interventions)
    return model.program._replace(interventions=tuple(settings.items()))


def _settings(model: Model, interventions: Iterable[Intervention]) -> dict[str, State]:
    settings: dict[str, State] = {}
    for name, literal in interventions:
        node = Vocabulary.of(model).node(*name)
        if model.program and (node.name in model.coarse or _is_new_value(node, literal)):
            value = literal.value
        else:
            value = node.states[find_state(node, literal.value, literal.position)]
        if settings.setdefault(node.name, value) != value:
            raise BnkitError(f"'{node.name}' is set twice, to different values", name.position)
    return settings


def _is_new_value(node: Node, literal: Literal) -> bool:
    """Whether a program's variable could be set to this value, although it never takes it by itself."""
    if literal.bare or match_states(literal.value, node.states, node.labels):
        return False
    if all(isinstance(state, bool) for state in node.states):
        return truth_of(literal.value) is not None
    return any(isinstance(state, str) == isinstance(literal.value, str) for state in node.states)


def conjuncts(conditions: Iterable[Expression]) -> Iterator[Expression]:
    for condition in conditions:
        if isinstance(condition, Operation) and condition.operator == "and":
            yield from conjuncts(condition.operands)
        else:
            yield condition
