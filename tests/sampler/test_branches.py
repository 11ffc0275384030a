"""Branches that the prior's draws miss, against closed forms."""

import math
from functools import partialmethod

import numpy as np
import pytest
from bnkit.compilers.core.driver.driver import Driver, Policy
from scipy import integrate, stats

import bnkit
from bnkit.errors import BnkitError, LimitError

normal = stats.norm.pdf
METHODS = ["particles", "islands", "runs", "chains"]


def share(first, *others):
    return first / (first + sum(others))


def assert_covered(found, truth, largest_error):
    error = found.standard_errors.max()
    assert abs(found.get(1, 0) - truth) < 4 * error
    assert error < largest_error


@pytest.mark.parametrize("method", ["particles", "runs"])
@pytest.mark.parametrize(("chance", "spread"), [(0.5, 3), (0.5, 4.1), (1e-9, 10)])
def test_a_likelihood_that_the_prior_never_reaches(run, use, method, chance, spread):
    use(method, 400_000)
    found = run(
        f"""broken = Bernoulli({chance}); wait = Exponential(1) + Exponential(1);
        if (broken) observeGaussian(28, 0, {spread}); else observeGaussian(28, wait, 1); return broken;"""
    )
    working = integrate.quad(lambda wait: stats.gamma.pdf(wait, 2) * normal(28, wait), 18, 38, epsabs=0)[0]
    assert_covered(found, share(chance * normal(28, 0, spread), (1 - chance) * working), 0.1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("power", [5, 12, 60])
def test_a_branch_that_is_rare_in_the_prior(run, use, method, power):
    use(method, 150_000)
    found = run(f"f = Bernoulli(1e-{power}); x = Gaussian(0, 1); factor(f ? {power} * log(10) - x * x : 0); return f;")
    assert_covered(found, share(1 / math.sqrt(3), 1), 0.06)


def test_several_rare_choices_that_matter_only_together(run, use):
    use("particles", 400_000)
    found = run(
        """a = Bernoulli(1e-4); b = Bernoulli(1e-5); c = Bernoulli(0.01); x = Gaussian(0, 1);
        observeGaussian(10, a && b && c ? x + 10 : x, 1); return a;"""
    )
    assert_covered(found, share(1e-11, math.exp(-25)), 0.08)


@pytest.mark.parametrize("method", ["runs", "chains"])
@pytest.mark.parametrize(
    ("draws", "arm", "chance"),
    [
        ("x = Gaussian(0, 1);", "x > 5.5", stats.norm.sf(5.5)),
        ("x = Gaussian(3, 2);", "x < -21", stats.norm.sf(12)),
        ("x = Exponential(2);", "x > 15", math.exp(-30)),
        ("x = Uniform(0, 1);", "x < 1e-9", 1e-9),
        ("x = Gaussian(0, 1) + Gaussian(0, 1);", "x > 8", stats.norm.sf(8 / math.sqrt(2))),
    ],
)
def test_an_arm_in_the_tail_of_a_continuous_draw(run, use, method, draws, arm, chance):
    use(method, 150_000)
    bonus = round(-math.log(chance))
    found = run(f"{draws} if ({arm}) factor({bonus}); return {arm};")
    assert_covered(found, share(chance * math.exp(bonus), 1 - chance), 0.06)


def test_faults_and_long_loops_that_only_the_search_of_a_tail_meets_do_not_count(run, use):
    use("runs", 150_000)
    found = run("x = Gaussian(10, 1); n = Exponential(1); for (i = 0; i < exp(n / 9); i++) y = sqrt(x); return x > 10;")
    assert_covered(found, 0.5, 0.06)
    assert not found.warnings


@pytest.mark.parametrize("method", ["particles", "runs"])
def test_a_rare_condition_in_one_branch(run, use, method):
    use(method, 200_000)
    found = run("f = Bernoulli(0.5); x = Gaussian(0, 1); if (f) observe(x > 6); else factor(-21); return f;")
    assert_covered(found, share(stats.norm.sf(6), math.exp(-21)), 0.05)
    if method == "particles":
        assert found.log_evidence == pytest.approx(math.log((stats.norm.sf(6) + math.exp(-21)) / 2), abs=0.2)


@pytest.mark.parametrize("method", ["particles", "runs"])
def test_rare_values_count_in_a_mean_and_rare_faults_are_met(run, use, method):
    use(method, 150_000)
    start = "x = Gaussian(0, 1); observe(x > 0); rare = Bernoulli(1e-12);"
    found = run(start + "return rare ? 1e15 : x;")
    assert abs(found.mean - 1000.8) < 4 * found.standard_error < 1500
    with pytest.raises(BnkitError, match="sqrt"):
        run(start + "return rare ? sqrt(-x) : x;")


def test_a_value_that_no_sample_took_keeps_an_error(run):
    found = run("return Gaussian(0, 1) > 7;")
    assert found.standard_errors[0] == pytest.approx(1 / found.diagnostics["effective_size"], rel=0.01)


def test_a_map_that_the_samples_cannot_tell_is_refused(use, monkeypatch):
    use("particles")
    monkeypatch.setattr(Driver, "answer", partialmethod(Driver.answer, policy=Policy.SAMPLE))
    network = bnkit.compile("x = Gaussian(0, 1); int a[25]; for (i = 0; i < 25; i++) a[i] = Bernoulli(0.6);")
    with pytest.raises(LimitError, match="often enough"):
        network.query("MAP(a)")


@pytest.mark.parametrize("score", ["", "factor(-(n - 9) * (n - 9) / 8.0);"])
def test_the_rare_steps_of_a_loop_do_not_spoil_a_sample_from_the_prior(run, score):
    found = run(f"x = 0; n = 0; while (x < 6) {{ x = x + Exponential(1); n = n + 1; }} {score} return n;")
    counts = np.arange(1, 60)
    weights = stats.poisson.pmf(counts - 1, 6) * (np.exp(-((counts - 9) ** 2) / 8) if score else 1)
    assert found.method == "importance sampling" and not found.warnings
    assert found.mean == pytest.approx(counts @ weights / weights.sum(), abs=0.06)
