"""What evaluation does at a call, a random branch and an assignment. `evaluator.py` walks the syntax."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NoReturn

from bnkit.errors import LimitError

from .. import limits
from ..effort import Budget
from ..graph.cases import split
from ..graph.distribution import Distribution
from ..graph.events import Cause, Event, Observation, Stop
from ..graph.merging import select
from ..graph.paths import Path
from ..graph.tables import NEAR_ONE
from ..graph.values import (
    ABSENT,
    PLAIN,
    Choice,
    Closure,
    Draw,
    Fault,
    Primitive,
    Random,
    RunEnded,
    Value,
    is_known,
    settle,
)
from .complements import LARGE, SOURCES, Complements
from .dialect import Dialect, Handler
from .frames import UNBOUND, Frame, Journal, Slot, undo
from .jumps import NO_JUMP, Jump
from .lifting import MISUSE, describe_misuse, lift
from .tasks import Task

if TYPE_CHECKING:
    from .reads import Reads

_BELOW_ONE, _ABOVE_ONE = 1 - NEAR_ONE, 1 + NEAR_ONE
_RANDOM_AT_TOP = frozenset({Random, Draw, Choice})


class Machine:
    """The state of one evaluation. Methods that return `Task | Value` are meant to be yielded or passed to `finish`."""

    def __init__(self, dialect: Dialect, handler: Handler) -> None:
        self.dialect = dialect
        self.handler = handler
        self.budget = Budget()
        self.reads: Reads | None = None
        """Present while the evaluation keeps an arc from all that the program reads."""
        self.model_frame: Frame | None = None
        """The scope whose variables the network is named after."""
        self.originals: dict[int, tuple[Value, Value]] = {}
        """By identity, each structure whose parts were given nodes of their own, with the one that it stands for."""
        self.path = Path(None)
        self.journal: Journal | None = None
        self.complements = Complements()
        self.at = 0
        """The offset of the user's code that is running, for errors and for the lines of nodes."""
        self.steps_left = limits.STEPS
        self.ignores_evidence = False
        """Whether the query in progress asks for its prior. A front end that has such queries looks at this."""
        self.memos: list[dict[Any, Any]] = [{}]
        """What memoised functions remember, for each model in progress from the outermost in."""

    def call(self, closure: Closure, arguments: Sequence[Value], *, as_model: bool = False) -> Task | Value:
        raise NotImplementedError

    def apply(self, function: Value, arguments: Sequence[Value]) -> Task | Value:
        kind = type(function)
        if kind is Closure:
            return self.call(function, arguments)
        if kind is not Primitive:
            if kind in _RANDOM_AT_TOP:
                return self.by_cases(function, lambda known: self.apply(known, arguments))
            self.fail(f"{self.describe(function)} is not a function")
        if not PLAIN.issuperset(map(type, arguments)):
            if function.pointwise:
                arguments = [settle(argument) for argument in arguments]
                kinds = list(map(type, arguments))
                if Choice in kinds:
                    return self.apply_by_cases(function, arguments, kinds.index(Choice))
                if Random in kinds or not all(map(is_known, arguments)):
                    result = lift(self, function, arguments)
                    if self.complements.known or function.real in SOURCES:
                        return self.complements.refined(function, arguments, result)
                    return result
            for position in function.inspects:
                if position < len(arguments) and type(arguments[position]) in _RANDOM_AT_TOP:
                    return self.apply_by_cases(function, arguments, position)
        try:
            result = function.function(self, *arguments) if function.controls else function.function(*arguments)
        except (Fault, *MISUSE) as error:
            self.fail(describe_misuse(self, function, arguments, error))
        # Most results leave at once: only one that is near 0, near 1 or a large float can bear on a complement.
        if type(result) is int:
            if result > 1:
                return result
        elif type(result) is not float:
            return self._reporting_faults(result) if type(result) is GeneratorType else result
        elif result < LARGE if result > _ABOVE_ONE else NEAR_ONE < result < _BELOW_ONE:
            return result
        if (result > _BELOW_ONE and function.real in SOURCES) or self.complements.known:
            return self.complements.refined(function, arguments, result)
        return result

    def _reporting_faults(self, task: Task) -> Task:
        at = self.at
        try:
            return (yield task)
        except Fault as fault:
            self.at = at
            self.fail(str(fault))

    def apply_by_cases(self, function: Value, arguments: Sequence[Value], position: int) -> Task | Value:
        before, after = arguments[:position], arguments[position + 1 :]
        return self.by_cases(arguments[position], lambda known: self.apply(function, [*before, known, *after]))

    def by_cases(self, value: Value, action: Callable[[Value], Task | Value]) -> Task | Value:
        """Do something for each atom or shape that a value can have, and merge the results."""
        selector, cases = split(value)
        arms = [partial(action, case) for case in cases]
        if self.reads is not None and type(selector) is not Random and type(value := settle(value)) is Random:
            return self._only_case(self.reads, value, arms[selector])
        return self.branch(selector, arms)

    def _only_case(self, reads: Reads, value: Random, arm: Callable[[], Task | Value]) -> Task:
        return reads.merged(self, (yield arm()), value)

    def truth(self, value: Value) -> Task | Value:
        """True, False or a `Random` of truths."""
        if type(value) is bool:
            return value
        if type(value := settle(value)) is Random and value.table.dtype.kind == "b":
            return value
        return self.apply(self.dialect.truth, [value])

    def possible(self, selector: Value) -> Sequence[int]:
        """The values that an index or a truth can have on the current path."""
        if type(selector) is not Random:
            return (selector,)
        if not (indices := self.path.indices(selector)):
            raise RunEnded
        return indices

    def branch(self, selector: Value, arms: Sequence[Callable[[], Task | Value]]) -> Task | Value:
        """Run the arm that an index or a truth selects. If that is random, run all that can be and merge them."""
        live = self.possible(selector)
        return arms[live[0]]() if len(live) == 1 else self.fork(selector, live, arms)

    def fork(self, selector: Random, live: Sequence[int], arms: Sequence[Callable[[], Task | Value]]) -> Task:
        outer_path, outer_journal, at = self.path, self.journal, self.at
        self.budget.charge(15 * len(live))
        paths: list[Path | None] = [None] * len(arms)
        values = [ABSENT] * len(arms)
        written: dict[int, dict[Slot, Value]] = {}
        # The last arm of a truth is `then`, which comes first in the text.
        for index in reversed(live) if selector.table.dtype.kind == "b" else live:
            self.path = paths[index] = Path(outer_path, selector, index)
            journal: Journal = {}
            self.journal, self.at = journal, at
            try:
                value = arms[index]()
                values[index] = (yield value) if type(value) is GeneratorType else value
            except RunEnded:
                pass
            finally:
                self.path, self.journal = outer_path, outer_journal
                changes = undo(journal) if journal else {}
            if values[index] is not ABSENT:
                written[index] = changes
        if not written:
            raise RunEnded
        self.at = at
        if any(written.values()):
            self._merge_variables(selector, written, paths)
        if (reads := self.reads) is not None and reads.stand_ins.names:
            reads.stand_ins.merge(outer_path, paths, written)
        if Jump in map(type, values):
            values = [value if value is ABSENT or type(value) is Jump else NO_JUMP for value in values]
        value = self._merged(selector, values, paths)
        return value if reads is None or value is None or len(written) == 1 else reads.merged(self, value, selector)

    def _merged(self, selector: Random, options: Sequence[Value], paths: list[Path | None]) -> Value:
        value = select(selector, options, paths)
        return self.complements.merged(selector, options, value) if self.complements.known else value

    def _merge_variables(
        self, selector: Random, written: dict[int, dict[Slot, Value]], paths: list[Path | None]
    ) -> None:
        for slot in {slot: None for changes in written.values() for slot in changes}:
            frame, name = slot
            before = frame.variables.get(name, self.dialect.unset)
            options = [ABSENT] * len(paths)
            for index, changes in written.items():
                options[index] = changes.get(slot, before)
            value = self._merged(selector, options, paths)
            if (reads := self.reads) is not None and type(value) is not Draw and len(written) > 1:
                is_model = frame.named
                value = (
                    reads.merged_parts(self, value, before, selector)
                    if is_model
                    else reads.merged(self, value, selector)
                )
            self.write(frame, name, value)

    def write(self, frame: Frame, name: str, value: Value) -> None:
        variables = frame.variables
        journal = self.journal
        if journal is not None and frame.born is not journal and (frame, name) not in journal:
            journal[frame, name] = variables.get(name, UNBOUND)
        if frame.named:
            if self.path.parent is None:
                if type(value) not in PLAIN:
                    value = self.handler.name(self, name, value, variables.get(name))
            elif self.reads is not None and frame.born is not journal:
                self.reads.stand_ins.assign(frame, name, self.path)
        variables[name] = value

    def original(self, structure: Value) -> Value:
        """What a language must look at to tell whether two structures are the same object."""
        return self.originals.get(id(structure), (None, structure))[1]

    def draw(self, distribution: Distribution) -> Task | Value:
        if self.dialect.watch:
            self.dialect.watch(self, distribution)
        return self.handler.draw(self, distribution)

    def record(self, event: Event) -> None:
        self.handler.record(self, event)

    def observe(self, truth: Value) -> None:
        """Keep the runs on which a truth holds."""
        if truth is not True:
            self.record(Observation(truth, self.at))
            if type(truth) is not Random:
                raise RunEnded

    def fail(self, reason: str, cause: Cause = Cause.ERROR) -> NoReturn:
        """End the runs on the current path with a fault."""
        self.record(Stop(cause, 1, [reason], self.at))
        raise RunEnded from None

    def step(self, at: int, what: str, count: int = 1) -> None:
        self.steps_left -= count
        if self.steps_left < 0:
            self.at = at if at >= 0 else self.at
            raise LimitError(f"the program has taken {limits.STEPS:,} steps, and this {what} may never end")

    def describe(self, value: Any) -> str:
        """A value in a few words, for a message."""
        if not is_known(value):
            return "a random value"
        text = f'"{value}"' if type(value) is str else self.dialect.show(value)
        return text if len(text) <= 40 else f"{text[:37]}..."
