"""Stratified sampling: branches that were sampled apart, put together in proportion to their evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...graph.values import parts_of, with_parts
from .columns import Columns
from .estimates import Average, Sample, Weights

_MATTERS = 1e-3
"""A stratum that cannot hold this share of the posterior has no say in the warnings."""


class Stratum(NamedTuple):
    sample: Sample
    log_mass: float
    """Its log-evidence, however rough."""
    error: float
    """The standard error of that."""


class StratifiedWeights(Weights):
    """The runs of each part in turn. An error comes from within the parts and from the errors of their masses."""

    def __init__(self, parts: Sequence[Weights], masses: np.ndarray, log_errors: np.ndarray) -> None:
        self._parts, self._masses, self._log_errors = parts, masses / masses.sum(), log_errors
        pairs = list(zip(self._masses, parts, strict=True))
        self.shares = np.concatenate([mass * part.shares for mass, part in pairs])
        self.noise = np.concatenate([mass * part.noise for mass, part in pairs])
        self.chains = max(part.chains for part in parts)
        self.size = 1 / float(self.noise @ self.noise)
        self._ends = np.cumsum([len(part.shares) for part in parts])[:-1]
        # A mass may be off by a factor, so two errors up must still lie within two stated errors.
        self._mass_errors = np.minimum(self._masses * np.expm1(np.minimum(2 * log_errors, 700)) / 2, 1.0)

    def times(self, factors: np.ndarray) -> Weights:
        pairs = list(zip(self._parts, np.split(factors, self._ends), strict=True))
        kept = np.array([part.shares @ own for part, own in pairs])
        parts = [part.times(own) if share else part for (part, own), share in zip(pairs, kept, strict=True)]
        return StratifiedWeights(parts, self._masses * kept, self._log_errors)

    def groups(self, each: int = 1) -> np.ndarray:
        starts = (0, *self._ends)
        return np.concatenate([start + part.groups(each) for start, part in zip(starts, self._parts, strict=True)])

    def average(self, numbers: np.ndarray) -> Average:
        used = np.flatnonzero(self._masses).tolist()
        pieces, masses = np.split(numbers, self._ends), self._masses[used]
        means, variances, errors, _, r_hats, drifts = np.array([self._parts[k].average(pieces[k]) for k in used]).T
        mean = float(masses @ means)
        variance = float(masses @ (variances + (means - mean) ** 2))
        if not 1e-22 * mean * mean < variance:
            return Average(mean, 0.0, 0.0, self.size)
        squared = float(((masses * errors) ** 2 + (self._mass_errors[used] * (means - mean)) ** 2).sum())
        size, matters = variance / squared if squared else self.size, masses > _MATTERS
        return Average(mean, variance, math.sqrt(squared), size, r_hats[matters].max(), drifts[matters].max())

    def frequencies(self, codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        pairs = zip(self._parts, np.split(codes, self._ends), strict=True)
        tables, errors = np.array([part.frequencies(own, count) for part, own in pairs]).swapaxes(0, 1)
        table = self._masses @ tables
        return table, np.sqrt(self._masses**2 @ errors**2 + self._mass_errors**2 @ (tables - table) ** 2)


def joined(strata: Sequence[Stratum]) -> Sample:
    samples = [stratum.sample for stratum in strata]
    if len(samples) == 1:
        return samples[0]
    logs, errors = np.array([(stratum.log_mass, stratum.error) for stratum in strata]).T
    total = float(np.logaddexp.reduce(logs))
    masses, main = np.exp(logs - total), samples[int(logs.argmax())]
    weighty = [samples[k] for k in np.flatnonzero(logs + 3 * errors > total + math.log(_MATTERS))]
    nothing = [np.zeros(len(sample.weights.shares), dtype=bool) for sample in samples]
    failed = np.concatenate([no if s.failed is None else s.failed for s, no in zip(samples, nothing, strict=True)])
    chained = next((sample for sample in weighty if sample.weights.chains), main)
    # Scores show whether chains have mixed, so how the strata differ in them is of no account.
    centred = [s.watched[0] - s.weights.average(s.watched[0]).mean if s.watched else None for s in samples]
    scores = np.concatenate([no if own is None else own for own, no in zip(centred, nothing, strict=True)])
    return Sample(
        chained.method,
        StratifiedWeights([sample.weights for sample in samples], masses, errors),
        _concatenated([sample.result for sample in samples]),
        sum(sample.drawn for sample in samples),
        None if any(sample.log_evidence is None for sample in weighty) else total,
        failed if failed.any() else None,
        watched=[scores] if chained.watched else (),
        acceptance_rate=chained.acceptance_rate,
        warnings=[warning for sample in weighty for warning in sample.warnings],
        evidence_error=math.hypot(*masses * errors),
    )


def _concatenated(pieces: Sequence[Columns]) -> Columns:
    first = pieces[0]
    if not isinstance(first, np.ndarray):
        return with_parts(first, [_concatenated(parts) for parts in zip(*map(parts_of, pieces), strict=True)])
    if all(piece.strides == (0,) for piece in pieces):
        return np.broadcast_to(first[:1], sum(map(len, pieces)))
    return np.concatenate(pieces)
