"""Samples of a program with continuous variables. Its tables hold only points, so they are drawn from its source."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import LimitError
from ..languages import compilation_of
from ..model import Model, Node
from ..sampling.streams import resolve
from .conditions import intervene
from .syntax import Name, Query

if TYPE_CHECKING:
    import numpy as np

CONTINUOUS = "is continuous"
MAX_CELLS = 20_000_000


def continuous_columns(
    model: Model, query: Query, count: int, method: str, seed: int | None, names: Sequence[str] = ()
) -> list[tuple[Node, np.ndarray]] | None:
    """Independent draws under the query's conditions, or None if this is a job for the model's tables."""
    if method != "exact" or CONTINUOUS not in model.coarse.values():
        return None
    changed = intervene(model, query.interventions)
    if not changed.program or CONTINUOUS not in changed.coarse.values():
        return None
    if count * len(names or changed.node) > MAX_CELLS:
        raise LimitError(f"a continuous model gives at most {MAX_CELLS:,} values at once; draw fewer rows or columns")
    asked = query._replace(targets=tuple(map(Name, names)), interventions=())
    return compilation_of(changed.program).draws(asked, count, resolve(seed))
