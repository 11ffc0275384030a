"""Church, in the dialect of WebChurch and the first edition of "Probabilistic Models of Cognition"."""

from functools import partial

from ..core.scripts.compiler import ScriptCompilation
from .builtins import DIALECT
from .data import as_data
from .lowering import lower

COMPILER = partial(ScriptCompilation, DIALECT, lower, as_data)
