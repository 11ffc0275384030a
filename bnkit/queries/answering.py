"""Answering a query on a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import inference
from ..answers import Answer, Assignment, Distribution, Marginals, Method, Number
from ..errors import BnkitError, LimitError, UnsupportedError
from ..model import Model, Node, spell
from ..model.matching import spell_typed
from .conditions import TABLES_ALONE, Conditions, Context
from .methods import SAMPLERS, Settings, Tables, posteriors
from .syntax import Expression, Name, Operation, Query, is_event
from .terms import UNDEFINED, Term

MAX_JOINT_STATES = 1 << 27
"""The table of such an answer takes 1 GB."""
_EXACT = Settings()


def answer(model: Model, query: Query, settings: Settings = _EXACT, context: Context = TABLES_ALONE) -> Answer:
    """Answer a query whose interventions have already been made."""
    return _answer(_Question(model, query, settings, context))


def answer_from_tables(
    model: Model, query: Query, context: Context = TABLES_ALONE, max_seconds: float | None = None
) -> Answer:
    """Like an exact `answer`, always with the log-evidence."""
    question = _Question(model, query, Settings(max_seconds=max_seconds), context)
    result = _answer(question)
    if result.log_evidence is None:
        return result.with_details(log_evidence=inference.log_evidence_of(*question.conditions.ready(())))
    return result


def _answer(question: _Question) -> Answer:
    query = question.query
    if query.kind == "marginals":
        result = question.marginals()
    elif query.kind == "MAP":
        result = question.most_probable()
    elif query.kind == "E":
        result = question.average(question.terms.number(query.targets[0]))
    elif _asks_for_probability(query):
        result = question.average(question.terms.truth(_conjunction(query.targets)))
    else:
        result = question.distribution()
    notes = [*result.notes, *question.terms.notes, *filter(None, [question.conditions.strategy])]
    return result.with_details(label=query.text, notes=notes)


def explain(model: Model, query: Query, context: Context, max_memory: int | None) -> inference.Cost:
    """What the exact answer would cost, without computing it."""
    question = _Question(model, query, _EXACT, context)
    names = question.in_model(question.map_variables() if query.kind == "MAP" else question.variables())
    changed, evidence, weights = question.conditions.ready(names)
    if query.kind == "MAP":
        return inference.explain_most_probable(changed, names, evidence, weights, max_memory=max_memory)
    targets = None if query.kind == "marginals" else names
    return inference.explain(changed, targets, evidence, weights, max_memory=max_memory)


def _asks_for_probability(query: Query) -> bool:
    return all(map(is_event, query.targets))


def _conjunction(events: Sequence[Expression]) -> Expression:
    return Operation("and", tuple(events)) if events[1:] else events[0]


class _Question:
    """One query on its way to the engine."""

    def __init__(self, model: Model, query: Query, settings: Settings, context: Context) -> None:
        self.model = model
        self.query = query
        self.settings = settings
        self.conditions = Conditions(model, query, context)
        self.terms = self.conditions.terms
        self.headings: dict[str, str] = {}
        """What the user called each node that stands for an expression."""

    def variables(self) -> list[Node]:
        """A different node for each target, and for each element of a target that is an array."""
        vocabulary = self.terms.vocabulary
        nodes: list[Node] = []
        taken: set[str] = set()
        for index, target in enumerate(self.query.targets):
            if not isinstance(target, Name):
                heading = self.query.headings[index] if self.query.headings else "value"
                nodes.append(self._computed(self.terms.value(target), heading))
                continue
            for node in map(vocabulary.node, vocabulary.expand(*target)):
                if node.name in taken and node.name in self.model.node:
                    copy = self._computed(Term((node.name,), np.arange(len(node.states), dtype=object)), node.name)
                    node = node._replace(name=copy.name)
                nodes.append(node)
                taken.add(node.name)
        return nodes

    def map_variables(self) -> list[Node]:
        """The targets, or else every unobserved variable."""
        observed = {*self.model.evidence, *self.conditions.evidence}
        unobserved = (self.model.node[name] for name in self.terms.vocabulary.visible if name not in observed)
        return self.variables() or list(unobserved)

    def in_model(self, variables: Sequence[Node]) -> list[str]:
        """The names of those that are not constants."""
        return [node.name for node in variables if node.name in self.model.node or node.name in self.headings]

    def distribution(self) -> Answer:
        variables = self.variables()
        # A variable with one state needs no axis in the engine, and there may be thousands in an array.
        names = self.in_model([node for node in variables if len(node.states) > 1])
        if math.prod(len(node.states) for node in variables) > MAX_JOINT_STATES:
            raise LimitError(
                f"the joint distribution of {len(names):,} variables has more states than the limit of "
                f"{MAX_JOINT_STATES:,}; ask for fewer, or for marginals(...) or MAP(...) of them"
            )
        [table], [errors], details, *_ = self._posteriors(names, jointly=True)
        return self._defined(variables, table, errors).with_details(**details)

    def marginals(self) -> Answer:
        vocabulary = self.terms.vocabulary
        variables = self.variables() or list(map(vocabulary.node, (*vocabulary.visible, *vocabulary.shown_constants)))
        names = self.in_model(variables)
        tables, errors, details, *_ = self._posteriors(names, jointly=False)
        found = dict(zip(names, zip(tables, errors, strict=True), strict=True))
        parts = [self._defined([node], *found.get(node.name, (np.ones(1), None))) for node in variables]
        return Marginals({part.variables[0].name: part for part in parts}, **details)

    def average(self, term: Term) -> Answer:
        """The expectation of a term, which for an event is its probability."""
        values, cells = term.distinct()
        if self.settings.method in SAMPLERS:
            names, cells = [self.terms.node_for(term).name], np.arange(len(values))
        else:
            names = list(term.scope)
        [table], [errors], details, squares, unseen = self._posteriors(names, jointly=True)
        shares = np.bincount(cells.ravel(), weights=table.ravel(), minlength=len(values))
        possible = [(value, share) for value, share in zip(values, shares.tolist(), strict=True) if share > 0]
        if any(value is UNDEFINED for value, _ in possible):
            raise _division_by_zero()
        try:
            mean = math.fsum(float(value) * share for value, share in possible) / math.fsum(shares)
        except (OverflowError, ValueError):
            raise BnkitError("the expectation is not a finite number") from None
        error = None
        if errors is not None and set(values) <= {0, 1}:
            error = float(errors.max())
        elif squares is not None:
            error = math.hypot(*((float(values[k]) - mean) * math.sqrt(squares[k]) for k in np.flatnonzero(squares)))
            furthest = max(abs(min(max(v, -1e308), 1e308) - mean) for v in values if v is not UNDEFINED)
            error = max(error, unseen * furthest)
        return Number(mean, standard_error=error, **details)

    def most_probable(self) -> Answer:
        if self.settings.method != Method.EXACT:
            raise UnsupportedError(f"MAP is computed exactly, and not by the method '{self.settings.method}'")
        variables = self.map_variables()
        names = self.in_model(variables)
        model, evidence, weights = self.conditions.ready(names)
        best = inference.most_probable(model, names, evidence, weights, **self.settings.limits)
        index = dict(zip(names, best.states, strict=True))
        chosen = [(self._shown(node), index.get(node.name, 0)) for node in variables]
        if any(node.states[state] is UNDEFINED for node, state in chosen):
            raise _division_by_zero()
        return Assignment(
            {node.name: node.states[state] for node, state in chosen},
            best.probability,
            labels={node.name: node.spellings[s] if node.spellings else spell(node.states[s]) for node, s in chosen},
            log_probability=best.log_probability,
            log_evidence=best.log_evidence,
        )

    def _posteriors(self, names: Sequence[str], *, jointly: bool) -> Tables:
        given, cycles = self.conditions.ready(names), self.conditions.context.cycles
        return posteriors(given, names, self.settings, cycles, jointly=jointly)

    def _computed(self, term: Term, heading: str) -> Node:
        node = self.terms.node_for(term)
        self.headings[node.name] = heading
        return node._replace(spellings=tuple(map(spell_typed, node.states)))

    def _shown(self, node: Node) -> Node:
        return node._replace(name=self.headings[node.name]) if node.name in self.headings else node

    def _defined(self, variables: Sequence[Node], table: Any, errors: Any) -> Distribution:
        """The distribution without the state that stands for a division by zero, which comes last."""
        shown = list(map(self._shown, variables))
        for index, node in enumerate(shown):
            if node.states[-1] is UNDEFINED:
                shape = (math.prod(len(other.states) for other in shown[:index]), len(node.states), -1)
                if table.reshape(shape)[:, -1].any():
                    raise _division_by_zero()
                shown[index] = node._replace(states=node.states[:-1], spellings=node.labels[:-1])
                table, errors = (None if part is None else part.reshape(shape)[:, :-1] for part in (table, errors))
        # NumPy allows few axes, so a longer tuple keeps its table flat.
        axes = [len(node.states) for node in shown] if len(shown) <= 32 else [-1]
        table, errors = (None if part is None else part.reshape(axes) for part in (table, errors))
        return Distribution.over(shown, table, standard_errors=errors)


def _division_by_zero() -> BnkitError:
    return BnkitError("the query divides by zero with positive probability; add a condition that rules it out")
