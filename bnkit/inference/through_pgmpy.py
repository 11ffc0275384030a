"""Posteriors by pgmpy, as a second opinion on the engine's."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import LimitError
from ..model import FloatArray, Model, Node, Weight, unused_name
from .posteriors import joint

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork

MAX_DENSE_ENTRIES = 200_000_000
"""As floats these take 1.6 GB, and pgmpy and pandas each make a copy."""


def pgmpy_posteriors(
    model: Model, groups: Sequence[Sequence[str]], evidence: Mapping[str, int], weights: Sequence[Weight]
) -> list[FloatArray]:
    """The joint posterior of each group of nodes, by pgmpy's variable elimination."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # pgmpy warns of its own imports
        from pgmpy.inference import VariableElimination

    joint(model, (), evidence, weights)  # pgmpy would give plausible numbers for impossible evidence
    observed = {**model.evidence, **evidence}
    witnesses = [_witness(model, weight, index) for index, weight in enumerate((*model.weights, *weights))]
    witnesses = [node for node in witnesses if node.parents]
    involved = [*observed, *(name for group in groups for name in group), *(p for n in witnesses for p in n.parents)]
    needed = model.ancestors(involved)
    nodes = [node for name, node in model.node.items() if name in needed] + witnesses
    network = pgmpy_network(model, nodes, by_index=True)
    engine = VariableElimination(network)
    tables = []
    for group in groups:
        table = np.zeros(model.shape_of(group))
        values = 1.0
        if free := [name for name in group if name not in observed]:
            with np.errstate(all="ignore"):
                factor = engine.query(free, observed | {node.name: 1 for node in witnesses}, show_progress=False)
            values = factor.values.transpose([factor.variables.index(name) for name in free])
        table[tuple(observed.get(name, slice(None)) for name in group)] = values
        if not abs(table.sum() - 1) < 1e-6:
            raise LimitError("pgmpy underflows on this evidence; the exact method does not")
        tables.append(table)
    return tables


def _witness(model: Model, weight: Weight, index: int) -> Node:
    """A node whose being 1 is as likely as the weight is large."""
    name = unused_name(f"weight {index}", model.node)
    chance = np.exp(weight.log_table - weight.log_table.max())
    return Node(name, (0, 1), weight.scope, np.stack([1 - chance, chance], axis=-1))


def pgmpy_network(model: Model, nodes: Sequence[Node], *, by_index: bool = False) -> DiscreteBayesianNetwork:
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    check_dense(nodes)
    network = DiscreteBayesianNetwork()
    network.name = model.name
    network.add_nodes_from(node.name for node in nodes)
    network.add_edges_from([(parent, node.name) for node in nodes for parent in node.parents])
    for node in nodes:
        parents = [model.node[name] for name in node.parents]
        network.add_cpds(
            TabularCPD(
                node.name,
                len(node.states),
                node.dense_table().reshape(-1, len(node.states)).T.copy(),
                evidence=list(node.parents) or None,
                evidence_card=[len(parent.states) for parent in parents] or None,
                state_names={} if by_index else {member.name: list(member.states) for member in (node, *parents)},
            )
        )
    return network


def check_dense(nodes: Sequence[Node]) -> None:
    entries = sum(node.table.size * (len(node.states) if node.is_function else 1) for node in nodes)
    if entries > MAX_DENSE_ENTRIES:
        raise LimitError(f"as tables, these CPDs have {entries:,} entries, above the limit of {MAX_DENSE_ENTRIES:,}")
