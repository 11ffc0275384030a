"""Stated errors must cover what rows too rare to be drawn could carry."""

import itertools
import math

import numpy as np
import pytest
from enumeration import random_model, random_question

import bnkit
from bnkit.inference.index import index_of
from bnkit.inference.problem import collect
from bnkit.sampling import heavy_weights


@pytest.mark.parametrize("cause", [1e-2, 1e-4, 1e-6, 1e-12, 1e-100])
@pytest.mark.parametrize("ratio", [0.01, 1, 100])
def test_a_rare_cause_is_within_the_errors(cause, ratio):
    false_alarm = min(cause * ratio, 0.5)
    net = bnkit.compile(f"f = Bernoulli({cause}); a = Bernoulli(f ? 0.9 : {false_alarm}); cost = f ? 1000 : 1;")
    truth = 0.9 * cause / (0.9 * cause + (1 - cause) * false_alarm)
    for seed in range(3):
        options = {"method": "weighting", "samples": 5000, "seed": seed}
        for text, value in ("P(f=1 | a=1)", truth), ("E[cost | a=1]", 1 + 999 * truth):
            found = net.query(text, **options)
            assert abs(float(found) - value) <= 4 * found.standard_error
        marginal = net.query("marginals(f | a=1)", **options)["f"]
        assert abs(marginal[1] - truth) <= 4 * marginal.standard_errors[1]
        assert marginal.standard_errors[1] < 0.1 or found.warnings


@pytest.mark.parametrize("method", ["forward", "rejection", "weighting"])
def test_a_mean_allows_for_a_rare_large_value(method):
    found = bnkit.compile("x = Bernoulli(1e-7) ? 1e9 : 0;").query("E[x]", method=method, samples=1000, seed=0)
    assert abs(float(found) - 100) <= found.standard_error


def test_a_precision_is_reached_or_refused():
    text = "f = Bernoulli({0}); a = Bernoulli(f ? 0.9 : {0} / 10);"
    found = bnkit.compile(text.format(1e-3)).query("P(f=1 | a=1)", method="weighting", precision=0.1, seed=1)
    assert float(found) == pytest.approx(0.9, abs=0.1)
    with pytest.raises(bnkit.BnkitError, match="too rare"):
        bnkit.compile(text.format(1e-14)).query("P(f=1 | a=1)", method="weighting", precision=0.01, seed=1)


def test_many_findings_that_disagree_do_not_inflate_the_errors():
    net = bnkit.compile("c = Bernoulli(0.3); for (i = 0; i < 100; i++) observe(Bernoulli(c ? 0.9 : 0.1) == i % 2);")
    found = net.query("P(c=1)", method="weighting", samples=10_000, seed=0)
    assert found.standard_error == pytest.approx(math.sqrt(0.21 / 10_000), rel=0.05)


@pytest.mark.parametrize("cells", [1, 1 << 14])
def test_the_bound_against_enumeration(cells, monkeypatch):
    monkeypatch.setattr(heavy_weights, "_MOST_CELLS", cells)
    for seed in range(40):
        model = random_model(seed, max_joint=200)
        index, findings = index_of(model), collect(model, random_question(model, seed)[1], ())
        tables = [model.node[name].dense_table() for name in model.order]
        moments = np.zeros(len(heavy_weights._POWERS))
        for row in itertools.product(*map(range, index.sizes)):
            if all(row[variable] == state for variable, state in findings.observed.items()):
                chances = [
                    table[tuple(row[v] for v in family)] for table, family in zip(tables, index.families, strict=True)
                ]
                weight = math.prod(chances[v] for v in findings.observed)
                weight *= math.exp(sum(t[tuple(row[v] for v in scope)] for scope, t in findings.weights.items()))
                prior = math.prod(chance for v, chance in enumerate(chances) if v not in findings.observed)
                moments += prior * weight**heavy_weights._POWERS
        expected = ((1000 * moments) ** (1 / heavy_weights._POWERS)).min()
        found = math.exp(heavy_weights.log_unseen_weight(index, findings, 1000))
        assert found >= expected * (1 - 1e-9)
        assert cells == 1 or found == pytest.approx(expected)
