"""Models must mean what they do in CPython, which is run once for each sequence of choices."""

from pathlib import Path

import pytest
from bnkit.compilers.core.driver.driver import Driver
from python_programs import random_program
from python_twin import TooManyRuns, assert_agrees, under_bnkit, under_cpython

from bnkit import BnkitError

HEADER = """\
import random
import bnkit
def die():
    return random.randint(1, 3)
def flip():
    return random.random() < 0.3
"""
MODELS = dict(
    model.split("\n", 1) for model in f"\n{Path(__file__).with_name('models.txt').read_text()}".split("\n# ")[1:]
)


@pytest.fixture(params=["as chosen", "on rows"])
def back_end(request, monkeypatch):
    """Small programs would never get to rows by themselves."""
    if request.param == "on rows":
        monkeypatch.setattr(Driver, "within", lambda self, patience, work: None)


@pytest.mark.parametrize("name", MODELS)
def test_model(name, back_end):
    assert_agrees(HEADER + MODELS[name])


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_random_programs(first, back_end):
    compared = 0
    for seed in range(first, first + 20):
        try:
            expected = under_cpython(text := random_program(seed), most_runs=60)
        except TooManyRuns:
            continue
        except IndexError:
            expected = {}
        if expected:
            assert under_bnkit(text) == pytest.approx(expected, abs=1e-9), text
            compared += 1
        else:
            with pytest.raises(BnkitError, match=r"out of range|impossible"):
                under_bnkit(text)
    assert compared >= 10


@pytest.mark.parametrize(
    "array",
    [
        *("np.append(np.array([1, 2]), n)", "np.append([0.5], n)", "np.append([n], 0.5)", "np.append([], [n, 2])"),
        *("np.append([0.5], [])", "np.append(np.arange(n), np.arange(2))", "np.append([True], n)"),
        *("np.array([1, n]) - [2, 5]", "np.arange(3) * np.array([n])", "np.array(list(deque([n, 2])))"),
        "np.array([np.searchsorted(np.array([1, 2, 3]), n), np.sum(np.arange(n)), sum(sorted(deque([n, 2])))])",
        *("np.bincount([n, 2, 2, 0])", "np.bincount(np.arange(n), minlength=3)"),
        "np.array([max(1, 2.5, 2), min([n, 2])])",
        *("np.nonzero([n - 1, 0, n - 2])[0]", "np.roll([1, 2, 3, 4], n - 2)", "np.isin([1, 2, 3], [n, 3])"),
        *("np.delete([5, 6, 7], -n)", "np.delete([5, 6, 7], [0, n - 1])", "np.delete([5, 6], [n > 1, False])"),
        *("np.maximum([1, 3], n)", "np.where(np.arange(3) < n, 5, [1, 2, 3])", "np.arange(3) ** n % 2 == 1"),
        *("np.clip([0, n, 9], 1, 2)", "[np.var([1, n]), np.median([1, n, 2, 8]), np.dot([1, n], [n, 3])]"),
    ],
)
def test_arrays(array, back_end):
    imports = "import numpy as np\nfrom collections import deque\n"
    assert_agrees(f"{HEADER}{imports}def main():\n n = die()\n return [float(each) for each in {array}]")
