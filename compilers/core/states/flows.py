"""How weight flows through a chain whose steps become known as it goes, and where it ends."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bnkit.errors import LimitError, Refusal, TooLargeError, attempt

from ..evaluation.loops import absorption
from ..graph.grouping import Lists, group, log_total, log_totals
from ..graph.tables import LEAST_LOG
from .branches import Branching
from .runs import MANY_ROWS, rounds_to_outgrow

_FEW_STEPS, _MOST_SOLVED_STEPS = 5_000, 500_000
"""A cyclic chain is solved exactly, in Python: at once if it is small, and else only if weight drains slowly."""
_MOST_COUNTED_STEPS = 1 << 21
"""With a counter, the steps are taken again in each of hundreds of rounds."""
_SLOW_DRAIN = 2_000
"""Rounds."""
_FIRST_REVIEW, _MOST_SPANS = 1 << 10, 16
"""From this round on, a chain with ever new states is refused unless its weight would drain in a few times as many."""
_MANY_STATES = 100_000
_LEAST_DROP, _QUICKENING = 0.05, 2
"""A chain that loses less log-weight in a round may yet end abruptly. Any other may come to drain twice as fast."""
_ROUNDING = 1e-12
_LEAST_FRONT = 1 << 10
"""Fewer running entries than this cost no more than a round itself, so none is held back."""
_DENSE_STATES, _DENSE_CELLS = 1 << 9, 1 << 22
"""Where all steps add the same to the counters, powers of a matrix take many rounds at once."""


class Steps(NamedTuple):
    """Each leads from a source to a target with a log-weight, and adds a column of `added` to the counters.

    The targets of kind 0 are running states. Those of other kinds are ways out.
    """

    sources: np.ndarray
    kind: int
    targets: np.ndarray
    logs: np.ndarray
    added: np.ndarray

    @staticmethod
    def joined(parts: Sequence[Steps]) -> Steps:
        if len(parts) == 1:
            return parts[0]
        sources, _, targets, logs, added = zip(*parts, strict=True)
        join = np.concatenate
        return Steps(join(sources), parts[0].kind, join(targets), join(logs), join(added, axis=1))

    def at(self, index: np.ndarray) -> Steps:
        return Steps(self.sources[index], self.kind, self.targets[index], self.logs[index], self.added[:, index])

    def merged(self) -> Steps:
        if not len(self.sources):
            return self
        groups = group([self.sources, self.targets, *self.added], len(self.sources))
        return self.at(groups.members)._replace(logs=groups.log_totals(self.logs))

    def then(self, machine: Branching, steps: Steps, lists: Lists) -> Steps:
        """Each of these followed by each step from its target."""
        machine.expect(lists.total(self.targets))
        own, next_ = lists.pairs(self.targets)
        logs, added = self.logs[own] + steps.logs[next_], self.added[:, own] + steps.added[:, next_]
        return Steps(self.sources[own], steps.kind, steps.targets[next_], logs, added)


class Flow:
    """Weight that starts at some states, each part from one of the `sources`, which stay apart."""

    def __init__(
        self, machine: Branching, sources: np.ndarray, states: np.ndarray, logs: np.ndarray, counters: int
    ) -> None:
        self._machine = machine
        self._running = Steps(sources, 0, states, logs, np.zeros((counters, len(sources)), dtype=np.int64))
        self._total = log_total(logs)
        self._negligible = self._total + machine.log_negligible
        self._steps: dict[int, Steps] = {0: self._running.at(np.arange(0))}
        self._visits: list[Steps] = []
        """The weight that has been at states with a way out."""
        self._ended: list[Steps] = []
        """Those of kind 0 were cut."""
        self._rounds = self._closed_at = self._count = 0
        self._is_weighted = self._is_closed = self._moves_as_front = False
        self._counts, self._last_total = deque[int](maxlen=3), self._total
        """The states that were known in the last rounds, and the log-weight that ran before this one."""

    @property
    def is_running(self) -> bool:
        return len(self._running.sources) > 0

    def add(self, found: tuple[list[Steps], bool], explored: int, count: int) -> None:
        """Take in the steps from new states, and whether observations weigh them. `count` states are known by now."""
        parts, is_weighted = found
        self._is_weighted |= is_weighted
        for steps in self._without_staying(parts, explored):
            self._steps[steps.kind] = (
                Steps.joined([self._steps[steps.kind], steps]) if steps.kind in self._steps else steps
            )
        self._machine.check_size(sum(len(steps.sources) for steps in self._steps.values()))
        if len(self._running.added) and len(self._steps[0].sources) > _MOST_COUNTED_STEPS:
            raise TooLargeError(f"{self._machine.describe_states(count)} are too many to follow round by round")
        self._count, self._is_closed, self._closed_at = count, explored == count, self._rounds
        self._has_exit = np.zeros(count, dtype=bool)
        for steps in self._steps.values():
            self._has_exit[steps.sources] |= steps.kind > 0
        if self._is_closed:
            self._drop_endless()
            added = self._steps[0].added
            self._moves_as_front = len(added) == 1 and self._adds_unequally and added.min() > 0
        self._onward = Lists(self._steps[0].sources, count)

    def _without_staying(self, parts: list[Steps], count: int) -> list[Steps]:
        """A step that changes nothing only delays the others, which then share its weight."""
        onward = next((steps for steps in parts if steps.kind == 0), None)
        if onward is None or not (stays := (onward.sources == onward.targets) & ~onward.added.any(axis=0)).any():
            return parts
        staying = log_totals(onward.sources[stays], onward.logs[stays], count)
        parts = [steps.at(np.flatnonzero(~stays)) if steps is onward else steps for steps in parts]
        # The sum of the ways out keeps its digits where the chance of staying is near 1.
        leaving = _totals(parts, count)
        if (leaving[onward.sources[stays]] == -np.inf).any():
            self._machine.note_weighing(self._machine.at)
        if self._is_weighted and max(staying[steps.sources].max(initial=-1) for steps in parts) > -1e-6:
            raise LimitError("this loop's observations and its chance of ending are too close to tell apart")
        if self._is_weighted:
            leaving = np.log(-np.expm1(np.minimum(staying, -1e-6)))
        return [steps._replace(logs=steps.logs - leaving[steps.sources]) for steps in parts]

    def _drop_endless(self) -> None:
        """Runs that can never end have no weight."""
        onward, can_end = self._steps[0], self._has_exit.copy()
        backward, found = Lists(onward.targets, self._count), np.flatnonzero(can_end)
        while len(found):
            sources = onward.sources[backward.pairs(found)[1]]
            can_end[found := _each_once(sources[~can_end[sources]])] = True
        if not can_end.all():
            self._machine.note_weighing(self._machine.at)
            self._is_weighted, self._machine.endless_at = True, self._machine.at
            self._steps[0] = onward.at(np.flatnonzero(can_end[onward.targets]))

    def run(self) -> None:
        """One round, or all that are left if the chain is known well enough for that."""
        machine, running = self._machine, self._running
        if self._is_closed and self._finish():
            self._running = running.at(np.arange(0))
            return
        self._rounds, spent = self._rounds + 1, machine.effort.spent
        running, ahead = self._lagging(running)
        self._visits.append(running.at(np.flatnonzero(self._has_exit[running.targets])))
        running = Steps.joined([running.then(machine, self._steps[0], self._onward), *ahead])
        machine.spend(len(running.sources), 12)
        running = running.merged()
        total, is_late = log_total(running.logs), self._rounds > machine.depth or self._count > _MANY_STATES
        if is_late and total < self._negligible:
            self._ended.append(running)
            running = running.at(np.arange(0))
        elif self._drains_too_slowly(total):
            raise LimitError(f"this loop's runs still go on after {self._rounds:,} rounds")
        elif len(running.sources) > MANY_ROWS:
            self._foresee(total, machine.effort.spent - spent)
        self._running, self._last_total = running, total

    def _lagging(self, running: Steps) -> tuple[Steps, list[Steps]]:
        """Those that take a step, and those that wait for them to catch up, so that the totals do not spread."""
        if not self._moves_as_front or len(running.sources) <= _LEAST_FRONT:
            return running, []
        place = max(_LEAST_FRONT, len(totals := running.added[0]) // 4)
        lags = totals <= np.partition(totals, place)[place]
        return running.at(np.flatnonzero(lags)), [running.at(np.flatnonzero(~lags))]

    def _foresee(self, total: float, work: float) -> None:
        """Refuse now if the weight drains so slowly that the states, or rounds of so much work, would pass a limit."""
        machine, drop = self._machine, self._last_total - total
        rounds = (total - self._negligible) / drop / _QUICKENING if drop > _LEAST_DROP else 0.0
        self._counts.append(self._count)
        if not self._is_closed and len(self._counts) == self._counts.maxlen:
            if (needed := rounds_to_outgrow(self._counts)) is not None and needed < rounds:
                raise TooLargeError(f"{machine.describe_states(self._count)} multiply in each round of this loop")
        # Weight that outlasts the states goes round a cycle. Unequal additions leave no way but round by round.
        elif self._is_closed and self._rounds > self._count and self._adds_unequally:
            rounds = max(rounds, machine.depth - self._rounds)
            spreading = 1 if self._moves_as_front else 1 + rounds / (2 * self._rounds)
            machine.check_work(rounds * work * spreading)

    @property
    def _adds_unequally(self) -> bool:
        added = self._steps[0].added
        return bool((added != added[:, :1]).any())

    def _drains_too_slowly(self, total: float) -> bool:
        """Looked at whenever the rounds have doubled."""
        if self._rounds & (self._rounds - 1) or total <= self._negligible:
            return False
        drop, self._total = self._total - total, total
        is_slow = drop < -1 if self._is_closed else drop * _MOST_SPANS < total - self._negligible
        return is_slow and self._rounds >= _FIRST_REVIEW

    def _finish(self) -> bool:
        rounds, size = self._rounds - self._closed_at, sum(len(steps.sources) for steps in self._steps.values())
        if len(self._running.added):
            return rounds == self._machine.depth and self._by_powers()
        if size <= _MOST_SOLVED_STEPS and rounds == (min(self._count, 16) if size <= _FEW_STEPS else _SLOW_DRAIN):
            return not isinstance(attempt(partial(self._absorb, size)), Refusal)
        return False

    def _absorb(self, size: int) -> None:
        running, count = self._running, self._count
        self._machine.spend(0, size + len(running.sources))
        sources, numbers = np.unique(running.sources, return_inverse=True)
        totals = log_totals(numbers, running.logs, len(sources))
        starts = running._replace(sources=count + numbers, logs=running.logs - totals[numbers])
        transitions: list[absorption.Edges] = [{} for _ in range(count + len(sources))]
        exits: dict[tuple[int, int], int] = {}
        for steps in (*[steps.merged() for steps in self._steps.values()], starts.merged()):
            for source, target, log in zip(steps.sources.tolist(), steps.targets.tolist(), steps.logs, strict=True):
                number = exits.setdefault((steps.kind, target), -len(exits) - 3) if steps.kind else target
                transitions[source][number] = log
        if self._is_weighted:
            for edges, gain in zip(transitions, np.expm1(_totals(self._steps.values(), count)).tolist(), strict=False):
                if abs(gain) > 1e-14:
                    edges[absorption.GAINED if gain > 0 else absorption.LOST] = math.log(abs(gain))
        found = absorption.absorb(transitions, range(count, count + len(sources)))
        for (kind, target), number in exits.items():
            logs = totals + [row.get(number, -math.inf) for row in found]
            ended = Steps(sources, kind, np.full(len(logs), target), logs, running.added[:, : len(logs)])
            self._ended.append(ended.at(np.flatnonzero(logs > -math.inf)))

    def _by_powers(self) -> bool:
        """The visits of all later rounds, if each adds the same."""
        onward, running, count = self._steps[0], self._running, self._count
        starts = group([running.sources, *running.added], len(running.sources))
        width = len(starts.members)
        scale = running.logs.max()
        if min(self._negligible - scale, onward.logs.min(initial=0)) < LEAST_LOG:
            return False
        if count > _DENSE_STATES or width * count > _DENSE_CELLS >> 6 or self._adds_unequally:
            return False
        if log_totals(onward.sources, onward.logs, count).max() > _ROUNDING:
            return False  # Factors raise the weight, so the powers may overflow.
        first, step, exits = running.at(starts.members), onward.added[:, :1], np.flatnonzero(self._has_exit)
        power, block = np.zeros((count, count)), np.zeros((width, count))
        np.add.at(power, (onward.sources, onward.targets), np.exp(onward.logs))
        block[starts.codes, running.targets] = np.exp(running.logs - scale)
        negligible = math.exp(self._negligible - scale)
        self._ended.append(first._replace(logs=np.full(width, scale + LEAST_LOG)))  # It covers whatever underflows.

        def note(found: list[Steps], weights: np.ndarray, states: np.ndarray, rounds: int) -> None:
            lines, columns = weights.nonzero()
            later, start = np.divmod(lines, width)
            added = first.added[:, start] + step * (rounds + later)
            self._machine.check_size(sum(len(each.sources) for each in found) + len(lines))
            found.append(
                Steps(first.sources[start], 0, states[columns], np.log(weights[lines, columns]) + scale, added)
            )

        # The block holds the weights of consecutive rounds, and `power` leads to those of the next as many.
        while block.size < _DENSE_CELLS >> 4 and block[-width:].sum() >= negligible:
            block, power = np.concatenate([block, block @ power]), power @ power
        rounds = 0
        while True:
            self._machine.spend(block.size * (count / 40 + 3))
            is_over = block.reshape(-1, width * count).sum(axis=1) < negligible
            last = int(is_over.argmax()) if is_over.any() else len(is_over)
            note(self._visits, block[: last * width, exits], exits, rounds)
            if last < len(is_over):
                note(self._ended, block[last * width :][:width], np.arange(count), 0)
                return True
            block, rounds = block @ power, rounds + last

    def endings(self) -> list[Steps]:
        """Where the weight from each source has ended, by kind. That of kind 0 was cut."""
        machine, visits = self._machine, Steps.joined(self._visits or [self._running]).merged()
        found = [
            steps._replace(targets=0 * steps.targets, added=0 * steps.added) if not steps.kind else steps
            for steps in self._ended
        ]
        found += [visits.then(machine, s, Lists(s.sources, self._count)) for s in self._steps.values() if s.kind]
        kinds = sorted({steps.kind for steps in found if len(steps.sources)})
        parts = [Steps.joined([steps for steps in found if steps.kind == kind]) for kind in kinds]
        return [steps.merged() if len(steps.sources) < 1 << 20 else steps for steps in parts]


def _each_once(states: np.ndarray) -> np.ndarray:
    """`np.unique` would import `numpy.ma`, which takes longer than most chains."""
    return states.take(group([states], len(states)).members) if len(states) else states


def _totals(parts: Iterable[Steps], count: int) -> np.ndarray:
    """The log-weight of all steps from each state."""
    return np.logaddexp.reduce([log_totals(steps.sources, steps.logs, count) for steps in parts])
