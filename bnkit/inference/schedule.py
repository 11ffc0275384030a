"""From a tree to the list of steps that computes what is wanted from it.

A tensor's value comes from the factors below it. Its adjoint, the derivative of the whole sum with respect to it, comes
from all the others. Their product is the unnormalised joint table of its scope. Only the values and adjoints that
lead to something wanted are scheduled, so one marginal costs one pass and all of them about three.
"""

from collections.abc import Collection, Sequence
from enum import IntEnum
from math import prod
from typing import NamedTuple

from .arithmetic import LETTERS
from .problem import Scope
from .tree import SMALL_WORK, Tree

_LARGE_WORK = 4000
"""From here on, arranging two tensors for BLAS is quicker than `einsum`."""


class Kind(IntEnum):
    SMALL = 0
    LARGE = 1
    GATHER = 2
    """Look a function's values up in a tensor over its child."""
    SCATTER = 3
    """The reverse: add a tensor over its parents into one over its child."""
    MAXIMISE = 4


Step = tuple[Kind, str, Sequence[int], int]
"""The kind, the `einsum` subscripts, the slots read and the slot written. A plain tuple, as thousands are made."""


class Wanted(NamedTuple):
    """The results of a schedule, which come in this order."""

    marginals: Scope = ()
    adjoints: tuple[int, ...] = ()
    values: tuple[int, ...] = ()
    """Tensors of the tree; -1 is the whole sum."""
    maximised: frozenset[int] = frozenset()
    """The stages that take the maximum in place of the sum."""


class Schedule(NamedTuple):
    """Slots are numbered like the tree's tensors, and go on from there."""

    steps: list[Step]
    scopes: list[Scope]
    outputs: list[int]


def make_schedule(tree: Tree, sizes: Sequence[int], functions: Collection[int], wanted: Wanted) -> Schedule:
    writer = _Writer(tree, sizes, functions)
    values = [tensor % len(tree.scopes) for tensor in wanted.values]
    tensor_homes, join_homes = _homes(tree, sizes, functions, wanted.marginals)
    need_adjoint = {*tensor_homes, *join_homes, *wanted.adjoints}
    need_value = {*values, *tensor_homes}
    if need_adjoint:
        for tensor, (inputs, _, _, _) in tree.joins.items():
            below = need_adjoint.intersection(inputs)
            if tensor in join_homes or len(below) > 1:
                need_value.update(inputs)
                need_adjoint.add(tensor)
            elif below:
                need_value.update([each for each in inputs if each not in below])
                need_adjoint.add(tensor)
    for tensor, join in reversed(tree.joins.items()):
        if tensor in need_value:
            need_value.update(join.inputs)
    writer.forward(need_value, wanted.maximised)
    if need_adjoint:
        writer.backward(need_adjoint, tensor_homes, join_homes)
    outputs = [writer.marginal[variable] for variable in wanted.marginals]
    outputs += [writer.adjoint[factor][0] for factor in wanted.adjoints]
    return Schedule(writer.steps, writer.scopes, outputs + values)


Homes = dict[int, list[int]]


def _homes(tree: Tree, sizes: Sequence[int], functions: Collection[int], variables: Scope) -> tuple[Homes, Homes]:
    """Where each marginal is cheapest to read: at a tensor, or from all the inputs of a small join."""
    tensor_homes: Homes = {}
    join_homes: Homes = {}
    missing = set(variables)
    large = []
    for tensor, (inputs, eliminated, work, _) in tree.joins.items() if variables else ():
        if work > SMALL_WORK or inputs[0] in functions:
            large.append((inputs, work))
        elif here := [variable for variable in eliminated if variable in missing]:
            join_homes[tensor] = here
            missing.difference_update(here)
    best: dict[int, tuple[int, int]] = {}
    for inputs, work in large if missing else ():
        for tensor in inputs:
            if tensor not in functions:
                # A factor's adjoint serves nothing else, so reading there costs a whole step more.
                scope = tree.scopes[tensor]
                offer = (prod([sizes[v] for v in scope]) + (0 if tensor in tree.joins else work // 2), tensor)
                for variable in missing.intersection(scope):
                    if variable not in best or offer < best[variable]:
                        best[variable] = offer
    for variable, (_, tensor) in best.items():
        tensor_homes.setdefault(tensor, []).append(variable)
    return tensor_homes, join_homes


class _Writer:
    def __init__(self, tree: Tree, sizes: Sequence[int], functions: Collection[int]) -> None:
        self.tree, self.sizes, self.functions = tree, sizes, functions
        self.steps: list[Step] = []
        self.scopes = list(tree.scopes)
        self.labels = labels = [""] * len(tree.scopes)
        self.adjoint: dict[int, list[int]] = {len(tree.scopes) - 1: []}
        """The slot of each tensor's adjoint, in a list that is empty for the whole sum, whose adjoint is 1."""
        self.marginal: dict[int, int] = {}
        # From the top down, a variable gets a letter that is free in the join that eliminates it, and keeps it below.
        self.letter: dict[int, str] = {}
        letter, letter_of = self.letter, self.letter.__getitem__
        for tensor, (inputs, eliminated, _, _) in reversed(tree.joins.items()):
            taken, position = labels[tensor], 0
            for variable in eliminated:
                while LETTERS[position] in taken:
                    position += 1
                letter[variable] = LETTERS[position]
                position += 1
            for each in inputs:
                labels[each] = "".join(map(letter_of, tree.scopes[each]))

    def forward(self, needed: set[int], maximised: frozenset[int]) -> None:
        labels = self.labels
        for tensor, (inputs, _, work, stage) in self.tree.joins.items():
            if tensor in needed:
                if inputs[0] in self.functions:
                    kind = Kind.GATHER
                elif stage in maximised:
                    kind = Kind.MAXIMISE
                else:
                    kind = Kind.LARGE if work > _LARGE_WORK else Kind.SMALL
                self.steps.append((kind, f"{','.join([labels[i] for i in inputs])}->{labels[tensor]}", inputs, tensor))

    def backward(self, needed: set[int], tensor_homes: Homes, join_homes: Homes) -> None:
        adjoint, scopes = self.adjoint, self.scopes
        for tensor, (inputs, _, work, _) in reversed(self.tree.joins.items()):
            if tensor not in needed:
                continue
            above = adjoint[tensor]
            if tensor in join_homes:
                self._read(join_homes[tensor], inputs + above, work)
            for each in inputs:
                if each in needed:
                    others = [other for other in inputs if other != each] + above
                    adjoint[each] = [self._write(others, scopes[each], work)] if others else []
                    if each in tensor_homes:
                        size = prod([self.sizes[variable] for variable in scopes[each]])
                        self._read(tensor_homes[each], [each, *adjoint[each]], size)

    def _read(self, variables: list[int], inputs: list[int], work: int) -> None:
        slot = self._write(inputs, tuple(variables), work)
        if len(variables) == 1:
            self.marginal[variables[0]] = slot
            return
        label, scopes = self.labels[slot], self.scopes
        for variable, letter in zip(variables, label, strict=True):
            self.marginal[variable] = len(scopes)
            self.steps.append((Kind.SMALL, f"{label}->{letter}", (slot,), len(scopes)))
            scopes.append((variable,))
            self.labels.append(letter)

    def _write(self, inputs: list[int], scope: Scope, work: int) -> int:
        labels, letter = self.labels, self.letter
        read = ",".join([labels[each] for each in inputs])
        label = "".join([letter[variable] for variable in scope])
        if label.strip(read):
            # An adjoint is constant along a variable that only its own tensor holds, and gets no axis for it.
            scope = tuple([variable for variable in scope if letter[variable] in read])
            label = "".join([letter[variable] for variable in scope])
        kind = Kind.SCATTER if inputs[0] in self.functions else Kind.LARGE if work > _LARGE_WORK else Kind.SMALL
        self.steps.append((kind, f"{read}->{label}", inputs, len(labels)))
        self.scopes.append(scope)
        labels.append(label)
        return len(labels) - 1
