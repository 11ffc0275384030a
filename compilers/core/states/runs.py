"""What an evaluation on rows keeps track of: the rows that are running, those that have stopped, and its work."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bnkit.errors import LimitError, TooLargeError, UnsupportedError

from .. import limits
from ..effort import PASS_WORK, Effort, OutOfEffortError
from ..evaluation.dialect import Dialect
from ..evaluation.evaluator import Evaluator
from ..evaluation.machine import EndlessRunError, Handler, Machine
from ..evaluation.tasks import Task
from ..graph.events import CUT, Cause, Event, Observation, Score, Stop
from ..graph.frames import UNBOUND, Frame, Slot, undo
from ..graph.grouping import log_totals
from ..graph.rows import Rows
from ..graph.values import Distribution, Random, RunEnded, Value, next_serial
from .liveness import Liveness

_CELL_WORK = 0.002
"""In microseconds: one pass over one entry of a column."""
_CELLS_A_ROW = 3
"""A row of an earlier set keeps its origin, its weight and what was drawn there."""
FAST_GROWTH = 1.8
"""Rows that grow by this factor at a step are multiplying, as they do when each coin doubles them."""
MANY_ROWS, _FAR_PAST = 20_000, 8
"""From so many rows on, a loop's growth is extrapolated. That is rough, hence the margin over the limit."""


class Ending(NamedTuple):
    """Why and where some runs stop."""

    cause: Cause
    reason: str
    at: int


class Changes(dict[Slot, Value]):
    """A journal that knows when it was opened."""

    __slots__ = ("serial",)

    serial: int


class Region(NamedTuple):
    """Code within which rows may merge, provided that they continue the same row of `base`.

    The code around it holds values that no variable does, such as the left operand of a sum. Those are functions of
    the rows of `base`, and so stay valid. `level` counts the journals that were open before.
    """

    base: Rows
    level: int
    serial: int


def is_born_since(frame: Frame, serial: int) -> bool:
    return type(frame.born) is Changes and frame.born.serial >= serial


def rounds_to_outgrow(sizes: Sequence[int]) -> int | None:
    """From the states in three rounds, how many more take them far past their limit; None if they stop multiplying."""
    growth, size = sizes[2] / sizes[1], float(sizes[2])
    slowing = min(growth * sizes[0] / sizes[1], 1.0)
    rounds = 0
    while size <= _FAR_PAST * limits.ROWS:
        if (growth := growth * slowing) < FAST_GROWTH:
            return None
        size, rounds = size * growth, rounds + 1
    return rounds


class _OnRows(Handler):
    """Tells primitives that there is no graph, and yet no single run. One that swaps it for another is refused."""

    is_on_rows = True

    def draw(self, machine: Machine, distribution: Distribution) -> Task | Value:
        return machine.draw(distribution)

    def record(self, machine: Machine, event: Event) -> None:
        machine.record(event)


class RowEvaluator(Evaluator):
    """With `random`, each of `count` rows is one sampled run. Without it, the rows are all states.

    `wanted` are the model's variables whose final values are asked for; None stands for all.
    """

    horizon = 1
    """In fractions, how many values of a count that has no bound are listed before its tail."""
    has_tails = False

    def __init__(
        self,
        dialect: Dialect,
        effort: Effort,
        depth: int,
        wanted: Collection[str] | None = (),
        random: np.random.Generator | None = None,
        count: int = 1,
    ) -> None:
        super().__init__(dialect, _OnRows())
        self.effort, self.depth, self.wanted, self.random = effort, depth, wanted, random
        self.rows = self.root = Rows(count, self)
        self.endings: dict[Ending, np.ndarray] = {}
        """The log-weight that has stopped there, for each row of `root`."""
        self.journals: list[Changes] = []
        self.region = Region(self.root, 0, 0)
        self.activation: Frame | None = None
        """The outermost frame of the function that is running."""
        self.liveness = Liveness()
        self.draws = self.expansions = 0
        self.weighings = 0
        """Counts the places at which runs were lost or changed their weight."""
        self.lost_at = -1
        self.endless_at: int | None = None
        """A loop that some runs never leave."""
        self.most_rows = self._record = 1
        self.most_cells = 0
        """The entries of all live columns together, at the meeting that had most."""
        self.has_latents = False
        """Whether some draw may be yet to be made, so that any use of a value can multiply the rows."""
        self.rows_for_labels, self.has_labels = 0, False
        """How many more rows may be made to give draws labels in place of values, and whether any has one."""
        self.work_for_shapes = np.inf
        """What is left of the effort that may go to lists of random length."""
        self.is_continuous = False
        self.chained: set[int] = set()
        """The loops that have been solved as chains, and will be from their first round when they are met again."""
        self.forks = 0
        """The branches in progress."""
        self.departures = 0
        """Counts the times that some rows left the running loop or function before others."""

    def spend(self, cells: float, passes: float = 1) -> None:
        self.effort.spent += passes * (PASS_WORK + cells * _CELL_WORK)
        if self.effort.spent > self.effort.allowed + self.effort.overtime:
            raise self._out_of_effort()

    def check_work(self, work: float) -> None:
        """Give up now if so much more is sure to come, and is not allowed."""
        if self.effort.spent + work > self.effort.allowed + self.effort.overtime:
            raise self._out_of_effort()

    def spend_on_shapes(self, passes: int) -> None:
        self.work_for_shapes -= passes * PASS_WORK
        if self.work_for_shapes < 0:
            raise self._out_of_effort()
        self.spend(0, passes)

    def _out_of_effort(self) -> LimitError:
        kind = LimitError if self.effort.is_endless else OutOfEffortError
        return kind(f"{self.describe_states()} take too long to follow")

    def expect(self, count: float) -> None:
        """Note that so many rows are about to be made."""
        self.check_size(count)
        if self.random is None:
            self._check_cells(_CELLS_A_ROW * (self.rows.lineage + count))
        # Rows that keep multiplying do so before their work has doubled. A later leap is mostly that to the result.
        if count > FAST_GROWTH * self._record and 1 < self.effort.used < 2:
            raise self._out_of_effort()
        self.expansions += 1
        self.most_rows, self._record = max(self.most_rows, int(count)), max(self._record, int(count))
        self.spend(count, 6)

    def check_size(self, count: float) -> None:
        if count > limits.ROWS:
            raise TooLargeError(f"{self.describe_states(count)} are too many to list; the limit is {limits.ROWS:,}")

    def hold(self, cells: int) -> None:
        self.most_cells = max(self.most_cells, cells)
        self._check_cells(cells)

    def _check_cells(self, cells: float) -> None:
        if cells > limits.ROW_CELLS:
            raise TooLargeError(f"{self.describe_states()} hold over {limits.ROW_CELLS:,} numbers")

    def endless(self, message: str) -> LimitError:
        return (LimitError if self.forks or self.departures else EndlessRunError)(message)

    def describe_states(self, count: float = 0) -> str:
        """The states in a few words, for a message."""
        return f"the {max(count, self.rows.size):,.0f} states"

    def branched(self, index: np.ndarray, parts: Value, wholes: Value) -> Rows:
        """Rows that continue the running ones at `index`, each with a part of a whole."""
        with np.errstate(divide="ignore"):
            return self.rows.branched(index, np.log(parts / wholes))

    def divided(self, first: Value, second: Value) -> Value:
        """For the ends of a real draw's interval."""
        return np.divide(first, second, dtype=float)

    def column(self, value: Value) -> Value:
        """A settled scalar on the running rows: an array, or one number for all."""
        return self.rows.column(value) if type(value) is Random else value

    def on_rows(self, column: Value) -> Value:
        """The reverse of `column`."""
        return Random((self.rows,), column) if np.ndim(column) else np.asarray(column).item()

    def open_journal(self, serial: int | None = None) -> None:
        self.journal = changes = Changes()
        changes.serial = next_serial() if serial is None else serial
        self.journals.append(changes)

    def open_region(self, base: Rows, serial: int | None = None) -> None:
        self.open_journal(serial)
        self.region = Region(base, len(self.journals) - 1, self.journals[-1].serial)

    def close_journal(self, *, undone: bool = False) -> None:
        changes = self.journals.pop()
        self.journal = outer = self.journals[-1] if self.journals else None
        if undone or outer is None:
            undo(changes)
            return
        for slot, before in changes.items():
            if slot not in outer and not is_born_since(slot[0], outer.serial):
                outer[slot] = before

    def write(self, frame: Frame, name: str, value: Value) -> None:
        journal = self.journals[-1]
        if frame.born is not journal and (frame, name) not in journal and not is_born_since(frame, journal.serial):
            journal[frame, name] = frame.variables.get(name, UNBOUND)
        frame.variables[name] = value

    def keep(self, mask: np.ndarray) -> None:
        """Go on with some of the rows."""
        if len(kept := np.flatnonzero(mask)) < self.rows.size:
            if not len(kept):
                raise RunEnded
            self.rows = self.rows.picked(kept)

    def end(self, ending: Ending, rows: Rows) -> None:
        if ending.cause.kind != CUT and not self.dialect.reports_faults:
            self.at = ending.at
            raise Stop(ending.cause, 1, [ending.reason], ending.at).error()
        logs = log_totals(rows.states_of(self.root), rows.logs, self.root.size)
        self.endings[ending] = np.logaddexp(self.endings[ending], logs) if ending in self.endings else logs
        self.spend(self.root.size, 5)

    def check_handler(self) -> None:
        if type(self.handler) is not _OnRows:
            raise UnsupportedError("an inner query needs a network")

    def record(self, event: Event) -> None:
        self.check_handler()
        if type(event) is Stop:
            which = np.broadcast_to(self.column(event.which), self.rows.size)
            for reason in np.flatnonzero(np.bincount(which)[1:]).tolist():
                stopped = self.rows.picked(np.flatnonzero(which == reason + 1))
                self.end(Ending(event.cause, event.reasons[reason], event.at), stopped)
            self.keep(which == 0)
            return
        self.note_weighing(event.at)
        self.spend(self.rows.size, 2)
        if type(event) is Observation:
            self.keep(np.broadcast_to(self.column(event.holds), self.rows.size))
        elif type(event) is Score:
            self._score(self.column(event.log_weight))

    def note_weighing(self, at: int) -> None:
        self.weighings, self.lost_at = self.weighings + 1, at

    def _score(self, logs: Value) -> None:
        self.rows = Rows(self.rows.size, self, self.rows, None, self.rows.logs + logs)
        self.keep(self.rows.logs > -np.inf)
