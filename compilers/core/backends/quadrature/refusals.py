"""Integrals that cannot be taken."""

from __future__ import annotations

from bnkit.errors import LimitError

from ..protocol import UnsampleableError


def too_costly(message: str, *, has_islands: bool) -> LimitError:
    if not has_islands:
        return LimitError(message)
    return UnsampleableError(f"{message}, and sampling could miss a narrow peak or region that it has")
