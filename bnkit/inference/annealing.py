"""Improving a tree by simulated annealing. This reaches trees that no elimination order gives, and works on the cost
of the contractions themselves, where an order only has the sizes of its cliques to go by."""

from collections.abc import Collection, Sequence
from math import prod
from random import Random

from .problem import Scope
from .tree import SMALL_WORK, Join, Tree, seconds_of, tree_seconds

_SECONDS_PER_MOVE = 2.5e-6  # A fixed estimate, so that the same budget gives the same tree on any machine.
_HEAT = 0.25
"""At first, a move that makes its two joins slower by this fraction is taken about one time in three."""


def anneal(tree: Tree, sizes: Sequence[int], functions: Collection[int], budget: float, seed: int) -> Tree:
    """Try rotations, which turn (a b) c into (a c) b, for about `budget` seconds. The result may be no better."""
    size_of = sizes.__getitem__
    scopes = [frozenset(scope) for scope in tree.scopes]
    entries = [prod(map(size_of, scope)) for scope in scopes]
    pairs, seconds, stage = {}, {}, {}
    for tensor, join in tree.joins.items():
        if len(join.inputs) == 2 and join.inputs[0] not in functions:
            first, second = pairs[tensor] = list(join.inputs)
            seconds[tensor] = seconds_of(join.work, entries[first] + entries[second] + entries[tensor], 2)
            stage[tensor] = join.stage
    # Joins far from the large ones are not worth a move.
    least = max(SMALL_WORK, max(join.work for join in tree.joins.values()) // 3000)
    movable = [tensor for tensor in pairs if tree.joins[tensor].work > least]
    draws, moves = Random(seed), int(budget / _SECONDS_PER_MOVE)
    for move in range(moves if movable else 0):
        top, side, inner_side = movable[move % len(movable)], draws.getrandbits(1), draws.getrandbits(1)
        if pairs[top][side] not in pairs:
            side = 1 - side
        middle, outer = pairs[top][side], pairs[top][1 - side]
        if stage.get(middle) != stage[top]:
            continue
        stays, rises = pairs[middle][inner_side], pairs[middle][1 - inner_side]
        union = scopes[stays] | scopes[outer]
        scope = union & (scopes[rises] | scopes[top])
        size = prod(map(size_of, scope))
        lower = seconds_of(prod(map(size_of, union)), entries[stays] + entries[outer] + size, 2)
        upper = seconds_of(prod(map(size_of, scope | scopes[rises])), size + entries[rises] + entries[top], 2)
        slack = _HEAT * max(0.0, 1 - 1.2 * move / moves) * draws.expovariate(1)
        if lower + upper < (seconds[middle] + seconds[top]) * (1 + slack):
            pairs[middle], pairs[top] = [stays, outer], [middle, rises]
            scopes[middle], entries[middle], seconds[middle], seconds[top] = scope, size, lower, upper
    return _renumber(tree, sizes, functions, pairs, scopes)


def _renumber(
    tree: Tree,
    sizes: Sequence[int],
    functions: Collection[int],
    pairs: dict[int, list[int]],
    sets: list[frozenset[int]],
) -> Tree:
    """The rotated tree, with each tensor after its inputs again."""
    factors = min(tree.joins)
    walked = [len(tree.scopes) - 1]
    order = []
    while walked:
        order.append(tensor := walked.pop())
        walked += [each for each in pairs.get(tensor) or tree.joins[tensor].inputs if each in tree.joins]
    scopes: list[Scope] = tree.scopes[:factors]
    joins: dict[int, Join] = {}
    number = dict(zip(reversed(order), range(factors, factors + len(order)), strict=True))
    for tensor in number:
        join = tree.joins[tensor]
        if tensor in pairs:
            union = sets[pairs[tensor][0]] | sets[pairs[tensor][1]]
            join = Join(pairs[tensor], sorted(union - sets[tensor]), prod([sizes[v] for v in union]), join.stage)
        joins[len(scopes)] = join._replace(inputs=[number.get(each, each) for each in join.inputs])
        scopes.append(tuple(sorted(sets[tensor])) if tensor in pairs else tree.scopes[tensor])
    return Tree(scopes, joins, tree_seconds(scopes, joins, sizes, functions))
