from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest

import bnkit
from bnkit.drawing import picture as pictures
from bnkit.model import Model, Node


def texts(picture):
    root = ElementTree.fromstring(picture._repr_svg_().encode())
    return [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]


def arcs(picture):
    return {tuple(arc) for arc in pygraphviz.AGraph(string=picture.dot).edges() if " " not in arc[0]}


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("SVG", b"<?xml"), ("dot", b"digraph")]
)
def test_formats(student, tmp_path, monkeypatch, suffix, start):
    monkeypatch.setenv("PATH", "")
    student.draw(tmp_path / f"student.{suffix}")
    assert (tmp_path / f"student.{suffix}").read_bytes().startswith(start)


def test_tables_bars_and_evidence(student):
    assert arcs(student.draw()) == {("i", "g"), ("d", "g"), ("i", "s"), ("g", "l")}
    assert {"g = 1", "40.0%", "60.0%", "0.95"} <= set(texts(student.draw(cpds=True, posteriors=True, evidence="G=1")))
    assert arcs(student.draw(evidence="do(g=1)")) == {("i", "s"), ("g", "l")}
    assert "<svg" in student._repr_svg_()


def test_an_intervention_on_a_program_keeps_its_outgoing_arcs():
    net = bnkit.compile(
        "bool a = Bernoulli(0.5); bool b = Bernoulli(a ? 0.1 : 0.2); bool c = Bernoulli(b ? 0.3 : 0.4);"
    )
    assert arcs(net.draw(evidence="do(b=1)")) == arcs(net.draw(query="P(c | do(b=1))")) == {("b", "c")}


def test_parts(student):
    assert arcs(student.draw(query="P(L | G=1)")) == {("g", "l")}
    assert arcs(student.draw(query="P(D | G=1)")) == {("i", "g"), ("d", "g")}
    assert arcs(student.draw(around="s", depth=1)) == {("i", "s")}


def test_any_text_stays_text(independent):
    names = ['<b>&"x"', "a:b", "\\N\\", "]]>", "node", "a -> b;"]
    net = independent({name: (name + "!", "") for name in names})
    assert set(names) <= set(texts(net.draw()))
    assert {name + "!" for name in names} <= set(texts(net.draw(cpds=True, posteriors=True)))


def test_too_large_a_network_gets_a_way_out(student, tmp_path, monkeypatch):
    step = np.full((2, 2), 0.5)
    chain = bnkit.Network.of(
        Model([Node("x0", (0, 1), (), step[0])] + [Node(f"x{k + 1}", (0, 1), (f"x{k}",), step) for k in range(2000)])
    )
    with pytest.raises(bnkit.LimitError, match="--around"):
        chain.draw(tmp_path / "chain.png")
    assert chain._repr_svg_() is None
    assert len(arcs(chain.draw(query="P(x1000)", depth=3))) == 3
    monkeypatch.setattr(pictures, "MAX_SECONDS", 0.001)
    with pytest.raises(bnkit.LimitError, match="--around"):
        student.draw(tmp_path / "student.png")
    assert not list(tmp_path.iterdir())
