"""`return`, `break` and `continue` as values, so that a branch merges them like any other."""

from __future__ import annotations

from ..graph.merging import select
from ..graph.values import ABSENT, Compound, Value

GO_ON, BREAK, CONTINUE, RETURN = range(4)


class Jump(Compound):
    """How a statement ended. `kind` may be random; `value` is what the runs that return give."""

    __slots__ = ("kind", "value")

    def __init__(self, kind: Value, value: Value = ABSENT) -> None:
        self.kind = kind
        self.value = value

    @property
    def parts(self) -> tuple[Value, ...]:
        return (self.kind, self.value)

    def stays_in_loop(self) -> Value:
        return select(self.kind, (True, False, True, False))

    def outside_loop(self) -> Jump | None:
        """What the code around a loop sees of the jump that ended it."""
        kind = select(self.kind, (GO_ON, GO_ON, GO_ON, RETURN))
        return None if kind == GO_ON else Jump(kind, self.value)


NO_JUMP = Jump(GO_ON)
