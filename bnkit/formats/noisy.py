"""Noisy-MAX, of which noisy-OR is the case with two states: one table if that is small, else a chain of small ones."""

from collections.abc import Container, Mapping
from math import prod
from typing import NamedTuple

import numpy as np

from ..model import FloatArray, Model, unused_name
from ..model.annotations import NETWORK, Annotation, Gate

_LARGEST_TABLE = 2048  # That of a noisy-OR with ten causes. Each further cause would double it.
_ROUNDING = 1e-11
"""A table may have been normalised after it was made from its gate."""


class Link(NamedTuple):
    """A node of the chain. All have the states of the last, and all but the last are auxiliary."""

    name: str
    parents: tuple[str, ...]
    table: FloatArray


def noisy_max(name: str, gate: Gate, taken: Container[str]) -> list[Link]:
    """The nodes that stand for a gate. New ones get names that are not `taken`."""
    effects = dict(zip(gate.parents, gate.effects, strict=True))
    if not gate.strongest_first:
        return _weakest_first(name, effects, gate.leak, taken)
    links = _weakest_first(name, {parent: rows[:, ::-1] for parent, rows in effects.items()}, gate.leak[::-1], taken)
    return [link._replace(table=np.flip(link.table, (0, -1) if number else -1)) for number, link in enumerate(links)]


def current_annotations(model: Model) -> dict[str, Annotation]:
    """The annotations of what the model still has, without the gates whose tables have since changed."""
    names = {NETWORK, *model.node, *(term.name for term in model.utilities)}
    return {
        name: annotation._replace(gate=None) if annotation.gate and not chain_of(model, name) else annotation
        for name, annotation in model.annotations.items()
        if name in names
    }


def chain_of(model: Model, name: str) -> list[str]:
    """The node and the auxiliary nodes that its gate gives it, or nothing if the gate does not give their tables."""
    gate, node = model.annotations.of(name).gate, model.node.get(name)
    if not (gate and node) or name in model.decisions or not all(map(model.node.__contains__, gate.parents)):
        return []
    shapes = [(len(model.node[parent].states), len(node.states)) for parent in gate.parents]
    if [effect.shape for effect in gate.effects] != shapes:
        return []
    chain = []
    for number, link in reversed(list(enumerate(noisy_max(name, gate, ())))):
        own = slice(1 if number else 0, None)  # The link before it may have any name.
        if node.parents[own] != link.parents[own] or node.table.shape != link.table.shape:
            return []
        if not np.allclose(node.table, link.table, rtol=_ROUNDING, atol=0):
            return []
        chain.append(node.name)
        node = model.node[node.parents[0]] if number else node
    return chain


def _weakest_first(name: str, effects: Mapping[str, FloatArray], leak: FloatArray, taken: Container[str]) -> list[Link]:
    if len(effects) < 3 or len(leak) * prod(map(len, effects.values())) <= _LARGEST_TABLE:
        for effect in effects.values():
            leak = _larger(leak, effect)
        return [Link(name, tuple(effects), leak)]
    links: list[Link] = []
    for number, (parent, effect) in enumerate(effects.items(), 1):
        link = name if number == len(effects) else unused_name(f"{name}#{number}", taken, "#")
        if links:
            links.append(Link(link, (links[-1].name, parent), _larger(np.eye(len(leak)), effect)))
        else:
            links.append(Link(link, (parent,), _larger(leak, effect)))
    return links


def _larger(table: FloatArray, effect: FloatArray) -> FloatArray:
    """The distribution of the larger draw, with an axis added for the effect's parent. No subtraction loses digits."""
    table = table[..., None, :]
    below = np.zeros_like(table)
    below[..., 1:] = table[..., :-1].cumsum(-1)
    return table * effect.cumsum(-1) + below * effect
