"""A network with sketched nodes whose program is gone. A version 1 `.bnk` file can hold one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NoReturn

from ..errors import UnsupportedError
from ..model.compiled import ProgramNetwork, Sketch
from ..queries.syntax import Intervention
from .base import PlainNetwork


class Outline(PlainNetwork):
    """It can be shown, drawn and saved, and no number can be computed from it."""

    def __init__(self, network: ProgramNetwork) -> None:
        super().__init__(network.model)
        self._sketches = network.sketches

    @property
    def sketches(self) -> Mapping[str, Sketch]:
        return self._sketches

    @property
    def exact_model(self) -> None:
        return None

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        name, why = next(iter(self._sketches.items()))
        raise UnsupportedError(f"'{name}' {why.value}, and this file lacks the program that it stands for")

    answer = whole_tables = conditioned = for_prediction = _refuse

    def intervened(self, interventions: Sequence[Intervention]) -> Outline:
        return self._refuse() if interventions else self
