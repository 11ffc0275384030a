import numpy as np
import pandas as pd
import pytest

from bnkit import networks
from bnkit.building import Function, NoisyMax, NoisyOr, Table, build, with_cpd
from bnkit.errors import BnkitError
from bnkit.formats import read_network
from bnkit.inference import joint

ROOTS = {"a": {"yes": 0.2, "no": 0.8}, "b": [0.1, 0.3, 0.6]}
ROWS = [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6], [0.5, 0.5], [1, 0]]
KEYS = [(a, b) for a in ("yes", "no") for b in range(3)]


@pytest.mark.parametrize(
    "cpd",
    [
        Table(["on", "off"], ["a", "b"], ROWS),
        Table(["on", "off"], ["a", "b"], np.reshape(ROWS, (2, 3, 2))),
        Table(["on", "off"], ["a", "b"], dict(zip(KEYS[::-1], ROWS[::-1], strict=True))),
        Table(["on", "off"], ["a", "b"], {key: {"off": q, "on": p} for key, (p, q) in zip(KEYS, ROWS, strict=True)}),
        pd.DataFrame(ROWS, pd.MultiIndex.from_tuples(KEYS, names=["a", "b"]), ["on", "off"]).sort_index(),
    ],
)
def test_each_way_to_give_a_table(cpd):
    node = build({"c": cpd, **ROOTS}).node["c"]
    assert (node.states, node.parents, node.table.reshape(6, 2).tolist()) == (("on", "off"), ("a", "b"), ROWS)


def test_the_callers_array_stays_the_callers():
    row = np.array([0.5, 0.5])
    model = build({"a": row})
    row[0] = 9
    assert model.node["a"].table.tolist() == [0.5, 0.5]


def test_function_node():
    model = build({**ROOTS, "c": Function(["a", "b"], lambda a, b: -b if a == "yes" else 0)})
    assert model.node["c"].states == (-2, -1, 0)
    assert joint(model, ["c"]).table == pytest.approx([0.12, 0.06, 0.82])


@pytest.mark.parametrize("count", [3, 300])
def test_noisy_or(count):
    strengths = np.linspace(0.1, 0.9, count)
    causes = {f"x{n}": {"yes": 0.01, "no": 0.99} for n in range(count)}
    model = build({**causes, "y": NoisyOr(dict(zip(causes, strengths, strict=True)), leak=0.05)})
    assert max(node.table.size for node in model.node.values()) <= 16
    off = 0.95 * (1 - strengths[0]) * np.prod(1 - 0.01 * strengths[1:])
    assert joint(model, ["y"], {"x0": 0}).table == pytest.approx([off, 1 - off])
    assert set(with_cpd(model, "y", Table([False, True], [], [0.5, 0.5])).node) == {*causes, "y"}


def test_noisy_max():
    gate = NoisyMax(["none", "mild", "bad"], {"a": {"yes": [0.5, 0.3, 0.2]}, "b": {2: {"none": 0.6, "mild": 0.4}}})
    table = build({**ROOTS, "c": gate}).node["c"].table
    assert table[0, 2] == pytest.approx([0.3, 0.5, 0.2])
    assert table[1, 1].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("cpd", "message"),
    [
        ({"x": 0.5, "y": 0.4}, "sums to 0.9"),
        ({"x": "half"}, "cannot be read"),
        ([[0.5, 0.5]], "a Table"),
        (Table("xy", [], [0.5, 0.5]), "list of different values"),
        (Table([0, 1], ["aa"], []), "did you mean 'a'"),
        (Table([0, 1], ["a", "b"], np.transpose(ROWS)), r"shape \(2, 6\)"),
        (Table([0, 1], "a", {"yes": [1, 0]}), r"\(a=no\) of node 'c' is missing"),
        (Table([0, 1], "a", {"maybe": [1, 0]}), "no state 'maybe'"),
        (Function(["b"], lambda b: 1 / b), r"fails on \(0,\)"),
        (Function(["b"], lambda b: b, [0, 1]), "no state '2'"),
        (Function(["b"], lambda b: None), "cannot be a state"),
        (NoisyOr({"a": 1.2}), "1.2 is not a probability"),
        (NoisyOr({"b": 0.5}), "which states of 'b'"),
    ],
)
def test_errors_name_the_node(cpd, message):
    with pytest.raises(BnkitError, match=message) as caught:
        build({**ROOTS, "c": cpd})
    assert "node 'c'" in str(caught.value)


def test_with_cpd_derives_a_network_and_keeps_the_order_of_states():
    model = build({**ROOTS, "c": Function("a", lambda a: a == "yes")})
    for cpd in ([0.9, 0.1], {"no": 0.1, "yes": 0.9}, Table(["no", "yes"], [], [0.1, 0.9])):
        assert joint(with_cpd(model, "A", cpd), ["c"]).table == pytest.approx([0.1, 0.9])
    assert joint(model, ["c"]).table == pytest.approx([0.8, 0.2])
    with pytest.raises(BnkitError, match="must keep its states"):
        with_cpd(model, "a", Table(["hot", "cold"], [], [0.5, 0.5]))
    with pytest.raises(BnkitError, match="cycle"):
        with_cpd(model, "a", Function("c", lambda c: "yes"))


@pytest.mark.parametrize(
    ("name", "target", "evidence", "published"),
    [
        ("asia", "dysp", {}, 0.436),
        ("burglary", "Burglary", {"JohnCalls": 0, "MaryCalls": 0}, 0.284),
        ("cancer", "Cancer", {"Smoker": 0}, 0.032),
        ("sprinkler", "Rain", {"WetGrass": 0}, 0.708),
        ("student", "L", {}, 1 - 0.502),
    ],
)
def test_classic_networks_give_their_textbook_answers(name, target, evidence, published):
    assert name in networks.NAMES
    model = read_network(networks.path_of(name)).model
    assert joint(model, [target], evidence).table[0] == pytest.approx(published, abs=5e-4)
