"""The probability of data under a network."""

import numpy as np

from .. import inference
from ..inference.batches import row_posteriors
from ..model import FloatArray, Model
from .counting import Data, Rows, RowWeights, frame_and_weights, rows_for


def log_likelihood(model: Model, data: Data, *, weights: RowWeights = None) -> float:
    """The natural logarithm of the probability of the rows, given the model's own evidence; -inf if one is impossible.

    Empty cells, and nodes with no column, are summed out.
    """
    rows = rows_for(model, *frame_and_weights(data, weights, model.node))
    logs = row_logs(model, rows)
    if model.evidence or model.weights:
        logs = logs - inference.log_evidence_of(model)
    return float(logs.sum() if rows.weights is None else logs @ rows.weights)


def row_logs(model: Model, rows: Rows) -> FloatArray:
    """The logarithm of each row's probability. One that fills every ancestor needs only look-ups."""
    names = list(rows.cells)
    logs = np.zeros(len(rows.positions))
    direct = np.zeros(len(logs), dtype=bool)
    if not (model.evidence or model.weights) and len(model.ancestors(names)) == len(names):
        direct = rows.filled(names)
        logs[direct] = _complete_logs(model, rows.where(direct))
    if not direct.all():
        logs[~direct] = row_posteriors(model, None, names, rows.where(~direct).codes()).log_evidence
    return logs


def _complete_logs(model: Model, rows: Rows) -> FloatArray:
    logs = np.zeros(len(rows.positions))
    for name, states in rows.cells.items():
        node = model.node[name]
        if node.is_function:
            logs[node.table.take(rows.flat_index(node.parents, node.table.shape)) != states] = -np.inf
        else:
            with np.errstate(divide="ignore"):
                logs += np.log(node.table).take(rows.flat_index((*node.parents, name), node.table.shape))
    return logs
