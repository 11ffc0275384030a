"""A node's states as pandas holds them."""

import pandas as pd

from ..model import Model


def categories_of(model: Model, name: str) -> pd.CategoricalDtype:
    """The states themselves, or their labels if pandas would take two for one, as it does true and 1."""
    known = model.cache.setdefault("categories", {})
    if name not in known:
        node = model.node[name]
        states = node.states if len(set(node.states)) == len(node.states) else node.labels
        # Many nodes have the same states, and a dtype takes long to make.
        key = (states, tuple(map(type, states)))
        if key not in known:
            is_plain = set(key[1]) in ({str}, {int}, {float}, {bool})
            known[key] = pd.CategoricalDtype(pd.Index(states, dtype=None if is_plain else object, tupleize_cols=False))
        known[name] = known[key]
    return known[name]
