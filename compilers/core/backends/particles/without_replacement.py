"""Drawing runs without replacement, as far as their draws are discrete.

A grammar or a random program makes the same few runs again and again. A run that has been seen has a known
probability, so it need not be made twice, and the effort goes to the rest.
"""

from __future__ import annotations

from bisect import bisect
from itertools import accumulate
from random import Random

from ...graph.values import Value
from .rare_states import ALL_RAISED, RAISED_TO
from .site_priors import SitePrior

_FAINT = 1e-6
"""A run that holds less than this share of what is unseen would not have come again anyway."""


class _Fork:
    """A draw. `left` has, for each index, its probability times the share of the runs through it that are unseen."""

    __slots__ = ("chances", "children", "left")

    def __init__(self, chances: list[float]) -> None:
        self.chances, self.left = chances, chances.copy()
        self.children: dict[int, _Fork] = {}


class Unseen:
    def __init__(self, random: Random) -> None:
        self.mass = 1.0
        """The prior probability of the runs that have not been seen."""
        self._uniform = random.random
        self._root = _Fork([1.0])

    def begin(self) -> None:
        self._fork = self._root.children.get(0)
        self._trail: list[tuple[list[float], int]] = []
        self._chance, self._faint = 1.0, _FAINT * self.mass
        self._raised, self.log_ratio = 0.0, 0.0
        """That of the run's probability to the one with which it was drawn."""

    def draw(self, prior: SitePrior) -> Value:
        """The next draw of a run from the prior, given that it is not one that has been seen.

        In a run's first few draws that have rare values, those are made likelier.
        """
        if prior.raised is not None and self._raised < ALL_RAISED:
            self._raised += RAISED_TO
            number = self.draw(prior.raised)
            self.log_ratio += prior.log_mass(number) - prior.raised.log_mass(number)
            return number
        if not self._chance:
            return prior.sample()
        if (chances := prior.chances) is None:
            self._chance = 0.0
            return prior.sample()
        if (fork := self._fork) is None or len(fork.left) != len(chances):
            self._fork, index = None, prior.sample() - prior.first
        else:
            sums = list(accumulate(fork.left))
            index = bisect(sums, self._uniform() * sums.pop())
            self._fork = fork.children.get(index)
        self._trail.append((chances, index))
        self._chance *= chances[index]
        if self._chance < self._faint and self._fork is None:
            self._chance = 0.0
        return index + prior.first

    def end(self) -> float:
        """The probability of the run that has just ended, if it is now ruled out for later ones, and else 0."""
        if not self._chance:
            return 0.0
        path = [(self._root, 0)]
        for chances, index in self._trail:
            parent, taken = path[-1]
            if (fork := parent.children.get(taken)) is None or len(fork.left) != len(chances):
                fork = parent.children[taken] = _Fork(chances)
            path.append((fork, index))
        # Sums and products keep the smallest masses accurate, as subtraction would not.
        left = 0.0
        for fork, index in reversed(path):
            fork.left[index] = fork.chances[index] * left
            left = sum(fork.left)
        self.mass = left
        return self._chance
