"""Queries on a network with continuous nodes, which go back to the program."""

import math

import pytest
from scipy import stats

import bnkit
from bnkit.errors import BnkitError, ImpossibleEvidenceError

PROGRAM = """
kind ~ Categorical({"low": 1, "high": 3});
n ~ UniformInt(0, 3);
p ~ Uniform(0, 1);
observe(Bernoulli(p));
q ~ Uniform(0, 2);
gap = q - p;
gap = 2 * gap;
same = gap;
reading = kind == "low" ? Gaussian(0, 1) : Gaussian(2, 1);
coin ~ Bernoulli(p);
"""


@pytest.fixture(scope="module")
def net():
    return bnkit.compile(PROGRAM, language="prob")


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("P(p > 0.37)", 1 - 0.37**2),
        ("P(p = 0.5)", 0),
        ("P(p > q or kind = high)", 1 - (2 / 3) / 4),
        ("E[p | q < p]", 3 / 4),
        ("E[p | coin, kind = low, n >= 2]", 3 / 4),
        ("E[same * n]", 1),
        ("E[gap@1]", 1 / 3),
        ("E[p / n | n > 0]", 2 / 3 * 11 / 18),
        ("E[(p > 0.5) + (q > 0.5)]", 3 / 2),
        ("P(coin = 1 | do(p = 0.2))", 0.2),
        ("P(kind = low | reading = 0)", 1 / (1 + 3 * math.exp(-2))),
        ("E[gap | p = 0.25]", 3 / 2),
        ("P(kind = low | reading < -7)", 1 / (1 + 3 * stats.norm.cdf(-9) / stats.norm.cdf(-7))),
    ],
)
def test_numbers(net, query, value):
    assert float(net.query(query)) == pytest.approx(value, abs=1e-10)


def test_distributions(net):
    assert net.query("P(p | p < 0.5)").quantiles[0.25] == pytest.approx(0.25)
    assert net.query("P(coin, p < 0.5)")[1, True] == pytest.approx(1 / 12)
    assert dict(net.query("MAP(coin, kind | p < 0.5)")) == {"coin": 0, "kind": "high"}
    marginals = net.marginals()
    assert (marginals["reading"].mean, marginals["coin"][1]) == pytest.approx((1.5, 2 / 3))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("E[p / n]", "divides by zero"),
        ("MAP(p)", "is continuous"),
        ("P(coin | p)", "compare it"),
        ("P(coin | gap = 0.1)", "give it a range"),
        ("P(pp > 1)", "unknown variable"),
    ],
)
def test_mistakes(net, query, words):
    with pytest.raises(BnkitError, match=words):
        net.query(query)


def test_an_impossible_range(net):
    with pytest.raises(ImpossibleEvidenceError):
        net.query("P(coin | p > 1.5)")


def test_the_network_reads_like_the_program_and_survives_saving(net, tmp_path):
    assert net.parents("coin") == ("p",)
    assert {"p", "q", "gap", "reading"} <= set(net.subject.sketches)
    assert "kind" not in net.subject.sketches
    net.save(tmp_path / "model.bnk")
    assert float(bnkit.load(tmp_path / "model.bnk").query("P(p > 0.37)")) == pytest.approx(1 - 0.37**2)


def test_observed_variables_and_constants_need_no_integrals():
    net = bnkit.compile(
        """p ~ Uniform(0, 1); bool toss[600]; k = 3;
        for (i = 0; i < 600; i++) { toss[i] ~ Bernoulli(p); observe(toss[i]); }""",
        language="prob",
    )
    found = net.marginals()
    assert (found.method, found["toss[9]"][1], found["k"][3]) == ("exact", 1, 1)
    assert found["p"].mean == pytest.approx(601 / 602)
    assert found.log_evidence == pytest.approx(-math.log(601))
