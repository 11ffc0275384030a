"""Expected utilities as tables, from the engine."""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np

from .. import inference
from ..inference.arithmetic import align
from ..model import FloatArray, Model, Utility


def state_count(model: Model, names: Iterable[str]) -> int:
    return prod(model.shape_of(names))


def add_term(terms: dict[tuple[str, ...], Utility], term: Utility) -> None:
    """Keep one term for each list of parents."""
    earlier = terms.get(term.parents)
    terms[term.parents] = earlier._replace(table=np.asarray(earlier.table + term.table)) if earlier else term


def possible(model: Model, names: Sequence[str]) -> np.ndarray:
    """Which states of the nodes can go with the evidence."""
    if possible not in model.cache:
        model.cache[possible] = _at_or_below_a_zero(model)
    if not model.evidence and not model.weights and model.cache[possible].isdisjoint(names):
        return np.ones(model.shape_of(names), bool)
    return inference.log_joint(model, names) > -np.inf


def _at_or_below_a_zero(model: Model) -> set[str]:
    found: set[str] = set()
    for node in map(model.node.__getitem__, model.order):
        if not found.isdisjoint(node.parents) or node.is_function or not node.table.all():
            found.add(node.name)
    return found


def expected(model: Model, term: Utility, given: Sequence[str]) -> FloatArray:
    """E[term | given, evidence], with an axis for each of `given`, and 0 where they are impossible."""
    axes = list(dict.fromkeys([*given, *term.parents]))
    summed = tuple(range(len(given), len(axes)))
    if not summed:
        return np.broadcast_to(align(term.table, term.parents, axes), model.shape_of(axes))
    if model.evidence or model.weights:
        # One choice may make the evidence far less probable than another does.
        logs = inference.log_joint(model, axes)
        shares = np.exp(logs - np.nan_to_num(logs.max(axis=summed, keepdims=True)))
    else:
        shares = inference.joint(model, axes).table
    total = shares.sum(axis=summed)
    return np.asarray((shares * align(term.table, term.parents, axes)).sum(axis=summed) / np.where(total, total, 1))


def tolerance(utilities: Iterable[Utility]) -> float:
    """Expected utilities that differ by less are equal but for rounding."""
    return 1e-13 * sum(float(np.abs(term.table).max()) for term in utilities) or 1e-300
