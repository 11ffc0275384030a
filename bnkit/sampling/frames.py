"""Samples as DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..answers import Method
from ..errors import BnkitError, LimitError
from ..inference.columns import categories_of
from ..inference.partitions import from_ranges
from ..inference.posteriors import NO_EVIDENCE, visible_names
from ..model import FloatArray, IntArray, Model, Weight
from ..model.compiled import Cycle
from ..model.node import Column
from . import streams
from .blocks import Sampler, checked_count, weight_column

if TYPE_CHECKING:
    from dask.dataframe import DataFrame as DaskFrame

MAX_FRAME_BYTES = 16 << 30
"""More than most machines have, so a larger frame is refused before it exhausts their memory."""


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
) -> pd.DataFrame | DaskFrame:
    """Weighting adds the column `log_weight`. With `partitions`, the same rows come as a Dask DataFrame."""
    count, seed = checked_count(count), streams.resolve(seed)
    sampler_of = partial(
        Sampler,
        evidence=dict(evidence),
        weights=weights,
        method=method,
        seed=seed,
        max_memory=max_memory,
        cycles=cycles,
    )
    if partitions is None:
        return _rows(model, 0, count, sampler_of)
    if method not in (Method.EXACT, Method.WEIGHTING):
        raise BnkitError(f"partitions need the method 'exact' or 'weighting', not '{method}'")
    if not isinstance(partitions, int) or partitions < 1:
        raise BnkitError(f"the number of partitions must be a whole number of at least 1, not {partitions!r}")
    partitions = max(1, min(partitions, count))
    return from_ranges(_rows, model, [count * part // partitions for part in range(partitions + 1)], sampler_of)


def _rows(model: Model, start: int, stop: int, sampler_of: Callable[[Model, list[str]], Sampler]) -> pd.DataFrame:
    """Rows `start` to `stop` of all that the sampler's seed gives."""
    names, count = visible_names(model), stop - start
    sampler = sampler_of(model, names)
    layout = _Layout.of(model, names)
    if count * (len(names) + 8 * len(layout.numeric) + 8) > MAX_FRAME_BYTES:
        raise LimitError(
            f"{count:,} samples would take more than {MAX_FRAME_BYTES >> 30} GiB as one DataFrame; "
            "stream them with `bnkit sample`, or ask for partitions"
        )
    forward = sampler.forward
    if not sampler.is_conditioned and len(forward.variables) <= 2 * len(names):
        # The block drawn becomes the frame's columns, without a copy.
        states, log_weights = sampler.draw(start, count, forward.wants_kernel(model, count))
        return layout.frame([states[line] for line in sampler.lines], log_weights, start, count)
    blocks = list(sampler.blocks(count, start))
    states = np.hstack([np.empty((len(names), 0), forward.dtype), *[block.states for block in blocks]])
    log_weights = None
    if sampler.method == Method.WEIGHTING:
        log_weights = np.hstack(
            [np.empty(0), *[block.log_weights for block in blocks if block.log_weights is not None]]
        )
        if count and not start and log_weights.max() == -np.inf:
            sampler.refuse(count, 0)
    return layout.frame(list(states), log_weights, start, states.shape[1])


def frame_of(columns: Sequence[Column], count: int) -> pd.DataFrame:
    """Columns of floats, or of indices among a node's states, with the types that any sample has."""
    discrete = [(node, values) for node, values in columns if values.dtype.kind != "f"]
    layout = _Layout(Model([node for node, _ in discrete]), [node.name for node, _ in discrete])
    frame = layout.frame([values for _, values in discrete], None, 0, count)
    return pd.DataFrame({node.name: frame.get(node.name, values) for node, values in columns})


class _Layout:
    """The type of each column: numbers and booleans as themselves, and anything else as categories."""

    def __init__(self, model: Model, names: list[str]) -> None:
        self.names, self.weight_column = names, weight_column(model)
        self.categories = [categories_of(model, name) for name in names]
        self.numeric: dict[int, np.ndarray] = {}
        for position, dtype in enumerate(self.categories):
            states = model.node[names[position]].states
            if dtype.categories.dtype.kind in "bif":
                self.numeric[position] = dtype.categories.to_numpy()
            elif set(map(type, states)) == {int, float} and all(abs(state) < 2**53 for state in states):  # type: ignore[arg-type, operator]
                self.numeric[position] = np.array(states, np.float64)
        self.counting = {p for p, values in self.numeric.items() if np.array_equal(values, np.arange(len(values)))}

    @classmethod
    def of(cls, model: Model, names: list[str]) -> _Layout:
        if "sample layout" not in model.cache:
            model.cache["sample layout"] = cls(model, names)
        return model.cache["sample layout"]

    def frame(self, states: list[IntArray], log_weights: FloatArray | None, start: int, count: int) -> pd.DataFrame:
        columns: dict[str, np.ndarray | pd.Categorical] = {}
        # One allocation for all, as the system hands out large blocks several times faster than small ones.
        room = iter(np.empty((len(self.numeric), count), np.int64))
        for position, (name, codes) in enumerate(zip(self.names, states, strict=True)):
            values = self.numeric.get(position)
            if values is None:
                columns[name] = pd.Categorical.from_codes(codes, dtype=self.categories[position], validate=False)
                continue
            columns[name] = out = next(room).view(values.dtype)[:count]
            if position in self.counting:
                out[:] = codes
            else:
                values.take(codes, out=out, mode="wrap")
        if log_weights is not None:
            columns[self.weight_column] = log_weights
        return pd.DataFrame(columns, index=pd.RangeIndex(start, start + count), copy=False)
