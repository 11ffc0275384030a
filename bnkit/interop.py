"""Conversion to and from pandas, networkx and pgmpy."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .errors import BnkitError, UnsupportedError
from .inference.through_pgmpy import check_dense, pgmpy_network
from .model import Model, Node

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork


def cpd_frame(model: Model, node: Node) -> pd.DataFrame:
    import pandas as pd

    if node.name in model.decisions:
        raise BnkitError(f"'{node.name}' is a decision, which has no CPD; decide() gives its best policy")
    check_dense([node])
    levels = [pd.Index(list(model.node[name].states), name=name, tupleize_cols=False) for name in node.parents]
    index = pd.MultiIndex.from_product(levels) if levels[1:] else levels[0] if levels else None
    columns = pd.Index(list(node.states), name=node.name, tupleize_cols=False)
    return pd.DataFrame(node.dense_table().reshape(-1, len(node.states)), index=index, columns=columns, copy=True)


def to_networkx(model: Model) -> nx.DiGraph:
    """The DAG. Each node has the attribute `states`, and `evidence` if it is observed."""
    import networkx as nx

    graph: nx.DiGraph = nx.DiGraph(name=model.name)
    for name, node in model.node.items():
        observed = {"evidence": node.states[model.evidence[name]]} if name in model.evidence else {}
        graph.add_node(name, states=node.states, **observed)
    graph.add_edges_from((parent, name) for name, node in model.node.items() for parent in node.parents)
    return graph


def to_pgmpy(model: Model) -> DiscreteBayesianNetwork:
    """A `DiscreteBayesianNetwork` with the same distribution. pgmpy has no place for a program's observations."""
    if model.evidence or model.weights:
        observed = {name: model.node[name].states[state] for name, state in list(model.evidence.items())[:10]}
        raise UnsupportedError(
            "a pgmpy network cannot hold this network's observations, so its answers would differ; "
            "query with method='pgmpy', or convert `net.replace(evidence={}, weights=())`"
            + (f" and give pgmpy the evidence {observed}" if not model.weights else "")
        )
    return pgmpy_network(model, list(model.node.values()))


def from_pgmpy(network: DiscreteBayesianNetwork) -> Model:
    from pgmpy.factors.discrete import TabularCPD

    from .building import Table, build

    if not hasattr(network, "get_cpds"):
        raise BnkitError(f"expected a pgmpy DiscreteBayesianNetwork, not a {type(network).__name__}")
    cpds = {cpd.variable: cpd for cpd in network.get_cpds() if isinstance(cpd, TabularCPD)}
    for name in network.nodes:
        if name not in cpds:
            raise BnkitError(f"node '{name}' of the pgmpy network has no tabular CPD")
    if len(set(map(str, cpds))) < len(cpds):
        raise BnkitError("two nodes of the pgmpy network have the same name as text")
    tables = {}
    for name in network.nodes:
        cpd = cpds[name]
        parents, values = cpd.variables[1:], np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
        if set(parents) != set(network.predecessors(name)):
            raise BnkitError(f"the CPD of node '{name}' does not have the node's parents")
        for axis, parent in enumerate(parents):
            # A CPD has its own list of each parent's states, which may be in another order.
            here, own = list(cpd.state_names[parent]), list(cpds[parent].state_names[parent])
            if set(here) != set(own):
                raise BnkitError(f"the CPD of node '{name}' gives '{parent}' the states {here}, but it has {own}")
            values = values.take([here.index(state) for state in own], axis)
        states = [state.item() if isinstance(state, np.generic) else state for state in cpd.state_names[name]]
        tables[str(name)] = Table(states, list(map(str, parents)), values)
    return build(tables, name=network.name or "network")
