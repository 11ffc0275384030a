"""PSI's continuous distributions against SciPy's, and `cobserve` and `infer` against closed forms."""

import math

import pytest
from scipy import stats

import bnkit
from bnkit.languages import compilation_of
from bnkit.model import Program


def result(body):
    return compilation_of(Program(f"def main() {{ {body} }}", "psi")).result()


LAWS = {
    "gauss(1, 4)": stats.norm(1, 2),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "beta(2, 5)": stats.beta(2, 5),
    "gamma(3, 2)": stats.gamma(3, scale=0.5),
    "exponential(4)": stats.expon(scale=0.25),
    "laplace(1, 2)": stats.laplace(1, 2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "pareto(5, 2)": stats.pareto(5, scale=2),
    "studentT(7)": stats.t(7),
    "chiSquared(3)": stats.chi2(3),
    "weibull(2, 3)": stats.weibull_min(3, scale=2),
    "rayleigh(4)": stats.rayleigh(scale=2),
    "truncatedGauss(0, 4, 1, 5)": stats.truncnorm(0.5, 2.5, scale=2),
    "dirichlet([1, 2, 3])[1]": stats.beta(2, 4),
    "multiGauss([1, 2], [[4, 3], [3, 9]])[1]": stats.norm(2, 3),
    "sample(Gauss(1, 4))": stats.norm(1, 2),
}


@pytest.mark.parametrize(("draw", "law"), LAWS.items(), ids=LAWS)
def test_parameters_mean_what_they_do_in_psi(draw, law):
    for level in 0.2, 0.7:
        assert result(f"return {draw} < {law.ppf(level):.12f};")[1] == pytest.approx(level, abs=1e-7)


MEANS = {
    "x := gauss(0, 1); cobserve(gauss(x, 1), 3); return x;": 1.5,
    "x := gauss(0, 1); cobserve(3, 2*x - gauss(0, 4)); return x;": 0.75,
    # The draw is fixed after something has been computed from it.
    "x := gauss(0, 1); y := gauss(x, 1); z := x + y; cobserve(y, 3); return z;": 4.5,
    "x := uniform(0, 1); y := uniform(0, 1); cobserve(x + y, 1/2); return y;": 0.25,
    # A change of scale changes the density.
    "c := flip(1/2); cobserve(uniform(0, 1) * (1 + 2*c), 1/2); return c;": 0.25,
    "c := flip(1/2); x := uniform(1, 2); cobserve(if c then 2/x else x, 5/4); return c;": 1.28 / 2.28,
    "x := uniform(0, 1); y := uniform(0, 1); cobserve(y / x, 1/2); return x;": 2 / 3,
    "x := uniform(0, 2); if flip(1/2) { cobserve(x, 1/4); } return x;": (1 + 0.5 / 4) / 1.5,
    "x := if flip(1/2) { 0 } else { uniform(0, 2) }; cobserve(x, 1); return x;": 1,
    "v := multiGauss([0, 0], [[1, 1/2], [1/2, 1]]); cobserve(v[1], 2); return v[0];": 1,
    "x := uniform(0, 1); observe(flip(x)); return Expectation(x^2);": 0.5,
    "return expectation(infer(() { x := uniform(0, 1); observe(flip(x)); return x; }));": 2 / 3,
    # The inner evidence must not make its arm less likely.
    "return if flip(1/2) { sample(infer(() { x := uniform(0, 1); observe(x > 1/2); return x; })) } else { 0 };": 3 / 8,
    "p := uniform(0, 1); return expectation(infer(() => flip(p) + flip(p)));": 1,
    "return exp(gauss(0, 1));": math.exp(0.5),
}


@pytest.mark.parametrize(("body", "mean"), MEANS.items())
def test_means(body, mean):
    assert result(body).mean == pytest.approx(mean, abs=1e-7)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x := gauss(0, 1); cobserve(x^2, 1);", "this cobserve is not supported"),
        ("x := gauss(0, 1); cobserve(x + x, 1);", "this cobserve is not supported"),
        ("x := gauss(0, 1); if x > 0 { cobserve(x, 1); }", "this cobserve is not supported"),
        ("x := gauss(0, 1); assert(x > 0); cobserve(x, 1);", "earlier error"),
        ("cobserve(flip(1/2), 1);", "use observe"),
        ("x := if flip(1/2) { 0 } else { uniform(0, 2) }; cobserve(x, 0);", "point mass"),
        ("x := sample(Marginal(gauss(0, 1)));", "Marginal of a continuous value"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(bnkit.UnsupportedError, match=message):
        result(body)
