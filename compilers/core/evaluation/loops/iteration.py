"""One iteration of a loop, and what has been learnt about the loop from earlier ones."""

from __future__ import annotations

from collections.abc import Callable

from ...graph.frames import Frame
from ...graph.merging import select
from ...graph.values import Value
from ...syntax import While
from ..jumps import BREAK, GO_ON, Jump
from ..machine import Machine
from ..tasks import Task


class LoopNotes:
    """What has been learnt about a loop, so that one inside another is not explored in vain again and again."""

    def __init__(self) -> None:
        self.unrolls = False
        """Whether solving it as a Markov chain has been refused."""
        self.is_infinite = False
        """Whether its chain has been explored past the cut without coming to an end."""
        self.rounds = 0
        """How many iterations are likely needed in any case, when it is unrolled."""
        self.changes: list[str] = []
        """The variables that it has been seen to assign."""


def iterate(machine: Machine, loop: While, frame: Frame, then: Callable[[], None] | None = None) -> Task:
    """Run the body, the update and the next test. Gives GO_ON for the runs that pass it, else BREAK or RETURN."""
    return (yield finish_iteration(machine, loop, frame, (yield machine.evaluate(loop.body, frame)), then))


def finish_iteration(
    machine: Machine, loop: While, frame: Frame, outcome: Value, then: Callable[[], None] | None
) -> Task | Value:
    """`then` is called after the test, on the runs that have not jumped out."""

    def go_on() -> Task:
        if loop.update is not None:
            yield machine.evaluate(loop.update, frame)
        again = yield machine.test(loop.condition, frame, loop.at)
        if then is not None:
            then()
        return Jump(select(again, (BREAK, GO_ON)))

    return machine.branch(outcome.stays_in_loop(), (lambda: outcome, go_on)) if type(outcome) is Jump else go_on()
