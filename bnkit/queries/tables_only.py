"""Tasks that read a model's tables and cannot go back to its source, such as sampling and prediction.

Where an infinite support was cut, they go ahead only if the program confirms that the tables miss next to nothing.
"""

from __future__ import annotations

import math
import warnings
from typing import Any, NoReturn

from .. import inference
from ..errors import BnkitWarning, ImpossibleEvidenceError, UnknownStateError, UnsupportedError
from ..languages import compilation_of
from ..model import Model
from ..model.cycle import DENSE
from ..model.model import CUT
from .atoms import with_atoms
from .conditions import Conditioned, Conditions, intervene
from .methods import Settings
from .names import Vocabulary, with_nodes_for
from .syntax import Literal, Query

MAX_MISSING_SHARE = 1e-8
_ROUNDING = 1e-15


def condition(model: Model, query: Query, task: str, *, samples: bool = False) -> Conditioned:
    """The model under a query's conditions. A task that only `samples` can follow a dense cycle of rules."""
    model = with_atoms(model, query)
    changed = intervene(model, query.interventions)
    if not changed.coarse or (samples and set(changed.coarse.values()) == {DENSE}):
        conditions = Conditions(changed, query, model)
        given = conditions.ready()
        if conditions.strategy:
            warnings.warn(conditions.strategy, BnkitWarning, stacklevel=3)
        return given
    given, missing = _condition_cut(changed, query, task)
    _accept(changed, missing, task)
    return given


def prediction_target(model: Model, target: str, frame: Any) -> tuple[Model, str]:
    """The target's exact name, in a model that has it as a node and can answer the frame's rows."""
    model = with_atoms(model, None, [target])
    name = Vocabulary.of(model).node(target).name
    if model.decisions:
        from ..decisions.following import for_rows

        model = for_rows(model, name, frame)
    if model.coarse:
        from ..data import encode

        _, missing = _condition_cut(model, Query("P"), "prediction")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BnkitWarning)  # prediction itself gives these notes
            columns, codes, _, _ = encode(model, frame, skip=[name])
        # What is missing could all lie within the least probable row.
        rarest = inference.row_posteriors(model, None, columns, codes).log_evidence.min(initial=math.inf)
        _accept(model, math.exp(min(math.log(missing) + inference.log_evidence_of(model) - rarest, 0)), "prediction")
    return with_nodes_for(model, [name]), name


def require_whole_tables(model: Model, task: str) -> None:
    if model.coarse:
        _refuse(model, task)
    for name in model.decisions:
        raise UnsupportedError(f"{task} needs a table for every node, but '{name}' is a decision; set it with do(...)")


def _condition_cut(model: Model, query: Query, task: str) -> tuple[Conditioned, float]:
    """The conditioned tables, and the share of the posterior that they miss."""
    if not model.program or set(model.coarse.values()) != {CUT}:
        _refuse(model, task)
    evidence_alone = Query("E", (Literal(0),), query.given, likelihoods=query.likelihoods)
    whole = compilation_of(model.program).answer(evidence_alone, Settings())
    assert whole.log_evidence is not None
    try:
        given = Conditions(model, query).ready()
        missing = -math.expm1(inference.log_evidence_of(*given) - whole.log_evidence)
    except (ImpossibleEvidenceError, UnknownStateError):
        _refuse(model, task, in_tail=True)
    return given, max(missing, _ROUNDING) + (whole.error_bound or whole.error_estimate or 0)


def _accept(model: Model, missing: float, task: str) -> None:
    if missing > MAX_MISSING_SHARE:
        _refuse(model, task, in_tail=True)
    message = f"'{next(iter(model.coarse))}' {CUT}; those left out hold at most about {missing:.0e} of the posterior"
    warnings.warn(message, BnkitWarning, stacklevel=4)


def _refuse(model: Model, task: str, *, in_tail: bool = False) -> NoReturn:
    name, reason = next(((n, r) for n, r in model.coarse.items() if r != CUT), next(iter(model.coarse.items())))
    tail = ", and this evidence may lie among those that the tables leave out" if in_tail else ""
    way_out = "it can still be sampled" if reason == DENSE else "a query can still be answered"
    raise UnsupportedError(f"{task} needs whole tables, but '{name}' {reason}{tail}; {way_out}") from None
