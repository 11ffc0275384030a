"""Plain Python: a function that calls `random`. Its file is parsed, and never run."""

from __future__ import annotations

from functools import cache, partial

from bnkit.model import Program

from ..core.driver.compilation import ModelCompilation
from ..core.evaluation.dialect import Dialect
from ..core.graph.structures import Array
from ..core.graph.values import Primitive
from ..core.inputs import Inputs
from .library import lookup
from .runtime.cells import LIBRARY
from .runtime.operators import truth
from .runtime.values import UNSET, show
from .script import lower

DIALECT = Dialect(
    builtins={LIBRARY: Primitive(LIBRARY, cache(lookup))},
    truth=truth,
    show=show,
    unset=UNSET,
    result_is_optional=True,
    step_work=15,
    has_scores=False,
    has_cells=True,
    tells_floats=True,
)


def _compilation(program: Program) -> ModelCompilation:
    inputs = Inputs(program, DIALECT, Array)
    lowered = partial(lower, name=program.function, inputs=inputs, draws_every_number=program.makes_every_draw)
    return ModelCompilation(DIALECT, lowered, program, inputs)


COMPILER = _compilation
