"""A query as values and events of a trace, for models whose tables cannot answer it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bnkit.errors import BnkitError
from bnkit.model import Model, Node
from bnkit.model.matching import spell_typed
from bnkit.queries.conditions import Conditions, conjuncts
from bnkit.queries.names import Vocabulary
from bnkit.queries.syntax import Expression, Literal, Name, Operation, Query, names_in

from ..assembly.networks import Presentation, assemble, variable_of
from ..assembly.real_names import name_trace
from ..evaluation.builder import Builder
from ..evaluation.dialect import Dialect
from ..evaluation.machine import Machine
from ..evaluation.tasks import finish
from ..graph.events import Cause, Event, Observation, Score, Stop, is_zero
from ..graph.merging import select
from ..graph.reals import Continuous, Formula, Reading, Switch, is_diffuse
from ..graph.tables import as_array, make
from ..graph.trace import Trace
from ..graph.values import Random, Real, RunEnded, Value, Variable, settle
from ..library import operators
from ..library.scoring import LogMass

_OPERATORS = {
    "+": operators.ADD,
    "*": operators.MULTIPLY,
    "/": operators.DIVIDE,
    "%": operators.MODULO,
    "min": operators.MINIMUM,
    "max": operators.MAXIMUM,
    "negate": operators.NEGATE,
    "abs": operators.ABS,
    "<": operators.LESS,
    "<=": operators.AT_MOST,
    ">": operators.GREATER,
    ">=": operators.AT_LEAST,
}
DIVISION_BY_ZERO = "the query divides by zero with positive probability; add a condition that rules it out"


class Target(NamedTuple):
    """`value` is continuous, or else an index among the states of `node`."""

    node: Node
    value: Value


class Question:
    """`conditions` are the events that the query adds. `faults` then gathers those of the targets' arithmetic.

    With `readings`, a condition that gives a continuous draw one value becomes a `Reading`.
    """

    def __init__(self, trace: Trace, query: Query, *, readings: bool = False) -> None:
        self.query = query
        self._readings = readings
        self._read: set[Continuous] = set()
        self._machine = Machine(Dialect({}, operators.NON_ZERO, trace.show), Builder(trace.depth))
        skeleton = self._skeleton(trace)
        self.vocabulary = Vocabulary.of(skeleton)
        given = list(conjuncts(query.given))
        for likelihood in query.likelihoods:
            if self._is_continuous(likelihood.name):
                raise BnkitError(f"'{likelihood.name.text}' is continuous, and has no states", likelihood.name.position)
        discrete = tuple([condition for condition in given if not self._is_continuous(condition)])
        conditions = Conditions(skeleton, query._replace(given=discrete))
        self._terms = conditions.terms
        self.conditions: list[Event] = [
            *[Observation(self._over([name], np.arange(len(skeleton.node[name].states)) == state), -1)
              for name, state in conditions.evidence.items()],
            *[Score(self._over(weight.scope, weight.log_table), -1) for weight in conditions.weights],
            *[self._event(condition) for condition in given if condition not in discrete],
        ]  # fmt: skip

    def _event(self, condition: Expression) -> Event:
        match condition:
            case Operation("=", (Name() as name, Literal() as literal) | (Literal() as literal, Name() as name)):
                if is_diffuse(value := self.number(name)):
                    return self._reading(name, value, self.number(literal))
        return Observation(self.truth(condition), -1)

    def _reading(self, name: Name, value: Real, number: float) -> Score:
        draws: list[Continuous] = []
        log_density = _log_density(value, number, (), draws) if self._readings else None
        if log_density is None or not self._read.isdisjoint(draws):
            message = f"'{name.text}' is continuous, so each single value has probability 0; give it a range instead"
            raise BnkitError(message, name.position)
        self._read.update(draws)
        self.notes.append(f"'{name.text}' is continuous, so its value is taken as a reading: the evidence is a density")
        return Score(Formula(Reading(draws, number), (log_density,), self._machine.path, -1), -1, bounded=False)

    @property
    def notes(self) -> list[str]:
        return self._terms.notes

    @property
    def faults(self) -> list[Stop]:
        return self._machine.handler.events  # type: ignore[attr-defined]

    def _skeleton(self, trace: Trace) -> Model:
        """A model with the trace's names and states and no arcs, against which the query's words are matched."""
        naming, reals = name_trace(trace, lambda real: Variable(np.array([0.0, 1.0]), (), None).random())
        self._values: dict[str, Value] = {}
        roots = {}
        for variable, name in naming.names.items():
            self._values[name] = reals.get(variable) or reals.get((*variable.parents, variable)[0]) or variable
            roots[Variable(variable.values, (), np.full(variable.size, 1 / variable.size))] = name
        model = assemble([], roots, Presentation(roots, trace.source, trace.show)).model
        return model.replace(constants=naming.constants, result=naming.result)

    def _is_continuous(self, expression: Expression) -> bool:
        names = [name for typed in names_in(expression) for name in self.vocabulary.expand(*typed)]
        return any(isinstance(self._values.get(name), Real) for name in names)

    def _over(self, names: Sequence[str], table: np.ndarray) -> Value:
        """A table over nodes of the skeleton, and those that the query's terms have added to it."""
        if any(name not in self._values for name in names):
            for node in self._terms.extended_model().node.values():
                if node.name not in self._values:
                    parents = tuple([self._values[parent] for parent in node.parents])
                    self._values[node.name] = Variable(np.arange(len(node.states)), parents, node.table)
        return make(tuple([self._values[name] for name in names]), table)

    def _defined(self, term: Any) -> Value:
        atoms = term.values.ravel().tolist()
        if None in atoms:
            which = np.array([atom is None for atom in atoms], dtype=np.int64).reshape(term.values.shape)
            self._machine.record(Stop(Cause.ERROR, self._over(term.scope, which), [DIVISION_BY_ZERO], -1))
        return self._over(
            term.scope, as_array([False if atom is None else atom for atom in atoms]).reshape(term.values.shape)
        )

    def number(self, expression: Expression) -> Value:
        value = self._evaluate(expression) if self._is_continuous(expression) else None
        if isinstance(value, Real):
            return value
        value = settle(self._defined(self._terms.number(expression)) if value is None else value)
        return Random(value.scope, value.table.astype(float)) if type(value) is Random else float(value)

    def truth(self, expression: Expression) -> Value:
        if not self._is_continuous(expression):
            return self._defined(self._terms.truth(expression))
        value = self._evaluate(expression)
        if type(value) is not bool and (type(value) is not Random or value.table.dtype.kind != "b"):
            raise BnkitError(
                "this value is continuous, not true or false; compare it with a number", expression.position
            )
        return value

    def _evaluate(self, expression: Expression) -> Value:
        """For an expression that reads a continuous value."""
        if isinstance(expression, Name):
            return self._values[self.vocabulary.node(*expression).name]
        assert isinstance(expression, Operation)
        symbol, operands, position = expression
        if symbol == "not":
            return is_zero(self.truth(operands[0]))
        if symbol in ("and", "or"):
            return reduce(_both if symbol == "and" else _either, map(self.truth, operands))
        first, *others = map(self.number, operands)
        try:
            if symbol in _OPERATORS and not others:
                return self._apply(_OPERATORS[symbol], first)
            if symbol in _OPERATORS:
                return reduce(lambda left, right: self._apply(_OPERATORS[symbol], left, right), others, first)
        except RunEnded:
            raise BnkitError(DIVISION_BY_ZERO, position) from None
        equal = reduce(_either, [self._apply(operators.SAME_ATOM, first, other) for other in others])
        return is_zero(equal) if symbol == "!=" else equal

    def _apply(self, operation: Value, *operands: Value) -> Value:
        return finish(self._machine.apply(operation, operands))

    def targets(self) -> list[Target]:
        """One for each target and each element of an array; if there is none, every variable."""
        vocabulary, query = self.vocabulary, self.query
        found: list[Target] = []
        for index, target in enumerate(query.targets):
            if isinstance(target, Name):
                found += map(self._named, vocabulary.expand(*target))
                continue
            heading = query.headings[index] if query.headings else "value"
            value = self._evaluate(target) if self._is_continuous(target) else self._defined(self._terms.value(target))
            if isinstance(value, Real):
                found.append(Target(Node(heading, (), (), np.ones(0)), value))
                continue
            variable = variable_of(value)
            states = tuple(variable.values.tolist())
            node = Node(heading, states, (), np.ones(0), spellings=tuple(map(spell_typed, states)))
            found.append(Target(node, Random((variable,), np.arange(variable.size))))
        return found or list(map(self._named, (*vocabulary.visible, *vocabulary.shown_constants)))

    def _named(self, name: str) -> Target:
        value = self._values.get(name, 0)
        index = Random((value,), np.arange(value.size)) if type(value) is Variable else value
        return Target(self.vocabulary.node(name), index)


def _log_density(value: Any, number: float, arms: tuple[Any, ...], draws: list[Continuous]) -> Real | None:
    """For a draw, or a choice among draws that are each made in their own arm. They are added to `draws`."""
    if type(value) is Switch:
        cases = [(*arms, (value.selector, index)) if value.options[1:] else arms for index in range(len(value.options))]
        parts = [_log_density(option, number, own, draws) for option, own in zip(value.options, cases, strict=True)]
        return None if None in parts else Switch(value.selector, tuple(parts))
    if type(value) is not Continuous:
        return None
    path: Any = value.path
    for selector, index in reversed(arms):
        if path.selector is not selector or path.index != index:
            return None
        path = path.parent
    draws.append(value)
    family, parameters = value.distribution.family, value.distribution.parameters
    return Formula(LogMass(family), (number, *parameters), value.path, -1) if path.parent is None else None


def _both(first: Value, second: Value) -> Value:
    return select(first, (False, second))


def _either(first: Value, second: Value) -> Value:
    return select(first, (second, True))
