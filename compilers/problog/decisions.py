"""DTProbLog's decisions and utilities in the model's terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from bnkit.model import State, Utility
from bnkit.source import Source

from .ground import Choice
from .printing import show
from .problem import Reward


def options_of(decisions: Mapping[str, Choice]) -> dict[str, tuple[str, ...]]:
    """What each state of each decision's node is called. A head that several decisions share gets their context."""
    counts = Counter(show(head) for choice in decisions.values() for head in choice.heads)
    options: dict[str, tuple[str, ...]] = {}
    taken: set[str] = set()
    for name, choice in decisions.items():
        labels = []
        for head in map(show, choice.heads):
            label = f"{head} for {choice.context}" if counts[head] > 1 and choice.context else head
            labels.append(f"{label} #{len(taken) + 1}" if label in taken else label)
            taken.add(labels[-1])
        options[name] = () if labels == [name] else tuple(labels) if labels[1:] else ("", *labels)
    return options


def utilities_of(rewards: Sequence[Reward], constants: Mapping[str, State], source: Source) -> list[Utility]:
    tables: dict[str, tuple[np.ndarray, int]] = {}
    for (name, _, at), when, value in rewards:
        tables.setdefault(name, (np.zeros(2), at))[0][int(when)] += value
    return [
        Utility(f"utility({name})", (), np.array(table[int(constants[name] is True)]), source.line_of(at))
        if name in constants
        else Utility(f"utility({name})", (name,), table, source.line_of(at))
        for name, (table, at) in tables.items()
    ]
