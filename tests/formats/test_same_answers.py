"""A model gives the same answers from every format. The expected ones come from its whole joint table."""

import numpy as np
import pytest

import bnkit
from bnkit.model import Model, Node, Weight

SUFFIXES = [".bnk", ".bif", ".net", ".xdsl", ".xml", ".uai", ".prob", ".bif.gz"]
SIZE = 6


def random_network(random):
    """Tables and functions of up to three parents, with evidence and a weight, listed in any order."""
    nodes = []
    for number in range(SIZE):
        parents = [nodes[at] for at in random.permutation(number)[: random.integers(4)]]
        shape, size = [len(parent.states) for parent in parents], int(random.integers(2, 5))
        table = random.dirichlet(np.ones(size), shape)
        if number == 3 and parents:
            table = random.permutation(np.arange(np.prod(shape)) % 2).reshape(shape)
            size = 2
        states = tuple(range(size)) if random.random() < 0.5 else tuple(f"s {at}" for at in random.permutation(size))
        nodes.append(Node(f"n[{number}]", states, tuple(parent.name for parent in parents), table))
    weight = Weight((nodes[4].name, nodes[1].name), random.normal(size=(len(nodes[4].states), len(nodes[1].states))))
    return bnkit.Network.of(
        Model(
            [nodes[at] for at in random.permutation(SIZE)],
            evidence={nodes[5].name: 1} if random.random() < 0.7 else {},
            weights=[weight] * (random.random() < 0.5),
        )
    )


def whole_table(net, forced=None):
    """With an axis for each node, and with `forced` set to its first state."""
    factors = [(weight.scope, np.exp(weight.log_table)) for weight in net.weights]
    factors += [((name,), np.eye(len(net.states(name)))[state]) for name, state in net.evidence.items()]
    for name, node in net.node.items():
        first = np.eye(len(node.states))[0]
        factors.append(((name,), first) if name == forced else ((*node.parents, name), node.dense_table()))
    operands = [part for scope, table in factors for part in (table, list(map(net.nodes.index, scope)))]
    return np.einsum(*operands, range(SIZE))


@pytest.mark.filterwarnings("ignore::bnkit.errors.BnkitWarning")
@pytest.mark.parametrize("seed", range(16))
def test_answers_survive_any_chain_of_formats(tmp_path, seed):
    random = np.random.default_rng(seed)
    net = again = random_network(random)
    names = list(net.nodes)
    for step, suffix in enumerate(random.permutation(SUFFIXES)):
        again.save(tmp_path / f"{step}{suffix}")
        if suffix == ".uai":
            names = [str(again.nodes.index(name)) for name in names]
        again = bnkit.load(tmp_path / f"{step}{suffix}")
        expected = whole_table(net)
        assert again.query(names).table == pytest.approx(expected / expected.sum(), abs=1e-12), suffix
        assert again.log_evidence() == pytest.approx(np.log(expected.sum()), abs=1e-12), suffix
        cause, effect = net.nodes.index("n[2]"), net.nodes.index("n[4]")
        expected = np.einsum(whole_table(net, "n[2]"), range(SIZE), [effect])
        answer = again.query(names[effect], do={names[cause]: again.states(names[cause])[0]})
        assert answer.table == pytest.approx(expected / expected.sum(), abs=1e-12), suffix
