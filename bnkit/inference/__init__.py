"""Exact inference: variable elimination as a planned tensor contraction.

    model + question -> problem -> order -> tree -> schedule -> executor

A problem is the factors that bear on a question. A tree says in which groups they are multiplied and summed, and a
schedule lists the array operations that give the answer. docs/engine.md describes each stage.

`evidence` maps node names to state indices, and `weights` are further factors; both add to the model's own.
A plan that needs more than `max_memory` bytes, or is estimated to take over `max_seconds`, is refused.
"""

from .batches import expected_counts, row_posteriors
from .maxima import explain_most_probable, most_probable
from .posteriors import derivatives, explain, joint, log_evidence_of, log_joint, marginals
from .results import Cost, Derivatives, ExpectedCounts, Marginals, MostProbable, Posterior, RowPosteriors

__all__ = [
    "Cost",
    "Derivatives",
    "ExpectedCounts",
    "Marginals",
    "MostProbable",
    "Posterior",
    "RowPosteriors",
    "derivatives",
    "expected_counts",
    "explain",
    "explain_most_probable",
    "joint",
    "log_evidence_of",
    "log_joint",
    "marginals",
    "most_probable",
    "row_posteriors",
]
