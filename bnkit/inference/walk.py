"""Walking a computed tree from the top down to choose states: the best ones, or random ones."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np

from ..model import IntArray
from .problem import Problem
from .schedule import Wanted
from .tree import Tree

_CHUNK = 1 << 18  # Entries in a temporary array, which then takes 2 MB.

Chooser = Callable[[int, np.ndarray, "IntArray | None", slice], IntArray]
"""Given a tensor's number and log-weights (options x cases), which case each walker is in (None if each has its own),
and which walkers these are: the option that each takes."""


class Walk:
    """Chooses a state for every variable eliminated from stage `first_stage` on, for many walkers at once."""

    def __init__(self, problem: Problem, tree: Tree, first_stage: int = 0) -> None:
        self.problem, self.tree = problem, tree
        joins = reversed(tree.joins.items())
        self.joins = [(tensor, join) for tensor, join in joins if join.eliminated and join.stage >= first_stage]
        self.tensors = tuple(tensor for _, join in self.joins for tensor in join.inputs)

    def wanted(self, maximised: frozenset[int] = frozenset()) -> Wanted:
        return Wanted(values=(*self.tensors, -1), maximised=maximised)

    def states(
        self, outputs: list[np.ndarray], sliced: Mapping[int, int], count: int, choose: Chooser
    ) -> dict[int, IntArray]:
        """Each variable's states as the model numbers them, from the outputs of a run for `wanted` on logarithms."""
        value = dict(zip(self.tensors, outputs, strict=False))
        problem, scopes = self.problem, self.tree.scopes
        chosen: dict[int, IntArray] = {}
        for tensor, (inputs, eliminated, _, _) in self.joins:
            if inputs[0] in problem.functions:
                found = value[inputs[0]][tuple(chosen[parent] for parent in scopes[inputs[0]][:-1])]
                chosen[eliminated[0]] = np.broadcast_to(found, count)
                continue
            shape = [1 if variable in sliced else problem.sizes[variable] for variable in eliminated]
            given = [1 if variable in sliced else problem.sizes[variable] for variable in scopes[tensor]]
            factors = [(scopes[each], value[each]) for each in inputs]
            if prod(given) <= count and prod(given) * prod(shape) <= 4 * _CHUNK:
                # There are fewer cases than walkers, so weigh the options once for each case.
                cases: dict[int, IntArray] = dict(
                    zip(scopes[tensor], np.indices(given).reshape(len(given), prod(given)), strict=True)
                )
                case = np.zeros(count, np.intp)
                for variable, size in zip(scopes[tensor], given, strict=True):
                    case = case * size + chosen[variable]
                options = choose(tensor, _weigh(factors, eliminated, cases), case, slice(0, count))
            else:
                width = max(1, _CHUNK // prod(shape))
                options = np.empty(count, np.intp)
                for start in range(0, count, width):
                    part = slice(start, min(count, start + width))
                    cases = {variable: chosen[variable][part] for variable in scopes[tensor]}
                    options[part] = choose(tensor, _weigh(factors, eliminated, cases), None, part)
            chosen.update(
                zip(
                    eliminated,
                    np.indices(shape, np.min_scalar_type(-max(shape) - 1)).reshape(len(shape), -1).take(options, 1),
                    strict=True,
                )
            )
        for variable, state in sliced.items():
            chosen[variable] = np.full(count, state)
        for variable in chosen.keys() & problem.kept:
            chosen[variable] = problem.kept[variable][chosen[variable]]
        return chosen | {variable: np.broadcast_to(state, count) for variable, state in problem.fixed.items()}


def _weigh(
    factors: list[tuple[tuple[int, ...], np.ndarray]], free: list[int], cases: Mapping[int, IntArray]
) -> np.ndarray:
    """The sum of the factors, with a row for each joint state of the free variables and a column for each case."""
    total: np.ndarray = np.zeros(())
    for scope, table in factors:
        given = [axis for axis, variable in enumerate(scope) if variable in cases]
        table = table.transpose([scope.index(variable) for variable in free if variable in scope] + given)
        where: tuple = tuple([cases[scope[axis]] for axis in given]) or (None,)
        table = table[(..., *where)]
        total = total + table[tuple([slice(None) if variable in scope else None for variable in free])]
    return total.reshape(-1, total.shape[-1])
