"""How far one answer is from another."""

import math
from itertools import starmap

import numpy as np

from ..answers import Answer, Continuous, Distribution, Marginals, Probabilities, Value
from ..errors import UnsupportedError
from ..model.matching import number_of
from .densities import Distances, density_distances, divergence


def distances(base: Answer, moved: Answer, *, is_probability: bool = False) -> Distances:
    """For several variables or queries, each distance is the greatest of theirs."""
    if isinstance(base, Marginals | Probabilities) and isinstance(moved, Marginals | Probabilities):
        pairs = [(base[name], moved[name]) for name in base if name in moved]
        parts = list(starmap(_of_event if isinstance(base, Probabilities) else distances, pairs))
        metrics = {metric: None for part in parts for metric in part}
        return {metric: max((part.get(metric, 0.0) for part in parts), key=abs) for metric in metrics}
    if isinstance(base, Distribution) and isinstance(moved, Distribution):
        return _of_discrete(base, moved)
    if isinstance(base, Continuous) and isinstance(moved, Continuous):
        change = moved.mean - base.mean
        found = {"expectation": change} if math.isfinite(change) else {}
        return found | density_distances(base, moved) if base.has_exact_shape and moved.has_exact_shape else found
    if isinstance(base, Value) and isinstance(moved, Value) and isinstance(base.value, int | float):
        return _of_event(base.value, moved.value) if is_probability else {"expectation": moved.value - base.value}
    if type(base) is not type(moved):
        raise UnsupportedError("the answer changes between discrete and continuous")
    raise UnsupportedError("sensitivity is measured for a distribution, a probability or an expectation")


def _of_event(base: float, moved: float) -> Distances:
    kl = divergence(np.clip([base, 1 - base], 0, 1), np.clip([moved, 1 - moved], 0, 1)).sum()
    return {"expectation": moved - base, "ks": abs(moved - base), "tvd": abs(moved - base), "kl": float(kl)}


def _chances(answer: Distribution) -> dict[str | None, float]:
    """The probability of each label. First comes None for an error, which is an outcome like any other."""
    pairs = zip(answer.labels, answer.probabilities.tolist(), strict=True)
    chances: dict[str | None, float] = {None: answer.error_probability or 0.0}
    for label, chance in pairs:
        chances[label] = chances.get(label, 0.0) + chance
    return chances


def _of_discrete(base: Distribution, moved: Distribution) -> Distances:
    first, second = _chances(base), _chances(moved)
    labels = list({**first, **second})
    before, after = (np.array([chances.get(label, 0.0) for label in labels]) for chances in (first, second))
    # A state past the end of a table that was cut is not impossible, only faint.
    is_cut_off = (before == 0) & (not base.accuracy.is_exact) & (after < 1e-9)
    found = {"tvd": float(abs(after - before).sum() / 2), "kl": float(divergence(before, after)[~is_cut_off].sum())}
    if base.mean is None or moved.mean is None:
        return found
    state_of = {label: state for each in (base, moved) for label, state in zip(each.labels, each.states, strict=True)}
    states = [state_of[label] for label in labels if label is not None]
    numbers = np.array([state if isinstance(state, int) else number_of(state) for state in states], dtype=float)
    ks = abs((after - before)[1:][np.argsort(numbers)].cumsum()).max()
    return {"expectation": moved.mean - base.mean, "ks": float(ks), **found}
