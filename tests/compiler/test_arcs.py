"""Arcs come from what a program reads, so its exports agree with it under `do`, and d-separation can be trusted."""

import itertools
import os
import random
from collections import defaultdict

import pytest
from bnkit.compilers.core.backends import tables
from random_programs import NAMES, SLOTS, Generator, Interpreter, write

import bnkit
from bnkit.errors import TooLargeError, UnsupportedError

SEEDS = int(os.environ.get("BNKIT_TEST_SEEDS", 25))
FORMATS = ("bif", "xdsl", "net", "xml", "prob")

pytestmark = pytest.mark.filterwarnings("ignore::bnkit.errors.BnkitWarning")


class Causal(Generator):
    """A program that assigns each variable once on every run. `numbers` draws its probabilities, and nothing else."""

    def __init__(self, seed, numbers=None):
        self.random, self.numbers, self.function = random.Random(seed), numbers, []
        self.reads = defaultdict(set)
        order = self.random.sample(SLOTS, 6)
        self.body = [("set", order[0], ("Bernoulli", self.number()))]
        done = 1
        while done < len(order):
            size = self.random.randint(1, 3)
            self.body += self.assignments(order[done : done + size], order[:done], 2, set())
            done += size
        self.order = order
        self.body.append(("return", ("number", 0)))

    def number(self):
        chance = self.random.choice([0.5, 0.5, 0.3, 0.9, 0, 1])
        return ("number", round(self.numbers.uniform(0.1, 0.9), 3) if self.numbers else chance)

    def value(self, known, depth, read):
        pick = self.random.random()
        if depth == 0 or pick < 0.25:
            read.add(name := self.random.choice(known[-3:]))
            return ("var", name)
        if pick < 0.35:
            return ("number", self.random.randint(0, 2))
        if pick < 0.6:
            return ("Bernoulli", ("?", self.value(known, depth - 1, read), self.number(), self.number()))
        if pick < 0.65:
            return ("Bernoulli", self.number())
        sign = self.random.choice(["+", "*", "-", "<", "==", "!="])
        return (sign, self.value(known, depth - 1, read), self.value(known, depth - 1, read))

    def assignments(self, names, known, depth, tested):
        if depth and self.random.random() < 0.5:
            read = set(tested)
            condition = ("==", self.value(known, 0, read), ("number", self.random.randint(0, 1)))
            return [("if", condition, *(self.assignments(names, known, depth - 1, read) for _ in range(2)))]
        first, *rest = names
        statement = ("set", first, self.value(known, 2, read := set(tested)))
        self.reads[first] |= read
        return [statement, *(self.assignments(rest, [*known, first], depth, tested) if rest else ())]

    def text(self):
        return f"int {', '.join(NAMES)}, m[3];\n" + "\n".join(map(write, self.body[:-1]))

    def joint(self, name=None, value=None):
        """The weight of each final state, by brute force, with every assignment to `name` replaced."""

        def replaced(tree):
            if isinstance(tree, list):
                return list(map(replaced, tree))
            if tree[0] == "if":
                return (*tree[:2], *map(replaced, tree[2:]))
            return ("set", name, ("number", value)) if tree[:2] == ("set", name) else tree

        changed = Causal.__new__(Causal)
        changed.body = replaced(self.body)
        return {state: weight for (_, state), weight in Interpreter(changed).outcomes().items()}


def margin(joint, *names):
    found = defaultdict(float)
    for state, weight in joint.items():
        found[tuple(state[SLOTS.index(name)] for name in names)] += weight
    return found


def assert_margin(found, joint, name):
    expected = {value: weight for (value,), weight in margin(joint, name).items()}
    assert {value: p for value, p in dict(found).items() if p > 1e-12} == pytest.approx(expected)


def exported(network, folder, suffix):
    network.save(path := folder / f"export.{suffix}")
    return bnkit.load(path).replace() if suffix == "prob" else bnkit.load(path)


def causes(network, name):
    """The parents, looking through auxiliary nodes."""
    parents = [network.node[parent] for parent in network.node[name].parents]
    return {cause for node in parents for cause in (causes(network, node.name) if node.auxiliary else [node.name])}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_do_means_the_same_on_a_program_and_on_its_export(seed, tmp_path):
    program = Causal(seed)
    network = bnkit.compile(program.text())
    export = exported(network, tmp_path, FORMATS[seed % len(FORMATS)])
    nodes = [name for name in program.order if name in network.node]
    for name in nodes[:-1]:
        for value in network.node[name].states[-2:]:
            joint = program.joint(name, value)
            for model in network, export:
                changed = model.do({name: value})
                for other in nodes:
                    assert_margin(changed.query(other), joint, other)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_is_separated_is_independent_whatever_the_numbers(seed):
    program = Causal(seed)
    network = bnkit.compile(program.text())
    joint = Causal(seed, random.Random(seed)).joint()
    for first, second in itertools.combinations(program.order, 2):
        others = [name for name in program.order if name not in (first, second)]
        for given in (given for size in range(3) for given in itertools.combinations(others, size)):
            if network.d_separated(first, second, given):
                both, one, other, rest = (
                    margin(joint, *own, *given) for own in ([first, second], [first], [second], [])
                )
                for (x, y, *z), weight in both.items():
                    assert weight * rest[*z,] == pytest.approx(one[x, *z] * other[y, *z])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_variable_that_is_read_is_a_parent(seed):
    program = Causal(seed)
    network = bnkit.compile(program.text())
    for name, reads in program.reads.items():
        # An arm behind a test of a constant, or behind two tests that contradict each other, is never run.
        if name in network.node and network.node.keys() >= set(program.order) and not nests_tests(program.body):
            assert causes(network, name) >= reads


def nests_tests(statements, inside=False):
    arms = [arm for statement in statements if statement[0] == "if" for arm in statement[2:]]
    return (inside and bool(arms)) or any(nests_tests(arm, True) for arm in arms)


COINS = "a = Bernoulli(0.3); c = Bernoulli(0.6);"
TAIL = "b = Bernoulli(0.5); n = Poisson(2); t = 0;"


@pytest.mark.parametrize(
    ("text", "name", "parents"),
    [
        (COINS + "y = Bernoulli(a ? 0.5 : 0.5);", "y", "a"),
        (COINS + "y = a ? 1 : 1;", "y", "a"),
        (COINS + "y = c + 0 * a;", "y", "a c"),
        (COINS + "y = a > 5 && c;", "y", "a c"),
        (COINS + "b = a; y = a && !b;", "y", "a b"),
        (COINS + "xs = [a, c]; y = xs[0];", "y", "xs[0]"),
        (COINS + "ps = [0.5, 0.5]; y = Bernoulli(ps[a]);", "y", "a"),
        (COINS + "if (c) y = a; else y = a;", "y", "a c"),
        (COINS + "int f(int x) { if (x) return 1; return 1; } y = f(a);", "y", "a"),
        (COINS + "if (c) { x = Bernoulli(0.3); y = Bernoulli(x ? 0.9 : 0.1); }", "y", "c x"),
        (COINS + "if (c) { x = 1; y = x + a; }", "y", "a c x"),
        (COINS + "int i; if (c) for (i = 0; i < 3; i++) y = Bernoulli(0.5);", "y", "c"),
        (TAIL + "t = n > 600;", "t", "n"),
        (TAIL + "if (n > 600) t = b;", "t", "b n"),
        (TAIL + "if (n < 600) t = Bernoulli(0.5); else t = b;", "t", "b n"),
        (TAIL + "int f() { if (n > 600) return b; return 0; } t = f();", "t", "b n"),
        (TAIL + "for (int i = 0; i < n; i++) if (i > 600) t = b;", "t", "b n"),
        (TAIL + "while (n > 600 && !t) t = b;", "t", "b n"),
        (COINS + "y = 0; while (!y) y = Bernoulli(a ? 0.5 : 0.2);", "y", "a y@1"),
    ],
)
def test_the_parents_are_what_is_read(text, name, parents):
    assert causes(bnkit.compile(text), name) == set(parents.split())


@pytest.mark.parametrize("evidence", ["if (n > 600) observe(b);", "observe(n < 600 || b);", "observe(n + b < 600);"])
def test_evidence_that_only_cut_runs_fail_still_links(evidence):
    assert not bnkit.compile(TAIL + evidence).d_separated("n", "b")


COPIES = {
    "prob": "a = Bernoulli(0.3); b = a; c = a && !b;",
    "psi": "def main() { a := flip(0.3); b := a; c := a && !b; return c; }",
    "church": "(enumeration-query (define a (flip 0.3)) (define b a) (define c (and a (not b))) c #t)",
    "webppl": "Infer(function() { var a = flip(0.3); var b = a; var c = a && !b; return c; })",
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("language", COPIES)
def test_later_code_reads_a_copy(language, suffix, tmp_path):
    export = exported(bnkit.compile(COPIES[language], language), tmp_path, suffix)
    never = export.node["b"].states[0]
    assert export.do({"b": never}).query("c")[export.node["c"].states[1]] == pytest.approx(0.3)


def test_a_copied_array_is_still_the_same_object():
    network = bnkit.compile("Infer(function() { var xs = [flip()]; var ys = xs; return xs === ys; })", "webppl")
    assert network.query("result")[True] == 1


def test_a_copy_is_not_numbered_as_a_step():
    network = bnkit.compile("a = Bernoulli(0.5); x = a; x = x + Bernoulli(0.5); x = x + Bernoulli(0.5);")
    assert network.query("x@1")[2] == pytest.approx(0.25)


def test_a_network_that_cannot_keep_its_arcs_answers_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("bnkit.compilers.core.limits.CELLS", 10_000)
    network = bnkit.compile("x = UniformInt(0, 3); for (int i = 0; i < 40; i++) { y = x; x = x + x - y; }")
    assert network.query("x")[2] == pytest.approx(0.25)
    for model in network, exported(network, tmp_path, "bnk"), exported(network, tmp_path, "bif"):
        with pytest.raises(UnsupportedError, match="could not be kept"):
            model.d_separated("x", "y")


def test_arcs_that_make_a_network_too_dense_are_dropped(monkeypatch):
    check = tables.log_evidence_of

    def refusing_copies(model, *rest, **options):
        if "b" in model.node["c"].parents:
            raise TooLargeError("too dense")
        return check(model, *rest, **options)

    monkeypatch.setattr(tables, "log_evidence_of", refusing_copies)
    network = bnkit.compile("n = Poisson(2); a = Bernoulli(0.3); b = a; c = Bernoulli(b ? 0.9 : 0.2);")
    assert network.query("P(c = 1)") == pytest.approx(0.41)
    with pytest.raises(UnsupportedError, match="could not be kept"):
        network.markov_blanket("b")


def test_arms_that_read_each_other_leave_do_to_the_program(tmp_path):
    network = bnkit.compile(
        """c = Bernoulli(0.5);
        if (c) { a = Bernoulli(0.3); b = Bernoulli(a ? 0.9 : 0.2); }
        else { b = Bernoulli(0.3); a = Bernoulli(b ? 0.9 : 0.2); }"""
    )
    export = exported(network, tmp_path, "bif")
    assert network.query("P(b = 1 | do(a = 1))") == pytest.approx(0.6)
    assert export.query("P(a = 1 | do(b = 1))") == pytest.approx(0.6)
    with pytest.raises(UnsupportedError, match="not all causal"):
        export.query("P(b = 1 | do(a = 1))")


PAIR = "def f() { t := flip(0.5); return (t, flip(if t { 0.9 } else { 0.2 })); }"


@pytest.mark.parametrize(
    ("language", "text", "refused"),
    [
        ("prob", COINS + "x = 0; y = 0; if (c) x = Bernoulli(0.5); else y = x + a;", "x"),
        ("prob", COINS + "x = 0; y = 0; if (c) x = Bernoulli(0.5); else if (a) y = x + 1;", "x"),
        ("prob", COINS + "xs = [0, 0]; y = 0; if (c) xs[0] = Bernoulli(0.5); else y = xs[0] + a;", "xs[0]"),
        ("prob", "int f() { int t = Bernoulli(0.5); return [t, Bernoulli(t ? 0.9 : 0.2)]; } xs = f();", "xs[0]"),
        ("psi", PAIR + "def main() { xs := f(); return xs; }", "xs[0]"),
        ("psi", PAIR + "def main() { (x, y) := f(); return y; }", "x"),
        ("prob", COINS + "n = a + c; y = 0; if (a) y = 6 / n;", "n"),
        ("prob", COINS + "int f() { observe(a || c); return Bernoulli(0.5); } x = f();", "x"),
        ("prob", COINS + "int n = 0; int f() { n = n + a; return Bernoulli(0.5); } x = f();", "x"),
        ("prob", COINS + "int f(int p) { int t = 0; t = t + p; return t + Bernoulli(0.5); } x = f(a); y = f(x);", ""),
        ("prob", COINS + "xs = [a, Bernoulli(a ? 0.9 : 0.2)]; xs[1] = xs[0] + c; observe(a || c);", ""),
        ("prob", COINS + "x = a; if (c) x = x + 1; else x = x - 1; y = x;", ""),
        ("prob", COINS + "int f() { int t = a; while (Bernoulli(0.5)) t = !t; return t; } x = f(); y = x && c;", ""),
        ("prob", COINS + "xs = [a, 0]; if (c) xs[1] = Bernoulli(0.5); else xs[1] = xs[0];", ""),
        ("psi", "def main() { a := flip(0.5); (x, y) := (a, flip(if a { 0.9 } else { 0.2 })); return y; }", ""),
    ],
)
def test_an_export_refuses_do_just_where_the_program_would_do_otherwise(language, text, refused, tmp_path):
    export = exported(bnkit.compile(text, language), tmp_path, "bif")
    for name, node in export.node.items():
        if name == refused:
            with pytest.raises(UnsupportedError, match="needs the program"):
                export.do({name: node.states[0]})
        elif not node.auxiliary:
            export.do({name: node.states[0]})
    assert not refused or refused in export.node


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        (r"0.3::a. b :- a. c :- a, \+ b.", 0.3),
        (r"0.3::a; 0.4::b. c :- \+ a, \+ b.", 0.7),
        (r"0.3::a. 1.0::b. c :- a, \+ b.", 0.3),
    ],
)
def test_rules_read_the_atoms_that_they_name(text, chance, tmp_path):
    network = bnkit.compile(text, "problog")
    for model in network, exported(network, tmp_path, "bif"):
        assert model.query("P(c = true | do(b = false))") == pytest.approx(chance)


def test_an_export_refuses_do_inside_a_cycle(tmp_path):
    network = bnkit.compile("0.3::a. 0.2::e. b :- a. b :- c. c :- b. c :- e.", "problog")
    with pytest.raises(UnsupportedError, match="not all causal"):
        exported(network, tmp_path, "bif").query("P(c | do(b = false))")


DAYS = {
    "prob": """v = Bernoulli(0.5); ill = v ? 0 : Bernoulli(0.3);
        for (day = 0; day < 4; day++) ill = Bernoulli(ill ? 0.9 : 0.2);""",
    "psi": """def main() { v := flip(0.5); ill := if v { 0 } else { flip(0.3) };
        for day in [0..4) { ill = flip(if ill { 0.9 } else { 0.2 }); } return ill; }""",
}


@pytest.mark.parametrize("language", DAYS)
def test_do_keeps_the_numbers_of_earlier_values(language):
    network = bnkit.compile(DAYS[language], language)
    for step, chance in enumerate([0, 0.2, 0.34, 0.438], 1):
        assert network.query(f"P(ill@{step} = 1 | do(v = 1))") == pytest.approx(chance)


def test_do_on_a_continuous_variable_keeps_them_too():
    network = bnkit.compile("v = Gaussian(0, 1); x = v > 0; for (int i = 0; i < 3; i++) x = Bernoulli(x ? 0.9 : 0.2);")
    assert network.query("P(x@2 = 1 | do(v = 1))") == pytest.approx(0.9)


def test_a_step_that_do_would_shift_is_refused():
    network = bnkit.compile("v = Bernoulli(0.5); x = Bernoulli(0.1); x = x * (v > 1); x = Bernoulli(0.7); x = !x;")
    with pytest.raises(bnkit.BnkitError, match="x@2"):
        network.query("P(x@2 = 1 | do(v = 2))")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_do_on_a_root_equals_observing_it(seed):
    pick = random.Random(seed).choice
    steps = ["x = v ? 0 : Bernoulli(0.3);", "x = x * v;", "x = Bernoulli(x ? 0.9 : 0.2);", "if (v) x = Bernoulli(0.4);"]
    steps += ["y = x;", "x = v;", "if (!v) { x = x + 1; y = x; }", "y = y + x;"]
    network = bnkit.compile("v = Bernoulli(0.5); x = 0; y = 0;" + "".join(pick(steps) for _ in range(6)))
    for value, (name, node) in itertools.product((0, 1), network.node.items()):
        if not node.auxiliary and name != "v":
            seen, done = (network.query(f"E[{name} | {given}]") for given in (f"v = {value}", f"do(v = {value})"))
            assert done == pytest.approx(seen)
