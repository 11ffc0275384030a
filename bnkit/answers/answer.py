"""What every answer carries besides its numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from copy import copy
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from .. import display

if TYPE_CHECKING:
    from typing import TypedDict, Unpack

    import pandas as pd
    from matplotlib.figure import Figure

    from ..files import FilePath

    class Details(TypedDict, total=False):
        """The keywords that every kind of answer takes. `Answer` describes them."""

        method: str
        label: str
        notes: Sequence[str]
        warnings: Sequence[str]
        log_evidence: float | None
        error_probability: float | None
        error_bound: float | None
        error_estimate: float | None
        diagnostics: Mapping[str, float]


class Answer:
    """A result, with how it was reached. A new kind defines `content`, and has a layout in `rendering/layouts.py`."""

    method: str = "exact"
    label: str = ""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    """Reasons to distrust the answer, shown prominently."""
    log_evidence: float | None = None
    error_probability: float | None = None
    """The probability that a run ends in an error, in languages that report one."""
    error_bound: float | None = None
    """A proven bound on the error, as from cutting an infinite support."""
    error_estimate: float | None = None
    """An estimate of the error, where there is no proof."""
    diagnostics: Mapping[str, float] = MappingProxyType({})
    """A sampler's figures: `samples`, `accepted`, `acceptance_rate`, `effective_size`, `r_hat`."""
    resample: Any = None
    """For a compiler's own use: draws results from the runs behind a sampled answer, as `resample(count, random)`."""

    def __init__(self, **details: Unpack[Details]) -> None:
        self.__dict__.update(details)

    def with_details(self, **details: Unpack[Details]) -> Self:
        """A copy with other details, such as a label."""
        changed = copy(self)
        changed.__dict__.update(details)
        return changed

    def content(self) -> dict[str, Any]:
        """The JSON keys that are particular to this kind."""
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`."""
        figures = {
            key: getattr(self, key) for key in ("log_evidence", "error_probability", "error_bound", "error_estimate")
        }
        texts = {"label": self.label, "notes": list(self.notes), "warnings": list(self.warnings)}
        return {
            "method": self.method,
            **{key: text for key, text in texts.items() if text},
            **self.content(),
            **{key: plain(figure) for key, figure in {**figures, **self.diagnostics}.items() if figure is not None},
        }

    def to_pandas(self) -> pd.Series | pd.DataFrame:
        import pandas as pd

        return pd.Series(self.content(), name=self.label or None)

    def plot(self, path: FilePath | None = None) -> Figure:
        """A Matplotlib figure, which is also saved if `path` names a `.png`, `.svg` or `.pdf` file."""
        return display.as_figure(self, path)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def plain(value: Any) -> Any:
    """A value as JSON holds it. JSON has no infinity and no NaN, so those become text."""
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Answer):
        return value.to_json()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    number = float(value)
    return number if math.isfinite(number) else {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}[str(number)]
