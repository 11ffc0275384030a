"""Integrals that cannot be taken, and that sampling would get wrong without a sign."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from bnkit.errors import BnkitError, LimitError


class UnsampleableError(LimitError):
    """Inside this package it is a limit like any other, so that a mean can be given without its density."""


def too_costly(message: str, *, has_islands: bool) -> LimitError:
    if not has_islands:
        return LimitError(message)
    return UnsampleableError(f"{message}, and sampling could miss a narrow peak or region that it has")


@contextmanager
def without_sampling_blindly() -> Iterator[None]:
    """Other limits send a program on to the sampler. These end it."""
    try:
        yield
    except UnsampleableError as error:
        raise BnkitError(error.message, error.position) from None
