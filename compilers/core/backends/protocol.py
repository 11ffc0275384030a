"""What every back end offers to the driver: a plan with its cost, or the reason why it has none."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

from bnkit.errors import LimitError, Refusal

if TYPE_CHECKING:
    import numpy as np

    from bnkit.answers import Answer
    from bnkit.queries.syntax import Query

    from ..graph.values import Value

Subject = TypeVar("Subject", contravariant=True)
T = TypeVar("T")


class Plan(NamedTuple, Generic[T]):
    """Work that has been looked at and not yet done. It may still meet a limit, which the driver takes as a refusal."""

    seconds: float
    """A rough estimate, made from sizes and not from a clock. It orders plans, and paces the search of a tail."""
    solve: Callable[[], T]


class Backend(Protocol[Subject, T]):
    """A method of inference. The subject is an evaluated program, or for ProbLog a ground one."""

    def __call__(self, subject: Subject, /) -> Plan[T] | Refusal: ...


class Solution(Protocol):
    """A program in the hands of one back end, which can be asked any number of questions."""

    def result(self) -> Answer:
        """The distribution of the program's result."""

    def answer(self, query: Query) -> Answer:
        """The answer to a query about the program's variables, over the runs that end without a fault."""

    def draws(self, count: int, random: np.random.Generator) -> list[Value]:
        """Independent results from the posterior, as known values."""


class UnsampleableError(LimitError):
    """A limit of an exact method on a model that sampling would get wrong without a sign, so it is not tried."""
