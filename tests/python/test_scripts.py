"""A file as a model: its set-up, its inputs, and what is refused. Expected values are from arithmetic."""

from textwrap import dedent

import pytest
from python_twin import under_bnkit

import bnkit

FAIR = {"1": 0.5, "2": 0.5}


def answer(text, function=None, **inputs):
    return pytest.approx(under_bnkit(f"import random\n{dedent(text)}", function=function, inputs=tuple(inputs.items())))


def refusal(text, function=None, **inputs):
    with pytest.raises(bnkit.BnkitError) as caught:
        under_bnkit(f"import random\n{dedent(text)}", function=function, inputs=tuple(inputs.items()))
    return caught.value


def test_trials_plots_and_unused_code_are_left_out():
    text = """
        import matplotlib.pyplot as plt, logging, time, nowhere
        log = logging.getLogger(__name__)
        SIDES, results = 2, []
        count = int(input("how many?"))
        def trial():
            random.seed(4)
            log.debug("rolling"); time.sleep(1); plt.plot([1]); print(time.time())
            return random.randint(1, SIDES)
        async def unused():
            await nowhere.x
        while len(results) < count:
            results.append(trial())
        SIDES = 100
        with open("out", "w") as file:
            file.write(str(results))
    """
    assert answer(text, "trial") == FAIR


@pytest.mark.parametrize(
    "set_up",
    [
        "for side in (1, 2): sides.append(side)",
        "other = sides\nother += [1, 2]",
        "rows = [sides]\nfor row in rows: row.extend([1, 2])",
        "def fill():\n    global sides\n    sides = [1, 2]\nfill()",
        "def maker():\n    return lambda: sides.extend([1, 2])\nfill = maker()\nfill()",
        "class Filler:\n    def fill(self): sides[:] = 1, 2\nall = [Filler() for _ in 'a']\nall[0].fill()",
        "def listed(f): sides.append(f())\n@listed\ndef one(): return 1\n@listed\ndef two(): return 2",
        "def main(): return 0\nmain()\nsides += 1, 2",
        "try:\n    sides.pop()\nexcept IndexError:\n    sides = [1, 2]",
    ],
)
def test_the_set_up_keeps_whatever_changes_the_data(set_up):
    assert answer(f"sides = []\n{set_up}\ndef main():\n    return random.choice(sides)\nmain()\nsides.clear()") == FAIR


def test_what_the_trials_set_must_be_given():
    text = """
        n = 5
        def trial():
            return random.randint(1, n)
        for n in (2, 3):
            print(trial())
    """
    assert "'n' is set on line 6" in refusal(text, "trial").message
    assert answer(text, "trial", n=2) == FAIR
    shuffled = "deck = [1, 2]\ndef main(): return deck[0]\nfor _ in range(9):\n    random.shuffle(deck)\n    main()"
    assert "'deck' is set on line 5" in refusal(shuffled).message


def test_inputs():
    text = """
        import math
        LOW = int(input())
        HIGH = math.e
        def main(weights, rng, extra=(0,)):
            weights.append(0)
            return rng.choices([LOW, HIGH, 9], weights)[0] + extra[0]
        if __name__ == "__main__":
            main([1, 1], random.Random())
    """
    assert answer(text, LOW=0, HIGH=1, weights=(3, 3), extra=(1.0,)) == FAIR
    assert "needs a value for 'weights'" in refusal(text, LOW=0).message
    assert "did you mean 'HIGH'" in refusal(text, HIG=0).message
    assert "not a constant" in refusal("n = 1\nif n: n = 2\ndef main(): return n", n=3).message


def test_a_star_import_replaces_an_earlier_name():
    assert answer("from numpy import *\ndef main(): return random.randint(1, 3)") == FAIR


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("return 1 // (random.randint(1, 2) - 1)", "division by zero"),
        ("assert random.random() < 0.99, f'lost {1 + 1}'", "AssertionError: lost 2"),
        ("raise ValueError", "ValueError is raised"),
        ("return [1][random.randrange(2)]", "index 1 is out of range"),
        ("return {'a': 1}[random.choice('ab')]", "no key 'b'"),
        ("return [].pop()", "empty list"),
        ("return {[1]: 2}", "a list can change"),
        ("return x if random.random() < 0.5 else (x := 1)", "'x' is read before"),
        ("return lenght([])", "unknown name 'lenght'"),
        ("return input()", "--set"),
        ("return eval('1')", "eval is not supported"),
        ("import os; os.remove('x')", "os.remove is not supported"),
        ("from helpers import compare; return compare(1)", "reads no other file"),
        ("import numpy as np; return np.zeros((2, 2))", "several dimensions"),
        ("with open('x'): pass", "with is not supported"),
        ("return '{0.__class__}'.format(1)", "use an f-string"),
        ("return ~(1 < 2)", "write not"),
        ("return 1j", "complex"),
        ("return str(iter([]))", "use list()"),
        ("return 'a' * 10**9", "over the limit"),
        ("return f'{1:999999999}'", "over the limit"),
        ("return 7 ** 10**9", "bits"),
        ("return (1", "never closed"),
        ("break", "outside loop"),
    ],
)
def test_an_error_names_its_cause_and_its_line(line, words):
    error = refusal(f"def main():\n    'é'\n    {line}\n")
    assert words in error.message
    assert error.position.line == 4


def test_an_exception_that_nothing_catches_keeps_its_line():
    text = "def f():\n    raise KeyError('k')\ndef main():\n    try: f()\n    except ValueError: pass\n"
    error = refusal(text)
    assert (error.message, error.position.line) == ("KeyError: k", 3)


def test_code_that_no_run_reaches_is_not_refused():
    assert answer("def main(show=False):\n    if show: open('x')\n    return random.randint(1, 2)") == FAIR


def test_a_class_that_changes_how_attributes_work_is_refused():
    text = "class A:\n    def __setattr__(self, name, value): pass\ndef main(): return A()"
    assert "__setattr__" in refusal(text).message


def test_the_function_is_kept_in_a_compiled_file(tmp_path):
    (path := tmp_path / "m.py").write_text("import random\ndef a(): return 0\ndef b(): return random.randint(1, 2)")
    with pytest.raises(bnkit.BnkitError, match="with --function: a, b"):
        bnkit.load(path)
    bnkit.load(path, function="b").save(tmp_path / "m.bnk")
    assert bnkit.run(tmp_path / "m.bnk")[0].mean == pytest.approx(1.5)
    assert bnkit.run(tmp_path / "m.bnk", function="a")[0].mean == 0


COIN = "def coin(sides=2):\n    return random.randint(1, sides)\n"


@pytest.mark.parametrize(
    "driver",
    [
        "def main():\n    wins = 0\n    for _ in range(100_000):\n        if coin() == 1: wins += 1\n    print(wins)",
        "N = 10**5\ndef main():\n    return sum(coin(6) for _ in range(N)) / N",
        "def many(n):\n    return [coin() for _ in range(n)]\ndef main(count=int(1e5)):\n    print(many(n=count))",
    ],
)
def test_a_main_that_repeats_a_trial_is_refused_at_once(driver):
    assert "calls coin() 100,000 times" in str(error := refusal(COIN + driver)) and "--function coin" in str(error)


@pytest.mark.parametrize(
    ("driver", "inputs"),
    [
        ("def main(n=100_000):\n    return [coin() for _ in range(n)][0]", {"n": 2}),
        ("N = 100_000\nN = 1\ndef main():\n    return [coin() for _ in range(N)][0]", {}),
        ("def main():\n    for _ in range(100_000):\n        if (x := coin(3)) < 3: return x", {}),
        ("def main(check=False):\n    if check: print([coin() for _ in range(10**6)])\n    return coin()", {}),
        ("def main():\n    return coin()" + " + 0" * 400, {}),
    ],
)
def test_other_loops_are_followed(driver, inputs):
    found = under_bnkit(f"import random\n{COIN}{driver}", inputs=tuple(inputs.items()))
    assert {value: found[value] for value in FAIR} == pytest.approx(FAIR)
