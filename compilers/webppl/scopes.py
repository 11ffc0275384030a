"""Which declaration a name means.

WebPPL compiles what follows each call into a function of its own. A second `var x` after a call therefore makes a new
variable, and functions written before that call keep the old one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

STORE, QUERY = "globalStore", "query"
"""The two objects that a program can change. Each is a variable of the outermost scope."""


class Scope:
    """A block, or the body of a function, while it is being lowered."""

    def __init__(self, outer: Scope | None, parameters: Iterable[str] = (), *, is_function: bool = False) -> None:
        self.outer = outer
        self.is_function = is_function
        self.reads_arguments = False
        self.declared = set(parameters)
        self.ahead: set[str] = set()
        """The names that the block declares anywhere."""
        self._captured: set[str] = set()
        """Names that inner functions have read since the last call."""
        self._fixed: set[str] = set()
        """Names that inner functions read before it."""

    def _chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def binds(self, name: str) -> bool:
        return name == STORE or any(name in scope.declared or name in scope.ahead for scope in self._chain())

    def visible(self) -> list[str]:
        return sorted({name for scope in self._chain() for name in scope.declared | scope.ahead})

    def has_declared(self, name: str) -> bool:
        return any(name in scope.declared for scope in self._chain())

    def mention(self, name: str) -> bool:
        """Note a use of the name, and say whether the program binds it."""
        inside_function = False
        for scope in self._chain():
            if name == "arguments" and scope.is_function:
                scope.reads_arguments = True
                return True
            if inside_function:
                scope._captured.add(name)
            if name in scope.declared:
                return True
            inside_function = inside_function or scope.is_function
        return self.binds(name)

    def note_call(self) -> None:
        self._fixed |= self._captured
        self._captured = set()

    def declare(self, name: str) -> bool:
        """Add a variable, and say whether it needs a new scope because earlier functions keep another of its name."""
        hides = name in self._fixed and self.has_declared(name)
        if hides:
            self._fixed = set()
        self._fixed.discard(name)
        self.declared.add(name)
        return hides
