"""Comparing programs whose single runs tell little, such as one that prints a draw, over many runs of both tools.

Each output is taken apart into its leaves. An event is that a leaf has a certain value, or is at most a certain number.
"""

from __future__ import annotations

import json
import math
import operator
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from statistics import fmean, pvariance
from typing import Any

from corpora_answers import CLOSE, NUMBER, Output, Verdict

_STANDARD_ERRORS = 4.5
"""Chance alone gives such a gap once in 150,000 events."""
_WIDEST = 0.35
"""A comparison that would let most probabilities differ by more than this checks nothing."""
_MANY_DRAWS, _FEWEST_RUNS = 500, 10
"""So long a list is taken as draws from one distribution. Fewer runs would not show their spread."""
_COMMONEST, _QUARTILES = 5, (0.25, 0.5, 0.75)

Leaves = dict[str, Counter[Any]]
"""The distribution of each leaf of one run's outputs, by its path."""


def _parsed(text: str) -> Any:
    """JSON, or else words and numbers that brackets nest."""
    with suppress(ValueError):
        return json.loads(text)
    lists: list[list[Any]] = [[]]
    for token in re.findall(r"[()]|[^\s(),]+", text):
        if token == "(":
            lists[-1].append(inner := [])
            lists.append(inner)
        elif token != ")":
            lists[-1].append(float(token) if NUMBER.fullmatch(token) else token)
        elif len(lists) > 1:
            lists.pop()
    return lists[0][0] if len(lists[0]) == 1 else lists[0]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    value = _parsed(value) if isinstance(value, str) else value
    if isinstance(value, list | dict):
        for key, part in enumerate(value) if isinstance(value, list) else value.items():
            yield from _leaves(part, f"{path}[{key}]")
    else:
        yield path, str(value) if isinstance(value, bool) or value is None else value


def _shares(output: Output, path: str) -> Iterator[tuple[str, Any, float]]:
    if "marginals" in output:
        for key, part in output["marginals"].items():
            yield from _shares(part, path + (key if key.startswith("[") else f"[{key}]"))
    elif "distribution" in output:
        for value, share in output["distribution"].items():
            yield from ((place, leaf, share) for place, leaf in _leaves(value, path))
    elif "quantiles" in output:
        points = [(0.0, 0.0), *((float(level), x) for level, x in output["quantiles"].items()), (1.0, math.inf)]
        yield from ((path, x, level - below) for (below, _), (level, x) in pairwise(points))
    elif "value" in output:
        value = _parsed(output["value"]) if isinstance(output["value"], str) else output["value"]
        draws = value if isinstance(value, list) and len(value) >= _MANY_DRAWS else [value]
        yield from ((place, leaf, 1 / len(draws)) for draw in draws for place, leaf in _leaves(draw, path))


def _as_samples(outputs: Sequence[Output]) -> list[Output]:
    """A Church program that ends in a query gives its samples. Their first half goes to the start of the chain."""
    later = (samples := _parsed(outputs[-1]["value"]))[len(samples) // 2 :]
    counts = Counter(map(json.dumps, later))
    return [*outputs[:-1], {"distribution": {value: count / len(later) for value, count in counts.items()}}]


def _as_moments(outputs: Sequence[Output], places: Collection[int]) -> list[Output]:
    """bnkit sums up continuous draws in a few quantiles, which cannot be pooled over runs."""

    def moments(output: Output) -> Output:
        if "distribution" not in output:
            return {"value": [output["mean"], output["variance"]]}
        values, shares = list(map(float, output["distribution"])), list(output["distribution"].values())
        mean = fmean(values, shares)
        return {"value": [mean, fmean([(value - mean) ** 2 for value in values], shares)]}

    return [moments(output) if place in places else output for place, output in enumerate(outputs)]


def _leaves_of_run(outputs: Sequence[Output]) -> Leaves:
    found: Leaves = defaultdict(Counter)
    for number, output in enumerate(outputs):
        for path, leaf, share in _shares(output, str(number)):
            found[path][leaf] += share  # type: ignore[assignment]
    return found


def _is_at_most(limit: float, leaf: Any) -> bool:
    return not isinstance(leaf, str) and leaf <= limit + 1e-9 * abs(limit)


def _events(ours: Counter[Any], theirs: Counter[Any]) -> Iterator[Callable[[Any], bool]]:
    numbers = sorted(leaf for leaf in ours if not isinstance(leaf, str))
    below = list(accumulate(ours[number] for number in numbers))
    for level in _QUARTILES if numbers else ():
        yield partial(_is_at_most, numbers[bisect_left(below, level * below[-1] - 1e-9)])
    for word in {leaf for side in (ours, theirs) for leaf, _ in side.most_common(_COMMONEST) if isinstance(leaf, str)}:
        yield partial(operator.eq, word)
    yield lambda leaf: True


def _total(parts: Iterable[Counter[Any]]) -> Counter[Any]:
    total: Counter[Any] = Counter()
    for part in parts:
        total.update(part)
    return total


def _variance_of_mean(shares: Sequence[float], chance: float) -> float:
    """Single draws that never show an event have still had their `chance` of it."""
    return max(pvariance(shares), chance * (1 - chance) * ({*shares} <= {0, 1})) / len(shares)


def judge_runs(ours: Sequence[Sequence[Output]], theirs: Sequence[Sequence[Output]]) -> Verdict:
    """One run of bnkit is enough if it gives distributions."""
    if len(theirs) < _FEWEST_RUNS or 1 < len(ours) < _FEWEST_RUNS or not {*map(len, ours)} & {*map(len, theirs)}:
        return Verdict.UNCHECKED
    if len(ours) == 1 and theirs[0][-1].get("last") and str(theirs[0][-1].get("value")).startswith("("):
        theirs = list(map(_as_samples, theirs))
    if len(ours) > 1:
        places = [place for place, output in enumerate(ours[0]) if "quantiles" in output]
        ours, theirs = ([_as_moments(run, places) for run in side] for side in (ours, theirs))
    size = min(output.get("effective_size", math.inf) for output in ours[0])
    sides = [[_leaves_of_run(run) for run in side] for side in (ours, theirs)]
    # bnkit's marginals leave out the parts that are the same in every run.
    paths = {path for side in sides[: 1 if "marginals" in ours[0][-1] else 2] for run in side for path in run}
    margins = []
    for path in paths:
        leaves = [[run[path] for run in side] for side in sides]
        for event in _events(*map(_total, leaves)):
            our, their = ([sum(share for leaf, share in run.items() if event(leaf)) for run in side] for side in leaves)
            p, q = fmean(our), fmean(their)
            if max(p, q) < CLOSE or min(p, q) > 1 - 1e-9:
                continue
            both = (p + q) / 2
            own = _variance_of_mean(our, both) if len(our) > 1 else both * (1 - both) / size
            margins.append(CLOSE + _STANDARD_ERRORS * math.sqrt(own + _variance_of_mean(their, both)))
            if abs(p - q) > margins[-1]:
                return Verdict.DIFFERS
    return Verdict.WITHIN_SAMPLING_ERROR if margins and max(margins) <= _WIDEST else Verdict.UNCHECKED
