"""Linear Gaussian models that floats cannot solve, by a Kalman filter on decimals with as many digits as it takes.

The filter follows the program's own terms in their order, and holds the joint Gaussian of those still to be read.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext

import numpy as np

from ..protocol import UnsampleableError
from .lowering import Prior
from .priors import Posterior
from .terms import Axis, Term

_SPARE_DIGITS = 40
"""Those of the first try: over twice a float's, since the filter works on variances, which are squares."""
_MOST_DIGITS = 20_000
"""With this many, `_MOST_WORK` would allow only a few thousand operations."""
_MOST_WORK = 3e7
"""In operations on short decimals: about ten seconds."""
_ZERO, _ONE = Decimal(0), Decimal(1)
_TOO_HARD = "this linear Gaussian model is too ill-conditioned for floats, and too large to solve with more digits"


def filtered(
    priors: Mapping[Axis, Prior], readings: Mapping[Term, int], sums: Sequence[Term], most: int | None
) -> Posterior | None:
    """None if the sums need over `most` standard Gaussians. Without `most`, each has only its own marginal."""
    inputs: dict[Term, Sequence[Term]] = {}
    pending = [*readings, *sums]
    while pending:
        if (term := pending.pop()) not in inputs:
            own = priors[term].parameters if type(term) is Axis else term.operands
            inputs[term] = own
            pending += [operand for operand in own if operand.axes]
    order = sorted(inputs, key=lambda term: term.serial)
    digits, earlier, allowance = _SPARE_DIGITS, None, _MOST_WORK
    while digits < _MOST_DIGITS:
        with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])):
            state = _Filter(sums, allowance, 1 + (digits / 200) ** 2, is_joint=most is not None)
            state.follow(order, inputs, readings)
            found = state.posterior(most)
        # Two runs can agree on having lost the same small term, so the digits must also span all that was seen.
        needed, allowance = state.largest - state.smallest + _SPARE_DIGITS // 2, state.allowance
        if digits >= needed and earlier is not None and _agree(found, earlier):
            if not (np.isfinite(found.means).all() and np.isfinite(found.loadings).all()):
                raise UnsampleableError("a mean or a deviation of this linear Gaussian model is too large for a number")
            return found if found.loadings.shape[1] <= (most or 1) else None
        digits, earlier = max(digits * 3 // 2, needed), found
    raise UnsampleableError(_TOO_HARD)


def _agree(one: Posterior, other: Posterior) -> bool:
    """Whether two runs with different digits match as closely as floats can be expected to."""
    return (
        one.loadings.shape == other.loadings.shape
        and math.isclose(one.log_evidence, other.log_evidence, rel_tol=1e-13, abs_tol=1e-13)
        and np.allclose(one.means, other.means, 1e-13, 1e-30)
        and np.allclose(abs(one.loadings).sum(1), abs(other.loadings).sum(1), 1e-13, 1e-300)
    )


class _Filter:
    """The means and covariances of the live terms. Each operation on decimals takes `price` from `allowance`."""

    def __init__(self, sums: Sequence[Term], allowance: float, price: float, *, is_joint: bool) -> None:
        self.sums = sums
        self.allowance = allowance
        self.price = price
        self.is_joint = is_joint
        self.means: dict[Term, Decimal] = {}
        self.covariances: dict[Term, dict[Term, Decimal]] = {}
        self.finished: set[Term] = set()
        """Sums that nothing reads any more. Unless `is_joint`, their covariances with each other are not kept."""
        self.misfit, self.volume, self.count = _ZERO, _ONE, 0
        self.largest, self.smallest = MIN_EMIN, MAX_EMAX
        """The exponents of the squares seen so far."""
        self.log_scale = 0.0

    def follow(
        self, order: Sequence[Term], inputs: Mapping[Term, Sequence[Term]], readings: Mapping[Term, int]
    ) -> None:
        uses, wanted = Counter(operand for own in inputs.values() for operand in own), set(self.sums)
        for term in order:
            own = inputs[term]
            if term in readings:
                times, deviation = readings[term], float(own[2].data)
                self._add(term, [(_ONE, own[0]), (-_ONE, own[1])], Decimal(deviation) ** 2 / times)
                self._observe_zero(term)
                self.log_scale -= ((times - 1) * (math.log(math.tau) + 2 * math.log(deviation)) + math.log(times)) / 2
            elif type(term) is Axis:
                self._add(term, [(_ONE, own[0])], Decimal(float(own[1].data)) ** 2)
            else:
                self._add(term, self._summands(term), _ZERO)
            uses.subtract(own)
            for old in (*own, term):
                if old in self.means and not uses[old] and old not in self.finished:
                    self._retire(old, is_wanted=old in wanted)

    def _summands(self, term: Term) -> list[tuple[Decimal, Term]]:
        first, last = term.operands[0], term.operands[-1]
        if term.operation is np.multiply:
            return [(self._mean(first), last)] if last.axes else [(self._mean(last), first)]
        if term.operation is np.divide:
            return [(1 / self._mean(last), first)]
        if term.operation is np.negative:
            return [(-_ONE, first)]
        return [(_ONE, first), (_ONE if term.operation is np.add else -_ONE, last)]

    def _mean(self, term: Term) -> Decimal:
        return self.means[term] if term.axes else Decimal(float(term.data))

    def _spend(self, work: int) -> None:
        self.allowance -= work * self.price
        if self.allowance < 0:
            raise UnsampleableError(_TOO_HARD)

    def _add(self, term: Term, summands: Sequence[tuple[Decimal, Term]], noise: Decimal) -> None:
        row: dict[Term, Decimal] = {}
        for slope, part in summands:
            for other, covariance in self.covariances.get(part, {}).items():
                row[other] = row.get(other, _ZERO) + slope * covariance
        self._spend(3 * len(row) + 20)
        for other, covariance in row.items():
            self.covariances[other][term] = covariance
        row[term] = sum([slope * row[part] for slope, part in summands if part.axes], noise)
        self.covariances[term] = row
        self.means[term] = mean = sum([slope * self._mean(part) for slope, part in summands], _ZERO)
        self.largest = max(self.largest, (row[term] + mean * mean + noise).adjusted())
        if noise:
            self.smallest = min(self.smallest, noise.adjusted())

    def _observe_zero(self, term: Term) -> None:
        row, residual = dict(self.covariances[term]), self.means[term]
        variance = row.pop(term)
        self.misfit += residual * residual / variance
        self.volume *= variance
        self.count += 1
        live = [other for other in row if other not in self.finished]
        self._spend(2 * len(row) * (len(live) + 1))
        for one, covariance in row.items():
            gain, own = covariance / variance, self.covariances[one]
            self.means[one] -= gain * residual
            for other in (*live, one) if one in self.finished else row:
                own[other] = own.get(other, _ZERO) - covariance * row[other] / variance

    def _retire(self, term: Term, *, is_wanted: bool) -> None:
        if is_wanted and self.is_joint:
            return
        row = self.covariances[term]
        for other in [other for other in row if other is not term and (not is_wanted or other in self.finished)]:
            del row[other], self.covariances[other][term]
        if is_wanted:
            self.finished.add(term)
        else:
            del self.covariances[term], self.means[term]

    def posterior(self, most: int | None) -> Posterior:
        """The loadings are a Cholesky factor, which stops after one column more than `most`."""
        variances = [self.covariances[term][term] for term in self.sums]
        columns: list[list[Decimal]] = [] if self.is_joint else [[abs(variance).sqrt() for variance in variances]]
        for index, term in enumerate(self.sums if self.is_joint else ()):
            rest = variances[index] - sum(column[index] ** 2 for column in columns)
            # What is left below this share of a variance could not be told from rounding once it is a float.
            if len(columns) <= (most or 0) and rest > abs(variances[index]).scaleb(-32):
                row = self.covariances[term]
                own = [row.get(t, _ZERO) - sum(c[index] * c[i] for c in columns) for i, t in enumerate(self.sums)]
                columns.append([entry / rest.sqrt() if i >= index else _ZERO for i, entry in enumerate(own)])
        log_evidence = self.log_scale - (float(self.misfit + self.volume.ln()) + self.count * math.log(math.tau)) / 2
        means = np.array([self.means[term] for term in self.sums], dtype=float)
        return Posterior(log_evidence, means, np.array(columns, dtype=float).reshape(len(columns), len(means)).T)
