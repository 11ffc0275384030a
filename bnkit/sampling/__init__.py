"""Seeded, vectorised sampling. The arguments follow `bnkit.inference`.

| Method | Rows |
|---|---|
| `exact` | `count` independent draws from the posterior, however rare the evidence |
| `forward` | those of `count` draws from the prior that agree with the evidence |
| `rejection` | draws from the prior until `count` agree |
| `weighting` | `count` draws with the evidence held fixed, each with a weight |
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..inference.posteriors import NO_EVIDENCE
from ..model import Model, Weight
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
    "sample_frame",
    "samples_for",
    "weight_column",
]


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
