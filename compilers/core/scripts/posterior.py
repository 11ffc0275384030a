"""A query that reads nothing random, as a value. It is solved when the program first needs its answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnkit import answers
from bnkit.answers import Accuracy, Answer, Method, Sampling
from bnkit.errors import BnkitError, LimitError, UnsupportedError

from ..distributions.families import CATEGORICAL, draw_indices
from ..driver import solving
from ..driver.inner_queries import by_quadrature
from ..evaluation.evaluator import Evaluator
from ..evaluation.frames import Slot
from ..evaluation.jobs import Job
from ..evaluation.machine import Machine
from ..evaluation.snapshots import Snapshot
from ..evaluation.tasks import Task
from ..graph.distribution import Distribution
from ..graph.values import ABSENT, Closure, Primitive, Value, key_of
from .enumeration import Enumeration, Search, indices_first
from .failures import EndlessQueryError
from .lists import mapped
from .provenance import inherit, with_notes, worth_of
from .script import Script
from .simulation import Conditioned, Simulation
from .summaries import summarise

if TYPE_CHECKING:
    from .tails import Tail

_DIRECT_NESTING = 12
"""Queries inside queries are solved on Python's stack down to this depth."""

NESTING = 2_000

_STAND_IN_SAMPLES = 1_000
_MAPPED_SAMPLES = 10_000

TIE = 1e-12
"""Probabilities that differ by less than this share are equal but for rounding."""

MARGINAL = Enumeration("last first", may_sample=True)
"""How WebPPL enumerates a function of a draw."""


class Request(NamedTuple):
    """How the program asked for its query to be answered. `method` is empty if it asked for no sampler."""

    method: str = ""
    samples: int | None = None
    burn: int | None = None
    lag: int | None = None
    prior: bool = False
    """Whether the model's conditions and factors are to be ignored."""
    enumeration: Enumeration | None = None
    """What decides the order of the values. None if the original samples, and so lists them as chance has it."""


class Site(NamedTuple):
    """A query as it was asked, and the variables that it reads."""

    model: Value
    request: Request
    slots: tuple[Slot, ...]


class InnerQuery(Distribution):
    """The answer to a query that reads random values. `inputs` holds what the variables of its `site` then were."""

    __slots__ = ("inputs", "site")

    def __init__(self, answer: Distribution, site: Site, inputs: tuple[Value, ...]) -> None:
        super().__init__(answer.family, answer.parameters, answer.outcomes)
        self.site = site
        self.inputs = inputs

    @property
    def shape(self) -> Hashable:
        return super().shape, self.site

    @property
    def parts(self) -> tuple[Value, ...]:
        return self.parameters, self.outcomes, self.inputs

    def with_parts(self, parts: tuple[Value, ...]) -> Distribution:
        answer = Distribution(self.family, *parts[:2])
        return InnerQuery(answer, self.site, parts[2]) if len(parts) > 2 else answer


def as_query(machine: Machine, request: Request, start: Callable[[], Task | Value]) -> Task:
    outer, machine.ignores_evidence = machine.ignores_evidence, request.prior
    try:
        return (yield start())
    finally:
        machine.ignores_evidence = outer


class Stage(NamedTuple):
    """A function with what it reads. The first stage is the model, and each later one maps its result."""

    function: Value
    snapshot: Snapshot


class _TooDeep(Exception):
    """Asks the outermost query to solve this one first, and then to start again."""

    def __init__(self, posterior: Posterior, question: str) -> None:
        self.wanted = posterior, question


class Posterior:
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
        self.script = script
        self.stages: tuple[Stage, ...] = (*parent.stages, stage) if parent else (stage,)
        self.request = request
        self.at = at
        self.parent = parent
        self.may_sample = may_sample
        self.seed: int = parent.seed if parent else script.simulation.seed + (next(script.serials) << 32)
        self._doubts: list[Answer] = [*(parent._doubts if parent else ()), *script.doubts_about(stage.snapshot)]
        self._found: dict[str, Any] = {}
        self._errors: dict[str, BnkitError] = {}
        self._is_in_cycle = False
        """Whether it has asked for a query that is waiting for it. It might not fail once that one is solved."""
        self._derived: dict[Hashable, Posterior] = {}
        self._stand_in: tuple[Distribution, Answer] | None = None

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
            integrator=by_quadrature,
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
    def answer(self) -> Answer:
        found: Answer = self._ask("_answer")
        return found

    def example(self) -> Value:
        """The result as the compiler sees it, with its random parts; None if the model has no network."""
        return self._ask("_example")

    def draws(self, count: int, random: np.random.Generator) -> list[Value]:
        found = self.answer
        if found.resample is not None:
            return list(found.resample(count, random))
        if (table := self.table) is None:
            return list(self._ask("_sampler")(count, random))
        assert table.outcomes is not None
        sums = np.cumsum(table.parameters)
        return [table.outcomes[index] for index in draw_indices(sums, count, random).tolist()]

    @cached_property
    def table(self) -> Distribution | None:
        """The answer as a distribution to draw from, if it is discrete."""
        found = self.answer
        if not isinstance(found, answers.Distribution) or found.outcomes is None:
            return None
        pairs = [pair for pair in zip(found.table.tolist(), found.outcomes, strict=True) if pair[0] > 0]
        return Distribution(CATEGORICAL, *zip(*pairs, strict=True))

    def tail(self) -> Tail | None:
        """Deeper tables, if `table` leaves out infinitely many values."""
        found: Tail | None = self._ask("_tail") if self.answer.method is Method.TRUNCATED and self.table else None
        return found

    def _tail(self) -> Tail | None:
        from .tails import Tail

        solution = solving.deepened(self.job)
        return Tail(self.job, solution) if solution.is_cut else None

    @cached_property
    def whole_table(self) -> Distribution | None:
        """Like `table`, with as much of a tail as floats can hold."""
        return tail.far.distribution if (tail := self.tail()) else self.table

    @cached_property
    def log_probabilities(self) -> dict[Hashable, float]:
        """Those of `table`, by `key_of` its values."""
        assert self.table is not None and self.table.outcomes is not None
        return dict(zip(map(key_of, self.table.outcomes), map(math.log, self.table.parameters), strict=True))

    def listing(self) -> tuple[tuple[Value, ...], tuple[float, ...]]:
        """The values of `table` and their probabilities, in the order of the program's own language."""
        self.tail()  # A query cannot be asked one question while it is answering another.
        found: tuple[tuple[Value, ...], tuple[float, ...]] = self._ask("_listing")
        return found

    def mode(self) -> tuple[Value, float]:
        """The first of the most probable values in the `listing`, and its probability."""
        found: tuple[Value, float] = self._ask("_mode")
        return found

    def _listing(self) -> tuple[tuple[Value, ...], tuple[float, ...]]:
        table = self.whole_table
        assert table is not None and table.outcomes is not None
        values, chances = list(table.outcomes), list(table.parameters)
        if (rules := self.request.enumeration) and rules.ignores_weights and self.answer.accuracy.is_exact:
            reachable = Search(self.job, rules).reachable() or ()
            values += [value for value in reachable if key_of(value) not in self.log_probabilities]
            chances += [0.0] * (len(values) - len(chances))
        order = list(self._order(values))
        return tuple([values[at] for at in order]), tuple([chances[at] for at in order])

    def _mode(self) -> tuple[Value, float]:
        assert self.table is not None and self.table.outcomes is not None
        best = max(self.table.parameters)
        pairs = zip(self.table.outcomes, self.table.parameters, strict=True)
        tied = [value for value, chance in pairs if math.isclose(chance, best, rel_tol=TIE)]
        return tied[next(self._order(tied))], best

    def _order(self, values: Sequence[Value]) -> Iterator[int]:
        if self.request.enumeration is None or (self.parent and self.parent.table is None):
            return iter(indices_first(values))
        if self.parent is None:
            return Search(self.job, self.request.enumeration).order(values)
        parent, (function, snapshot) = self.parent, self.stages[-1]

        def start(machine: Evaluator) -> Task:
            machine.at = self.at
            snapshot.restore(machine)
            listed, chances = parent.listing()
            return machine.apply(function, [(yield machine.draw(Distribution(CATEGORICAL, chances, listed)))])

        return Search(self.job._replace(start=start), MARGINAL).order(values)

    def stand_in(self) -> tuple[Distribution, Answer]:
        """Equally likely samples, for where values must be listed, and an answer that says how many they are."""
        if self._stand_in is None:
            count = min(self.request.samples or _STAND_IN_SAMPLES, _MAPPED_SAMPLES)
            table = Distribution(CATEGORICAL, [1 / count] * count, self.draws(count, np.random.default_rng(self.seed)))
            self._stand_in = table, Answer(accuracy=Accuracy(Method.SIMULATION, sampling=Sampling(count)))
        return self._stand_in

    def log_evidence(self) -> float | None:
        """What running the model in place adds to a run's log-weight on average, if that is known well."""
        found = self.answer
        return None if found.accuracy.sampling or found.log_evidence in (None, -math.inf) else found.log_evidence

    def _ask(self, question: str) -> Any:
        """What the method of this name gives. It is called once, and never deep in Python's stack."""
        if question in self._found:
            return self._found[question]
        if error := self._errors.get(question):
            raise error.with_traceback(None)
        active = self.script.solving
        if self in active:
            for waiting in active[active.index(self) + 1 :]:
                waiting._is_in_cycle = True
            raise self._endless("this query needs its own answer")
        if len(active) >= _DIRECT_NESTING:
            raise _TooDeep(self, question)
        if active:
            self._solve(question)
        else:
            self._solve_from_deepest(question)
        if question in self._found:
            return self._found[question]
        raise self._errors.pop(question) if self._is_in_cycle else self._errors[question]

    def _solve_from_deepest(self, question: str) -> None:
        wanted, self.script.times_too_deep = [(self, question)], 0
        while wanted:
            try:
                wanted[-1][0]._solve(wanted[-1][1])
                wanted.pop()
            except _TooDeep as deeper:
                posterior, its_question = deeper.wanted
                if (len(wanted) + 1) * _DIRECT_NESTING <= NESTING:
                    wanted.append(deeper.wanted)
                    continue
                self.script.times_too_deep += 1
                if self.script.times_too_deep == 1:
                    # From now on `if_reached` looks before it asks, which may show that no run leads down here.
                    del wanted[1:]
                else:
                    posterior._errors[its_question] = self._endless(f"queries are nested more than {NESTING:,} deep")

    def _endless(self, why: str) -> BnkitError:
        return EndlessQueryError(f"{why}, so the recursion may never end", self.script.source.at(self.at))

    def _solve(self, question: str) -> None:
        script, self._is_in_cycle = self.script, False
        outer_doubts, script.doubts = script.doubts, {}
        script.solving.append(self)
        try:
            self._found[question] = getattr(self, question)()
        except BnkitError as error:
            self._errors[question] = error.with_traceback(None)
        finally:
            script.solving.pop()
            script.doubts = outer_doubts

    @property
    def _must_sample(self) -> bool:
        """Under --sample, a query inside another is part of that one's meaning and stays exact."""
        return self.script.sample and all(outer.seed == self.seed for outer in self.script.solving)

    def _example(self) -> Value:
        try:
            return solving.first_trace(self.job).result
        except (LimitError, UnsupportedError):
            return None

    def at_best_run(self) -> Posterior:
        """All the probability on the result of the most probable run that a search finds."""
        found: Posterior = self._ask("_best_run")
        return found

    def _best_run(self) -> Posterior:
        from ..backends.particles.traces import best_run

        value, accuracy = best_run(self.job)
        stage = Stage(Primitive("result", lambda: value), Snapshot((), {}, {}))
        best = Posterior(self.script, stage, Request(samples=1), self.at)
        best._doubts += [*self._doubts, Answer(accuracy=accuracy)]
        return best

    def _sampler(self) -> Callable[[int, np.random.Generator], list[Value]]:
        return solving.samples(self.job, sample=self._must_sample)

    def _answer(self) -> Answer:
        if self.parent is not None:
            found = self._mapped_answer(self.parent)
        elif self.may_sample:
            found = solving.result(self.job, sample=self._must_sample)
        else:
            found = solving.exact_result(self.job)
        found = inherit(found, [*self._doubts, *self.script.doubts.values()])
        if not self.request.method or found.accuracy.sampling:
            return found
        how = "exactly" if found.accuracy.is_exact else "without sampling"
        return with_notes(found, f"The program asks for {self.request.method}, but the posterior was computed {how}.")

    def _mapped_answer(self, parent: Posterior) -> Answer:
        """Exact if it can be. Otherwise all questions about one query share one run of the sampler."""
        if not self._must_sample and parent._found.get("_example", ABSENT) is not None:
            try:
                return solving.exact_result(self.job)
            except (LimitError, UnsupportedError):
                parent.example()
        source, (function, snapshot) = parent.answer, self.stages[-1]
        simulation = _Mapping(self.seed)
        values = parent.draws(_MAPPED_SAMPLES, simulation.generator)

        def start(machine: Evaluator) -> Task:
            machine.at = self.at
            snapshot.restore(machine)
            return mapped(machine, tuple, function, values)

        try:
            _, results = self.job._replace(start=start).evaluate(Evaluator(self.script.dialect, simulation))
        except Conditioned:
            return solving.result(self.job, sample=True)
        found = summarise(results, self.script.dialect.show, False, worth_of(len(results), [source]))
        if figures := source.accuracy.sampling:
            figures = figures._replace(effective_size=found.accuracy.effective_size)
            found = found.with_details(accuracy=Accuracy(source.method, sampling=figures), notes=source.notes)
        found = found.with_details(warnings=source.warnings, log_evidence=source.log_evidence)
        found.resample = lambda count, random: [results[index] for index in random.integers(len(results), size=count)]
        return found


class _Mapping(Simulation):
    """Applies a function to samples. Unlike the top level, it has no outputs."""
