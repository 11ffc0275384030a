"""Families of probability distributions, as functions of arrays. They know nothing of programs.

To add one, subclass `Family` in `discrete.py` or `Density` in `continuous.py`, make an instance of it
there, and name that in a language.
"""

from __future__ import annotations

from functools import cache

from .family import Family


@cache
def family_of(named: Family | str) -> Family:
    """Languages name a family of `continuous.py` by its constant, as "BETA", so that discrete programs import none."""
    if isinstance(named, Family):
        return named
    from . import continuous

    return getattr(continuous, named)
