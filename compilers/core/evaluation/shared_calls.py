"""A memoised call that is evaluated once for all runs, although only some may make it.

Its observations and faults count only on those, so they are held back and let through at each call.
"""

from __future__ import annotations

from collections.abc import Callable

from bnkit.errors import UnsupportedError

from ..graph.events import Event, is_zero
from ..graph.frames import Journal, undo
from ..graph.merging import select
from ..graph.paths import Path
from ..graph.values import RunEnded, Value
from .machine import Machine
from .partial_trace import MemoEntry, PartialTrace
from .tasks import Task

PARTLY_DRAWN = "a memoised value that only some runs have drawn is used in an inner query or recursion"


def is_certain(machine: Machine, trace: PartialTrace) -> bool:
    """Whether every run is here."""
    return machine.path.parent is None and trace.memo.shared_call is None


def evaluate_once(machine: Machine, trace: PartialTrace, entry: MemoEntry, body: Callable[[], Task | Value]) -> Task:
    """Find the entry's value for all runs, and tell whether the call has events."""
    if is_certain(machine, trace):
        count = len(trace.events)
        entry.value = yield body()
        return len(trace.events) > count
    root = machine.path
    while root.parent is not None:
        root = root.parent
    saved = machine.path, machine.journal, trace.events, trace.memo.shared_call
    # A path of its own says nothing about the runs, but still marks a recursion through here as one of chance.
    machine.path = root if machine.path is root else Path(root)
    # The frames that the body makes serve all runs, so they must not count as born in the current arm.
    journal: Journal = {}
    machine.journal, trace.events, trace.memo.shared_call = journal, [], entry
    entry.is_running = True
    try:
        entry.value = yield body()
    except RunEnded:
        pass
    finally:
        entry.is_running = False
        _hold_events(trace, entry)
        machine.path, machine.journal, trace.events, trace.memo.shared_call = saved
        written = undo(journal) if journal else {}
    # The text does not show everything: code can come from `eval`, or be the result of a query.
    if written and any(frame.variables.get(name, value) is not value for (frame, name), value in written.items()):
        raise UnsupportedError("a memoised function changes a variable through code that is made as the program runs")
    return bool(entry.held)


def note_call(machine: Machine, trace: PartialTrace, entry: MemoEntry) -> None:
    """The runs on the current path make the call."""
    if entry.callers is not None:
        entry.callers.append((machine.path, trace.memo.shared_call))
    entry.is_certain = is_certain(machine, trace)
    for memo in entry.draws_of:
        trace.memo.recalls[memo] += 1
        if memo in entry.recalls:
            # This is news only about runs that have made the call, and so have their value.
            entry.recalls[memo] += 1
    if entry.draws_of and trace.memo.shared_call is not None:
        trace.memo.shared_call.draws_of |= entry.draws_of
    if entry.held and trace.memo.shared_call is not None:
        _hold_events(trace, trace.memo.shared_call)
        trace.memo.shared_call.held.append((entry, machine.path.truth()))
    elif entry.held:
        _release(trace, entry, machine.path.truth())


def _hold_events(trace: PartialTrace, entry: MemoEntry) -> None:
    if trace.events:
        entry.held += [(event, True) for event in trace.events]
        trace.events = []


def _release(trace: PartialTrace, entry: MemoEntry, guard: Value) -> None:
    """Let the runs on which the guard holds meet the entry's events, unless they already have."""
    pending: list[tuple[Event | MemoEntry, Value]] = [(entry, guard)]
    while pending:
        held, guard = pending.pop()
        if not isinstance(held, MemoEntry):
            trace.events.append(held.only_if(guard))
            continue
        first_time = select(guard, (False, is_zero(held.released)))
        held.released = select(guard, (held.released, True))
        if first_time is not False:
            pending += [(part, select(first_time, (False, own))) for part, own in reversed(held.held)]


def has_been_called(entry: MemoEntry, found: dict[MemoEntry, Value]) -> Value:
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
