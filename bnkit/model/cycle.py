"""Cycles of logical rules that no table of a workable size can stand for. Samplers can still follow them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .node import IntArray


class Cycle(NamedTuple):
    """The tables of its atoms only hold their places. A sampler draws the inputs, and the rules give the atoms."""

    atoms: tuple[str, ...]
    inputs: tuple[str, ...]
    least_model: Callable[[IntArray], IntArray]
    """From a line of states for each input, a line for each atom."""
