"""Elimination orders, from scopes and sizes alone."""

from collections.abc import Collection, Mapping, Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from .problem import Scope

MAX_CLIQUE = 50
"""No table over more variables could be computed, even in slices, and `einsum` has letters for no more."""

_QUICK_DEGREE = 6  # With more neighbours, checking each pair of them is no longer a shortcut.


class Heuristic(NamedTuple):
    """Next goes the variable with the least `(fill + breadth * neighbours) * noise + bias`.

    `neighbours` sums the weights of its neighbours, and `fill` the products of the weights at the two ends of each
    edge that eliminating it would add.
    """

    weights: Sequence[int]
    breadth: float = 0.0
    noise: Sequence[float] | None = None
    bias: Mapping[int, int] | None = None


def elimination_order(
    scopes: Sequence[Scope], functions: Collection[int], stages: Sequence[Collection[int]], heuristic: Heuristic
) -> list[int] | None:
    """Every variable of the scopes, or None if the heuristic runs into too large a clique.

    The variables of each of `stages` come after the rest and after earlier stages. The child of each of `functions`
    comes before its parents, so that it goes by a look-up and the function never becomes a dense table.
    """
    graph = _Graph(scopes, functions)
    groups: list[Collection[int]] = [graph.around]
    if stages:
        groups = [graph.around.keys() - {variable for stage in stages for variable in stage}, *stages]
        for stage in stages:
            graph.hold(stage)
    for position, group in enumerate(groups):
        members = sorted(group)
        if position:
            graph.release(members)
        graph.peel(members)
        if graph.around and not graph.eliminate_greedily(heuristic):
            return None
    return graph.order


class _Graph:
    """Which variables share a factor, as they are eliminated."""

    def __init__(self, scopes: Sequence[Scope], functions: Collection[int]) -> None:
        around: dict[int, set[int]] = {}
        for scope in scopes:
            for variable in scope:
                if variable in around:
                    around[variable].update(scope)
                else:
                    around[variable] = set(scope)
        for variable, others in around.items():
            others.remove(variable)
        self.around = around
        self.order: list[int] = []
        self.held: dict[int, int] = {}
        """For each variable that may not go yet, how many things it waits for."""
        self.waiting = {scopes[factor][-1]: scopes[factor][:-1] for factor in functions}
        for parents in self.waiting.values():
            self.hold(parents)

    def hold(self, variables: Collection[int]) -> None:
        for variable in variables:
            self.held[variable] = self.held.get(variable, 0) + 1

    def release(self, variables: Collection[int]) -> None:
        for variable in variables:
            self.held[variable] -= 1
            if not self.held[variable]:
                del self.held[variable]

    def peel(self, pending: list[int]) -> None:
        """Eliminate variables whose neighbours already form a clique, which is never a mistake."""
        around, held, waiting, order = self.around, self.held, self.waiting, self.order
        while pending:
            variable = pending.pop()
            others = around.get(variable)
            if others is None or len(others) > _QUICK_DEGREE or variable in held:
                continue
            if len(others) > 1:
                for other in others:
                    if len(others - around[other]) > 1:
                        break
                else:
                    other = -1
                if other >= 0:
                    continue
            del around[variable]
            order.append(variable)
            for other in others:
                around[other].remove(variable)
            pending += others
            if variable in waiting:
                self.release(waiting[variable])

    def eliminate_greedily(self, heuristic: Heuristic) -> bool:
        """Eliminate all that is not held. Scores change by differences, so a hub's degree is never squared."""
        around, held, waiting = self.around, self.held, self.waiting
        weights, breadth, noise, bias = heuristic
        weight_of = weights.__getitem__
        total = {variable: sum(map(weight_of, others)) for variable, others in around.items()}
        fill = dict.fromkeys(around, 0)  # Doubled, as each pair is met from both ends.
        for variable, others in around.items():
            for other in others:
                if other < variable:
                    near = sum(map(weight_of, others & around[other]))
                    fill[variable] += weights[other] * (total[variable] - weights[other] - near)
                    fill[other] += weights[variable] * (total[other] - weights[variable] - near)
        scale = noise or dict.fromkeys(around, 1.0)
        bias = bias or dict.fromkeys(around, 0)
        score = {v: (fill[v] + breadth * total[v]) * scale[v] + bias[v] for v in around if v not in held}
        heap = [(value, total[variable], variable) for variable, value in score.items()]
        heapify(heap)
        while heap:
            value, _, variable = heappop(heap)
            if score.get(variable) != value:
                continue
            others = around[variable]
            if len(others) >= MAX_CLIQUE:
                return False
            touched = set(others)
            if fill[variable]:
                for first in others:
                    beside = around[first]
                    for second in others - beside:
                        if second != first:
                            common = beside & around[second]
                            near, edge = 0, 2 * weights[first] * weights[second]
                            for third in common:
                                near += weights[third]
                                fill[third] -= edge
                            touched |= common
                            fill[first] += 2 * weights[second] * (total[first] - near)
                            fill[second] += 2 * weights[first] * (total[second] - near)
                            total[first] += weights[second]
                            total[second] += weights[first]
                            beside.add(second)
                            around[second].add(first)
                touched.discard(variable)
            weight, clique = weights[variable], total[variable]
            for other in others:
                around[other].remove(variable)
                total[other] -= weight
                fill[other] -= 2 * weight * (total[other] - clique + weights[other])
            del around[variable], score[variable]
            self.order.append(variable)
            if variable in waiting:
                self.release(waiting[variable])
            for other in touched:
                value = (fill[other] + breadth * total[other]) * scale[other] + bias[other]
                if other not in held and score.get(other) != value:
                    score[other] = value
                    heappush(heap, (value, total[other], other))
        return True
