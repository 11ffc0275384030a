"""What a primitive sees of an evaluation: the `Machine`, and the `Handler` that gives its draws their meaning.

Random branches and assignments are here. `evaluator.py` adds the walk over the syntax.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from types import GeneratorType
from typing import TYPE_CHECKING, NoReturn, Protocol

from bnkit.errors import LimitError, Refusal, UnsupportedError

from .. import limits
from ..effort import CELL_WORK, PASS_WORK, Budget
from ..graph.cases import enumerate_cases
from ..graph.events import Cause, Event, Observation, Stop, is_zero
from ..graph.frames import UNBOUND, Closure, Frame, Journal, Slot, undo
from ..graph.merging import select
from ..graph.paths import Path
from ..graph.tables import SMALL
from ..graph.values import (
    ABSENT,
    PLAIN,
    Choice,
    Distribution,
    Draw,
    Random,
    RunEnded,
    Value,
    Variable,
    is_known,
    is_structure,
    leaves,
    parts_of,
    settle,
)
from ..syntax import Expr, Hidden
from .complements import Complements
from .dialect import Dialect
from .jumps import BREAK, CONTINUE, NO_JUMP, RETURN, Jump
from .partial_trace import PartialTrace
from .tasks import Task

if TYPE_CHECKING:
    from .reads import Reads

_WORK_PER_PART = 300
"""In microseconds, what merging one element of a list of random length takes, as measured on a grammar."""
_WORK_PER_CHOICE = 60
"""The same for one element and one arm of an assignment at a random index, with planning the node that it makes."""


class EndlessRunError(LimitError):
    """A run that is not rare may never end, so it is no use to follow it in another way."""


class Handler(Protocol):
    """Gives meaning to draws and events. `Builder` makes a graph of all runs, and the others make one run at a time.

    Methods find the current path and position in the machine.
    """

    trace: PartialTrace | None = None
    """What has been collected of the model, if all runs are followed."""
    follows_all_runs: bool = False
    """Whether a draw gives a random value, so that code can be reached which no run of positive probability reaches."""
    is_on_rows: bool = False
    """Whether a draw gives a random value although there is no graph, as in `states/`."""
    is_simulation: bool = False
    """Whether this is a script's own run, which is made once and never weighted, rejected or repeated."""
    is_exhaustive: bool = False
    """Whether every run is made in its turn, so that no draw is left to chance."""
    follows_impossible: bool = False
    """Whether a run goes on with a weight of 0, as in WebChurch, which lists its result."""

    switch: Variable | None = None
    """The variable that says which world of a counterfactual a run is in, once values may depend on it. Each draw must
    then stay a node of its own: not merged with another arm's, nor summed out with a loop that reads the switch."""

    @property
    def merges_runs(self) -> bool:
        """Whether a value can stand for several runs. A branch then makes new lists out of those of its arms."""
        return self.follows_all_runs or self.is_on_rows

    def draw(self, machine: Machine, distribution: Distribution) -> Task | Value: ...

    def record(self, machine: Machine, event: Event) -> None:
        """Take an event that counts on the machine's current path only."""
        raise NotImplementedError

    def name(self, machine: Machine, name: str, value: Value, earlier: Value) -> Value:
        """Note that a model's variable is set on every run, and return what it should hold."""
        return value

    def leave_order(self) -> None:
        """Note that the next draws do not list their values as WebPPL or WebChurch would."""
        return

    def past_table(self, machine: Machine, values: Sequence[Value]) -> Value:
        """What a draw gives when it falls past these values of an endless table; ABSENT if such runs are to be cut."""
        return ABSENT


class InnerQuerySolver(Protocol):
    """Gives the distribution of an inner query's discrete result where its events involve continuous values.

    `failure` is the outcome that stands for a fault, or ABSENT if a fault is to stop the outer run.
    """

    def __call__(self, machine: Machine, events: Sequence[Event], result: Variable, failure: Value) -> Task: ...


class Machine(ABC):
    """The state of one evaluation. Methods that return `Task | Value` are meant to be yielded or passed to `finish`."""

    wanted: Collection[str] | None = None
    """The model's variables whose final values are asked for; None for all. The others may have been forgotten."""
    is_shared_by_runs = False
    """Whether the running code is solved once for all the runs, or rounds of a loop, that reach it in one state."""
    is_rational = False
    """Whether it computes in fractions, and must never round."""
    is_replay = False
    """Whether the model is evaluated to find the order in which WebPPL or WebChurch would list its values."""

    def __init__(self, dialect: Dialect, handler: Handler) -> None:
        self.dialect = dialect
        self.handler = handler
        self.budget = Budget()
        self.inner_solver: InnerQuerySolver | None = None
        self.reads: Reads | None = None
        """Present while the evaluation keeps an arc from all that the program reads."""
        self.model_frame: Frame | None = None
        """The scope whose variables the network is named after."""
        self.originals: dict[int, tuple[Value, Value]] = {}
        """By identity, each structure whose parts were given nodes of their own, with the one that it stands for."""
        self.path = Path(None)
        self.journal: Journal | None = None
        self.complements = dialect.complements or Complements()
        self.at = 0
        """The offset of the user's code that is running, for errors and for the lines of nodes."""
        self.steps_left = self.step_limit = limits.STEPS
        """What is left to this run, and the most that any may take, which an error names."""
        self.effect_count = 0
        """Counts draws and events."""
        self.memo_calls = 0
        """Counts the making and the calls of memoised functions."""
        self.shapes_merged = 0
        """Work that no step shows, and that grows with the cube of the depth for a list of random length."""
        self.open_random_loops = 0
        """How many loops or recursions are in progress whose length is a matter of chance."""
        self.ignores_evidence = False
        """Whether the query in progress asks for its prior. A front end that has such queries looks at this."""
        self.memos: list[dict[Hashable, Value]] = [{}]
        """What memoised functions remember, for each model in progress from the outermost in."""

    @property
    def trace(self) -> PartialTrace:
        """The handler's, for code that is reached only when all runs are followed, such as any with a random value."""
        assert self.handler.trace is not None
        return self.handler.trace

    @property
    def is_choosing(self) -> bool:
        """Whether a replay fixes the next draw by its position among the values, so that their order matters."""
        return False

    @property
    def ignores_weights(self) -> bool:
        """Whether a replay counts the runs of probability 0 too."""
        return False

    def choose(self, values: Sequence[Value], scores: Sequence[float]) -> Value:
        """While it `is_choosing`, a draw from values that are already in order. `scores` are their log-weights."""
        raise NotImplementedError

    @abstractmethod
    def evaluate(self, expr: Expr, frame: Frame) -> Task | Value: ...

    @abstractmethod
    def test(self, condition: Expr, frame: Frame, at: int) -> Task | Value:
        """The truth of a condition."""

    @abstractmethod
    def apply(self, function: Value, arguments: Sequence[Value]) -> Task | Value:
        """Call a primitive, a function of the program, or one of several by chance."""

    @abstractmethod
    def call(self, closure: Closure, arguments: Sequence[Value], *, as_model: bool = False) -> Task | Value:
        """Call a function of the program. Calling it `as_model` names the network after its variables."""

    @abstractmethod
    def enter(self, closure: Closure, arguments: Sequence[Value], as_model: bool = False) -> Task | Value:
        """Bind the parameters and run the body, with no check for recursion."""

    def attempt(self, task: Task) -> Task:
        """`bnkit.errors.attempt` for a task. Running out of steps is still raised, since no method would have more."""
        try:
            return (yield task)
        except (LimitError, UnsupportedError) as error:
            if self.steps_left < 0:
                raise
            return Refusal.of(error)

    def apply_by_cases(self, function: Value, arguments: Sequence[Value], position: int) -> Task | Value:
        before, after = arguments[:position], arguments[position + 1 :]
        return self.by_cases(arguments[position], lambda known: self.apply(function, [*before, known, *after]))

    def by_cases(self, value: Value, action: Callable[[Value], Task | Value]) -> Task | Value:
        """Do something for each atom or shape that a value can have, and merge the results."""
        selector, cases = (value.selector, value.options) if type(value) is Choice else enumerate_cases(value)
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

    def unless_jumped(self, jump: Jump, rest: Callable[[], Task | Value]) -> Task | Value:
        """Go on with the runs that did not jump."""
        # The arm of those that did must not even seem to hold GO_ON, once its link to the condition is forgotten.
        jumped = Jump(select(jump.kind, (self.possible(jump.kind)[-1], BREAK, CONTINUE, RETURN)), jump.value)
        return self.branch(is_zero(jump.kind), (lambda: jumped, rest))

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
        if len(written) > 2:
            parts = _changed_parts(values[next(iter(written))], len(written))
            self.budget.strain(_WORK_PER_CHOICE * len(written) * parts, tangles=True)
        if any(written.values()):
            self._merge_variables(selector, written, paths)
        if (reads := self.reads) is not None and reads.placeholders.names:
            reads.placeholders.merge(outer_path, paths, written)
        if Jump in map(type, values):
            values = [value if value is ABSENT or type(value) is Jump else NO_JUMP for value in values]
        value = self._selected(selector, values, paths)
        if type(value) is Choice:
            self.budget.charge(_WORK_PER_PART * _parts_merged(values))
            self.shapes_merged += len(value.options)
        if self.complements.known:
            value = self.complements.merged(selector, values, value)
        return value if reads is None or value is None or len(written) == 1 else reads.merged(self, value, selector)

    def _selected(self, selector: Random, options: Sequence[Value], paths: list[Path | None]) -> Value:
        value = select(selector, options, paths)
        if type(value) is Random and (value.table.size > SMALL or len(options) > 2):
            # The random options are taken in one at a time, each through a table of about this size.
            passes = max(sum([type(each) is Random and each is not value for each in options]) - 1, 1)
            self.budget.strain(passes * (PASS_WORK + CELL_WORK * value.table.size))
        elif type(value) is Choice:
            self.budget.strain(CELL_WORK * sum(part.table.size for part in leaves(value) if type(part) is Random))
        return value

    def _merge_variables(
        self, selector: Random, written: dict[int, dict[Slot, Value]], paths: list[Path | None]
    ) -> None:
        for slot in {slot: None for changes in written.values() for slot in changes}:
            frame, name = slot
            before = frame.variables.get(name, self.dialect.unset)
            options = [ABSENT] * len(paths)
            for index, changes in written.items():
                options[index] = changes.get(slot, before)
            value = self._selected(selector, options, paths)
            if self.complements.known:
                value = self.complements.merged(selector, options, value)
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
        if frame.named and type(name) is not Hidden:
            if self.path.parent is None:
                if type(value) not in PLAIN:
                    value = self.handler.name(self, name, value, variables.get(name))
            elif self.reads is not None and frame.born is not journal:
                self.reads.placeholders.assign(frame, name, self.path)
        variables[name] = value

    def original(self, structure: Value) -> Value:
        """What a language must look at to tell whether two structures are the same object."""
        return self.originals.get(id(structure), (None, structure))[1]

    def draw(self, distribution: Distribution) -> Task | Value:
        if self.dialect.watch:
            self.show_watcher(distribution)
        self.effect_count += 1
        return self.handler.draw(self, distribution)

    def show_watcher(self, distribution: Distribution) -> None:
        # A script's draws outside its queries are not part of any model.
        if self.dialect.watch and self.handler.merges_runs:
            self.dialect.watch(distribution)

    def record(self, event: Event) -> None:
        self.effect_count += 1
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
            raise self.endless(f"the program has taken {self.step_limit:,} steps, and this {what} may never end")

    def endless(self, message: str) -> LimitError:
        """The error for a limit on one run. In a loop of random length it may be that of a very rare one."""
        return (LimitError if self.open_random_loops else EndlessRunError)(message)

    def nested_too_deeply(self) -> LimitError:
        return self.endless(f"calls are nested {limits.CALL_DEPTH:,} deep, and this recursion may never end")

    def describe(self, value: Value) -> str:
        """A value in a few words, for a message."""
        if not is_known(value):
            return "a random value"
        text = f'"{value}"' if type(value) is str else self.dialect.show(value)
        return text if len(text) <= 40 else f"{text[:37]}..."


def _changed_parts(value: Value, arms: int) -> int:
    return min(len(value), arms) if isinstance(value, Sequence) and is_structure(value) else 0


def _parts_merged(arms: Sequence[Value]) -> int:
    """Where two arms give lists of the same length, those are merged part by part. A grammar's time goes there."""
    lengths = Counter(
        len(parts_of(option))
        for arm in arms
        for option in (arm.options if type(arm) is Choice else (arm,))
        if is_structure(option)
    )
    return sum(length for length, count in lengths.items() if count > 1)
