import json
import pickle
import subprocess
import sys
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

from bnkit.answers import (
    Accuracy,
    Assignment,
    Continuous,
    Curve,
    Decisions,
    Distribution,
    Marginals,
    Method,
    Number,
    Probabilities,
    Ranking,
    Sampling,
    Value,
)
from bnkit.rendering.layouts import MAX_ROWS, layout, probabilities

MARKUP = "<script>$x^$&"
RAMP = Continuous(2 / 3, 1 / 18, density=lambda x: 2 * x, cdf=np.square, span=(0, 1), quantiles={0.25: 0.5})
KINDS = [
    (Distribution([MARKUP, 2], [0.25, 0.75]), {"distribution": {MARKUP: 0.25, "2": 0.75}}),
    (Distribution([Fraction(1, 2), 1], [0.5, 0.5]), {"mean": 0.75, "variance": 0.0625}),
    (
        Distribution([True], [0.5], labels=["#t"], error_probability=0.5),
        {"distribution": {"#t": 0.5}, "error_probability": 0.5},
    ),
    (RAMP, {"mean": 2 / 3, "variance": 1 / 18, "quantiles": {"0.25": 0.5}}),
    (Continuous(1, 0, point_masses={1.0: 1}), {"point_masses": {"1": 1}}),
    (Number(0.5, standard_error=0.1), {"value": 0.5, "standard_error": 0.1}),
    (Value({"a": (1, Fraction(1, 4), np.inf, MARKUP)}), {"value": {"a": [1, 0.25, "Infinity", MARKUP]}}),
    (Marginals({MARKUP: Distribution([3], [1]), "r": RAMP}), {}),
    (Assignment({MARKUP: True}, 0.4), {"assignment": {MARKUP: "true"}, "probability": 0.4}),
    (Curve(np.arange(3), [1, 4, 9], x_label=MARKUP), {"x": [0, 1, 2], "y": [1, 4, 9]}),
    (Curve([1], [1], scatter=True), {"x": [1]}),
    (Curve([MARKUP, "b"], [1, 2]), {"x": [MARKUP, "b"]}),
    (Probabilities({MARKUP: 0.1}), {"queries": {MARKUP: 0.1}}),
    (Ranking({"a": 0.1, MARKUP: 0.2}, "gain"), {"gain": {MARKUP: 0.2, "a": 0.1}}),
    (Decisions({MARKUP: 1, "b": {"rain": "go"}}, 4.5, runners_up=[({MARKUP: 0}, 3)]), {"utility": 4.5}),
]


@pytest.mark.parametrize(("answer", "expected"), KINDS, ids=lambda value: type(value).__name__)
def test_each_kind_converts_and_shows(answer, expected):
    answer = answer.with_details(label=MARKUP, accuracy=Accuracy(Method.TRUNCATED, 1e-9), warnings=["not converged"])
    data = json.loads(json.dumps(answer.to_json(), allow_nan=False))
    assert data == data | expected | {"method": "truncated", "label": MARKUP, "warnings": ["not converged"]}
    for text in repr(answer), "".join(ElementTree.fromstring(answer._repr_html_()).itertext()):
        assert all(part in text for part in (MARKUP, "truncated", "not converged", "at most 1e-09"))
    assert len(answer.to_pandas())


@pytest.mark.parametrize("answer", [KINDS[index][0] for index in (0, 3, 4, 7, 9, 11, 12)], ids=type)
def test_plots_take_any_text(answer, tmp_path):
    answer.with_details(label=MARKUP).plot(tmp_path / "plot.svg")
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")


def test_a_distribution_is_a_mapping(student):
    joint = student.query("P(I, D)")
    assert joint[1, 0] == joint["(1, 0)"] == joint.to_pandas()[1, 0] == pytest.approx(0.18)
    assert joint.mode == (0, 0)
    assert (1, 2) not in joint
    assert student.query("i").get(5, 0) == 0
    assert student.marginals().to_pandas()["d", 1] == pytest.approx(0.4)


def test_a_density_takes_points_or_arrays():
    assert (RAMP.density(0.25), RAMP.cdf([0.5, 1]).tolist()) == (0.5, [0.25, 1])


def test_rounding_never_shows_a_possibility_as_certain():
    assert probabilities([0.5, 0.25, 1e-30, 1 - 1e-9, 0]) == [
        "0.50",
        "0.25",
        "1.00e-30",
        "0.999999999",
        "0.00",
    ]


@pytest.mark.parametrize("states", [range(1000), [k / 7 for k in range(1000)], [f"s{k}" for k in range(1000)]])
def test_long_distributions_account_for_all_their_mass(states):
    shown = layout(Distribution(list(states), np.full(1000, 0.001)))
    assert len(shown.rows) <= MAX_ROWS
    total = sum(float(row.cells[-1]) for row in shown.rows)
    assert total == pytest.approx(1) or f"hold {1 - total:.3g}" in shown.remarks[0]


def test_an_answer_is_no_more_accurate_than_its_sources():
    exact, cut, integrated = Accuracy(), Accuracy(Method.TRUNCATED, 1e-9), Accuracy(Method.QUADRATURE, estimate=1e-12)
    few = Accuracy(Method.SMC, sampling=Sampling(1000, effective_size=50))
    many = Accuracy(Method.IMPORTANCE, sampling=Sampling(200))
    assert cut.combined([exact]) == cut
    assert exact.combined([exact, cut]) == Accuracy(Method.TRUNCATED, estimate=1e-9)
    assert integrated.combined([cut]) == Accuracy(Method.QUADRATURE, estimate=1e-9)
    assert exact.combined([cut, many, few]) == few
    assert many.combined([cut]) == many


def test_the_method_and_the_figures_read_as_plain_values():
    answer = Value(1, accuracy=Accuracy(Method.WEIGHTING, sampling=Sampling(10, accepted=0)))
    assert (repr(answer.method), answer.method.samples, Method.TRUNCATED.samples) == ("'weighting'", True, False)
    assert answer.to_json() == {"method": "weighting", "value": 1, "samples": 10, "accepted": 0}


def test_an_unpickled_answer_shows_itself_in_a_new_process():
    answer = Distribution("ab", [0.25, 0.75])
    script = "import pickle, sys; a = pickle.load(sys.stdin.buffer); print(ascii((repr(a), a._repr_html_())))"
    shown = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(answer), capture_output=True, check=True)
    assert shown.stdout.decode().strip() == ascii((repr(answer), answer._repr_html_()))
