"""All that a program can name outside itself, by path: `builtins.len`, `random.choice`, `methods.list.pop`.

Most of it is Python, in `prelude/`, so that its loops and draws are evaluated like the program's own. A function there
is lowered when it is first named. Python's own functions serve for strings and for `math`.
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
import string
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from importlib.resources import files
from threading import RLock

import numpy as np

from ..core.graph.frames import Cell, Closure, Frame
from ..core.graph.structures import check_length
from ..core.graph.values import Primitive, Value
from ..core.library import operators as core
from ..core.library.control import OBSERVE
from ..core.syntax import NOTHING, Const, Lambda
from .lowering.definitions import Lowering
from .lowering.expressions import is_plain
from .lowering.scopes import Scopes
from .runtime import attributes, calls, containers, draws, iteration, sorting  # noqa: F401  # They fill INTRINSICS.
from .runtime.cells import INTRINSICS
from .runtime.operators import BINARY, FORMAT, as_index, scalar
from .runtime.values import ANCESTORS, Builtin, Function, Module, Wrapped

_PRELUDE = (
    "builtins",
    "helpers",
    "failures",
    "methods",
    "random",
    "numpy.random",
    "numpy",
    "itertools",
    "collections",
    "standard",
)
_STANDARD = (
    "dataclasses",
    "enum",
    "typing",
    "abc",
    "copy",
    "functools",
    "operator",
    "math",
    "statistics",
    "heapq",
    "bisect",
    "tqdm",
    "numba",
    "secrets",
)
"""The modules that share `prelude/standard.py`, each as a class of that name."""
_MODULES = {*_STANDARD, "random", "numpy.random", "numpy", "itertools", "collections", "string", "bnkit"}

_LOCK = RLock()


def _counting(function: Callable[..., int]) -> Callable[..., int]:
    """Each factor adds a bit at least, so a number that is too long is refused before it is worked out."""

    def count(*numbers: Value) -> int:
        whole = [as_index(number) for number in numbers]
        core.check_bits(whole[-1] if function is not math.comb else min(whole[-1], whole[0] - whole[-1]))
        return int(core.bounded(function(*whole)))

    return count


def _padded(name: str) -> Callable[..., str]:
    def pad(text: str, width: int, *fill: str) -> str:
        check_length(width)
        return str(getattr(text, name)(width, *fill))

    return pad


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    check_length(text.count(old) * len(new))
    return text.replace(old, new, count)


def _join(separator: str, pieces: tuple[str, ...]) -> str:
    check_length(sum(map(len, pieces)) + len(separator) * len(pieces))
    return separator.join(pieces)


def _positions(name: str, count: int, size: int) -> tuple[tuple[int, ...], ...]:
    """The choices of positions that a function of `itertools` makes."""
    found = tuple(itertools.islice(getattr(itertools, name)(range(count), size), 1_000_001))
    check_length(len(found) * 10)
    return found


def _range(*ends: Value) -> range:
    return range(*map(as_index, ends))


_OF_REALS = {"tan": np.tan, "atan": np.arctan, "tanh": np.tanh, "log2": np.log2, "log10": np.log10, "hypot": np.hypot}
_OF_REALS |= {"asin": np.arcsin, "acos": np.arccos, "atan2": np.arctan2, "radians": np.radians, "degrees": np.degrees}
_OF_REALS |= {"sinh": np.sinh, "cosh": np.cosh, "log1p": np.log1p, "expm1": np.expm1, "fabs": np.abs, "pow": np.power}
_OF_REALS |= {"trunc": np.trunc}
_TEXT_METHODS = {name for name in dir(str) if name[0] != "_"} - {
    "encode",
    "expandtabs",
    "format_map",
    "maketrans",
    "translate",
}

_VALUES: dict[str, Value] = {
    **{f"math.{name}": Primitive(name, getattr(math, name), real=real) for name, real in _OF_REALS.items()},
    **{f"math.{name}": scalar(getattr(core, name.upper())) for name in ("floor", "ceil", "sqrt", "exp", "sin", "cos")},
    **{f"math.{name}": Primitive(name, _counting(getattr(math, name))) for name in ("factorial", "comb", "perm")},
    **{
        f"math.{name}": Builtin(name, getattr(math, name))
        for name in ("gcd", "lcm", "isqrt", "isclose", "isnan", "isinf")
    },
    **{f"math.{name}": Builtin(name, getattr(math, name)) for name in ("isfinite", "erf", "gamma", "copysign", "fmod")},
    **{f"{module}.{name}": getattr(math, name) for module in ("math", "numpy") for name in ("pi", "e", "inf", "nan")},
    **{f"string.{name}": getattr(string, name) for name in string.__all__ if name.islower() and name != "capwords"},
    **{f"builtins.{each.__name__}": Builtin(each.__name__, each) for each in (ord, chr, bin, hex, oct)},
    **{f"methods.str.{name}": Builtin(name, getattr(str, name)) for name in _TEXT_METHODS - {"join"}},
    **{f"methods.str.{name}": Builtin(name, _padded(name)) for name in ("ljust", "rjust", "center", "zfill")},
    **{f"operator.{name}": BINARY[name.rstrip("_")] for name in dir(operator) if name.rstrip("_") in BINARY},
    "methods.str.format": FORMAT,
    "methods.str.replace": Builtin("replace", _replace),
    "methods.int.bit_length": Builtin("bit_length", int.bit_length),
    "methods.int.bit_count": Builtin("bit_count", int.bit_count),
    "methods.float.is_integer": Builtin("is_integer", float.is_integer),
    "math.tau": math.tau,
    "sys.maxsize": 2**63 - 1,
    "fractions.Fraction": Builtin("Fraction", lambda *parts: core.bounded(Fraction(*parts))),
    "builtins.range": Primitive("range", _range),
    "builtins.len": INTRINSICS["length"],
    "builtins.abs": INTRINSICS["abs"],
    "builtins.super": Module("super"),
    "builtins.object": Module("object"),
    "builtins.object.__new__": INTRINSICS["blank"],
    "bnkit.observe": OBSERVE,
    "native.log": Primitive("log", math.log, real=np.log),
    "native.round": Primitive("round", round, real=lambda x, digits: np.rint(x * 10.0**digits) / 10.0**digits),
    "native.min": Primitive("min", min),
    "native.max": Primitive("max", max),
    "native.int": Builtin("int", int),
    "native.join": Primitive("join", _join),
    "native.positions": Primitive("itertools", _positions),
}


def lookup(path: str) -> Value:
    """None if there is no such thing."""
    if path in _VALUES:
        return _VALUES[path]
    if path in _MODULES:
        return Module(path)
    if path.startswith(("builtins.str.", "builtins.dict.", "builtins.set.", "builtins.list.")):
        return lookup(path.replace("builtins", "methods", 1))
    path = path.replace("itertools.chain.", "itertools.")
    path = f"standard.{path}" if path.partition(".")[0] in _STANDARD else path
    module = next((name for name in _PRELUDE if path.startswith(f"{name}.")), None)
    with _LOCK:
        return module and _prelude(module).value(path.removeprefix(f"{module}."))


class _Prelude:
    """One file of the prelude. Its top level only defines things, and each is made when it is first asked for."""

    def __init__(self, name: str) -> None:
        tree = ast.parse(files(__package__).joinpath("prelude", f"{name.replace('.', '_')}.py").read_text("utf-8"))
        self._name, self._tree = name, tree
        self._values: dict[ast.AST, Value] = {}
        self._frame = Frame({}, None)

    def value(self, path: str) -> Value:
        body, found = self._tree.body, None
        for name in path.split("."):
            found = next((each for each in body if name in _names_defined(each)), None)
            bases = [ast.unparse(base) for base in getattr(found, "bases", ())]
            inherited = [
                each for node in body if getattr(node, "name", "") in bases for each in getattr(node, "body", ())
            ]
            body = [*found.body, *inherited] if isinstance(found, ast.ClassDef) else []
        return found and self._made(found, path)

    def _made(self, node: ast.stmt, path: str) -> Value:
        if node in self._values:
            return self._values[node]
        if isinstance(node, ast.Assign):
            if isinstance(node.value, ast.Constant):
                return node.value.value
            other = ast.unparse(node.value)
            sibling = other != path.rpartition(".")[2] and self.value(f"{path.rpartition('.')[0]}.{other}")
            return sibling or self.value(other) or lookup(other) or INTRINSICS[other[1:]]
        if isinstance(node, ast.ClassDef):
            bases = [self.value(f"{path.rpartition('.')[0]}.{ast.unparse(base)}".lstrip(".")) for base in node.bases]
            ancestors = tuple(each for base in bases for each in (base, *base.variables[ANCESTORS]))
            cell = self._values[node] = Cell({"__name__": node.name, ANCESTORS: ancestors}, None, path)
            cell.variables |= {
                name: self._made(each, f"{path}.{name}") for each in node.body for name in _names_defined(each)
            }
            return cell
        assert isinstance(node, ast.FunctionDef)
        return self._function(node)

    def _function(self, node: ast.FunctionDef) -> Value:
        """It exists before its code does, since that may name it."""
        scopes = Scopes(ast.Module([node], []))
        scopes.starred[self._name] = 0
        scopes.variables = {key: each for key, each in scopes.variables.items() if each.scope is not scopes.module}
        lowering = Lowering(scopes, None, _lookup_from_prelude)
        closure = Closure(Lambda((), NOTHING), self._frame)
        value: Value = closure
        if not is_plain(node.args):
            signature, defaults = lowering.defaults(node)
            value = Function(signature, closure, *(default.value for default in defaults if type(default) is Const))
        for decorator in node.decorator_list:
            value = Wrapped(ast.unparse(decorator), value)
        self._values[node] = value
        closure.code = lowering.code(node)
        return value


def _lookup_from_prelude(path: str) -> Value:
    """The prelude names modules without importing them. Its own names come first, so a builtin may need `builtins.`."""
    found = lookup(path)
    return lookup(path.removeprefix("builtins.")) if found is None and path.count(".") > 1 else found


def _names_defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign):
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return [node.name] if isinstance(node, ast.FunctionDef | ast.ClassDef) else []


_prelude = cache(_Prelude)
