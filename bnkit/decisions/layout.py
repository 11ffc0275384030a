"""Orders in which to sweep a network with few nodes on the frontier at a time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import inf, prod

_FEW_CHILDREN = 8
"""Following each child of a hub at every step would take quadratic time."""


def sweep_order(parents: Sequence[Sequence[int]], sizes: Sequence[int], widest: int) -> list[int] | None:
    """Every node, children first, or None if the frontier would have more than `widest` joint states.

    Nodes are numbered parents first. A node is on the frontier from the sweep of its first child to its own.
    """
    depth: list[int] = []
    for family in parents:
        depth.append(1 + max((depth[parent] for parent in family), default=0))
    attempts = [_Sweeper(parents, sizes, depth).run(widest, by_depth=by_depth) for by_depth in (True, False)]
    return min(attempts, key=lambda attempt: attempt[0])[1]


def free_order(
    scopes: Sequence[Sequence[int]], sizes: Sequence[int], closers: Collection[int], widest: int
) -> list[int] | None:
    """Every factor, in an order that ignores the arcs, for networks in which influence runs both ways along a chain.

    A node is on the frontier from its first factor to its last. Each of `closers` is the factor of the node with its
    number, and must be that node's last.
    """
    holders: list[set[int]] = [set() for _ in sizes]
    for factor, scope in enumerate(scopes):
        for node in scope:
            holders[node].add(factor)

    place: dict[int, int] = {}
    for factor in range(len(scopes)):
        if factor not in place:  # Each connected part is swept from one of its ends.
            end = _by_distance(factor, scopes, holders)[-1]
            place.update(
                (member, number) for number, member in enumerate(_by_distance(end, scopes, holders), len(place))
            )

    def rank(factor: int) -> tuple[int, int]:
        added = prod(sizes[node] for node in scopes[factor] if node not in frontier)
        removed = prod(sizes[node] for node in scopes[factor] if len(holders[node]) == 1)
        return added > removed, place[factor]

    frontier: set[int] = set()
    order = []
    while place:
        near = {factor for node in frontier for factor in holders[node]} or place.keys()
        factor = min((each for each in near if each not in closers or len(holders[each]) == 1), key=rank)
        order.append(factor)
        del place[factor]
        frontier.update(scopes[factor])
        if prod(sizes[node] for node in frontier) > widest:
            return None
        for node in scopes[factor]:
            holders[node].remove(factor)
            if not holders[node]:
                frontier.remove(node)
    return order


def _by_distance(start: int, scopes: Sequence[Sequence[int]], holders: Sequence[set[int]]) -> list[int]:
    """The factors that are connected to `start`, in breadth-first order."""
    found, crossed, pending = {start}, set(), [start]
    for factor in pending:
        for node in scopes[factor]:
            if node not in crossed:
                crossed.add(node)
                pending += sorted(holders[node] - found)
                found |= holders[node]
    return pending


class _Sweeper:
    def __init__(self, parents: Sequence[Sequence[int]], sizes: Sequence[int], depth: list[int]) -> None:
        self.parents, self.sizes, self.depth = parents, sizes, depth
        self.left = dict.fromkeys(sorted(range(len(parents)), key=depth.__getitem__))
        self.children: list[dict[int, None]] = [{} for _ in parents]
        """Those not yet swept, the deepest last."""
        for node in self.left:
            for parent in parents[node]:
                self.children[parent][node] = None
        self.frontier: set[int] = set()

    def run(self, widest: int, *, by_depth: bool) -> tuple[float, list[int] | None]:
        """The cost and the order. Where the frontier must grow, take the deepest node or else the least growth."""

        def rank(node: int) -> tuple[float, ...]:
            growth = self._growth(node)
            return (growth if growth <= 1 or not by_depth else inf, -self.depth[node], growth, -node)

        order, cost = [], 0
        while self.left:
            node = min(self._candidates(), key=rank)
            order.append(node)
            del self.left[node]
            self.frontier.update(self.parents[node])
            width = prod(self.sizes[held] for held in self.frontier)
            if width > widest:
                return inf, None
            cost += width
            self.frontier.discard(node)
            for parent in self.parents[node]:
                del self.children[parent][node]
        return cost, order

    def _candidates(self) -> set[int]:
        """Nodes with no child left that are on the frontier, or that keep one on the frontier waiting."""
        found = set()
        for held in self.frontier or [next(reversed(self.left))]:
            children = self.children[held]
            for node in children if 0 < len(children) <= _FEW_CHILDREN else [held]:
                while self.children[node]:
                    node = next(reversed(self.children[node]))
                found.add(node)
        return found

    def _growth(self, node: int) -> float:
        added = prod(self.sizes[parent] for parent in self.parents[node] if parent not in self.frontier)
        return added / self.sizes[node]
