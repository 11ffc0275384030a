"""Importance sampling from the prior, one run at a time and none twice.

A run that is drawn while the unseen ones have mass r stands for 1 / r independent tries, all but one of which would
have repeated earlier runs. Those are credited with the repeats that they could expect, which adds no noise.
"""

from __future__ import annotations

import math

import numpy as np

from bnkit.answers import Method

from .estimates import Sample, Weights
from .reruns import Run, Runner, never_met
from .without_replacement import Unseen

CHAINS = 4
"""The usual number for R-hat, which needs several chains from different starts."""
PILOT_SIZE = 12
"""What the first runs must be worth for their efficiency to be believed."""

_FEWEST_RUNS = 1000
"""However much fewer are worth, their standard error would rest on too little."""
_NOTHING = 1e-100
"""Runs that have not been seen and hold less prior mass than this count as none, so that 1 / mass stays finite."""


class Prior:
    """Weighted runs. Each chain's start is also drawn from them by weight, from a share of its own."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.drawn = self._addressed = self._sites = 0
        self.starts: list[Run] = []
        self._scores: list[tuple[float, float]] = []
        self._unseen = Unseen(runner.priors.random)
        self._runs: list[Run] = []
        self._repeats: list[tuple[float, float]] = []
        """Each run's probability if it will not be made again, and the tries up to it."""
        self._tries = 0.0
        self.peak = -math.inf
        self._sum = self._squares = self._seen = 0.0
        """Of weights relative to the peak; the last is that of the runs which will not be made again."""

    @property
    def size(self) -> float:
        return self._sum**2 / self._squares if self._sum else 0.0

    @property
    def log_evidence(self) -> float:
        return self.peak + math.log(self._sum / self._tries) if self._sum else -math.inf

    @property
    def log_total(self) -> float:
        """That of all the weights so far."""
        return self.peak + math.log(self._sum) if self._sum else -math.inf

    @property
    def is_exhausted(self) -> bool:
        return self._unseen.mass < _NOTHING

    def is_done(self, goal: float) -> bool:
        is_enough = self.size >= goal - 1e-6 and self.drawn >= _FEWEST_RUNS * self.runner.effort.scale**0.5
        return is_enough or self.is_exhausted

    def is_promising(self) -> bool:
        return self.size > 0.3 * self.drawn or (self.size >= PILOT_SIZE and self.size > self._worth_as_chain())

    def is_in_doubt(self) -> bool:
        return self.size < PILOT_SIZE and self.size + 2 > self._worth_as_chain()

    def _worth_as_chain(self) -> float:
        """A chain changes one draw a run, so it needs several runs for each draw before it has moved on."""
        return 0.15 * self.drawn / (1 + self._sites / (self._addressed or 1))

    def draw(self, *, addressed: bool) -> None:
        unseen = self._unseen
        self._repeat()
        run = self.runner.run({} if addressed else None, unseen)
        assert run is not None
        chance = unseen.end()
        self.drawn += 1
        if addressed:
            self._consider(run, run.log_weight + unseen.log_ratio)
        if unseen.log_ratio:
            run = run._replace(log_weight=run.log_weight + unseen.log_ratio)
        if run.log_weight > self.peak:
            fade, self.peak = math.exp(self.peak - run.log_weight), run.log_weight
            self._sum, self._squares, self._seen = self._sum * fade, self._squares * fade**2, self._seen * fade
        if run.log_weight > -math.inf:
            weight = math.exp(run.log_weight - self.peak)
            self._sum += weight
            self._squares += weight * weight
            self._seen += chance * weight
            self._runs.append(run._replace(sites={}) if addressed else run)
            self._repeats.append((chance, self._tries))
        if not unseen.mass:
            if not self._runs:
                raise never_met(self.runner.job, max(self.starts, key=lambda run: run.passed).at)
            self._repeat()

    def _repeat(self) -> None:
        tries = 1 / (self._unseen.mass or _NOTHING / 1e20)
        self._tries += tries
        self._sum += self._seen * tries

    def _consider(self, run: Run, log_weight: float) -> None:
        # The largest log-weight plus Gumbel noise is a draw by weight. Of rejected runs, the furthest is best.
        score = log_weight - math.log(self.runner.priors.random.expovariate(1) or 1), run.passed
        chain = self._addressed % CHAINS
        self._addressed, self._sites = self._addressed + 1, self._sites + len(run.sites)
        if chain == len(self.starts):
            self.starts.append(run)
            self._scores.append(score)
        elif score > self._scores[chain]:
            self.starts[chain], self._scores[chain] = run, score

    def sample(self) -> Sample:
        own = np.exp(np.array([run.log_weight for run in self._runs]) - self.peak)
        chances, tries = np.array(self._repeats).T
        weights = Weights(own * (1 + chances * (self._tries - tries)), noise=own)
        sample = self.runner.sample_of(Method.IMPORTANCE, self._runs, weights, self.drawn)
        return sample._replace(log_evidence=self.log_evidence)
