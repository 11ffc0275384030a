"""Arcs from a variable that is assigned in an arm of a branch, and read later in the same arm.

Its node is made only when the branch is merged. Until then its readers get a *placeholder*, a copy of the arm's
value. If that value is still the variable's when the arm ends, the two are equal wherever the readers matter, and the
placeholder becomes a copy of the merged node.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ..assembly.naming import changed_scalars
from ..graph.frames import Frame, Slot
from ..graph.paths import Path
from ..graph.reading import ancestors_since, copy_of, discrete_reads
from ..graph.structures import members, with_members
from ..graph.tables import as_array, certain, distinct, table_of
from ..graph.values import PLAIN, Random, Value, Variable, is_structure, key_of, settle
from .complements import Complements

_Place: TypeAlias = "tuple[str, int, int]"
"""A scalar's name, the offset at which it is read, and how often it has been read there before."""
States: TypeAlias = "dict[Hashable, np.ndarray]"
"""For each place, the states that its placeholder is to have."""


class _Read:
    """`value` is what the scalar must still hold when the arm ends. It follows the branches as these are merged."""

    def __init__(self, place: _Place, value: Value, node: Variable | None, *, is_old: bool = False) -> None:
        self.place, self.value, self.node = place, value, node
        self.is_old = is_old
        """Whether the arm read the value from before the branch, which only other arms replace."""
        self.first_value = value


class _Assigned:
    """A variable that the branch in progress has assigned."""

    def __init__(self, before: Value) -> None:
        self.before = before
        self.paths: set[Path] = set()
        self.old_readers: set[Path | None] = set()
        """The paths that have read it without assigning it."""
        self.reads: dict[Path, list[_Read]] = {}
        self.shown: dict[Path, tuple[Value, Value]] = {}
        """For each path, the value that was last read there, and the same with placeholders."""


class Placeholders:
    """The placeholders of one evaluation.

    An intervention can give the merged node a state that the arm's value lacks, so the arm must be evaluated for that
    state too. An evaluation finds the states that are `wanted`, and the next gives them to its placeholders.
    """

    def __init__(self, states: States) -> None:
        self._states = states
        self.names: set[str] = set()
        """Of the variables that the branch in progress has assigned."""
        self.has_effect = False
        self._has_reads = False
        """Most programs never read a variable in the branch that assigns it."""
        self._assigned: dict[Slot, _Assigned] = {}
        self._counts: Counter[tuple[str, int]] = Counter()
        self._constants: dict[tuple[str, int], set[Value]] = {}
        """Those that the branch in progress has read of each scalar at each offset."""
        self._too_narrow: dict[Variable, list[_Place]] = {}
        self._tangled: set[Variable] = set()
        """The merged nodes that some reader lacks as a parent: the arms read each other's variables, or old values."""

    def assign(self, frame: Frame, name: str, path: Path) -> None:
        if (assigned := self._assigned.get((frame, name))) is None:
            assigned = self._assigned[frame, name] = _Assigned(frame.variables.get(name))
            self.names.add(name)
        assigned.paths.add(path)

    def read(self, frame: Frame, name: str, path: Path, at: int, complements: Complements) -> Value:
        """The variable's value, with placeholders for what the enclosing arms have assigned."""
        value = frame.variables[name]
        if (assigned := self._assigned.get((frame, name))) is None:
            return value
        outer = path
        while outer not in assigned.shown:
            if outer in assigned.paths:
                earlier = shown = assigned.before
                break
            if outer.parent is None:
                assigned.old_readers.add(path)
                self._has_reads = True
                return value
            outer = outer.parent
        else:
            earlier, shown = assigned.shown[outer]
            if earlier is value:
                return shown

        def substituted(label: str, part: Value, old: Value, old_shown: Value) -> Value:
            if not is_structure(part):
                return complements.carried(part, self._placeholder(assigned, label, part, path, at))
            changes = {suffix: (new, was) for suffix, new, was in members(part, old)}
            return with_members(
                part,
                old_shown,
                lambda suffix, _, seen: (
                    substituted(label + suffix, *changes[suffix], seen) if suffix in changes else seen
                ),
            )

        shown = substituted(name, value, earlier, shown)
        assigned.shown[path] = value, shown
        return shown

    def _placeholder(self, assigned: _Assigned, name: str, value: Value, path: Path, at: int) -> Value:
        settled = settle(value)
        if value is None or not (type(value) in PLAIN or (type(settled) is Random and settled.scope)):
            return value
        place = (name, at, self._counts[name, at])
        self._counts[name, at] += 1
        self._has_reads = True
        if type(value) in PLAIN:
            self._constants.setdefault((name, at), set()).add(value)
        states = self._states.get(place)
        node = copy_of(settled) if type(settled) is Random else None
        if states is not None and path.selector is not None and path.selector.scope:
            node = node or certain(table_of(value).reshape(1), path.selector.scope[:1])
            states = _union(states, node.values)
            node = Variable(states, node.parents, _positions(node.values, states)[node.table])
        assigned.reads.setdefault(path, []).append(_Read(place, value, node))
        self.has_effect = self.has_effect or node is not None
        return value if node is None else node.random()

    def merge(self, outer: Path, arms: Sequence[Path | None], written: Mapping[int, Mapping[Slot, Value]]) -> None:
        """Follow a branch whose variables have just been merged."""
        for slot, assigned in self._assigned.items() if self._has_reads else ():
            for index, changes in written.items():
                if arms[index] in assigned.old_readers:
                    assigned.old_readers.add(outer)
                    if any(slot in others for others in written.values()):
                        assigned.reads.setdefault(outer, []).extend(_old_reads(slot, changes, assigned.before))
                if not (reads := assigned.reads.pop(arms[index], None)):  # type: ignore[arg-type]
                    continue
                frame, name = slot
                merged = changed_scalars(name, frame.variables.get(name), assigned.before)
                last = changed_scalars(name, changes[slot], assigned.before) if slot in changes else None
                for read in reads:
                    label = read.place[0]
                    if label in merged and (last is None or _is_same(last.get(label), read.value)):
                        read.value = merged[label]
                        assigned.reads.setdefault(outer, []).append(read)
        if outer.parent is None:
            if self._has_reads:
                self._connect([read for assigned in self._assigned.values() for read in assigned.reads.get(outer, ())])
            self._assigned.clear()
            self._constants.clear()
            self.names.clear()

    def _connect(self, reads: list[_Read]) -> None:
        # The latest comes first, so that no variable is yet the child of a later one when ancestors are searched.
        for read in sorted(reads, key=lambda read: -read.node.serial if read.node else 0):
            merged, node = value.variable if type(value := settle(read.value)) is Random else None, read.node
            if merged is None or self._is_counter(read):
                continue
            if read.is_old:
                self._tangled.add(merged)
                continue
            positions = _positions(merged.values, node.values if node else as_array([read.first_value]))
            if positions.min() < 0:
                self._too_narrow.setdefault(merged, []).append(read.place)
            if node is None:
                continue
            found = ancestors_since([merged], node.serial)
            if any(other is node or (other.definition is not None and other.serial > node.serial) for other in found):
                self._tangled.add(merged)
            elif positions.min() < 0:
                node.unused += (merged,)
            else:
                node.parents, node.table = (merged,), positions

    def _is_counter(self, read: _Read) -> bool:
        """A loop's test is the last to read its counter. With other states there, the loop would become random."""
        return len(self._constants.get(read.place[:2], ())) > 1

    def unsettable(self) -> set[Variable]:
        """The merged nodes that some reader does not follow into every state."""
        return self._tangled | self._too_narrow.keys()

    def wanted(self, variables: Mapping[str, Value]) -> States:
        """The states that placeholders lack, among those to which an intervention could set these variables."""
        found: States = {}
        for merged in discrete_reads(variables.values()) if self._too_narrow else ():
            for place in self._too_narrow.get(merged, ()):
                found[place] = _union(self._states.get(place, merged.values), merged.values)
        return found


def _old_reads(slot: Slot, changes: Mapping[Slot, Value], before: Value) -> list[_Read]:
    """The scalars that a branch has changed and this arm has not. An intervention replaces their old values too."""
    frame, name = slot
    own = changed_scalars(name, changes[slot], before) if slot in changes else {}
    merged = changed_scalars(name, frame.variables.get(name), before)
    return [_Read((label, -1, 0), value, None, is_old=True) for label, value in merged.items() if label not in own]


def _union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return distinct(as_array([*first.tolist(), *second.tolist()]))[0]


def _positions(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each value is in another list, or -1."""
    index = {key_of(value): position for position, value in enumerate(among.tolist())}
    return np.array([index.get(key_of(value), -1) for value in values.tolist()])


def _is_same(first: Value, second: Value) -> bool:
    return first is second or (type(first) in PLAIN and type(second) in PLAIN and key_of(first) == key_of(second))
