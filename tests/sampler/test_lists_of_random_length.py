"""A Poisson number of continuous draws. Expected values are from arithmetic."""

import math

import pytest
from bnkit.compilers.core.driver.driver import Driver

import bnkit

MODEL = """
viz(Infer({method: 'MCMC', samples: 2000}, function() {
  var xs = repeat(1 + poisson(1.5), function() { gaussian(0, 1) })
  observe(Gaussian({mu: sum(xs), sigma: 1}), 3)
  return xs
}))
"""


def test_the_length_and_the_shared_elements_are_answered_without_a_huge_graph(tmp_path, monkeypatch):
    depths, trace = [], Driver.trace
    monkeypatch.setattr(Driver, "trace", lambda driver, *depth: depths.extend(depth) or trace(driver, *depth))
    (path := tmp_path / "sum.wppl").write_text(MODEL)
    [found] = bnkit.run(path, seed=0)
    weights = {n: 1.5**n / math.factorial(n - 1) * math.exp(-4.5 / (n + 1)) / math.sqrt(n + 1) for n in range(1, 30)}
    total = sum(weights.values())
    assert list(found) == ["length", "[0]"] and max(depths) < 1000
    assert [found["length"][n] for n in (1, 2, 3)] == pytest.approx([weights[n] / total for n in (1, 2, 3)], abs=0.015)
    assert found["[0]"].mean == pytest.approx(sum(w * 3 / (n + 1) for n, w in weights.items()) / total, abs=0.03)


QUEUE = """import heapq, random
def main():
    clock, free, busy = 0, [0, 0], []
    while (clock := clock + random.expovariate(1)) < 10:
        service = random.uniform(0, 2)
        heapq.heappush(free, max(heapq.heappop(free), clock) + service)
        busy.append(service)
    return sum(busy)
"""


def test_a_queue_is_sampled_on_rows(tmp_path):
    (path := tmp_path / "queue.py").write_text(QUEUE)
    [found] = bnkit.run(path, seed=0)
    assert found.accuracy.effective_size > 100_000
    assert (found.mean, found.variance) == pytest.approx((10, 10 * 4 / 3), rel=0.02)


def test_a_rare_loss_counts_in_a_queue(tmp_path, monkeypatch):
    monkeypatch.setattr("bnkit.compilers.core.backends.registry._LONG_GRAPH", 0)
    text = QUEUE.replace("heapq.heappush(free, max(heapq.heappop(free), clock) + service)", "pass")
    (path := tmp_path / "queue.py").write_text(text.replace("sum(busy)", "sum(busy) + 1e9 * (random.random() < 1e-8)"))
    [found] = bnkit.run(path, seed=0)
    assert found.mean == pytest.approx(20, abs=4 * found.standard_error) and found.standard_error < 2


def test_a_rare_fault_is_met_in_a_queue(tmp_path):
    (path := tmp_path / "queue.py").write_text(
        QUEUE.replace("    return", "    assert random.random() > 1e-8\n    return")
    )
    with pytest.raises(bnkit.BnkitError, match="AssertionError is raised"):
        bnkit.run(path, seed=0)
