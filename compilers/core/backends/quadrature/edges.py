"""The first panels of an axis: its landmarks as coordinates, for each row of values of the outer axes."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from bnkit.errors import LimitError

from ...graph.tables import cells, joined
from ...graph.values import Scope
from .landmarks import Landmarks
from .lowering import Prior
from .substitutions import CORE, FARTHEST, Substitution
from .terms import Axis, Points, Program, aligned, take

_CORE_EDGES = np.array([-CORE, -0.75, 0.0, 0.75, CORE])[:, None]
"""A prior's bulk starts as four panels, so that its own shape needs little refinement."""
_ACROSS_A_PEAK = np.array([-9.0, -3.0, 0.0, 3.0, 9.0])[:, None, None]
"""In widths. Past 9 of them, a Gaussian peak has fallen below the rounding of its top."""
_NARROW = 1 / 40
"""A peak that is wider than this share of the range is met by the panels' own points, and needs no edges."""
_FAR_SCAN = np.array([-FARTHEST, -30.0, -6.0, 6.0, 30.0, FARTHEST])[:, None]
"""The tails are scanned for zeros in ever longer steps, as they hold ever less mass."""
_SCAN = 32
"""Points in each panel at which a term's sign is first read: twice as many as the panel's rule has."""
_FINEST_SCAN = 1 << 22
"""The values of one scan, which are held at once."""
_NEARLY = 1e-12
"""A scan starts just inside each edge, since the term may jump on the edge itself."""

Probe = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""A term's values at coordinates, each in one case of its variables and one row."""


class Layout:
    def __init__(self, axis: Axis, prior: Prior, landmarks: Landmarks) -> None:
        self.axis = axis
        self.prior = prior
        self._parameters = Program(prior.parameters)
        self._scope: Scope = reduce(joined, [parameter.scope for parameter in prior.parameters], ())
        self._edges = Program([mark.term for mark in landmarks.places if mark.width is None])
        self._peaks = Program([term for mark in landmarks.places if mark.width for term in (mark.term, mark.width)])
        self._unsolved = [Program([mark.term]) for mark in landmarks.unsolved]
        marks = [(mark, 5 if mark.width else 1) for mark in landmarks.places]
        count = 8 + sum(cells(mark.term.scope) * edges for mark, edges in marks)
        self.work = 4 * count + self._edges.work + self._peaks.work
        """Of laying out one row."""
        self.work += 3 * _SCAN * count * sum(program.work + 2 for program in self._unsolved)

    def substitution(self, points: Points, rows: int) -> Substitution:
        return Substitution(self.prior, aligned(self._parameters(points), self.prior.parameters, self._scope), rows)

    def edges(self, substitution: Substitution, points: Points) -> np.ndarray:
        """Sorted down each column, which is a row's. Repeats make empty panels, and NaN comes last."""
        rows = len(substitution.low)
        found = [substitution.low[None], substitution.high[None]]
        if not substitution.is_plain:
            found.append(_CORE_EDGES + np.zeros(rows))
        if self._edges.terms:
            found.append(substitution.coordinate(_stacked(self._edges(points), rows)))
        if self._peaks.terms:
            found.append(self._across_peaks(substitution, points))
        edges = _within(substitution, np.concatenate(found))
        if self._unsolved:
            grid = edges if substitution.is_plain else np.concatenate([edges, _FAR_SCAN + np.zeros(rows)])
            grid = _within(substitution, grid)
            edges = _within(
                substitution,
                np.concatenate([edges, *(self._zeros(u, substitution, points, grid) for u in self._unsolved)]),
            )
        if substitution.is_plain:
            return edges
        if not len(edges):
            raise LimitError("a range is too wide for floats to integrate over")
        # What lies past the last landmark needs a panel too.
        beyond = [np.fmin.reduce(edges), np.fmax.reduce(edges)]
        beyond = [np.where(abs(end) > CORE, end * 1.125, np.nan) for end in beyond]
        return _within(substitution, np.concatenate([edges, beyond]))

    def _across_peaks(self, substitution: Substitution, points: Points) -> np.ndarray:
        rows, values, terms = len(substitution.low), self._peaks(points), self._peaks.terms
        pairs = []
        for index in range(0, len(values), 2):
            scope = joined(terms[index].scope, terms[index + 1].scope)
            pair = aligned(values[index : index + 2], terms[index : index + 2], scope)
            pairs.append(np.broadcast_arrays(*pair) if scope else pair)
        centres, widths = (_stacked([pair[side] for pair in pairs], rows) for side in (0, 1))
        widths = np.where(np.isfinite(widths), abs(widths), 0.0)
        across = substitution.coordinate(centres + _ACROSS_A_PEAK * widths)
        size = np.fmin(across[3] - across[2], across[2] - across[1]) / 3
        # Rounding to a grid as fine as the peak lets crowded peaks share their edges.
        grid = 2.0 ** np.ceil(np.log2(size) + 0.5)
        across = np.where(grid > 0, np.rint(across / grid) * grid, across)
        if substitution.is_plain:
            is_missed = size < _NARROW * (substitution.high - substitution.low)
        else:
            is_missed = (size < _NARROW * 2 * CORE) | (abs(across[2]) > CORE)
        return np.where(is_missed, across, np.nan).reshape(-1, rows)

    def _zeros(self, program: Program, substitution: Substitution, points: Points, edges: np.ndarray) -> np.ndarray:
        """A term's zeros, found from the changes of its sign on a grid and at the turns that come closest to 0."""
        rows = len(substitution.low)

        def all_cases(coordinates: np.ndarray, owners: np.ndarray) -> np.ndarray:
            [values] = program({**take(points, owners), self.axis: substitution.place(coordinates, owners)[0]})
            return np.asarray(values).reshape(-1, len(owners))

        def probe(coordinates: np.ndarray, cases: np.ndarray, owners: np.ndarray) -> np.ndarray:
            return all_cases(coordinates, owners)[cases, np.arange(len(owners))]

        edges = np.fmax.accumulate(edges)
        starts, steps = edges[:-1, None], np.diff(edges, axis=0)[:, None]
        count = _SCAN
        while True:
            # Uneven steps cannot fall in with the period of a wave.
            shares = (np.arange(1, count) + np.arange(1, count) ** 2 * 0.618034 % 1 * 0.6 - 0.3) / count
            grid = (starts + steps * np.concatenate([[_NEARLY], shares, [1 - _NEARLY]])[:, None]).reshape(-1, rows)
            values = all_cases(grid.ravel(), np.tile(np.arange(rows), len(grid))).reshape(-1, *grid.shape)
            is_near = (abs(starts + steps / 2) < CORE) | (substitution.is_plain)
            if not _is_too_coarse(values.reshape(len(values), len(starts), -1, rows), is_near[:, 0]):
                break
            count *= 8
            if 8 * values.size > _FINEST_SCAN:
                raise LimitError("a threshold is crossed too often to find each crossing")
        signs, sizes = np.sign(values), abs(values)
        case, at, owner = np.nonzero((signs[:, :-1] != signs[:, 1:]) & ~np.isnan(values[:, :-1] + values[:, 1:]))
        brackets = [(grid[at, owner], grid[at + 1, owner], case, owner)]
        lowest = (sizes[:, 1:-1] < sizes[:, :-2]) & (sizes[:, 1:-1] <= sizes[:, 2:]) & (signs[:, :-2] == signs[:, 2:])
        case, at, owner = np.nonzero(lowest & (sizes[:, 1:-1] < 0.99 * np.maximum(sizes[:, :-2], sizes[:, 2:])))
        turns = np.zeros(0)
        if len(case):
            low, high = grid[at, owner], grid[at + 2, owner]
            turns = _lowest(probe, low, high, signs[case, at, owner], case, owner)
            passes = np.sign(probe(turns, case, owner)) != signs[case, at, owner]
            brackets += [tuple([part[passes] for part in (end, turns, case, owner)]) for end in (low, high)]
        low, high, cases, owners = map(np.concatenate, zip(*brackets, strict=True))
        zeros = _bisect(probe, low, high, cases, owners) if len(low) else low
        return _by_row(np.concatenate([zeros, turns]), np.concatenate([owners, owner]), rows)


def _is_too_coarse(values: np.ndarray, is_near: np.ndarray) -> bool:
    """Whether a term turns every few points in some panel. The axes are the cases, panels, points and rows."""
    steps = np.diff(values, axis=2)
    turns = np.count_nonzero(steps[:, :, 1:] * steps[:, :, :-1] < -1e-24, axis=2)
    return bool(((turns > values.shape[2] / 5) & is_near).any())


def _stacked(values: list[np.ndarray], rows: int) -> np.ndarray:
    zeros = np.zeros(rows)
    return np.concatenate([(value + zeros).reshape(-1, rows) for value in values])


def _within(substitution: Substitution, edges: np.ndarray) -> np.ndarray:
    edges = np.where((edges >= substitution.low) & (edges <= substitution.high), edges, np.nan)
    if not substitution.is_plain:
        edges[abs(edges) > FARTHEST] = np.nan
    edges.sort(axis=0)
    return edges[: np.count_nonzero((edges == edges).any(1))]


def _bisect(probe: Probe, start: np.ndarray, end: np.ndarray, cases: np.ndarray, owners: np.ndarray) -> np.ndarray:
    signs = np.sign(probe(start, cases, owners))
    for _ in range(50):
        middle = (start + end) / 2
        same = np.sign(probe(middle, cases, owners)) == signs
        start, end = np.where(same, middle, start), np.where(same, end, middle)
    return (start + end) / 2


def _lowest(
    probe: Probe, low: np.ndarray, high: np.ndarray, signs: np.ndarray, cases: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    for _ in range(36):
        left, right = 0.55 * low + 0.45 * high, 0.45 * low + 0.55 * high
        falls = signs * probe(right, cases, owners) < signs * probe(left, cases, owners)
        low, high = np.where(falls, left, low), np.where(falls, high, right)
    return (low + high) / 2


def _by_row(values: np.ndarray, owners: np.ndarray, rows: int) -> np.ndarray:
    order = owners.argsort(kind="stable")
    owners = owners[order]
    ranks = np.arange(len(owners)) - owners.searchsorted(owners)
    table = np.full((ranks.max(initial=-1) + 1, rows), np.nan)
    table[ranks, owners] = values[order]
    return table
