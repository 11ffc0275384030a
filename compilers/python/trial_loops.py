"""Finding the loop with which a script repeats its trial. Following all those trials together would be in vain."""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from .lowering.scopes import defaults_of

MANY_TRIALS = 100_000
"""No back end gets through so many, and each would take seconds to find that out."""

Numbers = Mapping[str, float | None]


class TrialLoop(NamedTuple):
    call: ast.Call
    function: str
    rounds: int


def trial_loop(tree: ast.Module, name: str, inputs: Collection[str]) -> TrialLoop | None:
    """A loop of `MANY_TRIALS` rounds, in a function or in those that it calls, that makes the same call in each."""
    functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    if name not in functions:
        return None
    top = [each for each in tree.body if not isinstance(each, ast.FunctionDef | ast.ClassDef)]
    unknown = dict.fromkeys(inputs)
    constants, seen = {**_constants(top, {}), **unknown}, set[str]()

    def search(name: str, given: Numbers) -> Iterator[TrialLoop]:
        seen.add(name)
        defaults = {key: _number(value, constants) for key, value in defaults_of(functions[name].args).items()}
        numbers = _constants(functions[name].body, {**constants, **defaults, **given})
        for node in (node for statement in functions[name].body for node in _unconditional(statement)):
            if (rounds := _rounds(node, numbers)) >= MANY_TRIALS:
                yield from (TrialLoop(*found, rounds) for found in _repeated_calls(node) if found[1] in functions)
            elif isinstance(node, ast.Call) and (callee := _name(node.func)) in functions and callee not in seen:
                pairs = [*zip(defaults_of(functions[callee].args), node.args, strict=False)]
                pairs += [(each.arg, each.value) for each in node.keywords if each.arg]
                yield from search(callee, {key: _number(value, numbers) for key, value in pairs})

    return next(search(name, unknown), None)


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def _unconditional(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.If | ast.IfExp | ast.FunctionDef | ast.Lambda):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _unconditional(child)


def _assigned(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def _constants(statements: list[ast.stmt], outer: Numbers) -> Numbers:
    """With the variables that the statements assign, of which those that get one number are known."""
    names = Counter(name for statement in statements for name in _assigned(statement))
    found = {**outer, **dict.fromkeys(names)}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                found[name] = _number(value, found) if names[name] == 1 else None
    return found


def _number(node: ast.expr | None, numbers: Numbers) -> float | None:
    match node:
        case ast.Constant(int() | float() as value) if abs(value) < 1e15:
            return value
        case ast.BinOp(ast.Constant(10), ast.Pow(), ast.Constant(int() as digits)) if digits < 15:
            return math.pow(10, digits)
        case ast.Call(ast.Name("int"), [value]):
            return _number(value, numbers)
    return numbers.get(_name(node)) if node else None


def _rounds(loop: ast.AST, numbers: Numbers) -> int:
    """0 unless it is a loop that goes through the whole of a known range."""
    match loop:
        case ast.For(_, ast.Call(ast.Name("range"), [count])):
            ends_early = any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(loop))
            return 0 if ends_early else int(_number(count, numbers) or 0)
        case ast.ListComp(_, [ast.comprehension(_, ast.Call(ast.Name("range"), [count]))]) | ast.Call(
            ast.Name("sum" | "Counter"),
            [ast.GeneratorExp(_, [ast.comprehension(_, ast.Call(ast.Name("range"), [count]))])],
        ):
            return int(_number(count, numbers) or 0)
    return 0


def _repeated_calls(loop: ast.AST) -> Iterator[tuple[ast.Call, str]]:
    """Those whose value is used, and whose arguments the loop does not assign, unlike the step of a chain."""
    changing = set(_assigned(loop))
    discarded = [node.value for node in ast.walk(loop) if isinstance(node, ast.Expr)]
    for node in ast.walk(loop):
        if isinstance(node, ast.Call) and node not in discarded and changing.isdisjoint(map(_name, ast.walk(node))):
            yield node, _name(node.func)
