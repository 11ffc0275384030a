"""Models whose digits floats would lose, against their direct forms and against rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import special

import bnkit
from bnkit.errors import BnkitError
from bnkit.languages import compilation_of
from bnkit.model import Program


def solve(text, *, sample=False):
    return compilation_of(Program(language="prob", text=text, name="m.prob")).run(sample=sample)[0]


def near_one(random, depth):
    """A probability, and the multiple of exp(-x) that its complement is for a large x."""
    if not depth:
        forms = ["1 / (1 + exp(-x))", "1 - exp(-x)", "exp(x) / (1 + exp(x))", "exp(-exp(-x))", "1 - 1 / (exp(x) + 3)"]
        return f"({random.choice(forms)})", 1
    (p, a), (q, b) = near_one(random, depth - 1), near_one(random, depth - 1)
    return [
        (f"({p} * {q})", a + b),
        (f"pow({p}, 3)", 3 * a),
        (f"(0.25 * {p} + 0.75 * {q})", a / 4 + 3 * b / 4),
        (f"(Bernoulli(0.5) ? {p} : {q})", (a + b) / 2),
        (f"min({p}, {q})", max(a, b)) if depth == 1 else (f"({p} - exp(-x))", a + 1),
    ][random.integers(5)]


@pytest.mark.parametrize("seed", range(30))
def test_a_complement_equals_its_direct_form(seed):
    random = np.random.default_rng(seed)
    (chance, multiple), centre = near_one(random, seed % 3), int(random.integers(45, 300))
    event = random.choice(["!Bernoulli({})", "Bernoulli(1 - {})", "Binomial(1, {}) == 0"]).format(chance)
    found = solve(f"x ~ Gaussian({centre}, 1); observe({event}); return x;")
    assert found.mean == pytest.approx(centre - 1, abs=1e-8)
    assert found.log_evidence == pytest.approx(math.log(multiple) - centre + 0.5, abs=1e-8)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("psi", "def main() { x := gauss(900, 1); observe(!flip(1 / (1 + exp(-x)))); return x; }"),
        ("wppl", "Infer(function() { var x = gaussian(900, 1); condition(!flip(Math.sigmoid(x))); return x })"),
        (
            "wppl",
            "Infer(function() { var x = gaussian(900, 1); observe(Bernoulli({p: 1-Math.exp(-x)}), false); return x })",
        ),
    ],
)
def test_a_complement_may_lie_below_the_smallest_float(tmp_path, suffix, text):
    (path := tmp_path / f"model.{suffix}").write_text(text)
    assert bnkit.run(path)[-1].mean == pytest.approx(899)


@pytest.mark.parametrize(
    "event", ["!Bernoulli(0.2 * p + 0.3 * p + 0.5 * p)", "Bernoulli(p - p * p)", "Uniform(0, 1) > p"]
)
def test_a_complement_whose_digits_are_gone_is_refused(event):
    with pytest.raises(BnkitError, match="complement is lost"):
        solve(f"x ~ Gaussian(50, 1); p = 1 / (1 + exp(-x)); observe({event}); return x;")


def test_a_probability_whose_bounds_round_to_one_is_no_constant():
    draws = "p = Uniform(0, 1e-18); a = 1 - p; b = 1 - Uniform(0, 1e-18);"
    assert solve(f"{draws} observe(!Bernoulli(a + b - a * b)); return p * 1e18;").mean == pytest.approx(2 / 3)


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("x ~ Gaussian(50, 1); observe(!Bernoulli(1 / (1 + exp(-x)))); return x;", 49),
        ("q ~ Uniform(0, 1e-20); observe(Bernoulli(1 - pow(1 - q, 5))); return q * 1e20;", 2 / 3),
        ("return log(Gamma(0.001, 1000));", special.digamma(0.001) + math.log(1000)),
        ("p ~ Beta(0.002, 0.001); return log(p / (1 - p));", special.digamma(0.002) - special.digamma(0.001)),
        ("a ~ Gamma(0.001, 1); b ~ Gamma(0.002, 1); return a / (a + b);", 1 / 3),
    ],
)
def test_both_methods_follow_values_past_the_reach_of_floats(text, mean, sample):
    found = solve(text, sample=sample)
    assert abs(found.mean - mean) <= (5 * found.standard_error if sample else (found.error_estimate or 0) + 1e-12)


def gaussian_tree(random, count):
    """A program, and the mean and variance of its result by conditioning in rational arithmetic."""
    lines, means, covariance = [], [], np.zeros((count, count), dtype=object)
    extent = int(random.choice([1, 8, 25]))

    def number():
        return float(f"{10 ** random.uniform(-extent, extent):.3g}")

    for i in range(count):
        parent, slope, shift, width = (
            int(random.integers(max(i - 2, 0), i + 1)) - 1,
            number() ** 0.3,
            number(),
            number(),
        )
        lines.append(f"x{i} ~ Gaussian({f'{slope!r} * x{parent} + ' * (parent >= 0)}{shift!r}, {width!r});")
        slope = Fraction(slope) * (parent >= 0)
        means.append(Fraction(shift) + (slope and slope * means[parent]))
        covariance[i, :i] = covariance[:i, i] = slope * covariance[parent, :i]
        covariance[i, i] = Fraction(width) ** 2 + slope**2 * covariance[parent, parent]
    means = np.array(means, dtype=object)
    for i in random.integers(count, size=random.integers(4)):
        value, width = float(means[i]) + number(), number()
        lines.append(f"observeGaussian({value!r}, x{i}, {width!r});")
        gain = covariance[i] / (covariance[i, i] + Fraction(width) ** 2)
        means, covariance = means + gain * (Fraction(value) - means[i]), covariance - np.outer(gain, covariance[i])
    return " ".join(lines), means.astype(float), covariance.diagonal().astype(float)


@pytest.mark.parametrize("seed", range(60))
def test_linear_gaussian_models_keep_their_digits_at_any_scale(seed):
    text, means, variances = gaussian_tree(np.random.default_rng(seed), 9)
    every = solve(text)
    for found, i in [(solve(f"{text} return x8;"), 8), *[(every[f"x{i}"], i) for i in range(9)]]:
        assert found.method == "exact"
        assert found.mean == pytest.approx(means[i], rel=1e-9, abs=1e-9 * min(variances[i] ** 0.5, 1))
        assert found.variance == pytest.approx(variances[i], rel=1e-8, abs=0)


@pytest.mark.parametrize(("rate", "steps"), [(1.05, 450), (3, 100), (0.5, 300)])
def test_a_chain_may_grow_or_decay(rate, steps):
    found = solve(f"x = Gaussian(1, 1); for (i = 0; i < {steps}; i++) x = Gaussian({rate} * x, 1); return x;")
    assert found.mean == pytest.approx(rate**steps, rel=1e-9)
    assert found.variance == pytest.approx((rate ** (2 * steps + 2) - 1) / (rate**2 - 1), rel=1e-9)


def test_a_growing_chain_that_is_observed_settles_at_the_riccati_value():
    step = "x = 1.2 * x + Gaussian(0, 1); observeGaussian(0, x, 1);"
    found = solve(f"x = Gaussian(0, 1); for (i = 0; i < 250; i++) {{ {step} }} return x;")
    assert found.variance == pytest.approx(max(np.roots([1.44, 2 - 1.44, -1])), rel=1e-10)


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        ("return Gaussian(1, 1e20);", 1, 1e40),
        ("return Uniform(1e15, 1e15 + 1);", 1e15 + 0.5, 1 / 12),
        (
            "x ~ Gaussian(1e15, 1e-3); observe(x > 1e15); return 1e3 * (x - 1e15);",
            (2 / math.pi) ** 0.5,
            1 - 2 / math.pi,
        ),
        ("x ~ Gaussian(1e12, 1); y ~ Gaussian(x, 1e-3); observe(x > 1e12); return 1e3 * (y - x);", 0, 1),
    ],
)
def test_an_offset_costs_no_digits(text, mean, variance):
    found = solve(text)
    assert (found.mean, found.variance) == pytest.approx((mean, variance), rel=1e-9)


def test_a_narrow_peak_that_is_too_costly_to_integrate_is_not_sampled():
    draws = " ".join(f"{name} = Uniform(-30, 70);" for name in "abcd")
    with pytest.raises(BnkitError, match="narrow peak"):
        solve(f"{draws} factor(log(1e-12 + exp(-100 * (a * a + b * b + c * c + d * d)))); return a;")


TWO_CHANCES = "c = Bernoulli(0.5); p = 1 - 1e-20; q = 1 - 3e-20; double r = 0;"
PROB_ROUTES = [
    "r = c ? p : 0.5 * p + 0.5 * (1 - 5e-20);",
    "r = c ? p : (p + (1 - 5e-20)) / 2;",
    "r = c ? p : 0.7 * q + 0.2 * q + 0.1 * q;",
    "w = c ? 0.25 : 0.75; r = w * (1 - 4e-20) + (1 - w);",
    "h = c ? 0.5 * p : 0.5 * q; r = h + 0.5;",
    "r = c ? p : 1 - 2 * (0.5 - 0.5 * q);",
    "do { r = c ? p : q; } while (Bernoulli(0.5));",
    "r = c ? p : q; while (Bernoulli(0.5)) r = r * 1;",
    "r = p; while (!c && Bernoulli(0.5)) r = 1 - 5e-20;",
    "r = p; while (!c && Bernoulli(0.5)) r = r * (1 - 2e-20);",
    "double f(double x) { if (Bernoulli(0.5)) return x; return f(x) * 1; } r = c ? f(p) : f(q);",
    "double f() { if (c) return p; return q; } r = f();",
    "double f() { while (Bernoulli(0.5)) if (!c) return 1 - 5e-20; return p; } r = f();",
    "rs = [p, p]; if (!c) rs[1] = q; r = rs[1];",
    "rs = [q, p]; r = rs[c];",
]
WEBPPL_CHANCES = """var p = 1 - 1e-20; var q = 1 - 3e-20;
    var same = cache(function(x) { return x }); var rest = cache(function(x) { return 1 - x });
    var coin = function(x) { return Infer(function() { return flip(x) }) };
    Infer(function() { var c = flip(); condition(!(%s)); return c ? 1 : 0 })"""
WEBPPL_ROUTES = [
    "flip(c ? p : q)",
    "flip(same(c ? p : q))",
    "flip(c ? same(p) : same(q))",
    "!flip(rest(c ? p : q))",
    "mem(flip)(c ? p : q)",
    "c ? sample(coin(p)) : sample(coin(q))",
    "flip([q, p][c ? 1 : 0])",
    "flip((c ? {x: p} : {x: q}).x)",
    "flip(c ? p : uniformDraw([p, 1 - 5e-20]))",
]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("prob", "c = Bernoulli(0.5); q = c ? 1e-20 : 3e-20; p = 1 - q; observe(!Bernoulli(p)); return c;"),
        ("prob", "c = Bernoulli(0.5); p = 1 - 1e-20; if (!c) p = pow(p, 3); observe(Bernoulli(1 - p)); return c;"),
        ("prob", "c = Bernoulli(0.5); observeBinomial(9, 10, 1 / (1 + exp(-50) * (3 - 2 * c))); return c;"),
        ("prob", "c = Bernoulli(0.5); observe(Geometric(exp(c ? -1e-20 : -3e-20)) == 1); return c;"),
        ("prob", "c = Bernoulli(0.5); x = c ? 50 : 50 - log(3); observe(!Bernoulli(exp(x) / (1 + exp(x)))); return c;"),
        ("psi", "def main() { c := flip(1/2); observe(!flip(1 - (3 - 2*c) / 10^20)); return c; }"),
        ("psi", "def main() { c := flip(1/2); observe(!flip(1 / (1 + (3 - 2*c) * exp(-50)))); return c; }"),
        ("wppl", "Infer(function() { var c = flip(); condition(!flip(1 - (c ? 1e-20 : 3e-20))); return c ? 1 : 0 })"),
        ("church", "(enumeration-query (define c (flip)) (if c 1 0) (not (flip (- 1 (if c 1e-20 3e-20)))))"),
        *[("prob", f"{TWO_CHANCES} {text} observe(!Bernoulli(r)); return c;") for text in PROB_ROUTES],
        *[("wppl", WEBPPL_CHANCES % route) for route in WEBPPL_ROUTES],
    ],
)
def test_the_complement_of_a_discrete_probability_is_kept(tmp_path, suffix, text):
    (path := tmp_path / f"model.{suffix}").write_text(text)
    assert bnkit.run(path)[-1].mean == pytest.approx(1 / 4, rel=1e-12)


def test_weights_that_really_miss_one_are_not_rounded_up():
    text = "p = 1 - 1e-20; return Bernoulli(0.4999999999999 * p + 0.5 * p);"
    assert solve(text)[0] == pytest.approx(1e-13, rel=1e-2, abs=0)


def test_a_plain_one_does_not_take_the_complement_of_an_equal_float():
    assert solve("c = Bernoulli(0.5); p = 1 - 1e-20; observe(!Bernoulli(c ? p : 1.0)); return c;").mean == 1


@pytest.mark.parametrize(("chance", "rest"), [("(1 - 1e-20)", 1e-20), ("0.99999999999999", 1e-14)])
def test_negation_in_problog_keeps_its_digits(chance, rest):
    net = bnkit.compile(f"{chance}::a. b :- \\+a. query(b).", language="problog")
    assert float(net.query("P(b = true)")) == pytest.approx(rest, rel=1e-12, abs=0)


def test_the_quantiles_of_a_logarithm_reach_below_the_smallest_float():
    assert solve("return log(Gamma(0.001, 1));").quantiles[0.25] == pytest.approx(1000 * math.log(0.25), rel=0.03)


def test_a_slight_fault_counts_if_later_evidence_favours_it():
    assert solve("x ~ Gaussian(10, 1); y = log(x); observeGaussian(10, x, 1); return x;").mean == pytest.approx(10)
    with pytest.raises(BnkitError, match="negative number"):
        solve("x ~ Gaussian(10, 1); y = log(x); observeGaussian(-10, x, 0.1); return x;")
