"""Small programs that reach the corners of the evaluator on rows. Each expected value is worked out by hand."""

import itertools
import math

import pytest
from bnkit.compilers.core import limits
from bnkit.compilers.core.backends import registry
from bnkit.compilers.core.driver.driver import Driver, Policy
from bnkit.compilers.core.effort import Effort
from bnkit.compilers.core.states.tracing import trace_of

from bnkit.errors import LimitError
from bnkit.languages import compilation_of
from bnkit.model import Program

pytestmark = pytest.mark.usefixtures("only_rows")


def run(text, language="prob"):
    answer = compilation_of(Program(text, language)).run()[-1]
    assert not answer.accuracy.sampling
    return answer


MEANS = {
    "an assignment by runs that return is not seen by those that broke out": (
        "int g; void f() { for (int i = 0; i < 2; i++) { if (Bernoulli(0.5)) break; g = 5; return; } } f(); return g;",
        2.5,
    ),
    "an assignment by runs that are rejected is not seen by those that returned": (
        "int g; void f() { if (Bernoulli(0.5)) return; g = 5; observe(false); } f(); return g;",
        0,
    ),
    "an assignment by runs that break out is not seen by those that continue": (
        "int g; if (Bernoulli(0.5)) { for (int i = 0; i < 2; i++) { if (Bernoulli(0.5)) continue; g = 5; break; } }"
        "return g;",
        5 * 0.5 * 0.75,
    ),
    "a shuffle whose last draw has one value": (
        """int a[4]; for (int i = 0; i < 4; i++) a[i] = i;
        for (int i = 3; i >= 0; i--) { int j = UniformInt(0, i); int t = a[j]; a[j] = a[i]; a[i] = t; } return a[0];""",
        1.5,
    ),
    "a draw that is doubled past 64 bits": (
        "x = UniformInt(1, 3); for (int i = 0; i < 62; i++) x = x + x; return x > 0;",
        1,
    ),
    "a counter that starts past 64 bits": (f"n = {10**24}; while (Bernoulli(0.5)) n++; return n % 2;", 1 / 3),
    "a tail call starts with none of its caller's variables": (
        "int w(int n) { if (Bernoulli(0.5)) z = 3; if (n == 2) return z; n++; return w(n); } return w(0);",
        1.5,
    ),
    "a dead variable is assigned in one arm after a loop": (
        """x = UniformInt(0, 2) * 2; y = x > 0; for (int i = 0; i < 2; i++) if (Bernoulli(0.5)) break;
        if (Bernoulli(0.5)) x = 1; return y;""",
        2 / 3,
    ),
    "a dead variable is assigned in one arm of a chain": (
        """x = UniformInt(0, 2) * 2; y = x > 0;
        while (Bernoulli(0.5)) if (Bernoulli(0.5)) { x = Bernoulli(0.5); y = y || x; } return y;""",
        2 / 3 + 1 / 3 * 0.2,
    ),
    "a function's chain assigns a global that it does not read": (
        """int g = UniformInt(0, 2) * 2; void f() { while (Bernoulli(0.5)) if (Bernoulli(0.5)) g = 5; }
        f(); return g;""",
        2 * 2 / 3 + 5 / 3,
    ),
    "a maximum is exactly its floor": ("x = Uniform(0, 10) - 3.3; return max(0.1, x) == 0.1;", 0.34),
}


@pytest.mark.parametrize("name", MEANS)
def test_mean(name):
    text, expected = MEANS[name]
    assert run(text).mean == pytest.approx(expected, abs=1e-9)


def test_runs_that_get_stuck_in_an_endless_chain_lower_the_evidence():
    text = "x = 1; while (x != 0) if (x > 0) x = Bernoulli(0.25) ? -1 : Bernoulli(0.5) ? 0 : x + 1; return x;"
    assert run(text).log_evidence == pytest.approx(math.log(0.375 / 0.625))


def test_a_fraction_beside_a_continuous_draw_stays_exact():
    text = "def main() { x := 1/10; if flip(1/2) { x = uniform(0, 1); } return x * 3 == 3/10; }"
    assert compilation_of(Program(text, "psi")).run()[-1].mean == pytest.approx(0.5, abs=0.01)


def test_a_float_in_an_array_leaves_its_other_elements_whole():
    text = "import random\ndef main():\n a = [0, 1, 2]\n a[random.randint(0, 1)] = 0.5\n return f'{a[2] // 2}'"
    assert dict(run(text, "python")) == {"1": pytest.approx(1)}


@pytest.mark.filterwarnings("error")
def test_factors_that_outgrow_a_counted_loop_are_refused():
    text = "x = 0; n = 0; while (x < 3) { x = x == 0 ? 1 : Bernoulli(0.5) ? 0 : 3; factor(1); n++; } return n;"
    assert "still go on" in Driver(compilation_of(Program(text, "prob")).job()).result(Policy.EXACT_ONLY).reason


@pytest.mark.parametrize(
    "loop",
    [
        "while True:\n  n += 1\n  if random.random() < 0.5: return",
        "while True:\n  if random.random() < 0.5:\n   n = 2\n   break",
    ],
)
def test_a_chain_keeps_what_a_stored_function_reads(loop):
    text = (
        f"import random\nfs = []\ndef f():\n n = 0\n fs.append(lambda: n)\n {loop}\ndef main():\n f()\n return fs[0]()"
    )
    assert run(text, "python").mean == pytest.approx(2)


@pytest.mark.parametrize(("early", "late"), [("-2000", "0"), ("0", "2000"), ("3 * x", "0")])
def test_the_error_of_a_sample_covers_the_weight_of_the_runs_left_out(early, late, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLED_DEPTH", 5)
    text = f"""int f(int n) {{ return n > 0 && Bernoulli(0.999) ? 2 * f(n - 1) : 0; }}
    x = Bernoulli(0.02); factor({early}); if (x) f(9); factor({late}); return x;"""
    weight = 0.02 * (math.exp(3) if early == "3 * x" else 1)
    found = registry.rows(Driver(compilation_of(Program(text, "prob")).job()._replace(precision=0.01))).solve().result()
    assert abs(found[0] - 0.98 / (0.98 + weight)) < 3 * found.standard_errors[0] < 2


def test_a_remembered_call_tells_a_float_from_its_integer():
    text = """import random
def f(n, k):
    return isinstance(n, float) if k == 0 or random.random() < 0.5 else [f(n, k - 1)][0]
def main(): return f(1, 3), f(1.0, 3)"""
    assert dict(run(text, "python")) == {(False, True): pytest.approx(1)}


@pytest.mark.parametrize("sampler", [None, registry.rows, registry.single_runs])
@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("if (Bernoulli(0.5)) { y = 1; return 2; } return y;", 1),
        ("if (Bernoulli(0.5)) { y = 1; observe(false); } return y;", 0),
        ("if (Bernoulli(1e-12)) y = 1; y += 3; return y;", 3),
        ("int f() { if (Bernoulli(0.5)) y = 2; return y; } return f();", 1),
    ],
)
def test_a_variable_that_other_runs_assign_is_zero(text, mean, sampler):
    driver = Driver(compilation_of(Program(text, "prob")).job()._replace(precision=0.01))
    found = sampler(driver).solve().result() if sampler else run(text)
    assert found.mean == pytest.approx(mean, abs=0.1 if sampler else 1e-9)


def test_rows_that_no_longer_multiply_finish_in_their_first_turn(monkeypatch):
    monkeypatch.setattr("bnkit.compilers.core.driver.driver._QUICK_ROWS", 10_000)
    turns, on_rows = [], Driver._on_rows
    monkeypatch.setattr(Driver, "_on_rows", lambda *given, **named: turns.append(1) or on_rows(*given, **named))
    assert run("x = UniformInt(0, 99); for (int i = 0; i < 150; i++) x = (x * 3 + 1) % 100; return x;").mean == (
        pytest.approx(49.5)
    )
    assert len(turns) == 1


def test_runs_with_lists_of_many_lengths_are_tried_on_rows_once(monkeypatch):
    monkeypatch.setattr("bnkit.compilers.core.backends.particles.forward._SHARE_FOR_SHAPES", 1e-6)
    text = "import random\ndef main():\n a = []\n while random.random() < 0.5: a = a + [1]\n return len(a)"
    driver = Driver(compilation_of(Program(text, "python")).job())
    found = driver.result(Policy.SAMPLE).answer
    assert driver.is_slow_on_rows and found.mean == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("x = 2 * x + Bernoulli(0.5); a += x % 2;", "multiply in each round"),
        ("a += UniformInt(0, 12); b += UniformInt(0, 6); x = 3 - x;", "take too long"),
    ],
)
def test_a_chain_that_cannot_drain_in_time_is_given_up_early(body, words):
    text = f"x = 1; a = 0; b = 0; while (x > 0 && Bernoulli(0.7)) {{ {body} }} return [a, b];"
    effort = Effort(3_000_000)
    with pytest.raises(LimitError, match=words):
        trace_of(compilation_of(Program(text, "prob")).job(), (), effort, 64)
    assert effort.used < 0.3


def test_a_total_that_grows_unequally_round_a_cycle(monkeypatch):
    monkeypatch.setattr("bnkit.compilers.core.states.flows._LEAST_FRONT", 4)
    text = "x = 0; t = 0; while (x != 6) { d = UniformInt(1, 3); t += d * d; x = (x + d) % 7; } return t;"
    reaching = [[0.0] * 7 for _ in range(210)]
    reaching[0][0] = 1.0
    for total, x, step in itertools.product(range(200), range(6), (1, 2, 3)):
        reaching[total + step * step][(x + step) % 7] += reaching[total][x] / 3
    found = run(text)
    for total in range(200):
        if reaching[total][6]:
            assert found[total] == pytest.approx(reaching[total][6], abs=1e-12)
