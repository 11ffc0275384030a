"""Samples in blocks of bounded size, by each method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import inf, sqrt
from operator import index as as_integer
from typing import NamedTuple, NoReturn

import numpy as np

from .. import progress
from ..answers import Method
from ..errors import BnkitError, LimitError, unknown_choice
from ..inference import explain, joint
from ..inference.index import index_of
from ..inference.problem import Findings, collect
from ..model import FloatArray, IntArray, Model, Weight, unused_name
from ..model.compiled import Cycle
from . import streams
from .forward import ForwardSampler, Given
from .heavy_weights import log_likelihood

METHODS = ("exact", "forward", "rejection", "weighting")
MAX_WASTED_CELLS = 2e10
"""Sampling is refused if it would draw more states than this, about a minute of work, only to throw them away."""
MAX_FRUITLESS_CELLS = 2e8
"""It is also refused once it has drawn this many, most of a second, and not one row has agreed with the evidence."""


class Block(NamedTuple):
    states: IntArray
    """A line for each name and a column for each row that was kept."""
    log_weights: FloatArray | None
    """For likelihood weighting, each row's weight."""
    drawn: int


class Sampler:
    """Rows of the named nodes. `forward` draws `count` rows and keeps those that agree; the others give `count`."""

    def __init__(
        self,
        model: Model,
        names: Sequence[str],
        evidence: Mapping[str, int],
        weights: Sequence[Weight],
        method: str,
        seed: int | None,
        max_memory: int | None = None,
        cycles: Sequence[Cycle] = (),
    ) -> None:
        if method not in METHODS:
            raise unknown_choice("sampling method", method, METHODS)
        self.model, self.evidence, self.weights, self.seed = model, evidence, weights, streams.resolve(seed)
        self.index = index_of(model)
        findings = collect(model, evidence, weights)
        self.cycles = None
        if cycles:
            self.cycles = _CycleSampler(model, cycles)
            findings = self.cycles.as_weights(findings)
            method = Method.REJECTION if method == Method.EXACT else method  # Its rows are exact too.
        self.findings = findings
        self.is_conditioned = bool(findings.observed or findings.weights)
        self.method = method
        self.rejects = method in (Method.FORWARD, Method.REJECTION) and self.is_conditioned
        self.posterior = None
        given = list(findings.observed) if method == Method.WEIGHTING else []
        if method == Method.EXACT and findings.variables():
            from .posterior import PosteriorSampler

            self.posterior = PosteriorSampler(model, findings, max_memory)
            given = self.posterior.variables
        elif any(table.max() == -inf for table in findings.weights.values()):
            self.refuse(0, 0)
        variables = [self.index.number[name] for name in names]
        atoms, inputs = (self.cycles.atoms, self.cycles.inputs) if self.cycles else ([], [])
        self.forward = ForwardSampler.of(model, [*variables, *findings.variables(), *inputs], [*given, *atoms])
        self.lines = [self.forward.line[variable] for variable in variables]

    def blocks(self, count: int, start: int = 0) -> Iterator[Block]:
        if self.method == Method.REJECTION and self.rejects:
            yield from self._until_accepted(count)
            return
        on_kernel, kept = self.forward.wants_kernel(self.model, count), 0
        with progress.task("Sampling", count) as advance:
            for first in range(0, count, self.forward.block_rows):
                block = self.block(start + first, min(self.forward.block_rows, count - first), on_kernel)
                kept += block.states.shape[1]
                yield block
                advance(block.drawn)
        if count and not kept:
            self.refuse(count, 0)

    def block(self, start: int, count: int, on_kernel: bool) -> Block:
        states, log_weights = self.draw(start, count, on_kernel)
        if self.rejects:
            return Block(states[self.lines].compress(self._accepted(states, start), axis=1), None, count)
        return Block(states[self.lines], log_weights, count)

    def draw(self, start: int, count: int, on_kernel: bool) -> tuple[IntArray, FloatArray | None]:
        """The states of every variable that is needed, of which `lines` were asked for, and any log-weights."""
        given: Given = self.findings.observed if self.method == Method.WEIGHTING else {}
        if self.posterior:
            given = self.posterior.draw(self.seed, start, count, self.forward.dtype)
        if self.cycles:
            states = self.cycles.draw(self.forward, self.seed, start, count, given, on_kernel)
        else:
            states = self.forward.draw(self.seed, start, count, given, on_kernel=on_kernel)
        return states, self._log_likelihoods(states) if self.method == Method.WEIGHTING else None

    def _look_up(self, table: np.ndarray, scope: Sequence[int], states: IntArray) -> np.ndarray:
        return table[tuple([states[self.forward.line[variable]] for variable in scope])]

    def _log_likelihoods(self, states: IntArray) -> FloatArray:
        total = np.zeros(states.shape[1])
        for variable, state in self.findings.observed.items():
            parents = self.index.families[variable][:-1]
            total += self._look_up(log_likelihood(self.index, variable, state), parents, states)
        for scope, table in self.findings.weights.items():
            total += self._look_up(table, scope, states)
        return total

    def _accepted(self, states: IntArray, start: int) -> np.ndarray:
        """A row must show the evidence, and passes the weights with a chance in proportion to them."""
        count = states.shape[1]
        accepted = np.ones(count, np.bool_)
        for variable, state in self.findings.observed.items():
            accepted &= states[self.forward.line[variable]] == state
        if self.findings.weights:
            log_chances = sum(self._look_up(t - t.max(), scope, states) for scope, t in self.findings.weights.items())
            origin = streams.starting_points(self.seed, "acceptance", 1)
            accepted &= streams.scramble(streams.positions(start, count) + origin) < np.exp(log_chances) * streams.RANGE
        return accepted

    def _until_accepted(self, count: int) -> Iterator[Block]:
        drawn = kept = 0
        with progress.task("Sampling", count) as advance:
            while kept < count:
                # A little more than the rate so far calls for, so that one more block is usually the last.
                expected = int(1.1 * (count - kept) * (drawn + 1) / (kept + 1)) + 64
                rows = min(expected, self.forward.block_rows)
                states = self.draw(drawn, rows, self.forward.wants_kernel(self.model, rows))[0]
                accepted = np.flatnonzero(self._accepted(states, drawn))[: count - kept]
                kept += len(accepted)
                rows = int(accepted[-1]) + 1 if kept == count else rows
                drawn += rows
                yield Block(states.take(accepted, axis=1)[self.lines], None, rows)
                advance(len(accepted))
                self.check_progress(drawn, kept, count)

    def check_progress(self, drawn: int, useful: float, needed: int) -> None:
        """Refuse as soon as it is clear that too few rows are of use."""
        cells = drawn * self.forward.row_cells
        hopeful = useful + 3 * sqrt(useful) + 7  # A Poisson count's mean is hardly ever above this.
        hopeless = hopeful < 0.01 * drawn and cells * (needed - useful) / hopeful > MAX_WASTED_CELLS
        if hopeless or (not useful and cells > MAX_FRUITLESS_CELLS):
            self.refuse(drawn, useful)

    def refuse(self, drawn: int, useful: float) -> NoReturn:
        """Say that the evidence is impossible if a quick exact sum shows that, and else that it is too rare."""
        if not useful:
            cost = explain(self.model, (), self.evidence, self.weights)
            if cost.feasible and cost.seconds < 2:
                joint(self.model, (), self.evidence, self.weights)
        found = f"only {useful:,.0f}" if useful else "none"
        others = "exact" if self.method == Method.WEIGHTING else "exact or --method weighting"
        others = "weighting, with more samples" if self.cycles else others
        raise LimitError(
            f"the evidence is too rare for --method {self.method}: {found} of {drawn:,} samples "
            f"{'counted' if self.method == Method.WEIGHTING else 'agreed with it'}. Try --method {others}"
        )


class _CycleSampler:
    """Draws the inputs of each cycle of rules, and gives its atoms their values in the rules' least model."""

    def __init__(self, model: Model, cycles: Sequence[Cycle]) -> None:
        number = index_of(model).number.__getitem__
        self._cycles = [(list(map(number, c.atoms)), list(map(number, c.inputs)), c.least_model) for c in cycles]
        self.atoms = [atom for atoms, _, _ in self._cycles for atom in atoms]
        self.inputs = [variable for _, inputs, _ in self._cycles for variable in inputs]

    def as_weights(self, findings: Findings) -> Findings:
        """The rules decide an atom, so a row can only be checked against its observation."""
        observed, weights = dict(findings.observed), dict(findings.weights)
        for atom in observed.keys() & self.atoms:
            weights[atom,] = weights.get((atom,), 0.0) + np.where(np.arange(2) == observed.pop(atom), 0.0, -np.inf)
        return Findings(observed, weights)

    def draw(
        self, forward: ForwardSampler, seed: int, start: int, count: int, given: Given, on_kernel: bool
    ) -> IntArray:
        """A variable gets the same random numbers each time, so rows are drawn again until every cycle has settled."""
        atoms: dict[int, int | IntArray] = dict.fromkeys(self.atoms, 0)
        line = forward.line.__getitem__
        read = {parent for draw in forward.draws for parent, _ in draw.parents}
        while True:
            states = forward.draw(seed, start, count, {**given, **atoms}, on_kernel=on_kernel)
            is_settled = True
            for members, inputs, least_model in self._cycles:
                lines, found = list(map(line, members)), least_model(states[list(map(line, inputs))])
                is_settled &= read.isdisjoint(lines) or np.array_equal(found, states[lines])
                states[lines] = found
                atoms.update(zip(members, found, strict=True))
            if is_settled:
                return states


def checked_count(count: object, least: int = 0) -> int:
    try:
        whole = int(count) if isinstance(count, float) and count.is_integer() else as_integer(count)  # type: ignore[arg-type]
    except TypeError:
        whole = -1
    if not least <= whole < 1 << 60:
        raise BnkitError(f"the number of samples must be a whole number of at least {least}, not {count!r}")
    return whole


def weight_column(model: Model) -> str:
    """The heading of the log-weights of likelihood weighting: logarithms, as the weights themselves can underflow."""
    return unused_name("log_weight", model.node, "_")
