"""PSI, the language of Gehr, Misailovic and Vechev, "PSI: Exact Symbolic Inference for Probabilistic Programs"."""

from __future__ import annotations

from bnkit.model import Program

from ..core.driver.compilation import ModelCompilation
from .builtins import DIALECT
from .data import DataFiles
from .parser import lower


class _Compilation(ModelCompilation):
    exact_literals = True

    def __init__(self, program: Program) -> None:
        files = DataFiles(program)
        super().__init__(DIALECT, lambda source: lower(source, files.numbers), program)
        self.program = program._replace(data=tuple(files.read.items()))


COMPILER = _Compilation
