"""`do(x = v)` on a program: the final assignment to `x` is replaced, and the program is compiled again.

A first evaluation finds which assignments are final. One that is final on some runs and overwritten on others is
replaced too, unless it is read before that, in which case the request has no single meaning.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bnkit.errors import BnkitError
from bnkit.model import State

from .dialect import Dialect, Handler
from .evaluation.builder import Builder
from .evaluation.evaluator import Evaluator
from .evaluation.frames import Frame
from .evaluation.tasks import Task
from .symbolic.cases import enumerate_cases
from .symbolic.structures import ELEMENT, WITH_ELEMENT
from .symbolic.values import Value, is_known
from .syntax import Assign, Var
from .trace import FIRST_DEPTH, Job

_UNASSIGNED, _BY_CHANCE = 0, -1
"""Assignments are numbered from 1. Those in a random loop or at a random index cannot be told apart."""


def intervene(job: Job, interventions: Sequence[tuple[str, State]]) -> Job:
    targets = {name: _Target(name, job.dialect.from_state(value)) for name, value in interventions}
    survey = _Intervening(job.dialect, Builder(FIRST_DEPTH), targets, {})
    job.evaluate(survey)
    finals = {}
    for name, target in targets.items():
        finals[name] = survey.last_assignments(name)
        if not target.positions:
            raise BnkitError(f"do({name}) needs a variable that the program assigns, and '{name}' is not one")
        unclear = finals[name] & (target.used_and_overwritten | {_BY_CHANCE})
        if unclear:
            first = min(unclear)
            why = "is in a random loop or has a random index" if first == _BY_CHANCE else "is final on some runs only"
            position = job.source.at(target.positions.get(first, 0))
            raise BnkitError(
                f"do({name}) is ambiguous: this assignment {why}; give the value a name of its own", position
            )
    return job._replace(make_machine=partial(_Intervening, targets=targets, finals=finals))


class _Target:
    def __init__(self, name: str, value: Value) -> None:
        self.value = value
        self.variable, *indices = name.replace("]", "").split("[") if _is_element(name) else [name]
        self.indices = list(map(int, indices))
        self.positions: dict[int, int] = {}
        self.read: set[int] = set()
        self.used_and_overwritten: set[int] = set()


def _is_element(name: str) -> bool:
    head, bracket, rest = name.partition("[")
    return bool(head and bracket) and rest.replace("][", "").removesuffix("]").isdigit()


class _Intervening(Evaluator):
    """Keeps the number of each target's latest assignment in a hidden variable, which branches merge like any other."""

    def __init__(
        self, dialect: Dialect, handler: Handler, targets: Mapping[str, _Target], finals: Mapping[str, set[int]]
    ) -> None:
        super().__init__(dialect, handler)
        self._targets, self._finals = targets, finals
        self._latest = Frame(dict.fromkeys(targets, _UNASSIGNED), None)
        self._counts = dict.fromkeys(targets, 0)

    def write(self, frame: Frame, name: str, value: Value) -> None:
        if frame is self._latest and self.path.parent is None:
            frame.born = self.journal  # So that the numbers outlast the evaluation.
        super().write(frame, name, value)

    def last_assignments(self, name: str) -> set[int]:
        index, numbers = enumerate_cases(self._latest.variables[name])
        return {numbers[case] for case in self.possible(index)}

    def _watched(self, name: str, holder: Frame | None) -> Iterator[tuple[str, _Target]]:
        if holder is self.model_frame:
            if whole := self._targets.get(name):  # In backquotes, `x[0]` is a variable and not an element.
                whole.variable, whole.indices = name, []
            yield from ((key, target) for key, target in self._targets.items() if target.variable == name)

    def _variable(self, expr: Var, frame: Frame, depth: int) -> Value:
        for name, target in self._watched(expr.name, frame.holder_of(expr.name)):
            target.read |= self.last_assignments(name)
        return super()._variable(expr, frame, depth)

    def _assign(self, expr: Assign, frame: Frame, depth: int) -> Task | None:
        watched = list(self._watched(expr.name, self.destination(expr, frame)))
        return self._assign_target(expr, frame, watched) if watched else super()._assign(expr, frame, depth)

    def _assign_target(self, expr: Assign, frame: Frame, watched: list[tuple[str, _Target]]) -> Task:
        indices = []
        for index in expr.indices:
            indices.append((yield self.evaluate(index, frame)))
        numbers = {}
        for name, target in watched:
            if not is_known(tuple(indices)) or self.random_loops:
                numbers[name] = _BY_CHANCE
            elif indices == target.indices[: len(indices)]:
                numbers[name] = self._counts[name] = self._counts[name] + 1
        replaced = [self._targets[name] for name, number in numbers.items() if number in self._finals.get(name, ())]
        whole = [target for target in replaced if target.indices == indices]
        value = whole[0].value if whole else (yield self.evaluate(expr.value, frame))
        for target in replaced:
            value = yield self._with_part(value, target.indices[len(indices) :], target.value)
        for name, number in numbers.items():
            self._targets[name].positions[number] = expr.at
            self._targets[name].used_and_overwritten |= self.last_assignments(name) & self._targets[name].read
            self.write(self._latest, name, number)
        holder = self.destination(expr, frame)
        value = yield self._with_part(holder.variables.get(expr.name), indices, value)
        self.write(holder, expr.name, value)

    def _with_part(self, container: Value, indices: Sequence[Value], value: Value) -> Task:
        if not indices:
            return value
        part = yield self._with_part((yield self.apply(ELEMENT, [container, indices[0]])), indices[1:], value)
        return self.apply(WITH_ELEMENT, [container, indices[0], part])
