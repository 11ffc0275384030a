"""Posterior tables estimated from samples, with standard errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil, exp, inf, log, prod
from typing import NamedTuple

import numpy as np

from ..answers import Method
from ..errors import BnkitError, LimitError
from ..inference.posteriors import NO_EVIDENCE, visible_names
from ..model import FloatArray, Model, Weight
from ..model.compiled import Cycle
from .blocks import Block, Sampler, checked_count
from .heavy_weights import log_largest_weight, log_unseen_weight

DEFAULT_SAMPLES = 100_000
"""Without evidence, the standard error of a probability is then at most 0.0016."""
RISK = 0.05
"""The chance that an estimate misses a requested precision."""
MAX_CELLS = 1e12
"""At a few nanoseconds each, drawing this many states takes a core about an hour."""
MAX_ENTRIES = 1 << 25
"""The two sums for each entry of a joint table then take 512 MB."""
_FEW_ROWS = 10
"""A quick bound on unseen weight that amounts to no more typical rows than this is not worth tightening."""


class Estimate(NamedTuple):
    """What a network's sampler has found, before it is made into an answer."""

    tables: list[FloatArray]
    """The joint table of the targets, or one vector for each of `names` if there were none."""
    errors: list[FloatArray]
    """The standard error of each entry. None is less than what `unseen` could move it by."""
    names: tuple[str, ...]
    drawn: int
    accepted: int
    """How many samples agreed with the evidence, or had a weight above 0."""
    acceptance_rate: float
    effective_size: float
    log_evidence: float
    squares: list[FloatArray]
    """For each entry, its samples' squared normalised weights, summed. The mean of any function f of the targets has
    the standard error `sqrt(sum(squares * (f - mean) ** 2))`, or `unseen * max(abs(f - mean))` if that is more."""
    unseen: float
    """The share of the posterior that could lie in rows too rare to have been drawn; 0 if the targets cannot vary."""


def samples_for(precision: float) -> int:
    """By Hoeffding's bound, how many independent samples put a probability within `precision`, but for `RISK`."""
    if not 1e-9 < precision < 1:
        raise BnkitError(f"the precision must lie between 1e-9 and 1, not {precision!r}")
    return ceil(log(2 / RISK) / (2 * precision**2))


def estimate(
    model: Model,
    targets: Sequence[str] | None,
    evidence: Mapping[str, int] = NO_EVIDENCE,
    weights: Sequence[Weight] = (),
    *,
    method: str,
    samples: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    cycles: Sequence[Cycle] = (),
) -> Estimate:
    """The targets' joint posterior, or every marginal. For a `precision`, only samples that count are counted."""
    count = checked_count(DEFAULT_SAMPLES if samples is None else samples, 1)
    if precision is not None:
        count, method = samples_for(precision), Method.REJECTION if method == Method.FORWARD else method
    names = tuple(visible_names(model) if targets is None else targets)
    sampler = Sampler(model, names, evidence, weights, method, seed, cycles=cycles)
    if count * sampler.forward.row_cells > MAX_CELLS:
        raise LimitError(f"{count:,} samples would take hours; ask for fewer, or for less precision")
    sizes = model.shape_of(names)
    tally = _Tally(sizes, [[line] for line in range(len(names))] if targets is None else [list(range(len(names)))])
    more = count
    while more:
        for block in sampler.blocks(more, tally.drawn):
            tally.add(block)
        more, log_odds = 0, _log_odds_of_unseen(sampler, tally)
        if precision is not None:
            # With the chance RISK, rows that are log(1 / RISK) times as common as the unseen are missed as well.
            useful = min(tally.effective_size, count * precision / -log(RISK) * exp(-log_odds))
            if useful < count - 0.5:
                sampler.check_progress(tally.drawn, useful, count)
                more = ceil(tally.drawn * min(3.0, 1.05 * count / max(useful, 1) - 1))
    if not tally.accepted:
        sampler.refuse(tally.drawn, 0)
    log_evidence = tally.log_unit + log(tally.total / tally.drawn)
    if sampler.rejects:
        log_evidence += sum(float(table.max()) for table in sampler.findings.weights.values())
    known = [
        sampler.index.number[n] in sampler.findings.observed or size == 1 for n, size in zip(names, sizes, strict=True)
    ]
    unseen = 0.0 if all(known) else 1 / (1 + exp(-log_odds))
    tables, errors, squares = tally.tables(known, unseen)
    rate = tally.accepted / tally.drawn
    # So many independent draws would give an even chance the error `unseen`.
    size = min(tally.effective_size, max(0.25 / unseen**2, 1.0)) if unseen else tally.effective_size
    return Estimate(tables, errors, names, tally.drawn, tally.accepted, rate, size, log_evidence, squares, unseen)


def _log_odds_of_unseen(sampler: Sampler, tally: _Tally) -> float:
    """The weight that could have gone unseen, against that of all the rows. It is at least that of a typical row."""
    if not tally.accepted:
        return inf
    typical, log_total = -log(tally.effective_size), tally.log_unit + log(tally.total)
    if sampler.method != Method.WEIGHTING:
        return typical
    odds = log_largest_weight(sampler.index, sampler.findings) - log_total
    # The tables of a cycle's atoms are not what the rows are drawn from.
    if odds > typical + log(_FEW_ROWS) and not sampler.cycles:
        odds = min(odds, log_unseen_weight(sampler.index, sampler.findings, tally.drawn) - log_total)
    return max(odds, typical)


class _Tally:
    """Sums of weights and of their squares, in units of the largest weight so far, so that none underflows."""

    def __init__(self, sizes: list[int], groups: list[list[int]]) -> None:
        self.groups = groups
        self.shapes = [[sizes[line] for line in group] for group in groups]
        if any(prod(shape) > MAX_ENTRIES or len(shape) > 50 for shape in self.shapes):
            raise LimitError(f"the joint table would have more than {MAX_ENTRIES:,} entries; ask about fewer variables")
        self.sums = [np.zeros((2, prod(shape))) for shape in self.shapes]
        self.drawn = self.accepted = 0
        self.total = self.total_of_squares = 0.0
        self.log_unit = -inf

    @property
    def effective_size(self) -> float:
        return self.total * (self.total / self.total_of_squares) if self.total else 0.0

    def add(self, block: Block) -> None:
        states, log_weights, drawn = block
        self.drawn += drawn
        weights = squares = None
        if log_weights is None:
            self.log_unit = 0.0
            self.accepted += states.shape[1]
            self.total = self.total_of_squares = float(self.accepted)
        elif (peak := float(log_weights.max())) == -inf:
            return
        else:
            self._change_unit(max(peak, self.log_unit))
            with np.errstate(under="ignore"):
                weights = np.exp(log_weights - self.log_unit)
                squares = weights * weights
            self.accepted += int(np.count_nonzero(log_weights > -inf))
            self.total += float(weights.sum())
            self.total_of_squares += float(squares.sum())
        for group, shape, sums in zip(self.groups, self.shapes, self.sums, strict=True):
            cells = np.zeros(states.shape[1], np.intp)
            for line, size in zip(group, shape, strict=True):
                cells *= size
                cells += states[line]
            first = np.bincount(cells, weights, sums.shape[1])
            sums[0] += first
            sums[1] += first if squares is None else np.bincount(cells, squares, sums.shape[1])

    def _change_unit(self, log_unit: float) -> None:
        ratio, self.log_unit = exp(self.log_unit - log_unit), log_unit
        self.total *= ratio
        self.total_of_squares *= ratio * ratio
        for sums in self.sums if ratio < 1 else ():
            sums *= [[ratio], [ratio * ratio]]

    def tables(self, known: list[bool], unseen: float) -> tuple[list[FloatArray], list[FloatArray], list[FloatArray]]:
        """The estimates, their standard errors and their squared weights. The lines that are `known` cannot vary."""
        tables, errors, all_squares = [], [], []
        size = self.effective_size
        for group, shape, (sums, squares) in zip(self.groups, self.shapes, self.sums, strict=True):
            table, squares = sums / sums.sum(), squares / self.total**2
            error = np.sqrt(np.maximum(squares * (1 - 2 * table) + table**2 / size, 0))
            error = np.maximum(error, unseen * np.maximum(table, 1 - table))
            error = np.zeros_like(error) if all(known[line] for line in group) else error
            tables.append(table.reshape(shape))
            errors.append(error.reshape(shape))
            all_squares.append(squares.reshape(shape))
        return tables, errors, all_squares
