"""Which observation would tell most about a variable."""

from collections.abc import Sequence

import numpy as np

from .. import inference, progress
from ..answers import Ranking
from .conditions import Conditioned
from .names import Vocabulary
from .syntax import Query

_ROUNDING = 1e-14
"""In bits. A smaller score is what rounding leaves of independence."""


def rank_observations(
    tables: Conditioned, target: str, given: Query, candidates: Sequence[str] | None = None
) -> Ranking:
    """Each candidate's mutual information with the target, from all marginals under each state of the target."""
    changed, evidence, weights = tables
    vocabulary = Vocabulary.of(changed)
    name = vocabulary.node(target).name
    if candidates is None:
        settled = {name, *evidence, *changed.evidence, *(vocabulary.resolve(*i.name) for i in given.interventions)}
        candidates = [other for other in vocabulary.visible if other not in settled]
    scores = {other: 0.0 for word in candidates for other in vocabulary.expand(word)}
    nodes = [other for other in scores if other in changed.node]
    prior = inference.marginals(changed, evidence, weights, names={*nodes, name} & changed.node.keys()).tables
    possible = np.flatnonzero(prior.get(name, []))
    for state in progress.track(possible.tolist() if len(possible) > 1 else [], "Ranking", len(possible)):
        posterior = inference.marginals(changed, evidence | {name: state}, weights, names=nodes).tables
        for other in nodes:
            held = (posterior[other] > 0) & (prior[other] > 0)
            after, before = posterior[other][held], prior[other][held]
            scores[other] += float(prior[name][state] * (after @ (np.log2(after) - np.log2(before))))
    rounded = {other: score if score > _ROUNDING else 0.0 for other, score in scores.items()}
    label = f"Mutual information with {name}{given.conditions_text and ' given '}{given.conditions_text}, in bits"
    return Ranking(rounded, "mutual_information", label=label)
