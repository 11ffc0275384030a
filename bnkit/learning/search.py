"""The search for arcs. pgmpy walks the graphs; scores and tests come from our counts, which know weights and gaps.

pgmpy sees columns as numbers, because it breaks ties in the order of a set, which for text changes from run to run.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from math import inf, log, prod
from typing import TypeAlias

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import chdtrc, gammaln, xlogy

from .. import progress
from ..errors import BnkitError
from ..model import FloatArray
from .counting import Rows
from .parameters import proportions

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    from pgmpy.causal_discovery import PC, HillClimbSearch
    from pgmpy.structure_score import BaseStructureScore

_Parents: TypeAlias = "dict[str, tuple[str, ...]]"

_LARGEST_TABLE = 1 << 22  # 32 MB of counts, with more cells than most data has rows.
_BDEU_SAMPLE_SIZE = 10  # pgmpy's default.
_SIGNIFICANCE = 0.01  # Of PC's tests of independence, as in pgmpy.
_FILLING_ROUNDS = 2
_GIBBS_SWEEPS = 10


def find_parents(rows: Rows, sizes: Mapping[str, int], method: str, score: str, max_parents: int | None) -> _Parents:
    with progress.task("Searching for arcs"):
        counter = _Counter(rows, sizes)
        if method == "tree":
            return counter.parents(_best_tree(counter))
        if method == "pc":
            return counter.parents(_pc(counter))
        parents = counter.parents(_climb(counter, score, max_parents))
        if not counter.complete:
            # Each further parent costs rows, which favours sparse graphs. So fill the gaps and search again.
            random = np.random.default_rng(0)
            for _ in range(_FILLING_ROUNDS):
                filled = _Counter(_filled_in(rows, sizes, parents, random), sizes)
                parents = filled.parents(_climb(filled, score, max_parents))
        return parents


class _Counter:
    """Counts over columns that are known by number, from the rows that fill them."""

    def __init__(self, rows: Rows, sizes: Mapping[str, int]) -> None:
        self._rows = rows
        self._names = list(sizes)
        self.sizes = list(sizes.values())
        self.complete = bool(rows.filled(sizes).all())
        self.stub = pd.DataFrame(np.zeros((2, len(sizes)), dtype=int))
        """What pgmpy is shown in place of the data."""

    def count(self, columns: Sequence[int]) -> FloatArray | None:
        shape = [self.sizes[column] for column in columns]
        if prod(shape) > _LARGEST_TABLE:
            return None
        names = [self._names[column] for column in columns]
        return (self._rows if self.complete else self._rows.known(names)).tally(names, shape)

    def parents(self, arcs: Iterable[tuple[int, int]]) -> _Parents:
        parents: _Parents = dict.fromkeys(self._names, ())
        for parent, child in sorted(arcs):
            parents[self._names[child]] += (self._names[parent],)
        return parents


class _Score(BaseStructureScore):
    """A family's gain over having no parents, on the same rows, so that families with different gaps compare."""

    def __init__(self, counter: _Counter, score: str) -> None:
        self._counter, self._kind = counter, score
        self._gains: dict[tuple[int, frozenset[int]], float] = {}

    def local_score(self, variable: int, parents: Sequence[int]) -> float:
        key = (variable, frozenset(parents))
        if key not in self._gains:
            counts = self._counter.count([*sorted(parents), variable])
            if counts is None or not counts.any():
                self._gains[key] = -inf if parents else 0
            else:
                counts = counts.reshape(-1, counts.shape[-1])
                gain = _family_score(counts, self._kind) - _family_score(counts.sum(0, keepdims=True), self._kind)
                self._gains[key] = gain
        return self._gains[key]


def _family_score(counts: FloatArray, score: str) -> float:
    """`counts` has a row for each parent configuration."""
    totals, states = counts.sum(1), counts.shape[1]
    if score in ("bic", "aic"):
        cost = log(max(totals.sum(), 1)) / 2 if score == "bic" else 1
        return _n_log_n(counts) - _n_log_n(totals) - cost * len(counts) * (states - 1)
    prior = _BDEU_SAMPLE_SIZE / counts.size if score == "bdeu" else 1
    cells = gammaln(counts[counts > 0] + prior) - gammaln(prior)
    return float(cells.sum() - (gammaln(totals + prior * states) - gammaln(prior * states)).sum())


def _n_log_n(counts: FloatArray) -> float:
    return float(xlogy(counts, counts).sum())


def _information(counts: FloatArray) -> float:
    """The rows' count times the mutual information of the last two axes, given the others."""
    return _n_log_n(counts) + _n_log_n(counts.sum((-2, -1))) - _n_log_n(counts.sum(-1)) - _n_log_n(counts.sum(-2))


def _climb(counter: _Counter, score: str, max_parents: int | None) -> list[tuple[int, int]]:
    search = HillClimbSearch(_Score(counter, score), max_indegree=max_parents, return_type="dag", show_progress=False)
    return list(search.fit(counter.stub).causal_graph_.edges())


def _best_tree(counter: _Counter) -> list[tuple[int, int]]:
    """Chow and Liu's tree, rooted at the first column."""
    graph = nx.empty_graph(len(counter.sizes))
    for pair in combinations(range(len(counter.sizes)), 2):
        counts = counter.count(pair)
        graph.add_edge(*pair, weight=_information(counts) / counts.sum() if counts is not None and counts.any() else 0)
    return list(nx.bfs_edges(nx.maximum_spanning_tree(graph), 0))


def _pc(counter: _Counter) -> list[tuple[int, int]]:
    def independent(first: int, second: int, given: Sequence[int], **_: object) -> bool:
        """By the G-test, with the degrees of freedom of the states that occur."""
        counts = counter.count([*given, first, second])
        if counts is None:
            return False
        spare = [np.maximum(counts.any(axis).sum(-1) - 1, 0) for axis in (-1, -2)]
        freedom = np.sum(spare[0] * spare[1])
        return bool(freedom == 0 or chdtrc(freedom, max(2 * _information(counts), 0)) >= _SIGNIFICANCE)

    search = PC(variant="stable", ci_test=independent, return_type="pdag", show_progress=False)
    arcs = _oriented(search.fit(counter.stub).causal_graph_)
    for child in arcs:
        if prod(counter.sizes[member] for member in (child, *arcs.predecessors(child))) > _LARGEST_TABLE:
            raise BnkitError("the PC search left a node with too many parents; use the method 'hill-climb'")
    return list(arcs.edges())


def _oriented(pattern: nx.DiGraph) -> nx.DiGraph:
    """A DAG for a partly directed graph (Dor and Tarsi). Tests can contradict each other; then few arcs are turned."""
    graph = nx.DiGraph(sorted(pattern.edges()))
    dag = nx.DiGraph()

    def faults(node: int) -> tuple[int, int]:
        loose = [other for other in graph.succ[node] if graph.has_edge(other, node)]
        colliders = sum(
            not (graph.has_edge(one, other) or graph.has_edge(other, one))
            for one in loose
            for other in graph.pred[node]
            if one != other
        )
        return graph.out_degree(node) - len(loose), colliders

    while graph:
        sink = min(graph, key=faults)
        dag.add_edges_from((other, sink) for other in nx.all_neighbors(graph, sink))
        graph.remove_node(sink)
    return dag


def _filled_in(rows: Rows, sizes: Mapping[str, int], parents: _Parents, random: np.random.Generator) -> Rows:
    """The rows with each gap drawn, by Gibbs sampling, from a network with these arcs."""
    families = {name: (*own, name) for name, own in parents.items()}
    shapes = {name: [sizes[member] for member in family] for name, family in families.items()}
    gaps = {name: np.flatnonzero(cells < 0) for name, cells in rows.cells.items() if cells.min() < 0}
    filled = rows._replace(cells={name: np.maximum(cells, 0) for name, cells in rows.cells.items()})
    logs = {
        name: np.log(proportions(rows.known(family).tally(family, shapes[name]) + 0.1))
        for name, family in families.items()
    }
    for _ in range(_GIBBS_SWEEPS):
        for name, empty in gaps.items():
            odds = random.gumbel(size=(len(empty), sizes[name]))
            for child, family in families.items():
                if name in family:
                    others = tuple(filled.cells[member][empty] for member in family if member != name)
                    odds += np.moveaxis(logs[child], family.index(name), -1)[others]
            filled.cells[name][empty] = odds.argmax(1)
    return filled
