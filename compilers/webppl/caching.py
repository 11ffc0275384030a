"""`mem` and `cache`.

WebPPL's `mem` remembers for one run. A `cache` that is made outside a model remembers for all runs, so what the first
of them computes stands for the others. That is the same as `mem` unless runs would differ, which is refused.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from functools import partial

from bnkit.answers import Answer
from bnkit.errors import UnsupportedError

from ..core.evaluation.machine import Machine
from ..core.evaluation.memo import Memoised, memo_key
from ..core.evaluation.tasks import Task
from ..core.graph.ancestry import has_real
from ..core.graph.cases import enumerate_cases
from ..core.graph.events import Stop
from ..core.graph.frames import Closure, Journal, undo
from ..core.graph.values import PLAIN, Fault, Primitive, Value, is_known, key_of
from ..core.scripts.failures import if_reached
from ..core.scripts.listing import TIE
from ..core.scripts.posterior import Posterior
from ..core.scripts.script import Script, at_top_level, script_of

_ADVICE = "is not supported; use mem inside the model"
_DRAWS = f"cache of a function that makes random choices, or reads their results, {_ADVICE}"


class _Results:
    """What a cached function first gave for each argument, in any run."""

    def __init__(self) -> None:
        self.shared: dict[Hashable, tuple[Value, Collection[Answer]]] = {}
        """Of the calls that only compute, each with the inexact answers from which it may have come."""
        self.by_arguments: dict[Hashable, Value] = {}
        """Of the calls that read state, and must be seen to agree."""
        self.is_plain = False, -1
        """Whether the function reads no state, and how many variables the top level had when that was found."""


def _mem(machine: Machine, function: Value = None, *_: Value) -> Primitive:
    return Memoised(machine, function, script_of(machine).state).primitive


def _cache(machine: Machine, function: Value = None, *_: Value) -> Primitive:
    if not at_top_level(machine):
        return _mem(machine, function)
    results, script_of(machine).has_caches = _Results(), True
    checked = Primitive("cache", partial(_for_all_runs, function, results), controls=True)
    memo = Memoised(machine, checked, script_of(machine).state, is_deterministic=True).primitive
    return Primitive("cached function", partial(_cached, function, results, memo), controls=True, is_anonymous=True)


def _cached(function: Value, results: _Results, memo: Primitive, machine: Machine, *arguments: Value) -> Task | Value:
    """A call that only computes is made once for the whole script. Any other is left to `memo`."""
    exact = machine.complements.paired(arguments)
    if machine.handler.merges_runs and not is_known(exact):
        if has_real(arguments):
            return machine.apply(memo, arguments)
        script = script_of(machine)
        if machine.handler.follows_all_runs and script.racing in script.solving[-1:] and _is_plain(script, function):
            return _for_all_cases(function, machine, arguments)
        selector, cases = enumerate_cases(exact)
        calls = [partial(_cached, function, results, memo, machine, *machine.complements.restored(c)) for c in cases]
        return machine.branch(selector, calls)
    if (found := results.shared.get(key := memo_key(exact))) is not None:
        for answer in found[1]:
            script_of(machine).use(answer)
        return found[0]
    script = script_of(machine)
    if results.is_plain[1] != (size := len(top.variables) if (top := script.machine.model_frame) else 0):
        results.is_plain = _is_plain(script, function), size
    if results.is_plain[0] and (PLAIN.issuperset(map(type, arguments)) or _is_plain(script, arguments)):
        return _first_call(function, results, key, machine, arguments)
    return machine.apply(memo, arguments)


def _is_plain(script: Script, value: Value) -> bool:
    """Whether the functions in a value are the same in all runs, and do the same."""
    return not script.state.is_used_by(value) and all(
        part.is_lasting if type(part) is Closure else type(part) is not Memoised or part.is_deterministic
        for part in script.state.reach(value)
    )


def _for_all_cases(function: Value, machine: Machine, arguments: Sequence[Value]) -> Task:
    """One call with random arguments. Its inner queries then fill a whole table each, in one contraction."""
    draws, events = machine.trace.draws, len(machine.trace.events)
    value = yield machine.apply(function, arguments)
    if machine.trace.draws > draws or any(type(event) is not Stop for event in machine.trace.events[events:]):
        raise Fault(_DRAWS)
    return value


def _first_call(function: Value, results: _Results, key: Hashable, machine: Machine, given: Sequence[Value]) -> Task:
    script, at = script_of(machine), machine.at
    effects, uses = machine.effect_count, script.inexact_uses
    value = yield machine.apply(function, given)
    machine.at = at
    if machine.effect_count > effects and not at_top_level(machine):
        raise Fault(_DRAWS)
    if is_known(value):
        results.shared[key] = value, [*script.inexact_inputs.values()] if script.inexact_uses > uses else ()
    return value


def _for_all_runs(function: Value, results: _Results, machine: Machine, *arguments: Value) -> Task:
    at, effects = machine.at, machine.effect_count
    uses_state = script_of(machine).state.is_used_by(function)
    if uses_state and machine.handler.is_on_rows:
        raise UnsupportedError("whether this cached function gives all runs the same cannot be told on rows")
    if uses_state and not at_top_level(machine):
        value = yield _without_changes(machine, function, arguments)
    else:
        value = yield machine.apply(function, arguments)
    machine.at = at
    if not is_known(arguments):
        return value
    if not is_known(value):
        raise Fault(_DRAWS)
    if machine.handler.is_exhaustive and (machine.effect_count > effects or not uses_state):
        raise UnsupportedError("only a network shows whether this cached function reads what a run has drawn")
    if uses_state and not _are_alike(machine, results.by_arguments.setdefault(key_of(arguments), value), value):
        raise Fault(f"cache of a function whose result differs between runs, as globalStore does, {_ADVICE}")
    return value


def _without_changes(machine: Machine, function: Value, arguments: tuple[Value, ...]) -> Task:
    """In WebPPL only the first run to make the call would see its assignments."""
    journal: Journal = {}
    outer, machine.journal = machine.journal, journal
    try:
        value = yield machine.apply(function, arguments)
    finally:
        machine.journal, written = outer, undo(journal)
    for (frame, name), new in written.items():
        # The tables of memoised functions are the frames without a parent.
        if frame.parent is not None:
            raise Fault(f"inside a model, cache of a function that changes globalStore {_ADVICE}")
        machine.write(frame, name, new)
    return value


def _are_alike(machine: Machine, first: Value, second: Value) -> bool:
    if key_of(first) == key_of(second):
        return True
    if isinstance(first, Posterior) and isinstance(second, Posterior):
        if None in if_reached(machine, lambda: (first.table, second.table)):
            return False
        one, other = first.log_probabilities, second.log_probabilities
        return one.keys() == other.keys() and all(abs(one[key] - other[key]) <= TIE for key in one)
    snapshot, again = (script_of(machine).snapshots.take(machine, value) for value in (first, second))
    return snapshot is not None and again is not None and snapshot.key == again.key


FUNCTIONS_BY_NAME: dict[str, Value] = {
    "mem": Primitive("mem", _mem, controls=True),
    **dict.fromkeys(("cache", "dp.cache"), Primitive("cache", _cache, controls=True)),
}
