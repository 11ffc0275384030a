"""Comparing bnkit's outputs with those that `corpora_peers.js` records."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import combinations
from typing import Any

Output = dict[str, Any]

EXACT, CLOSE = 1e-6, 0.05
"""The distances that count as agreement: if the peer has drawn no random number, and if it has."""
_TELLING = 0.25
"""Agreement within a greater distance than this is no evidence."""

NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
_LISTING = re.compile(r"\(\(([^()]*)\) \(([-+\d.e ]*)\)\)")
"""How WebChurch displays the atoms of an enumeration and their probabilities."""


class Verdict(IntEnum):
    """From the worst. A program is `UNCHECKED` if the comparison is too loose to tell right from wrong."""

    FAILS = 0
    DIFFERS = 1
    UNCHECKED = 2
    BY_ARITHMETIC = 3
    WITHIN_SAMPLING_ERROR = 4
    AGREES = 5


def _text(value: Any) -> str:
    """With numbers to eight digits, since the last ones depend on the order of a sum."""
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return NUMBER.sub(lambda number: f"{round(float(number[0]), 12) + 0:.8g}", text)


def _shares(pairs: Any) -> Counter[str]:
    found: Counter[str] = Counter()
    for value, share in pairs:
        found[_text(value)] += float(share)  # type: ignore[assignment]
    return found


def _below(shares: Counter[str], x: float) -> float:
    return sum(share for value, share in shares.items() if float(value) <= x)


def _part(value: str, key: str) -> Any:
    whole = value.strip("()").split() if value.startswith("(") else json.loads(value)
    return whole[int(key.strip("[]"))] if isinstance(whole, list) else whole.get(key, "undefined")


def _between_distributions(theirs: dict[str, float], ours: Output) -> float | None:
    """The largest difference in a probability, or for numbers in the distribution function."""
    if "marginals" in ours:
        gaps = [
            _between_distributions(
                _shares((_part(value, key), share) for value, share in theirs.items()),  # type: ignore[arg-type]
                part if {"distribution", "quantiles"} & set(part) else {"distribution": part},
            )
            for key, part in ours["marginals"].items()
        ]
        return max((gap for gap in gaps if gap is not None), default=None)
    one = _shares(theirs.items())
    are_numbers = all(map(NUMBER.fullmatch, one))
    if "quantiles" in ours and are_numbers:
        return max(
            max(_below(one, x - 1e-6) - float(level), float(level) - _below(one, x + 1e-6), 0)
            for level, x in ours["quantiles"].items()
        )
    if "distribution" not in ours:
        return None
    other = _shares(ours["distribution"].items())
    if are_numbers and all(map(NUMBER.fullmatch, other)):
        total = gap = 0.0
        for value in sorted(one.keys() | other.keys(), key=float):
            total += one[value] - other[value]
            gap = max(gap, abs(total))
        return gap
    return max(abs(one[value] - other[value]) for value in one.keys() | other.keys())


def _between_values(theirs: Any, ours: Any) -> float:
    """The largest relative difference between their numbers; infinite if they differ in anything else."""
    one, other = _text(theirs), _text(ours)
    if NUMBER.sub("", one) != NUMBER.sub("", other):
        return math.inf
    pairs = zip(map(float, NUMBER.findall(one)), map(float, NUMBER.findall(other)), strict=False)
    return max((abs(x - y) / max(abs(x), abs(y), 1) for x, y in pairs), default=0.0)


def distance(theirs: Output, ours: Output) -> float | None:
    """None if the two cannot be compared."""
    if "distribution" in theirs:
        return _between_distributions(theirs["distribution"], ours)
    if "y" in theirs and "y" in ours:
        return _between_values(sorted(map(float, theirs["y"])), sorted(map(float, ours["y"])))
    if "y" in theirs and "distribution" in ours:
        return _between_values(sorted(map(float, theirs["y"])), sorted(ours["distribution"].values()))
    if "rows" in theirs and ("y" in ours or "distribution" in ours):
        heights = [list(row.values() if isinstance(row, dict) else row)[1] for row in theirs["rows"]]
        return distance({"y": heights}, ours)
    for key in ("value", "rows"):
        if key in theirs and "value" in ours:
            gap = _between_values(theirs[key], ours["value"])
            return None if gap == math.inf and theirs["random"] else gap
    if "distribution" in ours and (listing := _LISTING.fullmatch(str(theirs.get("value")))):
        return _between_distributions(dict(zip(listing[1].split(), map(float, listing[2].split()), strict=False)), ours)
    if "value" in theirs and "distribution" in ours:
        # The program ends in one draw, and bnkit gives the distribution of that.
        return 0.0 if _shares(ours["distribution"].items())[_text(theirs["value"])] > 1 - EXACT else None
    return None


def _scale(ours: Output) -> float:
    """Less than 1 where all its probabilities are small, since any other such answer is then close to it."""
    shares = ours.get("distribution")
    return 1.0 if not shares or all(map(NUMBER.fullmatch, shares)) else min(4 * max(shares.values()), 1.0)


def judge(ours: Sequence[Output], peer: Callable[[int], Sequence[Output]]) -> Verdict:
    """`peer` gives the original's outputs for a seed.

    A sampled answer may be four of its own standard errors away. Where the original has sampled and is further
    than that, it is run with three more seeds. bnkit must then be no further from the nearest of the four than twice
    their distance from each other, or be close to all four taken together. If it passes at a distance that nearly
    any answer would, the program is unchecked.
    """
    theirs = peer(0)
    if len(ours) != len(theirs):
        return Verdict.UNCHECKED if any(output["random"] for output in theirs) else Verdict.DIFFERS
    verdicts = []
    pairs = list(zip(theirs, ours, strict=True))
    if any(distance(*pair) is None for pair in pairs) and all(
        isinstance(their.get("value"), str) or distance(their, our) is None for their, our in pairs
    ):
        # Only captions could be compared.
        return Verdict.UNCHECKED
    for number, (their, our) in enumerate(pairs):
        if (gap := distance(their, our)) is None:
            continue
        if gap <= EXACT:
            verdicts.append(Verdict.AGREES)
            continue
        margin = max(CLOSE, 2 / math.sqrt(our.get("effective_size", math.inf)))
        if their["random"] and gap > margin:
            runs = [outputs[number] for outputs in map(peer, range(4)) if len(outputs) == len(theirs)]
            spread = max((distance(*pair) or 0.0 for pair in combinations(runs, 2)), default=0.0)
            if all("distribution" in run for run in runs):
                pooled = [(value, share / len(runs)) for run in runs for value, share in run["distribution"].items()]
                runs.append({"distribution": _shares(pooled)})
            gap, margin = min(distance(run, our) or 0.0 for run in runs), max(2 * spread, CLOSE)
        if gap > margin or not (their["random"] or our["method"] != "exact"):
            return Verdict.DIFFERS
        is_telling = max(gap, CLOSE) <= _TELLING * _scale(our)
        verdicts.append(Verdict.WITHIN_SAMPLING_ERROR if is_telling else Verdict.UNCHECKED)
    return min(verdicts, default=Verdict.UNCHECKED)
