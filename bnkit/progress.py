"""A hook by which long work reports how far it is. Silent unless somebody listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class Task:
    """A piece of work. A listener reads it at its own pace, so advancing costs one addition."""

    def __init__(self, description: str, total: float | None) -> None:
        self.description = description
        self.total = total
        self.done: float = 0

    def advance(self, amount: float = 1) -> None:
        self.done += amount


class Listener(Protocol):
    def begin(self, task: Task) -> None: ...

    def end(self, task: Task) -> None: ...


_listener: ContextVar[Listener | None] = ContextVar("progress listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Report work: `with progress.task("Sampling", count) as advance: ... advance(rows)`."""
    work, listener = Task(description, total), _listener.get()
    if listener:
        listener.begin(work)
    try:
        yield work.advance
    finally:
        if listener:
            listener.end(work)


def track(items: Iterable[T], description: str, total: float | None = None) -> Iterator[T]:
    """The same items, reporting one step for each."""
    with task(description, total) as advance:
        for item in items:
            yield item
            advance()
