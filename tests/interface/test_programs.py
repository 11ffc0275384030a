"""A compiled program answers the same however far it has been compiled, and wherever it has been kept."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from bnkit.compilers.core.backends.quadrature import sketch

import bnkit
from bnkit import BnkitError, ImpossibleEvidenceError, loading

CONTINUOUS = "p = Beta(2, 3); x = Bernoulli(p); y = Bernoulli(p); observe(x); return p;"
UNBOUNDED = "n = 0; while (Bernoulli(0.5)) { n = n + 1; } return n;"
LONG = "n = 0; while (n < 100 && Bernoulli(0.9)) { n = n + 1; } return n;"
LATE = "n = 0; while (n < 80 || Bernoulli(0.5)) { n = n + 1; } m = n - 80; k = m + 1; return n;"


@pytest.fixture
def path_of(tmp_path):
    def path_of(text):
        (path := tmp_path / "model.prob").write_text(text)
        return path

    return path_of


@pytest.mark.parametrize(
    ("text", "query", "expected"),
    [
        (CONTINUOUS, "E[p]", 0.5),
        (CONTINUOUS, "P(y = 1 | do(p = 0.25))", 0.25),
        (UNBOUNDED, "P(n = 2 | n > 0)", 0.25),
        (UNBOUNDED, "P(n = 70)", 0.5**71),
        (LONG, "P(n = 100)", 0.9**100),
        (LONG, "P(n = 101)", 0),
        (LATE, "E[k | do(m = 5)]", 6),
    ],
)
def test_the_same_answer_before_and_after_compiling_and_pickling(path_of, text, query, expected):
    path = path_of(text)
    loaded = bnkit.load(path)
    loaded.query(query)
    for network in bnkit.Network(loading.open_model(path)), loaded, pickle.loads(pickle.dumps(loaded)):
        assert isinstance(network, bnkit.Network)
        assert network.query(query) == pytest.approx(expected, rel=1e-7, abs=0)


def test_a_query_builds_no_network_for_display(path_of, monkeypatch):
    monkeypatch.setattr(sketch, "sketch_network", lambda trace: pytest.fail("the network was built"))
    assert bnkit.Network(loading.open_model(path_of(CONTINUOUS))).query("E[p]") == pytest.approx(0.5)


def test_threads_share_one_compilation():
    network = bnkit.compile(UNBOUNDED)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(network.query, [f"P(n = {n})" for n in range(12)]))
    assert found == pytest.approx([0.5 ** (n + 1) for n in range(12)])


def test_faults_and_impossible_evidence_are_raised_on_loading():
    with pytest.raises(ImpossibleEvidenceError):
        bnkit.compile("x = Bernoulli(0.5); observe(x == 2);")
    with pytest.raises(BnkitError, match="zero"):
        bnkit.compile("x = Bernoulli(0.5); y = 1 / x;")


def test_a_word_of_queries_is_a_predicate_wherever_a_clause_defines_it():
    network = bnkit.compile("0.3::a. /* . */ max(1) :- a. 0.5::b. query(a).", "problog")
    assert network.query("P(max(1))")[True] == pytest.approx(0.3)
    network = bnkit.compile("% no. max(1) is not defined\n0.3::a. 0.5::b. query(a).", "problog")
    assert network.query("E[max(a, b)]") == pytest.approx(0.65)
