"""The pipeline for languages in which the whole program is one model: lower, evaluate, solve."""

from __future__ import annotations

import os.path
from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING

from bnkit.answers import Answer
from bnkit.model import Node, Program
from bnkit.model.compiled import ProgramNetwork
from bnkit.source import Source

from ..effort import Budget
from ..evaluation.dialect import Dialect
from ..evaluation.jobs import Job, python_limits
from ..syntax import Expr
from . import solving
from .inner_queries import by_quadrature

if TYPE_CHECKING:
    import numpy as np

    from bnkit.model.program import Parameter
    from bnkit.queries import Settings
    from bnkit.queries.names import Vocabulary
    from bnkit.queries.syntax import Query


class ModelCompilation:
    """A `bnkit.languages.Compilation`. `lower` gives the core syntax, with the variables in a `model` block."""

    exact_literals = False
    """Whether a decimal is a rational number rather than a float."""

    @python_limits()
    def __init__(self, dialect: Dialect, lower: Callable[[Source], Expr], program: Program) -> None:
        self.dialect = dialect
        self.program = program
        self.source = Source(program.text, program.name)
        self._parsed = lower(self.source)

    def syntax(self) -> Expr:
        """The program's core syntax, with its `overrides` in place."""
        if not self.program.overrides:
            return self._parsed
        from ..overrides import overridden

        return overridden(self._parsed, dict(self.program.overrides), exact=self.exact_literals)

    def job(self) -> Job:
        syntax, seed = self.syntax(), self.program.seed
        job = Job(
            self.dialect,
            self.source,
            lambda machine: machine.run_program(syntax),
            Budget(),
            seed,
            syntax=syntax,
            integrator=by_quadrature,
        )
        return intervened(job, self.program)

    @python_limits()
    def run(self, *, sample: bool = False) -> list[Answer]:
        return [solving.result(self.job(), sample=sample)]

    @python_limits()
    def result(self) -> Answer:
        return solving.result(self.job())

    @python_limits()
    def network(self) -> ProgramNetwork:
        return self._named(solving.network(self.job()))

    def _named(self, network: ProgramNetwork) -> ProgramNetwork:
        return network._replace(model=network.model.replace(name=name_of(self.program)))

    @python_limits()
    def names(self) -> ProgramNetwork | Vocabulary:
        found = solving.names(self.job())
        return self._named(found) if isinstance(found, ProgramNetwork) else found

    @python_limits()
    def answer(self, query: Query | None, settings: Settings) -> Answer:
        return solving.answer(self.job(), query)

    @python_limits()
    def draws(self, query: Query, count: int, seed: int) -> list[tuple[Node, np.ndarray]]:
        from ..backends.quadrature.rows import draw_columns

        return draw_columns(self.job(), query, count, seed)

    def parameters(self) -> list[Parameter]:
        from .parameters import Watch, find_parameters

        def evaluate(overrides: Mapping[int, float], watch: Watch) -> None:
            watched = copy(self)
            watched.dialect = self.dialect._replace(watch=watch)
            watched.program = self.program._replace(overrides=(*self.program.overrides, *overrides.items()))
            watched.job().trace()

        return find_parameters(self.syntax(), evaluate)


def name_of(program: Program) -> str:
    """What a program's network is called: its file's name without the suffix."""
    return "network" if program.path is None else os.path.basename(program.path).split(".")[0]


def intervened(job: Job, program: Program) -> Job:
    if not program.interventions:
        return job
    from ..evaluation.interventions import intervene

    return intervene(job, program.interventions)
