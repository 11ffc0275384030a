"""`cobserve(a, b)`: weight the run by the density of `a - b` at 0.

The equation is solved for one continuous draw. That draw is scored at the solution and then stands for it, also in
whatever was computed from it earlier. So a program that uses `cobserve` holds each draw in a cell that can be set.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NoReturn

import numpy as np

from bnkit.errors import UnsupportedError

from ..core.evaluation.dialect import NeedsWholeModel
from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.ancestry import ancestors, subject_of
from ..core.graph.events import Stop
from ..core.graph.reals import ContinuousDraw, Formula, Switch, bounds_of
from ..core.graph.values import NUMBERS, Choice, Node, Random, Real, Value, settle
from ..core.library import operators as core
from ..core.library.control import add_score
from ..core.library.scoring import observe_value
from .distributions import HOLDER
from .operators import ARITHMETIC, NEGATE, wrong_type

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = (ARITHMETIC[sign] for sign in "+-*/")
_INVERTIBLE = (np.add, np.subtract, np.multiply, np.divide, np.negative)


class Cells:
    def __init__(self) -> None:
        self.events_before: dict[ContinuousDraw, int] = {}

    def hold(self, machine: Machine, draw: Value) -> Value:
        if type(draw) is not ContinuousDraw or not machine.handler.follows_all_runs:
            return draw
        self.events_before[draw] = len(machine.trace.events)
        return _in_cell(draw)


def _in_cell(draw: ContinuousDraw) -> Switch:
    """A switch with one option, which solvers see through."""
    return Switch(Random((), np.array(0)), (draw,))


def _is_cell(value: Value) -> bool:
    return type(value) is Switch and len(value.options) == 1 and type(value.options[0]) is ContinuousDraw


def cobserve(machine: Machine, first: Value, second: Value) -> Task | Value:
    if not machine.handler.follows_all_runs:
        raise NeedsWholeModel("cobserve is not supported in a program that is sampled run by run")
    first, second = settle(first), settle(second)
    for value in first, second:
        if type(value) not in NUMBERS and not isinstance(value, Random | Real | Choice):
            wrong_type("cobserve takes numbers", value)
    if not (isinstance(first, Real) or isinstance(second, Real)):
        raise UnsupportedError("cobserve is for a value with a density; use observe for a discrete one")
    return _solve(machine, first, second)


def _refuse() -> NoReturn:
    raise UnsupportedError(
        "this cobserve is not supported: a continuous draw must enter it once, through +, -, * and / only"
    )


def _solve(machine: Machine, value: Value, target: Value) -> Task:
    """Make `value` equal `target`, one operation at a time."""
    at = machine.at
    while True:
        if not (isinstance(value, Real) or isinstance(target, Real)):
            return _point_masses(machine, value, target)
        path = [] if _is_cell(value) and value.options[0].path is machine.path else [machine.path.truth()]
        if not _has_free_draw(value, blocked := ancestors([target, *path])):
            value, target = target, value
            if not _has_free_draw(value, blocked := ancestors([target, machine.path.truth()])):
                _refuse()
        if _is_cell(value):
            return _set(machine, value, target)
        if type(value) is Switch:
            return machine.branch(value.selector, [partial(_solve, machine, each, target) for each in value.options])
        side = next(_free_sides(value, blocked))
        value, target = value.operands[side], (yield _undo(machine, value, side, target))
        machine.at = at


def _point_masses(machine: Machine, value: Value, target: Value) -> Task:
    """On these runs both sides are discrete. They have no density if they differ, and an infinite one if not."""
    same = yield machine.apply(core.EQUAL, [value, target])
    if True in machine.possible(same):
        raise UnsupportedError("this cobserve may meet a point mass, whose density is infinite")
    machine.observe(False)


def _has_free_draw(value: Value, blocked: set[Node]) -> bool:
    """Whether the value can be solved for a draw on which nothing in `blocked` depends."""
    if _is_cell(value):
        return value not in blocked
    if type(value) is Switch:
        wider = blocked | ancestors([value.selector])
        return any(_has_free_draw(option, wider) for option in value.options)
    return type(value) is Formula and next(_free_sides(value, blocked), None) is not None


def _free_sides(formula: Formula, blocked: set[Node]) -> Iterator[int]:
    """The last operand comes first, since noise is usually written last."""
    function, operands = formula.operation, formula.operands
    if function not in _INVERTIBLE or formula in blocked:
        return
    for side in reversed(range(len(operands))):
        others = operands[:side] + operands[side + 1 :]
        loses_draw = function in (np.multiply, np.divide) and _may_be_zero(others[0])
        if not loses_draw and _has_free_draw(operands[side], blocked | ancestors(others)):
            yield side


def _may_be_zero(value: Value) -> bool:
    if isinstance(value, Real):
        low, high = bounds_of(value)
        return low <= 0 <= high and not value.diffuse
    return bool((value.table == 0).any()) if type(value) is Random else value == 0


def _undo(machine: Machine, formula: Formula, side: int, target: Value) -> Task:
    """What one operand must be for the formula to equal the target. A change of scale goes into the weight."""
    function = formula.operation
    if function is np.negative:
        return machine.apply(NEGATE, [target])
    other = formula.operands[1 - side]
    if function is np.add:
        return machine.apply(_SUBTRACT, [target, other])
    if function is np.subtract:
        return machine.apply(_SUBTRACT, [other, target]) if side else machine.apply(_ADD, [target, other])
    if function is np.multiply:
        yield _stretch(machine, other, -1)
        return machine.apply(_DIVIDE, [target, other])
    yield _stretch(machine, other, 1)
    if not side:
        return machine.apply(_MULTIPLY, [target, other])
    if _may_be_zero(target):
        _refuse()
    yield _stretch(machine, target, -2)
    return machine.apply(_DIVIDE, [other, target])


def _stretch(machine: Machine, factor: Value, power: int) -> Task:
    logarithm = yield machine.apply(core.LOG, [(yield machine.apply(core.ABS, [factor]))])
    return add_score(machine, (yield machine.apply(core.MULTIPLY, [power, logarithm])))


def _set(machine: Machine, cell: Switch, solution: Value) -> Task:
    [draw] = cell.options
    assert type(draw) is ContinuousDraw
    if draw.path.level < machine.path.level:
        raise UnsupportedError("cobserve of a value that is drawn outside the inner model is not supported")
    # A run that has stopped never meets the cobserve, so for that run the draw would have to stay as it was.
    since = machine.trace.events[machine.dialect.builtins[HOLDER].events_before[draw] :]
    last_stop = max((number for number, event in enumerate(since) if type(event) is Stop), default=-1)
    if cell in ancestors(map(subject_of, since[: last_stop + 1])):
        raise UnsupportedError("cobserve of a value on which an earlier error may depend is not supported")
    yield observe_value(machine, draw.distribution, solution)
    if draw.path is machine.path or (here := machine.path.truth()) is True:
        cell.operands = (cell.selector, solution)
    else:
        cell.operands = (here, _in_cell(draw), solution)
    cell.diffuse = False
