"""PSI's discrete programs. Expected values are by arithmetic, or by Python's fractions."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

import bnkit
from bnkit.languages import compilation_of
from bnkit.model import Program

EXAMPLES = Path(__file__).parents[2] / "examples"


def chances(text):
    """By printed value, with the error among them."""
    program = text if "def main" in text else f"def main() {{ {text} }}"
    found = compilation_of(Program(program, "psi")).result().to_json()
    return {key: p for key, p in {**found["distribution"], "error": found["error_probability"]}.items() if p}


VALUES = {
    "return 0.1 + 0.2 == 0.3;": "1",
    "return (1/3 + 1/6, 2^-2, (9/4)^(1/2), 1e3, 25e-2, exp(log(2)));": "(1/2, 1/4, 3/2, 1000, 1/4, 2)",
    "return (-7 div 2, -7 % 3, 7 % -3, 5 sub 2, -2^2, 2^3^2);": "(-4, 2, -2, 3, -4, 512)",
    "return (6 & 3, 6 | 3, 6 ⊕ 3, 6 xorb 3, ~0);": "(2, 7, 5, 5, -1)",
    "α₁ := 2·3; α₁ ← α₁ + 1; return (α₁ ≥ 7 ∧ ¬(α₁ ≠ 7), ⊤, ⊥);": "(1, 1, 0)",
    "x := 9; x div= 2; x ^= 2; x %= 5; x &&= 3; return x = 1;": "1",
    "/+ a /+ nested +/ comment +/ return /* and another */ 1; // /+\n": "1",
    "a := [1, 2] ~ [3]; a ~= [4]; a[0] += 9; return (a, a[1..3], a.length);": "([10, 2, 3, 4], [2, 3], 4)",
    "a := array(2, array(2, 0: ℝ)); b := a; a[1][0] = 5; return (a[1, 0], b[1][0]);": "(5, 0)",
    "(x, (y, z)) := (1, (2, 3)); (x, y) = (y, x); return (x, y, z, (x,), ());": "(2, 1, 3, (2,), ())",
    "t := 0; for i in (0..4] { t += i; } for i in 0..3 { t += 100; } for i in [6..-2..0) { t += i; } return t;": "322",
    "x := 1; f := () => x; x = 2; return f();": "1",
    "x := 1; def f() => x; def g() => f(); h := g; x = 2; return (g(), h());": "(2, 1)",
    "fs := []: (𝟙 → ℝ)[]; for i in [0..2) { fs ~= [() => i]; } return (fs[0](), fs[1]());": "(0, 1)",
    "def f(n: ℕ): ℕ { if n == 0 { return 1; } return n * f(n - 1); } g := f; return g(5);": "120",
    "def k[a](x: a)[b](y: b) => x; def main() => (k(1)(2), k[R x R](3, 4)[R[]]([5]));": "(1, (3, 4))",
    "def swap(x, y) => (y, x); def main() { return swap(swap(1, 2)); }": "(1, 2)",
    "def main() { return n + f(); } n := 2; def f() => n;": "4",
    "def flip(p) => 7; def main() { gauss := 1; return flip(1/2) + gauss; }": "8",
    "x := 0; if (x) { x = 5; } (a, b) := (1, 2); return x;": "0",
    "return expectation(Binomial(10, 1/4)) + errorPr(infer(() { assert(flip(1/2)); }));": "3",
    "x := uniformInt(1, 4); observe(x > 1); return Expectation(x^2);": "29/3",
    "n := uniformInt(2, 9); return exp(n) * exp(1) == exp(n + 1) && !(log(n^3) < 3 * log(n));": "1",
    "n := uniformInt(1, 3); return expectation(NegBinomial(n, 1/3)) == expectation(Uniform(n, 3 * n));": "1",
    "return Expectation(negBinomial(3, 1/4));": "9",
    "def mean(n) => Expectation(uniformInt(0, n)); def main() { n := flip(1/2) + 1; return mean(n) == n / 2; }": "1",
}


@pytest.mark.parametrize(("text", "value"), VALUES.items())
def test_values(text, value):
    assert chances(text) == pytest.approx({value: 1})


DISTRIBUTIONS = {
    "x := uniformInt(0, 2); return 1 / x;": {"1": 1 / 3, "1/2": 1 / 3, "error": 1 / 3},
    "return [5, 6][uniformInt(0, 3)];": {"5": 1 / 4, "6": 1 / 4, "error": 1 / 2},
    "return categorical([0.5, 0.6]);": {"error": 1},
    "return uniformInt(1/2, 5/2);": {"1": 1 / 2, "2": 1 / 2},
    # An error keeps the weight that it had; the later observation does not apply to it.
    "assert(flip(1/2)); observe(flip(1/3)); return 0;": {"0": 1 / 4, "error": 3 / 4},
    "a := [0, 0]; a[flip(1/4)] += 1; return a;": {"[1, 0]": 3 / 4, "[0, 1]": 1 / 4},
    "return array(uniformInt(0, 1), 7);": {"[]": 1 / 2, "[7]": 1 / 2},
    "if flip(1/4) { y := 1; } else if flip(1/3) { y := 2; } else { y := 3; } return y;": {
        "1": 1 / 4,
        "2": 1 / 4,
        "3": 1 / 2,
    },
    "for i in [0..2) { if flip(1/2) { return i; } } return 9;": {"0": 1 / 2, "1": 1 / 4, "9": 1 / 4},
    "x := 0; while flip(1/2) { x = 1 - x; } return x;": {"0": 2 / 3, "1": 1 / 3},
    "t := 0; repeat uniformInt(1, 2) { t += flip(1/2); } return t;": {"0": 3 / 8, "1": 1 / 2, "2": 1 / 8},
    "f := if flip(1/3) { (x) => x } else { (x) => -x }; return f(1);": {"1": 1 / 3, "-1": 2 / 3},
    "x := flip(1/2); observe(x || flip(1/2)); return x == sample(Marginal(x));": {"1": 5 / 9, "0": 4 / 9},
    "return sample(infer(() { assert(flip(1/4)); return 1; }));": {"1": 1 / 4, "error": 3 / 4},
    "return sample(Flip(2));": {"error": 1},
    "y := if flip(1/2) then exp(1) else 2; return y/10 + 0.1 == 0.3;": {"0": 1 / 2, "1": 1 / 2},
    "return flip(0.9999^10000);": {"1": 0.9999**10000, "0": 1 - 0.9999**10000},
    "x := uniform(0, 1); return categorical([x, 1/2]);": {"error": 1},
    "x := uniform(0, 1); return categorical([x, if flip(1/4) then x else 1 - x]);": {
        "0": 3 / 8,
        "1": 3 / 8,
        "error": 1 / 4,
    },
    "return gauss(3, 0) + uniform(1, 1);": {"4": 1},
}


@pytest.mark.parametrize(("text", "expected"), DISTRIBUTIONS.items())
def test_distributions(text, expected):
    assert chances(text) == pytest.approx(expected)


@pytest.mark.parametrize(("wrapper", "chance"), [("Marginal(seen(x))", 2 / 3), ("infer(() => seen(x))", 1 / 2)])
def test_an_observation_escapes_from_marginal_but_not_from_infer(wrapper, chance):
    text = f"""def seen(x) {{ observe(x || flip(1/2)); return 0; }}
    def main() {{ x := flip(1/2); y := sample({wrapper}); return x; }}"""
    assert chances(text)["1"] == pytest.approx(chance)


OPERATORS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "%": lambda a, b: a % b if b else a,
    "div": lambda a, b: Fraction(math.floor(a / b)),
    "<": lambda a, b: Fraction(a < b),
    "==": lambda a, b: Fraction(a == b),
}


def random_expression(rng, depth):
    if not depth:
        leaf = rng.choice(["x", "y", "x", "y", "0.1", "2", "1.5"])
        return leaf, lambda values: values[leaf] if leaf in values else Fraction(leaf)
    sign, (left, first), (right, second) = (
        rng.choice(list(OPERATORS)),
        *[random_expression(rng, depth - 1) for _ in "ab"],
    )
    return f"({left} {sign} {right})", lambda values: OPERATORS[sign](first(values), second(values))


@pytest.mark.parametrize("seed", range(60))
def test_arithmetic_is_exact(seed):
    text, evaluate = random_expression(random.Random(seed), 3)
    expected = Counter()
    for x, y in product(range(-2, 3), range(1, 5)):
        try:
            expected[str(evaluate({"x": Fraction(x), "y": Fraction(y, 3)}))] += 1 / 20
        except ZeroDivisionError:
            expected["error"] += 1 / 20
    assert chances(f"x := uniformInt(-2, 2); y := uniformInt(1, 4) / 3; return {text};") == pytest.approx(expected)


MISTAKES = {
    "def main() {\n return flpi(1/2); }": "2:9: unknown name 'flpi'; did you mean 'flip'",
    "def main() {\n x = 1; }": "2:2: 'x' is not defined",
    "def main() { x := 1;\n x := 2; }": "2:2: 'x' is already defined",
    "def main() { if flip(1/2) { x := 1; }\n return x; }": "2:9: unknown name 'x'",
    "n := 1; def main() {\n n = 2; }": "2:2: 'n' is defined outside this function",
    "def main() {\n return [1] + 1; }": "2:13: '\\+' takes numbers, not an array",
    "def f(a, b) => a; def main() {\n return f(1); }": "2:9: 'f' takes 2 arguments, not 1",
    "def main() {\n return flip(1, 2); }": "2:9: 'flip' takes 1 argument, not 2",
    "def main() {\n return 1 < 2 < 3; }": "2:15: comparisons do not chain",
    "def main() {\n observe(0); }": "2:2: the evidence is impossible",
    "def f() => 1;": "no 'def main\\(\\)'",
    "dat A {} def main() {}": "1:1: 'dat' is not supported",
    'def main() => sampleFrom("(x) => 1");': "'sampleFrom' is not supported",
    "def main(x) => x;": "symbolic parameters are not supported",
    f"def main() => {'(' * 500}1{')' * 500};": "nested more than",
    "def main() => 2^100000;": "too large",
    "def main() => flip([1]);": "must be a number, not an array",
    "def main() { for i in [0..3) { i = 5; } }": "counts a loop",
    "def main() => 1e99999;": "too many digits",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_mistakes_are_errors_and_not_probabilities(text, message):
    with pytest.raises(bnkit.BnkitError, match=message):
        bnkit.compile(text, "psi")


def test_the_variables_of_main_can_be_queried_and_set():
    net = bnkit.compile("def main() { a := flip(0.3); b := flip(if a then 0.9 else 0.2); return b; }", "psi")
    assert net.arcs == (("a", "b"),)
    assert net.query("P(a=1 | b=1)") == pytest.approx(0.27 / 0.41)
    assert net.query("P(a=1 | do(b=1))") == pytest.approx(0.3)


@pytest.fixture
def reader(tmp_path):
    (tmp_path / "model").mkdir()

    def write(name="data.csv"):
        path = tmp_path / "model" / "read.psi"
        path.write_text(f'def main() {{ d := readCSV("{name}"); x := d[flip(1/2)]; return d; }}')
        return path

    return write


@pytest.mark.parametrize(
    "text", ["1,-0.25", "\ufeff1, -0.25,\r\n\r\n", "height\n1\n-0.25\n", "1;-.25", '"1"\t"-25e-2"', "a,b\n1,-0.25"]
)
def test_read_csv(reader, text):
    (path := reader()).with_name("data.csv").write_text(text, newline="")
    assert bnkit.run(path)[0].labels == ("[1, -1/4]",)


def test_read_csv_points_at_a_bad_cell(reader):
    (path := reader()).with_name("data.csv").write_text("1,2\n3,n/a\n")
    with pytest.raises(bnkit.BnkitError, match=r"data\.csv:2:3: expected a number, but found 'n/a'"):
        bnkit.run(path)


def test_read_csv_stays_beside_the_program(reader, tmp_path):
    (outside := tmp_path / "outside.csv").write_text("1,2")
    (tmp_path / "model" / "link.csv").symlink_to(outside)
    for name in "../outside.csv", outside, "link.csv":
        with pytest.raises(bnkit.BnkitError, match="only files in or below the program's folder"):
            bnkit.run(reader(name))


@pytest.mark.filterwarnings("ignore:.*holds a full copy")
def test_a_compiled_file_carries_its_data(reader, tmp_path):
    (data := (path := reader()).with_name("data.csv")).write_text("1,2")
    bnkit.load(path).save(tmp_path / "read.bnk")
    data.write_text("1,4")
    with pytest.warns(bnkit.BnkitWarning, match="data.csv changed"):
        assert bnkit.load(tmp_path / "read.bnk").query("E[x]") == pytest.approx(2.5)
    data.unlink()
    assert bnkit.run(tmp_path / "read.bnk")[0].labels == ("[1, 2]",)


@pytest.mark.parametrize(
    ("name", "mean"),
    [
        ("monty_hall", 2 / 3),
        ("screening", 0.01 * 0.81 / (0.01 * 0.81 + 0.99 * 0.0025)),
        ("split_bill", (3 * 50 + 3 * 25 + 50 / 3) / 7),
        ("coin_bias", 8 / 12),
        # The density is in proportion to (1 - r) log((2 - r) / (1 - r)).
        ("vending_machine", (4 - 4 * math.log(2)) / 3),
    ],
)
def test_examples(name, mean):
    assert bnkit.run(EXAMPLES / f"{name}.psi")[0].mean == pytest.approx(mean, abs=1e-7)


def test_a_continuous_value_modulo_zero_is_itself():
    found = chances("x := uniform(1, 2); return x % flip(1/2) > 3/2;")
    assert found == pytest.approx({"0": 3 / 4, "1": 1 / 4})
