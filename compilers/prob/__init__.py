"""PROB, the C-like language of Gordon, Henzinger, Nori and Rajamani, "Probabilistic Programming" (2014)."""

from functools import partial

from ..core.driver.compilation import ModelCompilation
from .builtins import DIALECT
from .parser import lower

COMPILER = partial(ModelCompilation, DIALECT, lower)
