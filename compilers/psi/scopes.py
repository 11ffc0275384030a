"""What each name in a PSI program means, and which variables each function takes from those around it."""

from __future__ import annotations

from typing import TypeAlias

from ..core.graph.frames import Closure, Frame

Captures: TypeAlias = "dict[str, Captures | None]"
"""The variables of enclosing functions that a function reads. A local `def` among them comes with its own."""


class Function:
    """A function that is being parsed. Each of its open blocks maps a `def` to its captures, and a variable to None."""

    def __init__(self, parameters: list[str], captures: Captures) -> None:
        self.blocks: list[Captures] = [dict.fromkeys(parameters)]
        self.captures = captures
        self.counters: list[str] = []
        self.takes_marginals = False


class Scopes:
    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.globals: set[str] = set()
        self.unresolved: list[tuple[str, int]] = []
        """The names that no function binds, with their offsets. A global may be defined further down."""

    def resolve(self, name: str, at: int) -> Captures | None:
        """The block that binds a name that is read here; None for a global or a builtin."""
        functions = self.functions
        for depth in range(len(functions) - 1, -1, -1):
            for block in reversed(functions[depth].blocks):
                if name in block:
                    for inner in functions[depth + 1 :]:
                        inner.captures[name] = block[name]
                    return block
        self.unresolved.append((name, at))
        return None

    def is_own(self, name: str) -> bool:
        """Whether the name is a variable of the innermost function, or of the top level outside any."""
        if not self.functions:
            return name in self.globals
        return any(name in block for block in self.functions[-1].blocks)

    def visible(self) -> set[str]:
        return self.globals.union(*[block for function in self.functions for block in function.blocks])

    def declare(self, name: str, captures: Captures | None = None) -> None:
        if self.functions:
            self.functions[-1].blocks[-1][name] = captures
        else:
            self.globals.add(name)


def frozen(captures: Captures, closure: Closure, made: dict[int, Closure] | None = None) -> Closure:
    """The function with copies of what it captures: in PSI a closure does not see later assignments."""
    made = {} if made is None else made
    if id(captures) not in made:
        frame = Frame({}, closure.frame)
        made[id(captures)] = Closure(closure.code, frame)
        for name, own in captures.items():
            if (holder := closure.frame.holder_of(name)) is not None:
                value = holder.variables[name]
                frame.variables[name] = frozen(own, value, made) if own and type(value) is Closure else value
    return made[id(captures)]
