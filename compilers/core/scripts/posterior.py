"""A query that reads nothing random, as a value. It is solved when the program first needs its answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from bnkit.answers import Accuracy, Answer, Method, Sampling
from bnkit.errors import BnkitError, LimitError, Refusal, attempt, required
from bnkit.model.rationals import no_fraction
from bnkit.seeds import generator

from ..backends.exact import ExactSolution
from ..backends.results import ResultDistribution
from ..distributions.discrete import CATEGORICAL
from ..distributions.numerics import draw_indices
from ..driver.driver import Driver, Policy, Solved
from ..driver.inner_queries import by_quadrature
from ..driver.provenance import inherit, with_notes, worth_of
from ..driver.returned import with_names_of_parts
from ..effort import SAMPLING, Effort
from ..evaluation.evaluator import Evaluator
from ..evaluation.jobs import Job
from ..evaluation.machine import Machine
from ..evaluation.simulator.machine import Simulator
from ..evaluation.snapshots import Snapshot
from ..evaluation.tasks import Task
from ..graph.frames import Closure
from ..graph.values import Distribution, Primitive, Value, key_of
from ..syntax import NOTHING
from .enumeration import indices_first
from .exhaustion import Exhaustion, Subject, Tally
from .lists import mapped
from .nesting import NestedQuery
from .racing import SURPRISE, by_network, quickest
from .requests import MARGINAL, Request, as_query
from .script import Script
from .simulation import Conditioned, Simulation
from .summaries import summarise, tabulated

if TYPE_CHECKING:
    from .tails import Tail

_TABLE_SAMPLES = 1_000
_MAPPED_SAMPLES = 10_000

_LOG_NEGLIGIBLE = math.log(1e-6)
"""The share of a posterior that a list's missing tail may hold, as for a cut that a limit stops."""

_MOST_RUNS = 40_000_000
"""The work of a query's runs above which they are not made, as in `effort.py`."""

_INTEGRALS = 1_200_000
"""The work on the integrals of a query that asks for samples, and of its marginals, after which it is sampled."""


class Stage(NamedTuple):
    """A function with what it reads. The first stage is the model, and each later one maps its result."""

    function: Value
    snapshot: Snapshot


class _Solved(NamedTuple):
    answer: Answer | None
    """None for a `tally` that rests on nothing inexact. Most inner queries are never shown, and need no more."""
    draws: Callable[[int, np.random.Generator], list[Value]] | None = None
    """Gives results from the posterior, where the answer's own table will not do."""
    tail: Tail | None = None
    tally: Tally | None = None


class Posterior(NestedQuery):
    """`parent` is the posterior of all stages but the last. Unless it `may_sample`, it is exact or refused."""

    def __init__(
        self,
        script: Script,
        stage: Stage,
        request: Request,
        at: int,
        parent: Posterior | None = None,
        *,
        may_sample: bool = True,
    ) -> None:
        super().__init__(script, at, parent.seed if parent else script.simulation.seed + (next(script.serials) << 32))
        self.stages: tuple[Stage, ...] = (*parent.stages, stage) if parent else (stage,)
        self.request = request
        self.parent = parent
        self.may_sample = may_sample
        self._inexact_inputs: list[Answer] = [
            *(parent._inexact_inputs if parent else ()),
            *script.inexact_inputs_of(stage.snapshot),
        ]
        self._integrals: Effort | None = parent._integrals if parent else None
        if request.samples and may_sample and not parent:
            self._integrals = Effort(_INTEGRALS)
        self._driver: Driver | None = None
        """Kept from `example` for the answer, which starts from the same graph."""
        self._solved: _Solved | None = None
        self._quick: _Solved | None = None
        self.run_work = self._work_tried = 0.0
        """What has gone into drawing from it by rejection, and into the latest attempt to solve it instead."""
        self._work_before = math.inf
        """The script's work when this asked its first inner query."""
        self._is_tried = False
        """Whether `_quick` has been looked for."""
        self._has_graph = True
        """False once its model is known to have none."""
        self._gives_draws = True
        """False once its solution has refused to. Integrals can give summaries and still be too slow to draw from."""
        self._derived: dict[Hashable, Posterior] = {}
        self._sample_table: tuple[Distribution, Answer] | None = None

    @property
    def job(self) -> Job:
        script = self.script
        return Job(
            script.dialect,
            script.source,
            self._start,
            script.machine.budget,
            self.seed,
            samples=self.request.samples,
            syntax=script.syntax,
            inner_solver=by_quadrature,
        )

    def _start(self, machine: Evaluator) -> Task:
        machine.at = self.at
        value = yield self.run(machine, as_model=True)
        if machine.handler.follows_all_runs:
            self.script.snapshots.check_result(machine, value, "this query")
        return value

    def run(self, machine: Machine, *, as_model: bool = False) -> Task:
        """Evaluate the query's model in place."""
        return as_query(machine, self.request, partial(self._run_stages, machine, as_model))

    def _run_stages(self, machine: Machine, as_model: bool) -> Task:
        arguments: list[Value] = []
        for function, snapshot in self.stages:
            snapshot.restore(machine)
            if as_model and not arguments and type(function) is Closure:
                arguments = [(yield machine.call(function, (), as_model=True))]
            else:
                arguments = [(yield machine.apply(function, arguments))]
        return arguments[0]

    def derived(self, machine: Machine, function: Value) -> Posterior | None:
        """The distribution of a function of the result; None if the function reads something random."""
        if (snapshot := self.script.snapshots.take(machine, function)) is None:
            return None
        if snapshot.key not in self._derived:
            self._derived[snapshot.key] = Posterior(self.script, Stage(function, snapshot), self.request, self.at, self)
        return self._derived[snapshot.key]

    @property
    def is_tallied(self) -> bool:
        """Whether it has been solved by its runs. It is then exact and finite."""
        return self._solved is not None and self._solved.tally is not None

    @property
    def is_solved(self) -> bool:
        return self._solved is not None

    def solve(self) -> _Solved:
        if self._solved is None:
            self._solved = self.once(self._solve)
        return self._solved

    @cached_property
    def answer(self) -> Answer:
        solved = self.solve()
        return solved.answer or self._noted(self._tabulated(solved.tally))

    def use(self) -> None:
        """Note that the program goes on to compute with the answer."""
        if (self._solved or self.solve()).answer is not None or (self.request.method and not self.script.solving):
            self.script.use(self.answer)

    def example(self) -> Value:
        """A result, with its random parts if it comes from a graph; None if there is neither a run nor a graph."""
        if self.once(self._quickly) and self.table and self.table.outcomes:
            return self.table.outcomes[0]
        return self.once(self._example)

    def draws(self, count: int, random: np.random.Generator) -> list[Value]:
        if draws := self.solve().draws:
            if self._gives_draws and not isinstance(found := attempt(partial(draws, count, random)), Refusal):
                return found
            self._gives_draws = False
            sampled = self.once(self._sampled)
            assert sampled.answer is not None and sampled.draws is not None
            self.script.use(sampled.answer)
            return sampled.draws(count, random)
        table = self.table
        assert table is not None and table.outcomes is not None
        sums = np.cumsum(table.parameters, dtype=float)
        return [table.outcomes[index] for index in draw_indices(sums, count, random).tolist()]

    @cached_property
    def table(self) -> Distribution | None:
        """The answer as a distribution to draw from, if it is discrete."""
        if tally := self.solve().tally:
            order = [at for at in indices_first(tally.values) if tally.chances[at]]
            return Distribution(CATEGORICAL, [tally.chances[at] for at in order], [tally.values[at] for at in order])
        if not isinstance(found := self.answer, ResultDistribution):
            if self.script.machine.is_rational:
                raise no_fraction("this query has infinitely many values", self.script.source.at(self.at))
            return None
        pairs = [pair for pair in zip(found.shares.tolist(), found.outcomes, strict=True) if pair[0] > 0]
        return Distribution(CATEGORICAL, *zip(*pairs, strict=True))

    def tail(self) -> Tail | None:
        """Deeper tables, if `table` leaves out infinitely many values."""
        return self.solve().tail

    @cached_property
    def whole_table(self) -> Distribution | None:
        """Like `table`, with as much of a tail as floats can hold."""
        if (tail := self.tail()) is None:
            return self.table
        self.script.log_unlisted = max(self.script.log_unlisted, tail.far.log_left_out)
        return tail.far.distribution

    @cached_property
    def log_probabilities(self) -> dict[Hashable, float]:
        """Those of `table`, by `key_of` its values."""
        if tally := self.solve().tally:
            return {key_of(v): math.log(p) for v, p in zip(tally.values, tally.chances, strict=True) if p}
        assert self.table is not None and self.table.outcomes is not None
        return dict(zip(map(key_of, self.table.outcomes), map(math.log, self.table.parameters), strict=True))

    @property
    def is_in_order(self) -> bool:
        """Whether `table` has its values in the order of `listing_of`."""
        return (tally := self.solve().tally) is not None and (tally.is_in_order or self.request.enumeration is None)

    def sample_table(self) -> tuple[Distribution, Answer]:
        """Equally likely samples, for where values must be listed, and an answer that says how many they are."""
        if self._sample_table is None:
            count = min(self.request.samples or _TABLE_SAMPLES, _MAPPED_SAMPLES)
            table = Distribution(CATEGORICAL, [1 / count] * count, self.draws(count, generator(self.seed)))
            self._sample_table = table, Answer(accuracy=Accuracy(Method.SIMULATION, sampling=Sampling(count)))
        return self._sample_table

    def log_evidence(self) -> float | None:
        """What running the model in place adds to a run's log-weight on average, if that is known well."""
        found = self.answer
        return None if found.accuracy.sampling or found.log_evidence in (None, -math.inf) else found.log_evidence

    @property
    def _must_sample(self) -> bool:
        """Under --sample, a query inside another is part of that one's meaning and stays exact."""
        return self.script.sample and all(outer.seed == self.seed for outer in self.script.solving)

    def _example(self) -> Value:
        if self.script.machine.is_rational:
            return None
        self._driver = Driver(self.job)
        found = self._driver.exactly(lambda depths: depths.trace.result)
        self._has_graph = not isinstance(found, Refusal)
        return found if self._has_graph else None

    def at_best_run(self) -> Posterior:
        """All the probability on the result of the most probable run that a search finds."""
        return self.once(self._best_run)

    def _best_run(self) -> Posterior:
        from ..backends.particles.traces import best_run

        value, accuracy = best_run(self.job)
        stage = Stage(Primitive("result", lambda: value), Snapshot((), {}, {}))
        best = Posterior(self.script, stage, Request(samples=1), self.at)
        best._inexact_inputs += [*self._inexact_inputs, Answer(accuracy=accuracy)]
        return best

    def _solve(self) -> _Solved:
        solved: _Solved | None
        if self.script.machine.is_rational:
            from ..driver.fractions import result_in_fractions

            solved = _Solved(cast(Answer, result_in_fractions(self.job)))
        elif (solved := self._quickly()) is None and self.parent is not None:
            solved = self._mapped(self.parent)
        elif solved is None:
            policy = Policy.SAMPLE if self._must_sample else Policy.PREFER_EXACT
            solved = required(self._driven(policy if self.may_sample else Policy.EXACT_ONLY))
        inputs = [*self._inexact_inputs, *self.script.inexact_inputs.values()]
        if solved.answer is None and not inputs:
            return solved
        found = inherit(solved.answer or self._tabulated(solved.tally), inputs)
        if inputs and self.script.log_unlisted - (found.log_evidence or 0.0) > _LOG_NEGLIGIBLE:
            message = "this query's evidence may lie past the end of a list of an endless query's values"
            raise BnkitError(f"{message}; draw from that query itself", self.script.source.at(self.at))
        return solved._replace(answer=self._noted(found))

    def _noted(self, found: Answer) -> Answer:
        if self.parent is None and type(model := self.stages[-1].function) is Closure:
            found = with_names_of_parts(found, lambda: model.code.body)
        if self.request.enumeration and (most := self.request.enumeration.most_runs) < math.inf:
            return with_notes(found, f"The program limits its enumeration to {most:,} runs, but this counts them all.")
        if not self.request.method or found.accuracy.sampling:
            return found
        how = "exactly" if found.accuracy.is_exact else "without sampling"
        return with_notes(found, f"The program asks for {self.request.method}, but the posterior was computed {how}.")

    def _tabulated(self, tally: Tally | None) -> Answer:
        assert tally is not None
        function = self.stages[-1].function
        code = function.code.body if type(function) is Closure else self.script.syntax if not self.at else NOTHING
        return tabulated(tally, code, self.script.dialect.show)

    def check_inner_work(self) -> None:
        """Leave a query that asks for samples to single runs, once its inner queries have taken as long as those.

        Every other method needs the inner queries of thousands of runs before it can tell what they cost.
        """
        budget = self.script.machine.budget
        if self.request.samples and self.may_sample and budget.may_sample and not budget.is_run_by_run:
            self._work_before = min(self._work_before, self.script.work)
            if self.script.work - self._work_before > SAMPLING:
                raise LimitError("its inner queries are too many to solve them all")

    def is_exact_within(self, work: float) -> bool:
        """Whether so much work solves it. Another attempt is made only for several times as much."""
        if work > SURPRISE * self._work_tried:
            self._work_tried = work
            self.once(partial(self._quickly, work))
        return self._quick is not None

    def _quickly(self, work: float | None = None) -> _Solved | None:
        """By its runs, or by a network that is quicker. Without a limit on the `work`, this is tried only once."""
        if self._quick or self._is_tried or (runs := self._runs()) is None:
            return self._quick
        found: Tally | Solved | None
        if work is not None:
            found = runs.within(work, math.inf) or by_network(self, work, True)
        elif self.parent:
            if found := runs.within(_MOST_RUNS, math.inf):
                before = self.parent.solve().tally or self.parent.answer
                found = found._replace(log_evidence=found.log_evidence + (before.log_evidence or 0.0))
        else:
            model = self.stages[0].function
            most = SAMPLING if self.request.samples and self.may_sample else _MOST_RUNS
            found = quickest(self, runs, id(model.code if type(model) is Closure else model), most)
        self._is_tried = work is None
        if found is not None:
            self._quick = _Solved(None, None, None, found) if isinstance(found, Tally) else self._kept(found)
            self._inexact_inputs += self.script.inexact_inputs.values()
        return self._quick

    def _runs(self) -> Exhaustion | None:
        script, parent, dialect = self.script, self.parent, self.script.dialect
        if self._must_sample or script.machine.is_rational or dialect.watch or dialect.has_parameters:
            return None
        rules = self.request.enumeration if script.lists_values else None
        if parent is not None:
            if not parent.once(parent._quickly) or parent.table is None or parent.tail():
                return None
            parent.use()
            rules = MARGINAL if rules and parent.is_in_order else None
        function, snapshot = self.stages[-1]
        return Exhaustion(
            script, Subject(function, snapshot, parent.table if parent else None, self.at, self.request.prior), rules
        )

    def _driven(self, policy: Policy) -> _Solved | Refusal:
        driver = self._driver or Driver(self.job)
        if driver.job.budget.may_sample and not driver.job.budget.is_sampling:
            driver.job = driver.job._replace(integrals=self._integrals)
        solved = driver.result(policy)
        self._driver = None
        return solved if isinstance(solved, Refusal) else self._kept(solved)

    def _kept(self, solved: Solved) -> _Solved:
        """Thousands of queries may be remembered, so each keeps only what it can still be asked for."""
        (answer, solution, depths), self._driver = solved, None
        if not isinstance(answer, ResultDistribution) or not isinstance(solution, ExactSolution):
            return _Solved(answer, solution.draws)
        if not solution.is_cut or depths is None:
            return _Solved(answer)
        from .tails import Tail

        return _Solved(answer, tail=Tail(depths, solution))

    def _sampled(self) -> _Solved:
        return required(self._driven(Policy.SAMPLE))

    def _mapped(self, parent: Posterior) -> _Solved:
        """Exact if it can be. Otherwise all questions about one query share one run of the sampler."""
        if not self._must_sample and parent._has_graph:
            if not isinstance(solved := self._driven(Policy.EXACT_ONLY), Refusal):
                return solved
            parent.example()
        source, (function, snapshot) = parent.answer, self.stages[-1]
        simulation = _Mapping(self.seed)
        values = parent.draws(_MAPPED_SAMPLES, simulation.randomness.numpy)

        def start(machine: Evaluator) -> Task:
            machine.at = self.at
            snapshot.restore(machine)
            return mapped(machine, function, values)

        try:
            _, results = self.job._replace(start=start).evaluate(Simulator(self.script.dialect, simulation))
        except Conditioned:
            return self._sampled()
        found = summarise(results, self.script.dialect.show, False, worth_of(len(results), [source]))
        if figures := source.accuracy.sampling:
            figures = figures._replace(effective_size=found.accuracy.effective_size)
            found = found.with_details(accuracy=Accuracy(source.method, sampling=figures), notes=source.notes)
        found = found.with_details(warnings=source.warnings, log_evidence=source.log_evidence)
        return _Solved(
            found, lambda count, random: [results[index] for index in random.integers(len(results), size=count)]
        )


class _Mapping(Simulation):
    """Applies a function to samples. Unlike the top level, it has no outputs."""
