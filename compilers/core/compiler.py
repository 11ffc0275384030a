"""The pipeline for languages in which the whole program is one model: lower, evaluate, solve."""

from __future__ import annotations

import os.path
from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING

from bnkit.answers import Answer
from bnkit.model import Model, Node, Program
from bnkit.source import Source

from . import solving
from .dialect import Dialect
from .syntax import Expr
from .trace import Job, python_limits

if TYPE_CHECKING:
    import numpy as np

    from bnkit.model.program import Parameter
    from bnkit.queries.syntax import Query


class ModelCompiler:
    """`lower` gives the core syntax of a program, with its variables in a `model` block."""

    exact_literals = False
    """Whether a decimal is a rational number rather than a float."""

    def __init__(self, dialect: Dialect, lower: Callable[[Source], Expr]) -> None:
        self.dialect = dialect
        self.lower = lower

    def parse(self, program: Program, source: Source) -> Expr:
        return self.lower(source)

    def syntax(self, program: Program, source: Source) -> Expr:
        """The program's core syntax, with its `overrides` in place."""
        if not program.overrides:
            return self.parse(program, source)
        from .overrides import overridden

        return overridden(self.parse(program, source), dict(program.overrides), exact=self.exact_literals)

    def job(self, program: Program) -> Job:
        source = Source(program.text, program.name)
        syntax = self.syntax(program, source)
        job = Job(self.dialect, source, lambda machine: machine.run_program(syntax), program.seed, syntax=syntax)
        return intervened(job, program)

    @python_limits()
    def compile(self, program: Program) -> Model:
        return solving.network(self.job(program)).replace(program=program, name=name_of(program))

    @python_limits()
    def run(self, program: Program, *, sample: bool = False) -> list[Answer]:
        return [solving.result(self.job(program), sample=sample)]

    @python_limits()
    def result(self, program: Program) -> Answer:
        return solving.result(self.job(program))

    def parameters(self, program: Program) -> list[Parameter]:
        from .parameters import Watch, find_parameters

        def evaluate(overrides: Mapping[int, float], watch: Watch) -> None:
            watched = copy(self)
            watched.dialect = self.dialect._replace(watch=watch)
            watched.job(program._replace(overrides=(*program.overrides, *overrides.items()))).trace()

        return find_parameters(self.syntax(program, Source(program.text, program.name)), evaluate)

    @python_limits()
    def answer(self, program: Program, query: Query | None) -> Answer:
        return solving.answer(self.job(program), query)

    @python_limits()
    def columns(self, program: Program, query: Query, count: int, seed: int) -> list[tuple[Node, np.ndarray]]:
        from .continuous.rows import draw_columns

        return draw_columns(self.job(program), query, count, seed)


def name_of(program: Program) -> str:
    """What a program's network is called: its file's name without the suffix."""
    return "network" if program.path is None else os.path.basename(program.path).split(".")[0]


def intervened(job: Job, program: Program) -> Job:
    if not program.interventions:
        return job
    from .interventions import intervene

    return intervene(job, program.interventions)
