import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import bnkit
from bnkit.cli import execute
from bnkit.model import Model, Node

EXAMPLES = Path(__file__).parents[2] / "examples"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder that holds `student.prob`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "student.prob").write_text((EXAMPLES / "student.prob").read_text())
    return lambda *arguments: Outcome(execute(arguments), *capsys.readouterr())


@pytest.fixture
def student():
    grade = [[[0.3, 0.7], [0.05, 0.95]], [[0.9, 0.1], [0.5, 0.5]]]
    return bnkit.Network.of(
        Model(
            [
                Node("i", (0, 1), (), np.array([0.7, 0.3])),
                Node("d", (0, 1), (), np.array([0.6, 0.4])),
                Node("g", (0, 1), ("i", "d"), np.array(grade)),
                Node("s", (0, 1), ("i",), np.array([[0.95, 0.05], [0.2, 0.8]])),
                Node("l", (0, 1), ("g",), np.array([[0.9, 0.1], [0.4, 0.6]])),
            ]
        )
    )


@pytest.fixture
def independent():
    """Makes a network of uniform, independent nodes from their states by name."""

    def make(states, **fields):
        nodes = [Node(name, tuple(own), (), np.full(len(own), 1 / len(own))) for name, own in states.items()]
        return bnkit.Network.of(Model(nodes, **fields))

    return make
