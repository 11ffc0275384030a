"""The nodes on which cutting arcs may not do what `interventions.py` does to the program, so that an export refuses."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from ..assembly.naming import changed_scalars
from ..graph.ancestry import ancestors
from ..graph.events import FAULT, Event, Stop
from ..graph.reading import ancestors_since, discrete_reads
from ..graph.values import Value, Variable


class Assigned:
    """What the assignments of one evaluation did besides computing one value from the variables that they name."""

    def __init__(self) -> None:
        self.with_effects: set[str] = set()
        """The variables for which an expression also observed, scored or assigned. An intervention skips all that."""
        self.together: dict[Hashable, tuple[Value, Value]] = {}
        """Each structure that was assigned whole, with what it replaced. Setting one part changes no other."""

    def unsettable(self, variables: Mapping[str, Value], events: Sequence[Event]) -> set[Variable]:
        found = set(discrete_reads([variables.get(name) for name in self.with_effects]))
        for value, before in self.together.values():
            if parts := discrete_reads(changed_scalars("", value, before).values()):
                parents = [parent for part in parts for parent in part.parents]
                found.update(set(ancestors_since(parents, min(part.serial for part in parts))).intersection(parts))
        # The network does not hold a fault that no run reaches. Setting a node can lead runs there, unless all its
        # states are possible anyway.
        faults = [event.which for event in events if type(event) is Stop and event.kind == FAULT]
        found.update(node for node in ancestors(faults) if isinstance(node, Variable) and _rules_out_states(node))
        return found


def _rules_out_states(variable: Variable) -> bool:
    if variable.table is None:
        return variable.path is None
    return variable.size > 1 and (variable.path is None or not variable.table.all())
