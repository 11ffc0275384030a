"""Finding the library's names. A function of the prelude is parsed only if the program can reach it."""

from __future__ import annotations

import re
from functools import cache, partial
from pathlib import Path

from bnkit.errors import suggest
from bnkit.source import Source

from ..core.graph.frames import Closure, Frame
from ..core.graph.values import Fault, Primitive, Value
from ..core.scripts.supports import WILL_LIST
from ..core.syntax import NOTHING, Assign, Block, Call, Const, Expr, Lambda
from .builtins import BUILTINS, GUARDED, Guarded
from .changes import CHANGES, Changes
from .lowering import Lowering
from .members import KINDS, call_method
from .parser import Tree, parts

_NAMESPACES = {
    *("_", "T", "Math", "JSON", "Object", "Array", "Number", "String", "Date", "console", "util", "assert"),
    *("viz", "editor", "dists", "dp", "ad", "ad.scalar", "ad.tensor", "nn", "physics", "csv", "fs"),
}
_OTHER_SPELLINGS = {"ad.scalar.": "Math.", "ad.tensor.": "T."}

_UNSUPPORTED = {
    "variational parameters and guides": "param modelParam Optimize SampleGuide forwardGuide getParams setParams EUBO "
    "ELBO dreamSample setFreshParamsId",
    "neural networks": "nn linear affine bias stack rnn gru lstm",
    "drawing and physics": "Draw physics worldWidth worldHeight loadImage viz.gridworld",
    "running JavaScript and reading files": "webpplEval eval require process csv fs",
    "values from other code boxes": "editor.get",
    "distributions of this kind": "ImproperUniform IspNormal ispNormal LogisticNormal logisticNormal Marginal",
}


@cache
def prelude() -> dict[str, str]:
    """The text of each definition, which starts at the margin and ends before the next line that does."""
    texts = (path.read_text() for path in sorted(Path(__file__).with_name("prelude").glob("*.wppl")))
    return {
        name: code
        for text in texts
        for name, code in re.findall(r"(?ms)^(?:var )?([\w$.]+) = (.*?);\n(?!\s*[ }])", text)
    }


def _names() -> list[str]:
    return [*BUILTINS, *prelude()]


def _refuse(message: str, *_: Value) -> None:
    raise Fault(message)


class Library:
    """The library as one program sees it."""

    def __init__(self) -> None:
        self._values = dict(BUILTINS)
        self._frame = Frame({}, None)
        self.lists_values = False
        """Whether the program can reach a function that depends on the order of a distribution's values."""

    def is_namespace(self, name: str) -> bool:
        return name in _NAMESPACES

    def find(self, name: str) -> Const | None:
        for other, usual in _OTHER_SPELLINGS.items():
            name = name.replace(other, usual)
        self.lists_values |= name in ("$listed", "$mostProbable")
        if name not in self._values and name in prelude():
            self._define(name)
        if name in self._values:
            return Const(self._values[name])
        return self.missing(name) if self._reason(name) else None

    def _define(self, name: str) -> None:
        # The closure comes before its code, so that the code can mention it.
        closure = self._values[name] = Closure(Lambda((), NOTHING), self._frame)
        tree = Tree(Source(f"({prelude()[name]})", "prelude"))
        code = Lowering(tree, self, is_prelude=True).expression(parts(parts(tree.root)[0])[0])
        if isinstance(code, Lambda):
            closure.code = (Guarded if name in GUARDED else Lambda)(*code._replace(name=name))
        else:
            assert isinstance(code, Const), name
            self._values[name] = code.value

    def _reason(self, name: str) -> str | None:
        spellings = (name, name.partition(".")[0])
        return next(
            (why for why, names in _UNSUPPORTED.items() if any(each in names.split() for each in spellings)), None
        )

    def missing(self, name: str) -> Const:
        """A function that refuses when it is called, so that code which is never run may mention anything."""
        reason = self._reason(name)
        if reason is None:
            owner = name.partition(".")[0] + "."
            known = [each for each in _names() if each.startswith(owner) and "prototype" not in each]
            message = f"'{name}' is not supported{suggest(name, known)}"
        else:
            message = f"'{name}': {reason} are not supported"
        return Const(Primitive(name, partial(_refuse, message), inspects=()))

    def unknown(self, name: str, visible: list[str]) -> Const:
        """A function that reports a name which nothing binds."""

        def fail() -> None:
            raise Fault(f"unknown name '{name}'{suggest(name, [*visible, *filter(str.isidentifier, _names())])}")

        return Const(Primitive(name, fail))

    def method(self, name: str, *, any_order: bool = False) -> Const:
        """With `any_order`, the method is `support` and the order of its result makes no difference."""
        found = {kind: self.find(f"{kind}.prototype.{'$anyOrder' if any_order else name}") for kind in KINDS}
        methods = {kind: method.value for kind, method in found.items() if method is not None}
        return Const(Primitive(name, partial(call_method, name, methods), controls=True))


def lower(source: Source) -> Expr:
    library = Library()
    lowering = Lowering(Tree(source), library)
    program = lowering.program()
    # Until a program's own `first` is declared, the name means the library's.
    hidden = [Assign(name, library.find(name) or NOTHING) for name in lowering.early_names if name in prelude()]
    start: list[Expr] = [Call(Const(WILL_LIST), ())] if library.lists_values else []
    if lowering.changes_shared_value:
        start.append(Assign(CHANGES, Const(Changes({}, []))))
        program = Lowering(lowering.tree, library, tracks_changes=True).program()
    return Block((*start, *hidden, program)) if start or hidden else program
