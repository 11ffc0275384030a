"""Network files. Each format is a module with `read(path)` and `write(model, path)`, imported on first use."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from types import ModuleType

from ..errors import BnkitError
from ..files import FilePath, protect, suffix_of
from ..model import Model

_READERS = {
    ".bnk": "bnk",
    ".bif": "bif",
    ".net": "hugin",
    ".xdsl": "xdsl",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".uai": "uai",
}
_WRITERS = _READERS | {".prob": "prob_writer"}

SUFFIXES = tuple(_READERS)
"""What `read_network` takes. `write_network` also takes `.prob`, and both take `.gz` after the suffix."""


def read_network(path: FilePath) -> Model:
    model: Model = _module(path, _READERS).read(os.fspath(path))
    return model.made_from(os.fspath(path))


def write_network(model: Model, path: FilePath, *, overwrite: bool = False) -> None:
    """Only with `overwrite` does this replace a file that the model was made from. A `.bnk` file needs no such leave
    to replace itself, since it loses nothing."""
    writer = _module(path, _WRITERS)
    if overwrite:
        model = model.replace(read_from=())
    else:
        protect(path, [name for name in model.files if not suffix_of(name) == suffix_of(path) == ".bnk"])
    writer.write(model, os.fspath(path))


def _module(path: FilePath, modules: Mapping[str, str]) -> ModuleType:
    suffix = suffix_of(path)
    if suffix not in modules:
        raise BnkitError(f"the name '{os.fspath(path)}' does not end in a network format: use {', '.join(modules)}")
    return _imported(modules[suffix])


@cache
def _imported(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
