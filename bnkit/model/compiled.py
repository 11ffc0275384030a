"""A program's network, with what its tables leave out."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from .cycle import Cycle
from .model import Model


class Sketch(Enum):
    """Why a node's table only sketches its variable. Each value is a phrase that follows the node's name.

    `.bnk` files hold these phrases, so each must stay readable.
    """

    CUT = "has infinitely many values"
    CONTINUOUS = "is continuous"
    BELOW_CONTINUOUS = "depends on a continuous value"
    CAN_FAIL = "can end in an error"
    DENSE_CYCLE = "lies on a cycle of rules that is too dense for exact answers"


class ProgramNetwork(NamedTuple):
    """With no `sketches`, the model has the program's distribution. Otherwise exact answers need the source."""

    model: Model
    sketches: Mapping[str, Sketch] = MappingProxyType({})
    """By node, the program's own variables before auxiliary ones."""
    cycles: tuple[Cycle, ...] = ()
    """The rules that a sampler follows in place of the tables that are marked `DENSE_CYCLE`."""
