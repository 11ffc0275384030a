"""Random questions on random networks, against a sum over every world."""

from collections import Counter
from itertools import product
from math import log, log2, prod
from random import Random

import networkx as nx
import numpy as np
import pytest

import bnkit
from bnkit.model import Model, Node
from bnkit.queries import parse_query
from bnkit.queries.structure import bearing_on

NAMES = "abcdef"


def random_network(random):
    numbers, nodes = np.random.default_rng(random.getrandbits(32)), {}
    for name in NAMES:
        parents = random.sample(list(nodes), min(len(nodes), random.randint(0, 2)))
        states = tuple(random.sample(range(-2, 5), random.randint(2, 4)))
        table = numbers.random([*(len(nodes[parent].states) for parent in parents), len(states)])
        table[..., 1:] *= table[..., 1:] > 0.15
        nodes[name] = Node(name, states, tuple(parents), table / table.sum(-1, keepdims=True))
    return bnkit.Network.of(Model(nodes.values()))


def worlds(net, do=None):
    for values in product(*(net.states(name) for name in NAMES)):
        world = dict(zip(NAMES, values, strict=True))
        index = {name: net.states(name).index(world[name]) for name in NAMES}
        factors = [
            world[name] == do[1] if do and name == do[0] else node.table[*map(index.get, node.parents), index[name]]
            for name, node in net.node.items()
        ]
        yield world, prod(factors)


# Both make text that is a query and, with the same meaning, Python.
def random_number(random, depth):
    if depth == 0:
        return random.choice([*NAMES, *NAMES, "2", "-1"])
    a, b, c = (random_number(random, random.randrange(depth)) for _ in range(3))
    return random.choice([f"{a} + {b} * {c}", f"{a} - {b} - {c}", f"({a} - {b}) % 3", f"max({a}, {b})", f"abs({a})"])


def random_event(random, net, depth):
    if depth == 0:
        name = random.choice(NAMES)
        state, other = random.sample(net.states(name), 2)
        comparison = random.choice(["<", "<=", ">", ">=", "==", "!="])
        arithmetic = f"{random_number(random, 2)} {comparison} {random_number(random, 1)}"
        return random.choice([f"{name} {comparison} {state}", f"{name} in [{state}, {other}]", arithmetic])
    a, b, c = (random_event(random, net, random.randrange(depth)) for _ in range(3))
    return random.choice([f"{a} or {b} and {c}", f"({a} or {b}) and {c}", f"not {a} or {b}", f"not ({a} and {b})"])


def distribution(weighted, expression):
    code, shares = compile(expression, "<test>", "eval"), Counter()
    for world, weight in weighted:
        shares[eval(code, {}, world)] += weight
    return {value: share / shares.total() for value, share in shares.items() if share}


@pytest.mark.parametrize("seed", range(60))
def test_queries(seed):
    random = Random(seed)
    net = random_network(random)
    given, event, number = random_event(random, net, seed % 3), random_event(random, net, 2), random_number(random, 3)
    do = ("c", net.states("c")[0]) if seed % 4 == 0 else None
    code = compile(given, "<test>", "eval")
    kept = [(world, weight) for world, weight in worlds(net, do) if weight and eval(code, {}, world)]
    given += f", do({do[0]} = {do[1]})" if do else ""
    if not kept:
        with pytest.raises(bnkit.ImpossibleEvidenceError):
            net.query(f"P({event} | {given})")
        return

    probability = net.query(f"P({event} | {given})")
    assert probability == pytest.approx(distribution(kept, event).get(True, 0), abs=1e-9)
    assert probability.log_evidence == pytest.approx(log(sum(weight for _, weight in kept)), abs=1e-9)
    mean = sum(value * share for value, share in distribution(kept, number).items())
    assert net.query(f"E[{number} | {given}]") == pytest.approx(mean, abs=1e-9)
    joint = distribution(kept, f"(e, {number}, b)")
    for method in ["exact", "pgmpy"][: 1 + (seed < 12)]:
        found = net.query(f"P(e, {number}, b | {given})", method=method)
        assert {state: share for state, share in found.items() if share} == pytest.approx(joint, abs=1e-9)
    best = net.query(f"MAP(e, {number}, b | {given})")
    assert best.probability == pytest.approx(max(joint.values()))
    assert joint[tuple(best.values())] == pytest.approx(best.probability)
    for name, marginal in net.marginals(given).items():
        assert {s: p for s, p in marginal.items() if p} == pytest.approx(distribution(kept, name), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_mutual_information(seed):
    net = random_network(Random(seed))
    state = net.states("f")[0]
    kept = [(world, weight) for world, weight in worlds(net) if world["f"] == state]
    ranking = net.rank_observations("c", {"f": state})
    assert sorted(ranking) == list("abde")
    assert list(ranking.values()) == sorted(ranking.values(), reverse=True)
    for name, score in ranking.items():
        both, own, target = (distribution(kept, text) for text in (f"{name}, c", name, "c"))
        assert score == pytest.approx(sum(p * log2(p / own[x] / target[y]) for (x, y), p in both.items()), abs=1e-9)


@pytest.mark.parametrize("seed", range(30))
def test_structure_agrees_with_networkx(seed):
    random = Random(seed)
    net = random_network(random)
    graph = net.to_networkx()
    for _ in range(20):
        first, second, *given = random.sample(NAMES, random.randint(2, 5))
        assert net.d_separated(first, second, given) == nx.is_d_separator(graph, {first}, {second}, set(given))
        assert set(net.markov_blanket(first)) == set(nx.moral_graph(graph)[first])


@pytest.mark.parametrize("seed", range(30))
def test_tables_outside_the_drawn_part_do_not_matter(seed):
    random = Random(seed)
    net = random_network(random)
    target, *observed = random.sample(NAMES, 3)
    text = f"P({target} | {', '.join(f'{name} = {net.states(name)[0]}' for name in observed)})"
    part = bearing_on(net.subject.model, parse_query(text, net.subject.names))
    flat = [
        node if node.name in part else node._replace(table=np.full(node.table.shape, 1 / len(node.states)))
        for node in net.node.values()
    ]
    assert net.replace(nodes=flat).query(text).probabilities == pytest.approx(net.query(text).probabilities)
