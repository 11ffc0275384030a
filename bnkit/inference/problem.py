"""From a question about a model to the factors that bear on it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..model import FloatArray, Model, Weight
from .index import Index, index_of, one_hot

Scope = tuple[int, ...]

_ALL = slice(None)


class Findings(NamedTuple):
    """A model's own evidence and weights together with a question's, by variable number."""

    observed: dict[int, int]
    weights: dict[Scope, FloatArray]
    """Logarithms, summed over the weights of each scope."""

    def variables(self) -> list[int]:
        return [*self.observed, *[variable for scope in self.weights for variable in scope]]


def collect(model: Model, evidence: Mapping[str, int], weights: Sequence[Weight]) -> Findings:
    number = index_of(model).number
    observed = {number[name]: state for name, state in evidence.items()}
    summed: dict[Scope, FloatArray] = {}
    for name, state in model.evidence.items():
        if observed.setdefault(number[name], state) != state:
            summed[()] = np.array(-np.inf)
    for weight in (*model.weights, *weights):
        scope = tuple([number[name] for name in weight.scope])
        summed[scope] = summed[scope] + weight.log_table if scope in summed else weight.log_table
    return Findings(observed, summed)


class Problem:
    """Factors whose product is to be summed. Observed variables have been indexed away.

    Factor `i` is the CPD of `variables[i]`; weights and the like follow. Every sum over part of the factors is at most
    1, as CPDs are normalised and weights are scaled to a maximum of 1. The executor's test for underflow rests on that.
    """

    __slots__ = ("fixed", "functions", "kept", "log_scale", "logs", "scopes", "sizes", "tables", "variables", "whole")

    def __init__(self, index: Index, findings: Findings, wanted: Iterable[int] = ()) -> None:
        """Keep only ancestors of what is wanted or found: the other CPDs sum to 1."""
        self.variables = index.ancestors([*wanted, *findings.variables()])
        self.whole = index.sizes
        """How many states the model gives each variable."""
        self.sizes = index.sizes
        """How many are still possible. Shared, so replaced and never changed."""
        self.kept: dict[int, np.ndarray] = {}
        """Which those are, for the variables that have lost some but have several left."""
        self.fixed = index.constants | findings.observed
        self.scopes: list[Scope] = []
        self.tables: list[np.ndarray] = []
        self.functions: set[int] = set()
        """The factors that hold the state of the last variable of their scope, and have no axis for it."""
        self.logs: dict[int, FloatArray] = {}
        """The logarithms of the factors that came as logarithms, and may have underflowed in `tables`."""
        self.log_scale = 0.0
        """What was taken out of the weights."""
        self._add_cpds(index)
        for scope, log_table in findings.weights.items():
            scope, log_table = restrict(scope, np.asarray(log_table, dtype=np.float64), self.fixed)
            peak = float(log_table.max())
            if peak > -np.inf:
                self.log_scale += peak
                log_table = log_table - peak
            self.logs[len(self.scopes)] = log_table
            self.add(scope, np.exp(log_table))

    def _add_cpds(self, index: Index) -> None:
        fixed, scopes, tables = self.fixed, self.scopes, self.tables
        untouched = fixed.keys().isdisjoint
        families, cpds, functions = index.families, index.tables, index.functions
        for variable in self.variables:
            scope, table = families[variable], cpds[variable]
            if variable in functions:
                scope, table = restrict(scope[:-1], table, fixed)
                if variable in fixed:
                    table = (table == fixed[variable]).astype(np.float64)
                elif scope:
                    self.functions.add(len(scopes))
                    scope = (*scope, variable)
                else:
                    scope, table = (variable,), one_hot(table, self.sizes[variable])
            elif not untouched(scope):
                scope, table = restrict(scope, table, fixed)
            scopes.append(scope)
            tables.append(table)

    def add(self, scope: Scope, table: np.ndarray) -> int:
        self.scopes.append(scope)
        self.tables.append(table)
        return len(self.scopes) - 1

    def add_ones(self, scope: Scope) -> int:
        """Add a factor that changes nothing. The derivative with respect to it is the joint table of its scope."""
        shape = [self.sizes[variable] for variable in scope]
        return self.add(scope, np.ndarray(shape, np.float64, np.ones(1), 0, [0] * len(shape)))

    def add_variable(self, size: int) -> int:
        self.sizes = [*self.sizes, size]
        return len(self.sizes) - 1

    def free(self, variables: Iterable[int]) -> Scope:
        """Those that the factors still range over, each once."""
        return tuple([variable for variable in dict.fromkeys(variables) if variable not in self.fixed])

    def expand(self, variables: Sequence[int], table: FloatArray, fill: float = 0.0) -> FloatArray:
        """A table over `free(variables)` as one over all states of all `variables`."""
        free = self.free(variables)
        if len(free) == len(variables) and self.kept.keys().isdisjoint(free):
            return table
        grids = np.ix_(*[self.kept[v] if v in self.kept else np.arange(self.sizes[v]) for v in free])
        where = self.fixed | dict(zip(free, grids, strict=True))
        whole = np.full([self.whole[variable] for variable in variables], fill)
        whole[tuple([where[variable] for variable in variables])] = table
        return whole


def restrict(scope: Scope, table: np.ndarray, fixed: Mapping[int, int]) -> tuple[Scope, np.ndarray]:
    """The part of a factor that agrees with the fixed variables, as a view."""
    rest, where = [], []
    for variable in scope:
        where.append(fixed.get(variable, _ALL))
        if variable not in fixed:
            rest.append(variable)
    return tuple(rest), table[(*where, ...)]
