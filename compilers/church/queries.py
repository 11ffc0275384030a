"""How WebChurch reads the forms of a query."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..core.syntax import Const
from .randomness import CONTINUOUS, SIGNATURES
from .reader import Form, Group, Symbol, forms_in, head_of, names_in

_DECLARATIONS = ("define", "condition", "factor", "condition-equal")
_DEFAULTS = {"flip": (0.5,), "gaussian": (0, 1)}

BuiltinCalled = Callable[[Form], str]


def query_statements(forms: Sequence[Form], builtin_called: BuiltinCalled) -> list[Form] | None:
    """The first form that declares nothing is the result, and is evaluated last. Later ones are conditions."""
    statements: list[Form] = []
    result = None
    for form in forms:
        if head_of(form) not in _DECLARATIONS and result is None:
            result = form
        elif head_of(form) not in _DECLARATIONS or (head_of(form) == "condition" and len(form.items) == 2):  # type: ignore[union-attr]
            for test in _conjuncts(form.items[1] if head_of(form) == "condition" else form, builtin_called):  # type: ignore[union-attr]
                if not _moved_to_definition(test, statements, builtin_called):
                    statements.append(Group((Symbol("condition", form.at), test), max(test.at, form.at)))
        else:
            statements.append(form)
    return None if result is None else [*statements, result]


def has_weights(forms: Sequence[Form]) -> bool:
    """Whether a program may have a factor or observe a density. It errs towards yes."""
    groups = [form for form in forms_in(*forms) if type(form) is Group]
    defined = [group.items[1:3] for group in groups if head_of(group) == "define" and len(group.items) == 3]
    densities = {name.name for name, value in defined if type(name) is Symbol and head_of(value) in CONTINUOUS}
    compared = [part for group in groups if head_of(group) in ("=", "equal?") for part in group.items[1:]]
    return "factor" in names_in(*forms) or any(
        part.name in densities if type(part) is Symbol else head_of(part) in CONTINUOUS for part in compared
    )


def _conjuncts(test: Form, builtin_called: BuiltinCalled) -> Iterator[Form]:
    if type(test) is Group and builtin_called(test) == "and":
        for part in test.items[1:]:
            yield from _conjuncts(part, builtin_called)
    else:
        yield test


def as_observed(draw: Form, value: Form, builtin_called: BuiltinCalled) -> Form | None:
    """A call of a random primitive with the value that it is observed to have; None if `draw` is no such call."""
    name = builtin_called(draw)
    counts = SIGNATURES[name].counts if name in SIGNATURES else (1,) if name == "dirichlet" else ()
    if type(draw) is not Group or len(draw.items) - 1 not in counts:
        return None
    defaults = map(Const, _DEFAULTS.get(name, ())[len(draw.items) - 1 :])
    return Group((*draw.items, *defaults, value), draw.at)


def _moved_to_definition(test: Form, statements: list[Form], builtin_called: BuiltinCalled) -> bool:
    """After `(define x (gaussian m s))`, the condition `(= x 3)` makes the definition an observation of 3."""
    if type(test) is not Group or builtin_called(test) not in ("=", "equal?") or len(test.items) != 3:
        return False
    for name, value in (test.items[1:], test.items[:0:-1]):
        later: set[str] = set()
        for index in reversed(range(len(statements)) if type(name) is Symbol else ()):
            form = statements[index]
            if type(form) is not Group or head_of(form) != "define" or len(form.items) < 3:
                continue
            target, draw = form.items[1:3]
            later.add(target.name if type(target) is Symbol else head_of(target))
            if name.name not in later:  # type: ignore[union-attr]
                continue
            is_density = type(target) is Symbol and builtin_called(draw) in CONTINUOUS
            if is_density and later.isdisjoint(names_in(value)) and (seen := as_observed(draw, value, builtin_called)):
                statements[index] = Group((*form.items[:2], seen), form.at)
                return True
            break
    return False
