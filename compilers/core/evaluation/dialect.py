"""What the evaluator needs to know about a language, and what it needs from whoever handles randomness."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from bnkit.errors import UnsupportedError
from bnkit.model import State

from ..graph.values import Primitive, Value

if TYPE_CHECKING:
    from ..graph.distribution import Distribution
    from ..graph.events import Event
    from .machine import Machine


class Dialect(NamedTuple):
    builtins: Mapping[str, Value]
    truth: Primitive
    """From any value to True or False."""
    show: Callable[[Value], str]
    """A known value as the language prints it."""
    unset: Value = None
    """What a variable holds on the runs that did not assign it."""
    missing_argument: Value = NotImplemented
    """What a parameter holds when a call gives too few. NotImplemented makes a wrong number of arguments a fault."""
    reports_faults: bool = False
    """Whether a run-time error is a probability to report rather than an error in the program."""
    may_sample: bool = False
    """Whether a discrete model that is too large or cannot be bounded is sampled rather than refused."""
    result_is_optional: bool = False
    """Whether a program that gives no result asks for every marginal."""
    from_state: Callable[[State], Value] = lambda state: state
    """The value that a state in a query stands for."""
    watch: Callable[[Machine, Distribution], None] | None = None
    """Is shown each distribution that is drawn from or scored, while a program's parameters are looked for."""


class NeedsWholeModel(UnsupportedError):
    """A primitive has no meaning in a single run, so its program cannot be sampled run by run."""


class Handler(Protocol):
    """Gives meaning to draws and events: `Builder` makes a network of them, and a simulation makes one run.

    Methods find the current path and position in the machine.
    """

    def draw(self, machine: Machine, distribution: Distribution) -> Value: ...

    def record(self, machine: Machine, event: Event) -> None:
        """Take an event that counts on the machine's current path only."""

    def name(self, machine: Machine, name: str, value: Value, earlier: Value) -> Value:
        """Note that a model's variable is set on every run, and return what it should hold."""
