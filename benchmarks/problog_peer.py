"""ProbLog programs, solved by bnkit and by ProbLog with SDDs.

    pip install problog pysdd
    python benchmarks/problog_peer.py [--limit SECONDS] [--only WORD]

Solving time runs from a program's text to its probabilities, in a process that has already imported the tool and
solved a small program. ProbLog is stopped at the limit, and its ratio is then a lower bound.
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import random
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from common import (
    BNKIT,
    best_run,
    duration,
    geometric_mean,
    machine,
    numpy_import_seconds,
    print_table,
    run,
    timed,
    times,
    verdict,
)

WARM_UP = "0.5::a. 0.5::b :- a. 0.5::a :- b. query(b)."
PEER_MEMORY = 4 << 30


class Case(NamedTuple):
    text: str
    known: Mapping[str, float] = MappingProxyType({})
    """Answers worked out here, for where ProbLog does not finish."""


def epidemic(
    people: int = 8, carriers: int = 2, air: float = 0.1, resistance: Sequence[float] = (), any_case: bool = False
) -> Case:
    """`resistance` has each healthy person's chance to be resistant."""
    frail = ", \\+ resistant(X)" if resistance else ""
    lines = [
        f"person(X) :- between(1, {people}, X).",
        f"carrier(X) :- person(X), X =< {carriers}.",
        "0.1::meets(X, Y) :- person(X), person(Y), X \\= Y.",
        *(f"{'' if p == 1 else f'{p}::'}resistant({n})." for n, p in enumerate(resistance, carriers + 1) if p),
        "ill(X) :- carrier(X).",
        *[f"{air}::ill(X) :- person(X){frail}."] * bool(air),
        f"0.6::ill(X) :- meets(X, Y){frail}, ill(Y).",
        *["0.3::ill(X) :- meets(X, Y), resistant(X), ill(Y)."] * bool(resistance),
        "query(ill(X)) :- person(X).",
        *["spread :- person(X), \\+ carrier(X), ill(X). query(spread)."] * any_case,
    ]
    healthy = range(people - carriers)

    def spared(others: Iterable[int], ill: int) -> float:
        chances = [resistance[person] if resistance else 0 for person in others]
        return math.prod((1 - p) * (1 - air) * 0.94 ** (ill + carriers) + p * 0.97 ** (ill + carriers) for p in chances)

    # A group falls ill by itself unless the outbreak in it stops at a smaller one.
    falls: dict[frozenset[int], float] = {}
    for group in _subsets(healthy):
        falls[group] = 1 - sum(
            falls[part] * spared(group - part, len(part)) for part in _subsets(group) if part != group
        )
    last = sum(p * spared(set(healthy) - group, len(group)) for group, p in falls.items() if healthy[-1] in group)
    return Case("\n".join(lines), {f"ill({people})": last})


def _subsets(items: Collection[int]) -> list[frozenset[int]]:
    return [frozenset(some) for size in range(len(items) + 1) for some in itertools.combinations(items, size)]


def grid(rows: int, columns: int, *, both_ways: bool) -> Case:
    rng = random.Random(rows * columns)
    cells = list(itertools.product(range(rows), range(columns)))
    lines = [
        f"{rng.uniform(0.4, 0.9):.2f}::link(n{r}_{c}, n{r + down}_{c + 1 - down})."
        for r, c in cells
        for down in (0, 1)
        if r + down < rows and c + 1 - down < columns
    ]
    lines += ["edge(X, Y) :- link(X, Y).", *["edge(X, Y) :- link(Y, X)."] * both_ways]
    lines += ["path(X, Y) :- edge(X, Y).", "path(X, Y) :- edge(X, Z), path(Z, Y)."]
    return Case("\n".join([*lines, f"query(path(n0_0, n{rows - 1}_{columns - 1}))."]))


def smokers(people: int, extra: int) -> Case:
    """Friendships form a random tree with some more edges."""
    rng = random.Random(people)
    pairs = {(rng.randrange(person), person) for person in range(1, people)}
    while len(pairs) < people - 1 + extra:
        pairs.add((min(pair := rng.sample(range(people), 2)), max(pair)))
    lines = [f"knows({a}, {b})." for a, b in sorted(pairs)]
    lines += [
        f"person(X) :- between(0, {people - 1}, X).",
        "friend(X, Y) :- knows(X, Y) ; knows(Y, X).",
        "0.3::stress(X) :- person(X).",
        "0.2::influences(X, Y) :- person(X), person(Y).",
        "smokes(X) :- stress(X).",
        "smokes(X) :- friend(X, Y), influences(Y, X), smokes(Y).",
        "0.4::asthma(X) :- smokes(X).",
        "evidence(asthma(1), true). evidence(smokes(2), false).",
        "query(smokes(X)) :- person(X).",
    ]
    return Case("\n".join(lines))


def hidden_markov(steps: int) -> Case:
    rng = random.Random(steps)
    lines = [
        "0.5::sky(sun, 0); 0.5::sky(rain, 0).",
        "0.8::sky(sun, T); 0.2::sky(rain, T) :- T > 0, S is T - 1, sky(sun, S).",
        "0.4::sky(sun, T); 0.6::sky(rain, T) :- T > 0, S is T - 1, sky(rain, S).",
        "0.1::umbrella(T) :- sky(sun, T).",
        "0.8::umbrella(T) :- sky(rain, T).",
    ]
    sun = 0.5
    for step in range(steps):
        seen = rng.random() < 1 / 3
        lines.append(f"evidence(umbrella({step}), {str(seen).lower()}).")
        sun = 0.8 * sun + 0.4 * (1 - sun) if step else sun
        with_sun, with_rain = (0.1, 0.8) if seen else (0.9, 0.2)
        sun = sun * with_sun / (sun * with_sun + (1 - sun) * with_rain)
    return Case("\n".join([*lines, f"query(sky(sun, {steps - 1}))."]), {f"sky(sun,{steps - 1})": sun})


def many_facts(count: int) -> Case:
    """All the facts are ground; one in a hundred bears on the answer."""
    rng = random.Random(count)
    faults = [(rng.randint(10, 200) / 1e5, rng.randrange(100)) for _ in range(count)]
    lines = [f"{chance:.5f}::fault(part{n}, {severity})." for n, (chance, severity) in enumerate(faults)]
    alarm = 1 - math.prod(1 - chance for chance, severity in faults if severity > 98)
    return Case("\n".join([*lines, "alarm :- fault(_, Severity), Severity > 98.", "query(alarm)."]), {"alarm": alarm})


def linked_decisions(count: int) -> Case:
    """Each stage works if it and the one before are staffed. The best utility comes by dynamic programming."""
    rng = random.Random(count)
    lines, best = ["staffed(0)."], [-math.inf, 0.0]
    for stage in range(1, count + 1):
        chance, cost, gain = round(rng.uniform(0.3, 0.9), 2), rng.randint(2, 8), rng.randint(5, 12)
        lines += [
            f"?::staffed({stage}).",
            f"{chance}::works({stage}) :- staffed({stage}), staffed({stage - 1}).",
            f"utility(staffed({stage}), {-cost}). utility(works({stage}), {gain}).",
        ]
        best = [max(best), max(best[0], best[1] + chance * gain) - cost]
    return Case("\n".join(lines), {"utility": max(best)})


EPIDEMICS = {
    "Spread among 8": epidemic,
    "Any new case": lambda: epidemic(any_case=True),
    "One carrier": lambda: epidemic(carriers=1, any_case=True),
    "Clean air": lambda: epidemic(air=0, any_case=True),
    "Random resistance": lambda: epidemic(resistance=[0.2] * 6),
    "Two resistant": lambda: epidemic(resistance=[1, 1, 0, 0, 0, 0], any_case=True),
}
WORKLOADS = {
    "Grid, 6 x 6, one way": lambda: grid(6, 6, both_ways=False),
    "Grid, 3 x 5, both ways": lambda: grid(3, 5, both_ways=True),
    "Smokers, 20 people, 23 friendships": lambda: smokers(20, 4),
    "HMM, 1,000 steps": lambda: hidden_markov(1000),
    "100,000 facts": lambda: many_facts(100_000),
}


def solver(tool: str) -> Callable[[str], Mapping[str, float]]:
    if tool == "bnkit":
        from bnkit.languages import compilation_of
        from bnkit.model import Program

        return lambda text: compilation_of(Program(text, "problog")).run()[0]  # type: ignore[return-value]
    from problog import get_evaluatable  # type: ignore[import-untyped]
    from problog.program import PrologString  # type: ignore[import-untyped]

    return lambda text: get_evaluatable("sdd").create_from(PrologString(text)).evaluate()


def solve_file(tool: str, path: str) -> None:
    """Runs in a process of its own. A quick program counts by the best of three runs."""
    solve, text = solver(tool), Path(path).read_text()
    solve(WARM_UP)
    seconds, found = timed(solve, text)
    for _ in range(2 if seconds < 1 else 0):
        seconds = min(seconds, timed(solve, text)[0])
    print(json.dumps([seconds, {str(atom): chance for atom, chance in found.items()}]))


def compare(title: str, programs: Mapping[str, Callable[[], Case]], folder: Path, limit: float, each: bool) -> None:
    rows, ratios = [], []
    for name, make in programs.items():
        path = folder / "program.pl"
        text, known = make()
        path.write_text(text)
        ours, found = json.loads(best_run([sys.executable, __file__, "--solve", "bnkit", path], 1).output)
        check(name, found, known)
        peer = run([sys.executable, __file__, "--solve", "problog", path], timeout=limit + 2, memory=PEER_MEMORY)
        if peer.status == 0:
            theirs, expected = json.loads(peer.output)
            check(name, found, expected)
        elif peer.seconds < limit and "Memory" not in peer.errors and peer.status > 0:
            raise RuntimeError(f"ProbLog failed on {name}\n{peer.errors}")
        else:  # Stopped, or out of memory; its start-up does not count.
            theirs = min(limit, peer.seconds - 1)
        ratios.append(theirs / ours)
        over = "over " if peer.status else ""
        target = ["10x", verdict(ratios[-1] >= 10)] if each else ["", ""]
        rows.append([name, duration(ours), over + duration(theirs), over + times(ratios[-1]), *target])
    if ratios and not each:
        rows.append(
            ["Geometric mean", "", "", times(geometric_mean(ratios)), "2x", verdict(geometric_mean(ratios) >= 2)]
        )
    print_table(title, ["Program", "bnkit", "ProbLog", "Ratio", "Target", ""], rows)


def whole_processes(folder: Path) -> None:
    unit, rows = numpy_import_seconds(), []
    cases = {"Resistance, 12 people": epidemic(12, resistance=[0.2] * 10), "40 linked decisions": linked_decisions(40)}
    for name, (text, known) in cases.items():
        (path := folder / "program.pl").write_text(text)
        done = best_run([BNKIT, "run", path, "--json"], 3)
        (output,) = json.loads(done.output)["outputs"]
        check(name, output.get("queries", output), known)
        ratio = done.seconds / unit
        rows.append([name, duration(done.seconds), times(ratio), "100x", verdict(ratio <= 100)])
    title = f"Whole processes, against `import numpy` at {duration(unit)}"
    print_table(title, ["Program", "Time", "Ratio", "Target", ""], rows)


def check(name: str, found: Mapping[str, float], expected: Mapping[str, float]) -> None:
    if wrong := [atom for atom, value in expected.items() if abs(found[atom] - value) > 1e-8]:
        raise AssertionError(f"{name}: {wrong[0]} is {found[wrong[0]]}, not {expected[wrong[0]]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--limit", type=float, default=30, help="seconds that ProbLog gets for each program")
    parser.add_argument("--only", default="", help="compare only the programs whose name holds this word")
    parser.add_argument("--solve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.solve:
        return solve_file(*options.solve)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for title, programs in ("The epidemic, solving time", EPIDEMICS), ("Other programs, solving time", WORKLOADS):
            chosen = {name: make for name, make in programs.items() if options.only.lower() in name.lower()}
            compare(title, chosen, Path(folder), options.limit, programs is EPIDEMICS)
        return whole_processes(Path(folder))


if __name__ == "__main__":
    main()
