"""Effective samples a second beside WebPPL, on five models that no table can hold.

    python benchmarks/sampler.py PATH/TO/node_modules/.bin/webppl

Both run the same text. bnkit is timed from reading the program to its answer, with its attempt at an exact one. WebPPL
is timed inside its process, after it has compiled the program, and gets the best of the methods that suit the model.
Its chains are judged by bnkit's own estimator. Times are CPU seconds.
"""

from __future__ import annotations

import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from bnkit.compilers.core.backends.particles.estimates import Average, Weights
from common import machine, print_table, run, times, verdict

import bnkit

CHAINS = 4
PEER_SECONDS = 6.0
"""What each of WebPPL's methods gets, over all its chains."""

MH = "method: 'MCMC'"
HMC = "method: 'MCMC', kernel: {HMC: {steps: 10, stepSize: %s}}"
REJECTION = "method: 'rejection'"


class Case(NamedTuple):
    name: str
    text: str
    """Defines `model`, which returns a number."""
    methods: dict[str, str]


def cases() -> list[Case]:
    random = np.random.default_rng(7)

    def data(**arrays: np.ndarray) -> str:
        # WebPPL's compiler overflows its stack on a long array literal.
        return "".join(f"var {name} = JSON.parse('{array.round(3).tolist()}');\n" for name, array in arrays.items())

    inputs = random.normal(size=(100, 8))
    chances = 1 / (1 + np.exp(-inputs @ random.normal(size=8)))
    logistic = """
        var model = function() {
          var slopes = repeat(8, function() { gaussian(0, 2) });
          map2(function(row, outcome) {
            var odds = sum(map2(function(x, slope) { x * slope }, row, slopes));
            observe(Bernoulli({p: 1 / (1 + Math.exp(-odds))}), outcome == 1);
          }, rows, outcomes);
          return slopes[0];
        };"""
    clinics = """
        var model = function() {
          var usual = gaussian(0, 2), spread = gamma(2, 0.5);
          map(function(count) {
            var odds = gaussian(usual, spread);
            observe(Binomial({n: 20, p: 1 / (1 + Math.exp(-odds))}), count);
          }, recovered);
          return spread;
        };"""
    mixture = """
        var model = function() {
          var means = repeat(3, function() { gaussian(0, 5) }), noise = gamma(2, 0.5);
          map(function(y) { observe(Gaussian({mu: means[randomInteger(3)], sigma: noise}), y) }, points);
          return noise;
        };"""
    restaurant = """
        var seat = function(i, tables, seated) {
          if (i == points.length) { return tables.length }
          var isNew = flip(1 / (1 + i));
          var mean = isNew ? gaussian(0, 3) : uniformDraw(seated);
          observe(Gaussian({mu: mean, sigma: 1}), points[i]);
          return seat(i + 1, isNew ? tables.concat([mean]) : tables, seated.concat([mean]));
        };
        var model = function() { seat(0, [], []) };"""
    grammar = """
        var noun = function() { [uniformDraw(['cat', 'dog', 'fish', 'bird'])] };
        var subject = function() { flip(0.3) ? noun().concat(['near'], subject(), flip(0.5) ? clause() : []) : noun() };
        var action = function() { flip(0.5) ? ['sleeps'] : [uniformDraw(['sees', 'likes'])].concat(subject()) };
        var clause = function() { ['that'].concat(action()) };
        var model = function() {
          var words = subject().concat(action());
          condition(words[0] == 'cat' && words[words.length - 1] == 'fish');
          return words.length;
        };"""
    recovered = random.binomial(20, 1 / (1 + np.exp(-random.normal(0.5, 0.8, 30))))
    return [
        Case(
            "Logistic regression, 8 slopes, 100 rows",
            data(rows=inputs, outcomes=random.binomial(1, chances)) + logistic,
            {"MH": MH, "HMC": HMC % 0.1},
        ),
        Case("Hierarchy of 30 clinics", data(recovered=recovered) + clinics, {"MH": MH, "HMC": HMC % 0.04}),
        Case(
            "Mixture of 3 Gaussians, 60 points",
            data(points=random.normal(np.repeat([-4, 0, 3], 20), 0.7)) + mixture,
            {"MH": MH},
        ),
        Case(
            "Dirichlet-process mixture, 16 points",
            data(points=random.normal(np.tile([-3, 2], 8))) + restaurant,
            {"MH": MH},
        ),
        Case("Grammar, given two words", grammar, {"MH": MH, "rejection": REJECTION}),
    ]


def ours(case: Case, folder: Path) -> tuple[Average, float, str]:
    path = folder / "ours.wppl"
    path.write_text(f"{case.text}\nInfer({{method: 'MCMC'}}, model)")
    start = time.process_time()
    [found] = bnkit.run(path, seed=1)
    seconds, size = time.process_time() - start, found.diagnostics["effective_size"]
    error = math.sqrt(found.variance / size)
    return Average(found.mean, found.variance, error, size, found.diagnostics.get("r_hat", 1.0)), seconds, found.method


def peer_chains(webppl: str, case: Case, options: str, length: int, folder: Path) -> tuple[np.ndarray, float]:
    path = folder / "peer.wppl"
    path.write_text(f"""{case.text}
        var before = process.cpuUsage();
        var chains = repeat({CHAINS}, function() {{
          _.map(Infer({{{options}, samples: {length}}}, model).samples, 'value')
        }});
        console.log(JSON.stringify([chains, process.cpuUsage(before).user / 1e6]))""")
    finished = run([webppl, path, "--random-seed", "1"], timeout=60)
    if finished.status:
        sys.exit(f"WebPPL failed on {case.name}:\n{finished.output}{finished.errors}")
    chains, seconds = json.loads(next(line for line in finished.output.splitlines() if line.startswith("[[")))
    return np.array(chains, dtype=float), seconds


def peer(webppl: str, case: Case, options: str, folder: Path) -> tuple[Average, float]:
    """A short run tells how long the chains can be. Like bnkit's, they lose their first quarter."""
    length = 20 if "HMC" in options else 400
    length = int(length * PEER_SECONDS / peer_chains(webppl, case, options, length, folder)[1])
    chains, seconds = peer_chains(webppl, case, options, length, folder)
    kept = (chains if options == REJECTION else chains[:, length // 4 :]).ravel()
    return Weights(np.ones(len(kept)), 0 if options == REJECTION else CHAINS).average(kept), seconds


def main(webppl: str) -> None:
    rows, ratios = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in cases():
            mine, seconds, method = ours(case, folder)
            tried = {label: peer(webppl, case, options, folder) for label, options in case.methods.items()}
            # A chain that never moved has no variance, and would seem perfect.
            rates = {label: found.size / took * (found.variance > 0) for label, (found, took) in tried.items()}
            best = max(rates, key=rates.__getitem__)
            theirs = tried[best][0]
            agree = abs(mine.mean - theirs.mean) < 4 * math.hypot(mine.error, theirs.error)
            ratios.append(mine.size / seconds / rates[best])
            rows.append(
                [
                    case.name,
                    f"{mine.size / seconds:,.0f} ({method})",
                    f"{rates[best]:,.0f} ({best})",
                    times(ratios[-1]),
                    verdict(ratios[-1] >= 1),
                    f"{mine.mean:.3f} ± {mine.error:.3f}, {theirs.mean:.3f} ± {theirs.error:.3f}"
                    + " **differ**" * (not agree),
                ]
            )
    headings = ["Model", "bnkit", "WebPPL", "Ratio", "Target: 1x", "Means"]
    print_table("Effective samples a second", headings, rows)
    print(f"\nGeometric mean: {times(math.prod(ratios) ** (1 / len(ratios)))}. {machine()}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
