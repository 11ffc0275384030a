"""WebPPL, the JavaScript subset of Goodman and Stuhlmüller. It is parsed and compiled: no JavaScript is run."""

from functools import partial

from ..core.scripts.compiler import ScriptCompilation
from .builtins import DIALECT
from .library import lower
from .values import as_data

COMPILER = partial(ScriptCompilation, DIALECT, lower, as_data)
