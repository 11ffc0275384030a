"""`mem`: a function that draws once for each argument in a run, and then remembers.

A network's builder follows all runs at once, and they may first make a call at different moments. So it has two ways:

- A function that uses no mutable state would do the same at any moment. Its body is evaluated once, for all runs.
  `shared_calls.py` keeps track of the runs that have made the call.
- Any other keeps a table in a frame, whose slots branches merge like variables. Its body runs in place, on the runs
  whose slot is still empty.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from bnkit.errors import UnsupportedError

from ..graph.cases import enumerate_cases
from ..graph.events import Stop
from ..graph.values import ABSENT, PLAIN, Choice, Primitive, Value, is_known, key_of, settle
from .builder import UNNAMED_MEMO, Builder
from .evaluator import Evaluator
from .frames import Frame
from .machine import Machine
from .shared_calls import PARTLY_DRAWN, Entry, evaluate_once, has_been_called, is_certain, note_call
from .state import State, Wrapper
from .tasks import Task

_MOST_LOOP_SLOTS = 8
"""Each slot multiplies the states of a loop's chain, so a loop that fills more is better unrolled."""
_WORK_PER_SLOT = 3_000
"""Unrolled, each iteration merges every slot. Charging for that leaves a table that keeps growing to the sampler."""


class Memoised(Wrapper):
    """The code of a memoised function. What it remembered where it was made holds in every query.

    What a query adds lasts for one run of the query, unless the function `outlives_queries`; the front end then makes
    each call on behalf of the outer model. One that `is_deterministic` is known to give all runs the same values.
    """

    def __init__(
        self,
        machine: Machine,
        function: Value,
        state: State,
        *,
        outlives_queries: bool = False,
        is_deterministic: bool = False,
    ) -> None:
        self.function = function
        self.primitive = Primitive(UNNAMED_MEMO, self, controls=True)
        self._state = state
        self._outlives_queries = outlives_queries
        self._is_deterministic = is_deterministic
        self._home = machine.memos[-1]
        self._slots = Frame({}, None, machine.journal)

    def __call__(self, machine: Evaluator, *arguments: Value) -> Task | Value:
        if not PLAIN.issuperset(map(type, arguments)) and not is_known(arguments):
            if _has_real(arguments):
                return self._of_continuous(machine, arguments)
            selector, cases = enumerate_cases(arguments)
            return machine.branch(selector, [partial(self, machine, *case) for case in cases])
        key, table = _key(arguments), self._slots
        for layer in (*reversed(machine.memos), self._home):
            if (entry := layer.get((self, key))) is not None:
                return entry.result() if entry.is_certain else self._recall(machine, entry, key, arguments)
            if self in layer:
                table = layer[self]
                break
        if table.variables.get(key) is not None or self.uses_state(machine, arguments):
            return self._in_place(machine, table, key, arguments)
        if isinstance(machine.handler, Builder):
            return self._first_call(machine, key, arguments)
        return self._in_one_run(machine, key, arguments)

    def _in_one_run(self, machine: Machine, key: Hashable, arguments: Sequence[Value]) -> Task:
        layer = machine.memos[-1]
        layer[self, key] = entry = Entry(None, (yield machine.apply(self.function, arguments)))
        return entry.value

    def uses_state(self, machine: Machine, arguments: tuple[Value, ...]) -> bool:
        """Whether the runs of a network cannot share one evaluation of this call."""
        if not (isinstance(machine.handler, Builder) and self._state.exists):
            return False
        functions = [self.function, *(argument for argument in arguments if type(argument) not in PLAIN)]
        return any(map(self._state.is_used_by, functions))

    def has_called(self, machine: Machine, arguments: tuple[Value, ...]) -> bool:
        """Whether the table has this call for every run on the current path."""
        return type(self._table(machine).variables.get(_key(arguments))) is tuple

    def remembered(self, machine: Machine) -> dict[Any, Entry] | None:
        """What it remembers now, unless that depends on chance. A layer of `machine.memos` that has these entries,
        and the function itself as a key, hides what it comes to remember elsewhere."""
        found: dict[Any, Entry] = {}
        for layer in (*reversed(machine.memos), self._home):
            found = {key: entry for key, entry in layer.items() if type(key) is tuple and key[0] is self} | found
            if self in layer:
                break
        # No run that has made a call which always fails is still going.
        found = {key: entry for key, entry in found.items() if entry.value is not ABSENT}
        for key, slot in () if self._is_deterministic else self._table(machine).variables.items():
            if not is_known(slot):
                return None
            if type(slot) is tuple:
                found[self, key] = Entry(None, slot[0])
        return found if all(entry.is_fixed for entry in found.values()) else None

    def _table(self, machine: Machine) -> Frame:
        """A slot holds None before its call, and `(value,)` after. A query that is solved apart has a new table."""
        return next((layer[self] for layer in reversed(machine.memos) if self in layer), self._slots)

    def _in_place(self, machine: Evaluator, table: Frame, key: Any, arguments: Sequence[Value]) -> Task:
        def recall_or_call(slot: Value) -> Task | Value:
            return slot[0] if type(slot) is tuple else machine.apply(self.function, arguments)

        slot = table.variables.get(key)
        if type(slot) is tuple:
            return slot[0]
        builder, slots = machine.handler, len(table.variables)
        if isinstance(builder, Builder) and machine.random_loops and slots > _MOST_LOOP_SLOTS:
            if not builder.is_query:
                raise UnsupportedError("a memoised function remembers too much inside a random loop or recursion")
            machine.budget.charge(_WORK_PER_SLOT * slots)
        value = yield (machine.by_cases(slot, recall_or_call) if type(slot) is Choice else recall_or_call(slot))
        machine.write(table, key, (value := settle(value),))
        return value

    def _first_call(
        self, machine: Evaluator, key: Hashable, arguments: Sequence[Value], earlier: Entry | None = None
    ) -> Task:
        """`earlier` is an evaluation of the same call that serves only the runs which have already made it."""
        builder = machine.handler
        assert isinstance(builder, Builder)
        entry, layer = Entry(builder, ignores_evidence=machine.ignores_evidence), machine.memos[-1]
        body = partial(machine.apply, self.function, arguments)
        if earlier is not None:
            body = partial(machine.branch, has_been_called(earlier, {}), (body, earlier.result))
            if earlier.builder is builder:
                entry.callers = earlier.callers and earlier.callers[:]
        queries = len(builder.queried)
        has_events = yield evaluate_once(machine, builder, entry, body)
        entry.is_fixed = not (has_events or earlier or entry.draws_of) and self._is_known(machine, entry.value)
        if not entry.is_fixed and not self._outlives_queries:
            entry.draws_of |= {self}
        if layer is not self._home and not builder.is_query and not entry.is_fixed:
            raise UnsupportedError("a memoised function draws inside a random loop or recursion")
        if len(builder.queried) > queries and not self._is_deterministic and not is_certain(machine, builder):
            memos = [part for part in self._state.reach(tuple(builder.queried[queries:])) if type(part) is Memoised]
            entry.recalls = {memo: _recalls(machine, memo) for memo in memos if not memo._is_deterministic}
        if builder.outer is None and not entry.is_fixed and entry.value is not ABSENT:
            self._name(machine, builder, entry, arguments)
        layer[self, key] = entry
        note_call(machine, builder, entry)
        return entry.result()

    def _name(self, machine: Evaluator, builder: Builder, entry: Entry, arguments: Sequence[Value]) -> None:
        if machine.model_frame and self.primitive.name != UNNAMED_MEMO:
            name = f"{self.primitive.name}({', '.join(map(machine.dialect.show, arguments))})"
            machine.model_frame.variables[name] = entry.value = builder.name(machine, name, entry.value, None)

    def _is_known(self, machine: Machine, value: Value) -> bool:
        """Unlike `is_known`, this sees the draws that a function has captured or is to remember."""
        return type(value) in PLAIN or all(
            part._home is not machine.memos[-1] if type(part) is Memoised else is_known(part)
            for part in self._state.reach(value)
        )

    def _recall(self, machine: Evaluator, entry: Entry, key: Hashable, arguments: Sequence[Value]) -> Task | Value:
        builder, current = entry.builder, machine.handler
        assert builder is not None
        if entry.ignores_evidence != machine.ignores_evidence and not self._is_deterministic:
            raise UnsupportedError("some runs first call a memoised function where evidence is ignored, and some not")
        if builder is current and not entry.recalls:
            note_call(machine, builder, entry)
            return entry.result()
        between = _builders_inside(machine, builder)
        crosses_query = between is None or any(each.is_query for each in between)
        is_outdated = any(_recalls(machine, memo) != count for memo, count in entry.recalls.items())
        if is_outdated or (crosses_query and not entry.is_fixed):
            if between is None or self._outlives_queries:
                raise UnsupportedError(PARTLY_DRAWN)
            return self._first_call(machine, key, arguments, entry)
        if entry.recalls and isinstance(current, Builder):
            current.queried += entry.recalls
        if builder is current:
            note_call(machine, builder, entry)
        elif not crosses_query:
            if entry.held:
                raise UnsupportedError(PARTLY_DRAWN)
            entry.callers = None
        return entry.result()

    def _of_continuous(self, machine: Machine, arguments: tuple[Value, ...]) -> Task:
        """Whether continuous arguments are equal cannot be told, but a function that only computes needs no memory."""
        builder, at = machine.handler, machine.at
        assert isinstance(builder, Builder)
        draws, events, shared = builder.draws, len(builder.events), builder.shared_call
        held = len(shared.held) if shared else 0
        if not self.uses_state(machine, arguments):
            value = yield machine.apply(self.function, arguments)
            only_fails = all(type(event) is Stop for event in builder.events[events:])
            if builder.draws == draws and only_fails and (not shared or len(shared.held) == held) and _has_real(value):
                return value
        machine.at = at
        raise UnsupportedError("a memoised function of a continuous value has no exact form unless it only computes")


def _key(arguments: tuple[Value, ...]) -> Any:
    """An undefined last argument is the same as none."""
    while arguments and arguments[-1] is None:
        arguments = arguments[:-1]
    return key_of(arguments)


def _has_real(value: Value) -> bool:
    from ..assembly.real_names import has_real

    return has_real(value)


def _builders(machine: Machine) -> Iterator[Builder]:
    """Those at work, from the innermost out."""
    builder = machine.handler if isinstance(machine.handler, Builder) else None
    while builder is not None:
        yield builder
        builder = builder.outer


def _builders_inside(machine: Machine, outer: Builder) -> list[Builder] | None:
    """None if `outer` is not at work: this is then a query that is solved apart from it."""
    builders = list(_builders(machine))
    return builders[: builders.index(outer)] if outer in builders else None


def _recalls(machine: Machine, memo: Memoised) -> int:
    return sum(builder.recalls[memo] for builder in _builders(machine))
