"""Seeded, vectorised sampling. The arguments follow `bnkit.inference`.

| Method | Rows |
|---|---|
| `exact` | `count` independent draws from the posterior, however rare the evidence |
| `forward` | those of `count` draws from the prior that agree with the evidence |
| `rejection` | draws from the prior until `count` agree |
| `weighting` | `count` draws with the evidence held fixed, each with a weight |
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..errors import UnsupportedError
from ..inference.posteriors import NO_EVIDENCE, visible_names
from ..model import IntArray, Model, Weight
from ..model.cycle import Cycle
from .blocks import METHODS, Block, Sampler, checked_count, weight_column
from .estimates import Estimate, estimate, samples_for

__all__ = [
    "METHODS",
    "Block",
    "Estimate",
    "Sampler",
    "checked_count",
    "estimate",
    "sample_blocks",
    "sample_frame",
    "samples_for",
    "weight_column",
]


def sample_blocks(
    model: Model,
    count: int,
    evidence: Mapping[str, int] = NO_EVIDENCE,
    weights: Sequence[Weight] = (),
    *,
    method: str = "exact",
    seed: int | None = None,
    names: Sequence[str] | None = None,
    max_memory: int | None = None,
) -> Iterator[IntArray]:
    """State indices in blocks of bounded size, with a line for each name. For weighted rows, use `Sampler.blocks`."""
    if method == "weighting":
        raise UnsupportedError("likelihood weighting gives rows that mean nothing without their weights")
    sampler = Sampler(
        model, visible_names(model) if names is None else names, evidence, weights, method, seed, max_memory
    )
    return (block.states for block in sampler.blocks(checked_count(count)) if block.states.shape[1])


def sample_frame(
    model: Model,
    count: int,
    evidence: Mapping[str, int] = NO_EVIDENCE,
    weights: Sequence[Weight] = (),
    *,
    method: str = "exact",
    seed: int | None = None,
    partitions: int | None = None,
    max_memory: int | None = None,
    cycles: Sequence[Cycle] = (),
) -> Any:
    """A DataFrame, to which weighting adds the column `log_weight`. With `partitions`, the same as a Dask DataFrame."""
    from .frames import sample_partitions, sample_rows

    if partitions is None:
        return sample_rows(model, 0, checked_count(count), evidence, weights, method, seed, max_memory, cycles)
    return sample_partitions(
        model, checked_count(count), partitions, evidence, weights, method, seed, max_memory, cycles
    )
