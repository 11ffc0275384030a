"""A network written as a program compiles to the same network."""

from fractions import Fraction

import numpy as np
import pytest

import bnkit
from bnkit.inference import joint
from bnkit.model import Model, Node, Weight


@pytest.fixture
def recompile(tmp_path):
    def recompile(model):
        bnkit.Network.of(model).save(tmp_path / "network.prob")
        return bnkit.load(tmp_path / "network.prob").subject.model

    return recompile


def assert_same(model, again):
    """Apart from parents that never change a table."""
    assert set(again.node) == set(model.node)
    for name, node in model.node.items():
        other = again.node[name]
        assert other.states == node.states
        assert other.parents == tuple(parent for parent in node.parents if parent in other.parents)
        dropped = [axis for axis, parent in enumerate(node.parents) if parent not in other.parents]
        assert np.allclose(np.expand_dims(other.dense_table(), dropped), node.dense_table(), rtol=1e-12, atol=0)


@pytest.mark.parametrize("seed", range(40))
def test_random_networks_with_zeros_and_repeated_rows(recompile, seed):
    random = np.random.default_rng(seed)
    nodes = []
    for number in range(6):
        parents = [nodes[at] for at in random.permutation(number)[: random.integers(4)]]
        size = random.integers(2, 7)
        states = tuple(f"s{state}" if number % 2 else state - 2 for state in random.permutation(size).tolist())
        rows = random.random((3, size)) * (random.random((3, size)) < 0.6) + np.eye(size)[random.integers(size, size=3)]
        table = (rows / rows.sum(1, keepdims=True))[random.integers(3, size=[len(node.states) for node in parents])]
        nodes.append(Node(f"n{number}", states, tuple(node.name for node in parents), table))
    assert_same(Model(nodes), recompile(Model(nodes)))


def test_a_large_repetitive_table_keeps_its_distribution(recompile):
    roots = [Node(name, tuple(range(60)), (), np.full(60, 1 / 60)) for name in "ab"]
    table = np.eye(60)[np.maximum.outer(np.arange(60), np.arange(60)) // 20]
    model = Model([*roots, Node("c", tuple(range(60)), ("a", "b"), table)])
    assert np.allclose(joint(recompile(model), "abc").table, table / 3600, rtol=1e-12, atol=0)


def test_names_that_are_not_identifiers(recompile):
    names = ["Asy/Patch", "if", "a`b\\", "x[0]", "2", "é\n", "Categorical", "observe", "true", "exp", "then"]
    states, table = ('say "hi"', "\\", "// no"), np.array([[0.2, 0.3, 0.5], [0.1, 0.1, 0.8], [0.5, 0.25, 0.25]])
    nodes = [Node(name, states, (names[0],), table) for name in names[1:]]
    model = Model([Node(names[0], states, (), table[0]), *nodes], evidence={"if": 2}, name="two\nlines")
    again = recompile(model)
    assert_same(model, again)
    assert again.evidence == {"if": 2}


def test_weights_functions_constants_and_the_result(recompile):
    model = Model(
        [
            Node("a", (True, False), (), np.array([0.3, 0.7])),
            Node("b", (Fraction(1, 3), 2, (1, 2)), (), np.array([0.2, 0.3, 0.5])),
            Node("f", (1.5, -2), ("a", "b"), np.array([[0, 1, 1], [1, 0, 0]])),
        ],
        weights=[Weight(("b", "a"), np.array([[0, -np.inf], [2.5, 0], [-1e-7, 0]])), Weight((), np.array(-3.0))],
        constants={"k": 4},
        result=("f", "a"),
    )
    again = recompile(model)
    before, after = joint(model, "abf"), joint(again, "abf")
    assert after.table == pytest.approx(before.table)
    assert after.log_evidence == pytest.approx(before.log_evidence)
    assert (again.constants, again.result) == ({}, model.result)
    assert again.node["b"].labels == model.node["b"].labels
