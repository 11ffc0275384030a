"""Expressions as small tables over a model's nodes. One that would grow wide becomes a chain of auxiliary nodes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..errors import BnkitError, LimitError, listing, suggest
from ..model import IntArray, Model, Node
from ..model.matching import find_state, match_states, number_of, spell_typed, truth_of
from .names import Vocabulary
from .syntax import Expression, Literal, Name, Operation

_SMALL_TABLE = 64
_MOST_BITS = 4000
MAX_CELLS = 20_000_000
"""The most values that the expressions of one query may compute."""

UNDEFINED = None
"""The value of a division by zero. It is an error only if it has positive probability."""


class Term(NamedTuple):
    scope: tuple[str, ...]
    values: np.ndarray
    """Python objects, with an axis for each node in `scope`."""

    def distinct(self) -> tuple[tuple[Any, ...], IntArray]:
        """The different values in ascending order, and the index of each cell's among them."""
        cells = self.values.ravel().tolist()
        values = sorted(set(cells), key=lambda value: (value is UNDEFINED, isinstance(value, str), value or 0))
        index = {value: number for number, value in enumerate(values)}
        return tuple(values), np.array([index[cell] for cell in cells]).reshape(self.values.shape)

    @property
    def may_be_undefined(self) -> bool:
        return UNDEFINED in self.values.ravel().tolist()


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: UNDEFINED if UNDEFINED in values else function(*values)


def _same(left: Any, right: Any) -> bool:
    if type(left) is type(right) or number_of(left) is None:
        return bool(left == right)
    return number_of(left) == number_of(right)


def _bounded(number: Any) -> Any:
    if not isinstance(number, float) and (number.numerator * number.denominator).bit_length() > _MOST_BITS:
        raise LimitError("the query's arithmetic makes a number with too many digits")
    return number


def _quotient(left: Any, right: Any) -> Any:
    if not right:
        return UNDEFINED
    is_infinite = isinstance(left, float) or isinstance(right, float)
    return left / right if is_infinite else _bounded(number_of(Fraction(left, right)))


_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "*": lambda left, right: _bounded(left * right),
    "/": _quotient,
    "%": lambda left, right: left % right if right else UNDEFINED,
    "min": min,
    "max": max,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "negate": operator.neg,
    "abs": abs,
}
# One side settles a connective even where the other is undefined, so `y != 0 and x / y > 1` is never an error.
_CONNECTIVES: dict[str, Callable[..., Any]] = {
    "not": _strict(operator.not_),
    "and": lambda left, right: False if left is False or right is False else left and right,
    "or": lambda left, right: True if left or right else UNDEFINED if UNDEFINED in (left, right) else False,
}


class TermBuilder:
    """Turns the expressions of one query into terms, and keeps the nodes that they need.

    `original` has the names before any intervention: a state that it has is not a typing mistake.
    A model that `is_sketch` lacks some values that its variables do take.
    """

    def __init__(self, model: Model, original: Vocabulary | None = None, *, is_sketch: bool = False) -> None:
        self.vocabulary = Vocabulary.of(model)
        self.notes: list[str] = []
        self._model = model
        self._original = original or self.vocabulary
        self._is_sketch = is_sketch
        self._added: dict[str, Node] = {}
        self._cells = 0

    def extended_model(self) -> Model:
        """The model with the nodes made so far."""
        if any(name not in self._model.node for name in self._added):
            self._model = self._model.replace(nodes={**self._model.node, **self._added}.values())
        return self._model

    def node_for(self, term: Term) -> Node:
        """A new node whose state is the term's value."""
        name = f"query {len(self._added) + 1}"
        while name in self._model.node:
            name += "'"
        values, table = term.distinct()
        self._added[name] = Node(name, values, term.scope, table, auxiliary=True)
        return self._added[name]

    def value(self, expression: Expression) -> Term:
        if isinstance(expression, Name):
            node = self.vocabulary.node(*expression)
            return self._over(node, node.states)
        if isinstance(expression, Literal):
            if expression.bare:
                self.vocabulary.resolve(str(expression.value), expression.position)
            return _constant(expression.value)
        symbol, operands, _ = expression
        if symbol in _CONNECTIVES:
            return self._apply(_CONNECTIVES[symbol], map(self.truth, operands))
        if symbol in _ON_NUMBERS:
            return self._apply(_strict(_ON_NUMBERS[symbol]), map(self.number, operands))
        equal = self._membership(operands[0], operands[1:])
        return self._apply(_CONNECTIVES["not"], [equal]) if symbol == "!=" else equal

    def number(self, expression: Expression) -> Term:
        return self._converted(expression, number_of, "a number", "use =, != or in")

    def truth(self, expression: Expression) -> Term:
        return self._converted(expression, truth_of, "true or false", "compare it with a state")

    def _converted(self, expression: Expression, convert: Callable[[Any], Any], kind: str, advice: str) -> Term:
        if isinstance(expression, Literal) and convert(expression.value) is None:
            text = spell_typed(expression.value)
            hint = f" or a variable{suggest(text, self.vocabulary.visible)}" if expression.bare else ""
            raise BnkitError(f"'{text}' is not {kind}{hint}", expression.position)
        term = self.value(expression)
        converted = self._apply(_strict(convert), [term])
        if converted.values.ravel().tolist().count(None) == term.values.ravel().tolist().count(UNDEFINED):
            return converted
        if isinstance(expression, Name):
            node = self.vocabulary.node(*expression)
            message = f"'{node.name}' is not {kind}: its states are {listing(node.labels)}; {advice}"
            raise BnkitError(message, expression.position)
        raise BnkitError(f"this value is not {kind}; {advice}", expression.position)

    def _membership(self, subject: Expression, members: Sequence[Expression]) -> Term:
        if isinstance(subject, Literal) and len(members) == 1:
            subject, members = members[0], [subject]
        tests = []
        if isinstance(subject, Name):
            node = self.vocabulary.node(*subject)
            if chosen := {self._state(node, member) for member in members if isinstance(member, Literal)}:
                tests.append(self._over(node, [index in chosen for index in range(len(node.states))]))
            members = [member for member in members if not isinstance(member, Literal)]
        if members:
            read = self.number if isinstance(subject, Operation) else self.value
            left = read(subject)
            tests += [self._apply(_strict(_same), [left, read(member)]) for member in members]
        return self._apply(_CONNECTIVES["or"], tests) if tests[1:] else tests[0]

    def _state(self, node: Node, literal: Literal) -> int | None:
        """The index of a state, or None for a value that is no mistake although the node never takes it."""
        if not match_states(literal.value, node.states, node.labels):
            known = self._original
            before = known.node(node.name) if known.knows(node.name) else node
            if match_states(literal.value, before.states, before.labels):
                return None
            if known.of_program and _could_take(before, literal.value):
                if not self._is_sketch:
                    self.notes.append(f"'{node.name}' never takes the value {spell_typed(literal.value)}")
                return None
        return find_state(node, literal.value, literal.position)

    def _over(self, node: Node, values: Sequence[Any]) -> Term:
        if node.name not in self._model.node and node.name not in self._added:
            return _constant(values[0])
        return Term((node.name,), np.fromiter(values, dtype=object, count=len(values)))

    def _apply(self, function: Callable[..., Any], operands: Iterable[Term]) -> Term:
        """A function of one term, or of two and then of that result and each further term."""
        first, *rest = operands
        if not rest:
            return Term(first.scope, _cells(map(function, first.values.ravel().tolist()), first.values.shape))
        return reduce(lambda left, right: self._combine(function, left, right), rest, first)

    def _combine(self, function: Callable[..., Any], left: Term, right: Term) -> Term:
        sizes = _sizes(left, right)
        # Terms over the same few nodes combine in place, so that x - x is 0 and needs no node.
        if math.prod(sizes.values()) > max(_SMALL_TABLE, left.values.size, right.values.size) or len(sizes) > 8:
            left, right = self._narrowed(left), self._narrowed(right)
            sizes = _sizes(left, right)
        self._cells += math.prod(sizes.values())
        if self._cells > MAX_CELLS:
            raise LimitError(f"the query's arithmetic has more combinations than the limit of {MAX_CELLS:,}")
        shape = tuple(sizes.values())
        columns = (np.broadcast_to(_aligned(term, tuple(sizes)), shape).ravel().tolist() for term in (left, right))
        return Term(tuple(sizes), _cells(map(function, *columns), shape))

    def _narrowed(self, term: Term) -> Term:
        if len(term.scope) <= 1:
            return term
        node = self.node_for(term)
        return self._over(node, node.states)


def _could_take(node: Node, value: Any) -> bool:
    """Whether a value has the type of a program's variable, whose states are only the values that it reaches."""
    if len(node.states) == 1 and isinstance(node.states[0], bool):
        return truth_of(value) is not None
    is_numeric = all(isinstance(state, int | float | Fraction) for state in node.states)
    return is_numeric and not isinstance(value, str | tuple) and set(node.states) != {0, 1}


def _cells(values: Iterable[Any], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=math.prod(shape)).reshape(shape)


def _constant(value: Any) -> Term:
    return Term((), _cells([value], ()))


def _sizes(*terms: Term) -> dict[str, int]:
    return {name: size for term in terms for name, size in zip(term.scope, term.values.shape, strict=True)}


def _aligned(term: Term, scope: tuple[str, ...]) -> np.ndarray:
    sizes = _sizes(term)
    order = [term.scope.index(name) for name in scope if name in sizes]
    return term.values.transpose(order).reshape([sizes.get(name, 1) for name in scope])
