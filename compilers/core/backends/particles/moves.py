"""Metropolis-Hastings moves for all particles at once."""

from __future__ import annotations

import math
from itertools import cycle, islice

import numpy as np

from bnkit.errors import UnsupportedError
from bnkit.source import Position

from ...distributions.numerics import Floats
from ...effort import Effort
from .colouring import Colour, colours_of
from .elliptical_proposals import Ellipse, leap
from .schedule import Schedule, Values

_COLOURS_A_ROUND = 12
"""Each colour costs an evaluation of the whole model, so a round takes only the next few."""
_MOST_JOINT = 300
"""A covariance of more coordinates takes too long to factor, and more particles to fit than there are."""
_JOINT_MOVES = 3
"""Where every coordinate is continuous these do most of the mixing, so a round makes several."""
_MOST_LEAPING = 24
"""In more dimensions, a step by the difference of two particles is hardly ever accepted."""
_PEAK_SIZES = range(6, 200)
"""Fewer coordinates are fitted well from the particles. For more, the curvature takes too many evaluations."""
_PLAUSIBLE = 25.0
"""A proposal whose log-prior is this far below the current one's says nothing about where runs go."""


class NeedsRuns(UnsupportedError):
    """The graph does not tell the whole story of a run that matters, so the model must be run one at a time."""

    def __init__(
        self, message: str = "the runs that matter go past the graph", position: Position | None = None
    ) -> None:
        super().__init__(message, position)


class Target:
    """The prior times exp(`heat` * log-weight - `strictness` * distance from the hard conditions)."""

    def __init__(self, schedule: Schedule, effort: Effort) -> None:
        self.schedule = schedule
        self.effort = effort
        self.heat = self.strictness = 0.0
        self._stops_seen = 0

    def totals(self, state: np.ndarray, standard: bool) -> np.ndarray:
        """Rows for the log-prior, the log-weight and the distance."""
        values, priors = self._evaluate(state, standard)
        return np.stack([sum(prior.sum(0) for prior in priors), *self.schedule.totals(values, state.shape[1])])

    def density(self, totals: np.ndarray) -> np.ndarray:
        return totals[0] + self.heat * totals[1] - self.strictness * totals[2]

    def factors(self, state: np.ndarray, standard: bool) -> np.ndarray:
        """The log-density, factor by factor."""
        values, rows = self._evaluate(state, standard)
        self.effort.spent += self.schedule.work(state.shape[1]) / 2
        for score, miss in self.schedule.parts(values):
            weighted: Floats = 0.0 if score is None else self.heat * score
            rows.append(np.asarray(weighted if miss is None else weighted - self.strictness * miss))
        return np.concatenate(rows)

    def _evaluate(self, state: np.ndarray, standard: bool) -> tuple[Values, list[np.ndarray]]:
        schedule, priors, count = self.schedule, list[np.ndarray](), state.shape[1]
        self.effort.spent += schedule.work(count) + 60 + 0.02 * count
        values = schedule.evaluate(state, standard, priors)
        if schedule.stops and schedule.is_stopped(values):
            self._stops_seen += 1
            if math.isqrt(self._stops_seen) ** 2 == self._stops_seen:
                prior = sum(part.sum(0) for part in priors)
                is_plausible = prior > np.nanmedian(prior) - _PLAUSIBLE
                if (is_plausible & (schedule.in_order(values, count)[1] >= 0)).any():
                    raise NeedsRuns
        return values, priors


class Mover:
    """Moves in one kind of coordinates: of all the continuous ones jointly, and of each by itself."""

    def __init__(self, target: Target, random: np.random.Generator, state: np.ndarray, standard: bool) -> None:
        self.target, self.random, self.standard = target, random, standard
        schedule = target.schedule
        self._states = np.zeros(schedule.size)
        """How many values each coordinate has: 0 if it is continuous, and 1 for the uniform number of a table."""
        for batch, rows in schedule.rows.items():
            self._states[rows] = min(batch.states, 1) if standard and batch.standardised else batch.states
        self.continuous = np.flatnonzero(self._states == 0)
        self._is_joint = 0 < len(self.continuous) <= _MOST_JOINT
        colours = colours_of(schedule, standard)
        self._colours, self.colour_count = cycle(colours), len(colours)
        low, high = np.quantile(state, [0.16, 0.84], axis=1)
        self._scales = high - low + 1e-9
        self._step, self._gain = 1.0, 0.0
        self._ellipses: list[Ellipse] = []
        self._peak: Ellipse | None = None
        self._others: list[np.ndarray] = []
        alone = np.array([colour.coordinates[0] for colour in colours if colour.factors is None], dtype=int)
        self._entangled = alone[self._states[alone] > 1]
        """Discrete coordinates that each share a factor with all the others."""
        self.adapts = True
        self.accepted = self.proposed = 0.0

    def fit(self, states: list[np.ndarray]) -> None:
        """Each half of the particles gets proposals fitted to the other half, so that none favours its own place."""
        if self._is_joint:
            halves = zip(*[np.array_split(state[self.continuous], 2, axis=1) for state in states], strict=True)
            self._others = [np.concatenate(half, axis=1) for half in halves][::-1]
            self._ellipses = [self._peak or Ellipse.around(others) for others in self._others]

    def try_peak(self, state: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Take the ellipse at the posterior's peak if it does better than the fitted one. This moves the particles."""
        size, target = len(state), self.target
        if len(self.continuous) < size or size not in _PEAK_SIZES or self._gain > 0.4:
            return totals
        if target.schedule.work(size * size // 2) > target.effort.allowed / 3:
            return totals

        def density(points: np.ndarray) -> np.ndarray:
            chunks = np.array_split(points, points.shape[1] // state.shape[1] + 1, axis=1)
            return np.concatenate([target.density(target.totals(chunk, self.standard)) for chunk in chunks])

        if (peak := Ellipse.at_peak(density, state)) is None:
            return totals
        before = self._ellipses, self._step, self._gain
        self._ellipses, self._step = [peak, peak], 1.0
        for _ in range(4):
            totals = self._move_jointly(state, totals)
        if self._gain > before[2]:
            self._peak = peak
        else:
            self._ellipses, self._step, self._gain = before
        return totals

    @property
    def is_smooth(self) -> bool:
        """Whether joint moves do more than any others could."""
        return len(self.continuous) == len(self._states) and self._gain > 0.3 / (self.colour_count + 2)

    def round(self, state: np.ndarray, totals: np.ndarray | None) -> np.ndarray | None:
        """Move the particles in place. Their totals are passed on for as long as they are known."""
        is_smooth = self.is_smooth
        factors = None
        for colour in islice(self._colours, 1 if is_smooth else min(self.colour_count, _COLOURS_A_ROUND)):
            if colour.factors is not None:
                factors, totals = self._move_colour(state, colour, factors), None
            else:
                factors, totals = None, self._move_one(state, colour.coordinates, totals)
        for _ in range(self._is_joint * (_JOINT_MOVES if is_smooth else 1)):
            totals = self._move_jointly(state, totals)
        if 0 < len(self.continuous) <= _MOST_LEAPING and self._gain < 0.4:
            totals = self._leap(state, totals)
        for _ in range(min(len(self._entangled) // 2, _COLOURS_A_ROUND)):
            totals = self._move_pairs(state, totals)
        return totals

    def _stepped(self, state: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A symmetric proposal for some rows."""
        random, proposal = self.random, state.copy()
        self.target.effort.spent += 0.03 * len(rows) * state.shape[1]
        kinds = self._states[rows]
        if len(real := rows[kinds == 0]):
            sizes = self._scales[real, None] * np.exp(0.7 * random.standard_normal(state.shape[1]))
            proposal[real] += sizes * random.standard_normal(sizes.shape)
        if len(uniform := rows[kinds == 1]):
            proposal[uniform] = random.random((len(uniform), state.shape[1]))
        if len(whole := rows[kinds > 1]):
            proposal[whole] = self._other_states(state[whole], self._states[whole, None])
        return proposal

    def _other_states(self, states: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Steps of every order of size, and now and then none, so that coins do not flip in step with each other."""
        u = self.random.uniform(-1.1, 1.1, states.shape)
        moved = states + np.copysign(np.floor(sizes ** abs(u)), u) * (abs(u) < 1)
        return moved - sizes * np.floor(moved / sizes)

    def _move_pairs(self, state: np.ndarray, totals: np.ndarray | None) -> np.ndarray:
        """Change two discrete coordinates of each particle, as a condition on their sum or either-or needs."""
        cells = self.random.choice(self._entangled, (2, state.shape[1])), np.arange(state.shape[1])
        proposal = state.copy()
        proposal[cells] = self._other_states(state[cells], self._states[cells[0]])
        return self._try(state, proposal, totals, 0.0)[0]

    def _leap(self, state: np.ndarray, totals: np.ndarray | None) -> np.ndarray:
        proposal = state.copy()
        proposal[self.continuous] += np.hstack([leap(self.random, each, state.shape[1] // 2) for each in self._others])
        return self._try(state, proposal, totals, 0.0)[0]

    def _accepts(self, change: np.ndarray) -> np.ndarray:
        accepted = (change > -self.random.standard_exponential(change.shape)) & (change < math.inf)
        self.accepted += np.count_nonzero(accepted) / accepted.size
        self.proposed += 1
        return accepted

    def _adapt_scales(self, rows: np.ndarray, rates: np.ndarray) -> None:
        if self.adapts:
            self._scales[rows] *= np.clip((rates + 0.02) / 0.4, 0.2, 2.5)

    def _move_colour(self, state: np.ndarray, colour: Colour, factors: np.ndarray | None) -> np.ndarray:
        rows, touched, starts = colour
        assert touched is not None and starts is not None
        factors = self.target.factors(state, self.standard) if factors is None else factors
        proposal = self._stepped(state, rows)
        new, old = self.target.factors(proposal, self.standard)[touched], factors[touched]
        accepted = self._accepts(np.add.reduceat(new - old, starts))
        state[rows] = np.where(accepted, proposal[rows], state[rows])
        factors[touched] = np.where(accepted.repeat(np.diff(starts, append=len(touched)), axis=0), new, old)
        self._adapt_scales(rows, accepted.mean(1))
        return factors

    def _move_one(self, state: np.ndarray, rows: np.ndarray, totals: np.ndarray | None) -> np.ndarray:
        totals, rate = self._try(state, self._stepped(state, rows), totals, 0.0)
        self._adapt_scales(rows, np.array(rate))
        return totals

    def _move_jointly(self, state: np.ndarray, totals: np.ndarray | None) -> np.ndarray:
        halves = np.array_split(state[self.continuous], 2, axis=1)
        moved = [each.propose(self.random, half, self._step) for each, half in zip(self._ellipses, halves, strict=True)]
        self.target.effort.spent += 100 + (0.08 + 0.03 * len(self.continuous)) * state.shape[1]
        proposal = state.copy()
        proposal[self.continuous], ratio = (np.concatenate(parts, axis=-1) for parts in zip(*moved, strict=True))
        totals, rate = self._try(state, proposal, totals, ratio)
        if self.adapts:
            self._gain = rate * (1 - math.sqrt(1 - min(self._step, 1.0) ** 2))
            self._step = min(self._step * min(max(rate / 0.3, 0.25), 2.0) ** 0.7, 3.0)
        return totals

    def _try(
        self, state: np.ndarray, proposal: np.ndarray, totals: np.ndarray | None, ratio: np.ndarray | float
    ) -> tuple[np.ndarray, float]:
        target = self.target
        old = target.totals(state, self.standard) if totals is None else totals
        new = target.totals(proposal, self.standard)
        accepted = self._accepts(target.density(new) - target.density(old) + ratio)
        np.copyto(state, proposal, where=accepted)
        return np.where(accepted, new, old), float(accepted.mean())
