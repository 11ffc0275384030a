"""How much work a program's queries may take. It is counted and not timed, so a seed always gives the same answer.

The unit is roughly a microsecond.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from bnkit.errors import LimitError
from bnkit.queries import Settings
from bnkit.source import Position

SAMPLING = 2_500_000
"""What sampling one query usually gets: about as long as anyone waits without thinking that something is wrong."""

CELL_WORK = 0.02
"""For an entry of a graph's table, which is made, searched for its values, and later read by the engine."""
PASS_WORK = 8
"""For the Python around one pass over a table or a column."""

_TABLES, _ENDLESS_TABLES = 15_000_000, 500_000
"""For the tables of a query that could be sampled instead: in all, and once a recursion has proved endless."""

_CONTRACTION_SECONDS = 10.0
"""A contraction that is estimated to take longer loses to sampling, where that is allowed."""

_INNER_SHARE = 0.01
"""Of `SAMPLING`, for a query that is sampled again in each run of another."""

_MANY_SAMPLES, _LEAST_SHARE = 1_000, 0.4
"""A program that asks for fewer samples gets less of `SAMPLING`, down to the share that chains need to settle."""

_TIMES_ASKED, _FEWEST_AMPLE, _MOST_AMPLE = 5, 1_000, 10_000
"""A sample that is worth so many times what a program asks for adds little error to that of the program's own draws."""

_MOST_OVERTIME = 100
"""Times `SAMPLING`, for a user who asks for more samples than usual: some minutes."""

_INNER_QUERY = 600
"""The fixed cost of solving one small query exactly."""


_WORK_A_DRAW = 400
"""What each draw adds to the patience with a graph. A long, thin program stays within that, whatever its length."""

_HURRIED_CONTRACTION = 10.0
"""Times the patience with a graph. The engine's estimates are cautious, and its time is spent to good purpose."""


def ample_size(asked: int) -> int:
    """The effective size past which a program that asks for so many samples should hardly be kept waiting."""
    return max(asked, min(max(_TIMES_ASKED * asked, _FEWEST_AMPLE), _MOST_AMPLE))


class Impatient(Exception):
    """A graph is taking so much work that rows should be tried first. It is no limit, so no fallback catches it."""


class Tangled(Impatient):
    """Assignments at random indices tie every element of an array to every other. More patience seldom helps."""


class OutOfEffortError(LimitError):
    """An attempt has done all the work that it was allowed. With more it might get through."""


class Effort:
    """The work that one attempt is allowed, and has done."""

    def __init__(self, allowed: float, samples: int | None = None) -> None:
        self.allowed = allowed
        self.spent = 0.0
        self.overtime = 0.0
        """What rows may add to that for as long as they do not multiply."""
        self.is_endless = False
        self.is_run_by_run = False
        """Whether it goes into single runs, which can stop after any one."""
        self.samples = samples
        """How many independent draws the user wants a sample to be worth, in place of a sampler's own aim."""

    @property
    def used(self) -> float:
        """The share of the work that is done."""
        return self.spent / self.allowed

    @property
    def scale(self) -> float:
        """Below 1 for a query that is sampled again in each run of another."""
        return min(self.allowed / SAMPLING, 1.0)

    def meet_endless_recursion(self, times: float = 1) -> None:
        if (allowed := self.spent + times * _ENDLESS_TABLES) < self.allowed:
            self.allowed, self.overtime, self.is_endless = allowed, 0.0, True


_integrals = ContextVar[Effort | None]("integrals", default=None)


@contextmanager
def integrating(effort: Effort | None) -> Iterator[None]:
    """Hold all the integrals of some work to one effort, besides the limit that each has."""
    token = _integrals.set(effort)
    try:
        yield
    finally:
        _integrals.reset(token)


def charge_integral(work: float) -> None:
    if effort := _integrals.get():
        effort.spent += work
        if effort.spent > effort.allowed:
            raise LimitError("integrating over the continuous values would take longer than sampling")


class Budget:
    """The attempts in progress on one program. Its queries share this, so an inner one is charged to the outer."""

    def __init__(self) -> None:
        self._sampling: Effort | None = None
        self._tabulating: Effort | None = None
        self._patience: Effort | None = None
        self.max_memory: int | None = None
        """The user's limit for the contraction that answers the current query, in bytes."""
        self.samples: int | None = None
        """As in `Effort`."""
        self.may_sample = True
        """False if the user would rather be refused."""
        self.contraction_slack = _HURRIED_CONTRACTION
        self.impatient_at: Position | None = None
        """Where an evaluation was last stopped as `Impatient`."""

    @contextmanager
    def asking(self, settings: Settings) -> Iterator[None]:
        """Follow a user's settings for one question."""
        before = self.max_memory, self.samples, self.may_sample
        self.max_memory, self.samples, self.may_sample = (
            settings.max_memory,
            settings.wanted_samples,
            not settings.exact,
        )
        try:
            yield
        finally:
            self.max_memory, self.samples, self.may_sample = before

    @property
    def is_sampling(self) -> bool:
        return self._sampling is not None

    @property
    def is_run_by_run(self) -> bool:
        return self._sampling is not None and self._sampling.is_run_by_run

    @property
    def max_seconds(self) -> float | None:
        """For the engine's contractions; None for its own limit."""
        if self._patience:
            return min(self.contraction_slack * self._patience.allowed / 1e6, 2 * _CONTRACTION_SECONDS)
        return _CONTRACTION_SECONDS if self._tabulating else None

    @contextmanager
    def hurried(self, patience: float | None) -> Iterator[None]:
        """Raise `Impatient` once so much work has gone into graphs, beyond what their draws earn. None means never."""
        before, self._patience = self._patience, None if patience is None else Effort(patience)
        try:
            yield
        finally:
            self._patience = before

    def strain(self, work: float, *, tangles: bool = False) -> None:
        """Count work that is about to be done, and that rows would avoid."""
        if patience := self._patience:
            patience.spent += work
            if patience.spent > patience.allowed:
                raise Tangled if tangles else Impatient

    def foresee(self, work: float) -> None:
        """Give up before some work that would use up the patience, and that is only counted once it is done."""
        if (patience := self._patience) and patience.spent + work > patience.allowed:
            raise Impatient

    def meet_draw(self) -> None:
        if self._patience:
            self._patience.allowed += _WORK_A_DRAW

    def meet_dense_tables(self) -> None:
        if self._patience:
            raise Impatient

    @contextmanager
    def listing_states(self, allowed: float) -> Iterator[Effort]:
        """The effort of one evaluation on rows. It is small where the query is solved again in each run of another."""
        effort = Effort(allowed * _INNER_SHARE if self._sampling else allowed)
        try:
            yield effort
        finally:
            if self._sampling:
                self._sampling.spent += effort.spent

    @contextmanager
    def sampling(self, usual_size: float = math.inf, asked: int | None = None) -> Iterator[Effort]:
        """The effort of sampling one query. Only the first that another's runs ask gets the whole of it.

        It grows in step with the samples that the user wants, beyond the sampler's `usual_size`. It is less if the
        program has `asked` for only a few.
        """
        outer = self._sampling
        is_repeated = outer is not None and outer.used > _INNER_SHARE
        share = min(max(math.sqrt(asked / _MANY_SAMPLES), _LEAST_SHARE), 1.0) if asked else 1.0
        effort = Effort(SAMPLING * (_INNER_SHARE if is_repeated else share))
        if self.samples and outer is None:
            effort = Effort(SAMPLING * min(max(self.samples / usual_size, 1), _MOST_OVERTIME), self.samples)
        with self._during(effort, None):
            yield effort
        if outer:
            outer.spent += effort.spent if is_repeated else outer.allowed * _INNER_SHARE

    @contextmanager
    def solving_exactly(self, *, could_sample: bool) -> Iterator[None]:
        """An attempt at an exact answer. If one `could_sample` instead, it is given up where that would be quicker."""
        effort = Effort(_TABLES)
        try:
            with self._during(self._sampling, effort if could_sample else self._tabulating):
                yield
        finally:
            if self._sampling:
                self._sampling.spent += _INNER_QUERY + effort.spent

    @contextmanager
    def patiently(self) -> Iterator[None]:
        """For exact work that sampling could not replace, and that is therefore held only to the stated limits."""
        with self._during(self._sampling, None), self.hurried(None):
            yield

    def charge_sampler(self, work: float) -> None:
        """Count the work on a query that a sampled run has asked."""
        if self._sampling:
            self._sampling.spent += work

    def charge(self, work: float) -> None:
        """Count work on tables."""
        if self._patience:
            self.strain(work)
        if effort := self._tabulating:
            effort.spent += work
            if effort.spent > effort.allowed:
                raise LimitError("its tables keep growing")

    def meet_endless_recursion(self) -> None:
        if effort := self._tabulating:
            effort.meet_endless_recursion()

    @contextmanager
    def _during(self, sampling: Effort | None, tabulating: Effort | None) -> Iterator[None]:
        before = self._sampling, self._tabulating
        self._sampling, self._tabulating = sampling, tabulating
        try:
            yield
        finally:
            self._sampling, self._tabulating = before
