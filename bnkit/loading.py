"""The ways to come by a network: a file, a name, a program's text, Python data or another library."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import formats, queries
from .errors import BnkitError, UnsupportedError, suggest
from .files import FilePath, decode, read_text, suffix_of
from .languages import LANGUAGE_OF_SUFFIX, checked_program, compilation_of, compiled_model
from .model import Model, Program
from .network import Network

if TYPE_CHECKING:
    import pandas as pd

    from .answers import Answer
    from .queries.arguments import Evidence, Target


def load(source: FilePath, *, seed: int | None = None, query: int | None = None) -> Network:
    """A program, a network file, or a classic network by name, such as `asia`.

    For a script, `seed` fixes its own draws and `query` picks which of its queries is the model, counting from 1.
    A compiled file keeps the seed that it was compiled with.
    """
    opened = _open(source, seed, query)
    return _compiled(opened) if isinstance(opened, Program) else Network.of(opened)


def compile(text: str, language: str = "prob", *, seed: int = 0, query: int | None = None) -> Network:
    """The network of a program that is given as text."""
    text = decode(checked_program(text, "the text").encode(errors="replace"), "<program>")
    return _compiled(Program(text, language.lower(), seed=seed, query=query))


def run(source: FilePath, *, seed: int | None = None, sample: bool = False) -> list[Answer]:
    """What a program itself asks for, in order. Unlike `load`, this takes a script with any number of queries."""
    opened = _open(source, seed, None)
    if isinstance(opened, Model) and not opened.program:
        if opened.decisions or opened.utilities:
            if sample:
                raise UnsupportedError("decisions are found exactly, and cannot be sampled")
            return Network.of(opened).run()
        return [queries.answer(opened, None, queries.Settings("weighting" if sample else "exact", seed=seed))]
    program = opened if isinstance(opened, Program) else opened.program
    assert program
    return compilation_of(program if seed is None else program._replace(seed=seed)).run(sample=sample)


def sensitivity(
    source: FilePath,
    target: Target = None,
    evidence: Evidence = None,
    *,
    seed: int | None = None,
    pick: int | None = None,
    **options: Any,
) -> Any:
    """Like `Network.sensitivity`, from a file. `pick` says which of a script's queries is meant.

    Without a query no network is built, so this also takes programs that have none.
    """
    from .perturbation import analyse

    opened = _open(source, seed, pick)
    if isinstance(opened, Program) and target is None and not evidence and not options.get("entries"):
        return analyse(opened, None, **options)
    network = _compiled(opened) if isinstance(opened, Program) else Network.of(opened)
    return network.sensitivity(target, evidence, **options)


def build(nodes: Mapping[str, Any], *, name: str = "network") -> Network:
    """A network from one CPD for each node: a dict, a DataFrame, a `Table`, `NoisyOr`, `NoisyMax` or `Function`."""
    from . import building

    return Network.of(building.build(nodes, name=name))


def learn(data: pd.DataFrame | FilePath, **options: Any) -> Network:
    """A structure and CPDs from a DataFrame or a CSV file.

    The options are `method`, `score`, `max_parents`, `smoothing` and `weights`.
    """
    from . import learning

    return Network.of(learning.learn(data, **options).model)


def from_pgmpy(model: Any) -> Network:
    """A pgmpy `DiscreteBayesianNetwork` with its CPDs."""
    from . import interop

    return Network.of(interop.from_pgmpy(model))


def has_model_suffix(path: FilePath) -> bool:
    return suffix_of(path) in (*LANGUAGE_OF_SUFFIX, *formats.SUFFIXES)


def outline(source: FilePath, *, seed: int | None = None, query: int | None = None) -> Network:
    """For a program that has no network, only its variables: enough to read a query, which the program then answers."""
    import numpy as np

    from .model import Node

    program = _open(source, seed, query)
    assert isinstance(program, Program)
    marginals: Any = compilation_of(program).answer(None, queries.Settings())
    nodes = [
        part.variables[0]._replace(name=name) if hasattr(part, "variables") else Node(name, (0.0,), (), np.ones(1))
        for name, part in marginals.items()
    ]
    nodes = nodes or [Node("result", (0,), (), np.ones(1))]
    return Network.of(Model(nodes).replace(coarse={node.name: "was sampled" for node in nodes}, program=program))


def _compiled(program: Program) -> Network:
    return Network.of(compiled_model(program))


def _open(source: FilePath, seed: int | None, query: int | None) -> Model | Program:
    """A model that is ready to use, or a program that has yet to be compiled."""
    name = os.fspath(source)
    suffix = suffix_of(name)
    if suffix in LANGUAGE_OF_SUFFIX:
        text = checked_program(read_text(name), f"'{name}'")
        return Program(text, LANGUAGE_OF_SUFFIX[suffix], name, os.path.abspath(name), seed or 0, query)
    model = formats.read_network(name if suffix in formats.SUFFIXES else _classic_path(name))
    if not model.program:
        return model
    from .formats.program_files import refreshed

    program = refreshed(model.program, name)
    program = program._replace(query=query or program.query)
    return model if program == model.program else program


def _classic_path(name: str) -> str:
    classics = import_module("bnkit.networks")
    if name.lower() in classics.NAMES:
        return os.fspath(classics.path_of(name.lower()))
    suffixes = " ".join([*LANGUAGE_OF_SUFFIX, *formats.SUFFIXES])
    if os.path.isdir(name):
        raise BnkitError(f"'{name}' is a folder, not a model")
    if os.path.exists(name):
        raise BnkitError(f"cannot tell what '{name}' holds: its name ends in none of {suffixes}")
    nearby = [name + suffix for suffix in suffixes.split() if os.path.exists(name + suffix)]
    choices = f"; give a file ({suffixes}) or one of {', '.join(classics.NAMES)}"
    hint = suggest(name, [*nearby, *classics.NAMES]) or choices
    raise BnkitError(f"there is no file or network named '{name}'{hint}")
