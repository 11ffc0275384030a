"""The functions through which an answer shows itself, each of which takes the answer first.

Answers are plain data and import no rendering. `bnkit/__init__.py` fills these in, so they are set before any answer
is made or unpickled.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

as_text: Callable[..., str]
as_html: Callable[..., str]
as_figure: Callable[..., Figure]
