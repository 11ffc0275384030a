"""Answers from weighted runs. Each has its standard errors, and warns if the runs have not converged."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np

from bnkit.answers import Accuracy, Answer, Continuous, Distribution, Marginals, Number, Sampling
from bnkit.errors import LimitError

from ...graph.values import NUMBERS, Value, is_structure, parts_of
from ..empirical import from_draws
from ..results import ResultDistribution
from .columns import Columns, arrays_in, cases_of, is_constant, named_parts, shared_parts, values_at
from .estimates import DRIFTING, HIGH_DRIFT, Average, Sample, Weights

A = TypeVar("A", bound=Answer)

FEW_SAMPLES = 100
HIGH_R_HAT, _DOUBTFUL_R_HAT = 1.05, 1.02
_STATES_WATCHED = 8
_FEW_VALUES = 8


class Report:
    """Summaries of one sample. `finished` adds the diagnostics of the least trustworthy one."""

    def __init__(self, sample: Sample, weights: Weights, show: Callable[[Value], str]) -> None:
        self.sample = sample
        self.weights = weights
        self.show = show
        self._averages: list[Average] = []
        self._notes: dict[str, None] = {}
        self._warnings = dict.fromkeys(sample.warnings)

    def whole(self, columns: Columns, name: str = "result") -> Answer:
        """One distribution if the value is discrete or a number, and else one for each of its parts."""
        if (isinstance(columns, np.ndarray) and columns.dtype.kind != "O") or not self.is_continuous(columns):
            return self._scalar(columns, name)
        parts = {key.removeprefix("."): part for key, part in self._parts("", columns)}
        return self._scalar(columns, name) if "" in parts else self.marginals(parts)

    def _parts(self, name: str, columns: Columns) -> Iterator[tuple[str, Columns]]:
        """Where lists with continuous parts differ in length, that length and the parts that all have."""
        for key, part in named_parts(name, columns):
            is_ragged = isinstance(part, np.ndarray) and part.dtype.kind == "O" and self._is_spread(part)
            if is_ragged and (shared := shared_parts(part, self.weights.shares > 0)):
                for suffix, inner in shared.items():
                    yield from self._parts(key + suffix, inner)
            else:
                yield key, part

    def is_continuous(self, columns: Columns) -> bool:
        return any(map(self._is_spread, arrays_in(columns)))

    def with_faults(self, found: Answer) -> Answer:
        """The values and the error divide the whole probability between them, as in an exact answer."""
        sample = self.sample
        if sample.failed is None:
            return found.with_details(error_probability=0.0)
        self._averages.append(failure := sample.weights.average(sample.failed))
        note = f"The probability of an error has a standard error of {failure.error:.2g}."
        evidence = None if sample.log_evidence is None else sample.log_evidence + math.log(1 - failure.mean or 1e-300)
        found = found.with_details(error_probability=failure.mean, notes=[note], log_evidence=evidence)
        if isinstance(found, Distribution) and found.standard_errors is not None:
            found.standard_errors = np.hypot(found.standard_errors * (1 - failure.mean), found.table * failure.error)
            found.table = found.table * (1 - failure.mean)
        return found

    def marginals(self, parts: Mapping[str, Columns]) -> Marginals:
        return Marginals({name: self._scalar(part, name) for name, part in parts.items()})

    def number(self, numbers: np.ndarray) -> Number:
        average = self._mean(numbers)
        if not average.variance:
            self._note_unseen()
        is_event = bool(np.isin(numbers, (0, 1)).all())
        if self.sample.left_out and not is_event:
            raise LimitError("the longest runs had to be cut off, and could decide this mean; ask for a probability")
        return Number(average.mean, standard_error=max(average.error, self._unseen_share() * is_event))

    def distribution(self, columns: Columns, name: str) -> ResultDistribution:
        rows, codes = cases_of(columns)
        table, errors = self.weights.frequencies(codes, len(rows))
        kept = np.flatnonzero(table)
        values = values_at(columns, rows[kept])
        if any(array.dtype.kind == "O" for array in arrays_in(columns)) and not NUMBERS.issuperset(map(type, values)):
            # In an order that does not change with the seed.
            labels = list(map(self.show, values))
            order = sorted(range(len(kept)), key=lambda index: (len(labels[index]), labels[index]))
            kept, values = kept[order], [values[i] for i in order]
        for state in np.argsort(-table)[:_STATES_WATCHED]:
            self._averages.append(self.weights.frequency(codes, state, table[state], errors[state]))
        if not all(array.strides == (0,) for array in arrays_in(columns)):
            errors = np.maximum(errors, self._unseen_share())
            if len(kept) == 1:
                self._note_unseen()
        return ResultDistribution(values, table[kept], self.show, name, errors[kept])

    def _unseen_share(self) -> float:
        """That of one independent run. No probability is known better, since a run as likely may have been missed."""
        return max(1 / (1 + self._run_size), self.weights.unmet, self.sample.left_out)

    @cached_property
    def _run_size(self) -> float:
        return min([self.weights.size, *(self.weights.average(numbers).size for numbers in self.sample.watched)])

    def _note_unseen(self) -> None:
        self._notes["A value that no sample took may still have a probability of about 3 / the effective size."] = None

    def _scalar(self, columns: Columns, name: str) -> Answer:
        if isinstance(columns, np.ndarray) and self._is_spread(columns):
            if (numbers := _as_numbers(columns)) is not None:
                return self._continuous(numbers)
            self._notes["The values have continuous parts, so each stands for one sample and not for a mass."] = None
        return self.distribution(columns, name)

    def _is_spread(self, array: np.ndarray) -> bool:
        """Whether some of the values come from a density, and so never turn up in two independent runs."""
        if not self.sample.is_continuous or array.dtype.kind in "bi" or is_constant(array):
            return False
        numbers = _as_numbers(array)
        if numbers is None:
            return len(set(_fractions_in(array[:: len(array) // 2000 + 1]))) > 8 * _FEW_VALUES
        values, _, is_atom = self._atoms(numbers)
        loose = int(np.count_nonzero(~is_atom & (values % 1 != 0)))
        return loose > _FEW_VALUES or loose == len(values)

    def _atoms(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The different numbers in order, the share of each, and which of them independent runs have in common."""
        order = np.argsort(numbers, kind="stable")
        ordered, groups = numbers[order], self.weights.groups()[order]
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        is_atom = np.minimum.reduceat(groups, starts) < np.maximum.reduceat(groups, starts)
        is_atom |= np.logical_or.reduceat((self.weights.shares > 1.01 * self.weights.noise)[order], starts)
        return ordered[starts], np.add.reduceat(self.weights.shares[order], starts), is_atom

    def _mean(self, numbers: np.ndarray) -> Average:
        average = self.weights.average(numbers)
        self._averages.append(average)
        with np.errstate(all="ignore"):
            spread = np.where(self.weights.shares > 0, self.weights.shares * (numbers - average.mean) ** 2, 0.0)
        is_wild = average.variance and not np.sort(spread)[-1 - len(spread) // 2000 :].sum() < 0.6 * spread.sum()
        if is_wild and self.weights.size > FEW_SAMPLES and len(np.unique(numbers[:1000])) > _FEW_VALUES:
            warning = "a few extreme samples decide a mean and a variance, which may not exist; use the quantiles"
            self._warnings[warning] = None
        return average

    def _continuous(self, numbers: np.ndarray) -> Continuous:
        average = self._mean(numbers)
        found = from_draws(average.mean, average.variance, *self._atoms(numbers), average.size)
        found.standard_error = math.inf if self.sample.left_out else average.error
        return found

    def finished(self, answer: A) -> A:
        sample, weights = self.sample, self.weights
        size = min([average.size for average in self._averages] + [weights.size])
        r_hat = evidence_error = None
        warnings = list(self._warnings)
        if weights.chains:
            watched = [*self._averages, *map(weights.average, sample.watched)]
            if not any(average.variance for average in self._averages):
                size = min([size, *(average.size for average in watched)])
            r_hat = max([average.r_hat for average in watched], default=1.0)
            if DRIFTING not in warnings and any(average.drift > HIGH_DRIFT for average in watched):
                warnings.append(DRIFTING)
            if r_hat > HIGH_R_HAT:
                warnings.append(
                    f"NOT CONVERGED: the chains disagree (R-hat {r_hat:.2f}), so this answer may be far off"
                )
            elif r_hat > _DOUBTFUL_R_HAT:
                warnings.append(f"the chains mix slowly (R-hat {r_hat:.3f}), so the standard errors may be too small")
        if sample.left_out:
            # So many independent draws would give an even chance that error.
            size = min(size, max(0.25 / sample.left_out**2, 1.0))
        if size < FEW_SAMPLES:
            warnings.append(
                f"NOT CONVERGED: the effective size is only {size:.0f}, so the estimate and its error are unreliable"
            )
        if sample.log_evidence is not None:
            by_weights = math.sqrt(1 / weights.size)
            evidence_error = math.hypot(sample.evidence_error or 0, by_weights)
        figures = Sampling(sample.drawn, None, sample.acceptance_rate, math.floor(size + 0.5), r_hat, evidence_error)
        return answer.with_details(
            accuracy=Accuracy(sample.method, sampling=figures),
            warnings=warnings,
            notes=[*answer.notes, *self._notes],
            log_evidence=answer.log_evidence if answer.log_evidence is not None else sample.log_evidence,
        )


def _as_numbers(array: np.ndarray) -> np.ndarray | None:
    if array.dtype.kind == "O" and not NUMBERS.issuperset(map(type, array)):
        return None
    return array.astype(float)


def _fractions_in(values: Iterable[Value]) -> Iterable[float]:
    pending = list(values)
    while pending:
        if is_structure(value := pending.pop()):
            pending += parts_of(value)
        elif type(value) is float and value % 1:
            yield value
