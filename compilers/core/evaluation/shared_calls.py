"""A memoised call that a network's builder evaluates once for all runs, although only some may make it.

Its observations and faults count only on those, so they are held back and let through at each call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from bnkit.errors import UnsupportedError

from ..graph.events import Event, is_zero
from ..graph.merging import select
from ..graph.paths import Path
from ..graph.values import ABSENT, RunEnded, Value
from .builder import Builder
from .frames import Journal, undo
from .machine import Machine
from .tasks import Task

if TYPE_CHECKING:
    from .memo import Memoised

PARTLY_DRAWN = "a memoised value that only some runs have drawn is used in an inner query or recursion"


class Entry:
    """One call, evaluated once. `builder` is None if that was in a single run."""

    is_running = False
    draws_of: frozenset[Memoised] = frozenset()
    """The functions whose draws a run remembers after this call, for inner queries to see."""

    def __init__(self, builder: Builder | None, value: Value = ABSENT, *, ignores_evidence: bool = False) -> None:
        self.builder = builder
        self.value = value
        self.is_fixed = builder is None
        """Whether the call only computed a known value, so that it makes no difference who has made it."""
        self.is_certain = builder is None
        """Whether every run has made the call."""
        self.callers: list[tuple[Path, Entry | None]] | None = []
        """Where it was made, and inside which other such call. None once it was made in a loop that is solved apart."""
        self.held: list[tuple[Event | Entry, Value]] = []
        """What a run meets at its first call, under a guard: events, and calls that hold more."""
        self.released: Value = False
        """The runs that have met what is held."""
        self.ignores_evidence = ignores_evidence
        self.recalls: dict[Memoised, int] = {}
        """`Builder.recalls` as it was, for what the call's inner queries can read. They see what has been drawn."""

    def result(self) -> Value:
        if self.value is ABSENT:
            raise RunEnded
        return self.value


def is_certain(machine: Machine, builder: Builder) -> bool:
    """Whether every run is here."""
    return machine.path.parent is None and builder.shared_call is None


def evaluate_once(machine: Machine, builder: Builder, entry: Entry, body: Callable[[], Task | Value]) -> Task:
    """Find the entry's value for all runs, and tell whether the call has events."""
    if is_certain(machine, builder):
        count = len(builder.events)
        entry.value = yield body()
        return len(builder.events) > count
    root = machine.path
    while root.parent is not None:
        root = root.parent
    saved = machine.path, machine.journal, builder.events, builder.shared_call
    # A path of its own says nothing about the runs, but still marks a recursion through here as one of chance.
    machine.path = root if machine.path is root else Path(root)
    # The frames that the body makes serve all runs, so they must not count as born in the current arm.
    journal: Journal = {}
    machine.journal, builder.events, builder.shared_call = journal, [], entry
    entry.is_running = True
    try:
        entry.value = yield body()
    except RunEnded:
        pass
    finally:
        entry.is_running = False
        _hold_events(builder, entry)
        machine.path, machine.journal, builder.events, builder.shared_call = saved
        written = undo(journal) if journal else {}
    # The text does not show everything: code can come from `eval`, or be the result of a query.
    if written and any(frame.variables.get(name, value) is not value for (frame, name), value in written.items()):
        raise UnsupportedError("a memoised function changes a variable through code that is made as the program runs")
    return bool(entry.held)


def note_call(machine: Machine, builder: Builder, entry: Entry) -> None:
    """The runs on the current path make the call."""
    if entry.callers is not None:
        entry.callers.append((machine.path, builder.shared_call))
    entry.is_certain = is_certain(machine, builder)
    for memo in entry.draws_of:
        builder.recalls[memo] += 1
        if memo in entry.recalls:
            # This is news only about runs that have made the call, and so have their value.
            entry.recalls[memo] += 1
    if entry.draws_of and builder.shared_call is not None:
        builder.shared_call.draws_of |= entry.draws_of
    if entry.held and builder.shared_call is not None:
        _hold_events(builder, builder.shared_call)
        builder.shared_call.held.append((entry, machine.path.truth()))
    elif entry.held:
        _release(builder, entry, machine.path.truth())


def _hold_events(builder: Builder, entry: Entry) -> None:
    if builder.events:
        entry.held += [(event, True) for event in builder.events]
        builder.events = []


def _release(builder: Builder, entry: Entry, guard: Value) -> None:
    """Let the runs on which the guard holds meet the entry's events, unless they already have."""
    pending: list[tuple[Event | Entry, Value]] = [(entry, guard)]
    while pending:
        held, guard = pending.pop()
        if not isinstance(held, Entry):
            builder.events.append(held.only_if(guard))
            continue
        first_time = select(guard, (False, is_zero(held.released)))
        held.released = select(guard, (held.released, True))
        if first_time is not False:
            pending += [(part, select(first_time, (False, own))) for part, own in reversed(held.held)]


def has_been_called(entry: Entry, found: dict[Entry, Value]) -> Value:
    """On which runs, as a truth. Inside a shared call, that is supposing that they make this one."""
    if entry.is_certain or entry.is_running:
        return True
    if entry.callers is None:
        raise UnsupportedError(PARTLY_DRAWN)
    if entry not in found:
        called: Value = False
        for path, caller in dict.fromkeys(entry.callers):
            here = select(path.truth(), (False, caller is None or has_been_called(caller, found)))
            called = select(here, (called, True))
        found[entry] = called
    return found[entry]
