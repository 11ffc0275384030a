"""A file as a model: the statements of its top level that its function needs, and then one call of that function."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection
from contextlib import suppress

from bnkit.errors import BnkitError, LimitError, listing, suggest
from bnkit.source import Source

from ..core.graph.structures import MAKE_ARRAY, MAKE_TUPLE, Array
from ..core.graph.values import Value
from ..core.input_kinds import ANY, kind_of
from ..core.inputs import Inputs, unknown_input
from ..core.syntax import NOTHING, Assign, Block, Const, Expr, Return
from .library import lookup
from .lowering.definitions import Lowering
from .lowering.exceptions import RAISED
from .lowering.scopes import FUNCTIONS, GENERATORS, Scopes, Variable, defaults_of, own_nodes
from .runtime.values import from_native
from .set_up import SetUp
from .trial_loops import trial_loop

_GENERATOR_NAMES = ("rng", "rnd", "prng", "rand", "gen", "generator", "random_state")


def parse(source: Source) -> ast.Module:
    """Compiling finds the errors that parsing leaves, such as a `break` outside a loop. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.text)
            compile(tree, source.name, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = min(error.lineno or 1, source.line_of(len(source.text)))
        column = min(max((error.offset or 1) - 1, 0), len(source.line_text(line)))
        raise BnkitError(error.msg, source.at(source.start_of(line) + column)) from None
    except (MemoryError, RecursionError):
        raise LimitError("the program is nested too deeply", source.at(0)) from None
    except ValueError as error:
        raise BnkitError(str(error), source.at(0)) from None
    return tree


def lower(source: Source, name: str | None, inputs: Inputs, *, draws_every_number: bool = False) -> Expr:
    """Without a `name` the function is `main`, unless that plainly is the one that repeats a trial."""
    script = _Script(Scopes(tree := parse(source), inputs.given), source, inputs)
    script.draws_every_number = draws_every_number
    if name is None and (loop := trial_loop(tree, "main", inputs.given)):
        problem = f"main() calls {loop.function}() {loop.rounds:,} times, and bnkit needs only one trial"
        advice = f"name the function that plays it, as in --function {loop.function}"
        raise BnkitError(f"{problem}; {advice}", source.at(script.at(loop.call)))
    return script.model(name or "main")


class _Script(Lowering):
    def __init__(self, scopes: Scopes, source: Source, inputs: Inputs) -> None:
        super().__init__(scopes, source, lookup)
        self._file, self._inputs = source, inputs

    def model(self, name: str) -> Expr:
        function = self._function(name)
        definition = self.scopes.assigned(function.bindings[-1]) or function.bindings[-1]
        parameters = defaults_of(definition.args) if isinstance(definition, FUNCTIONS) else {}
        steps = self._set_up(function, parameters)
        given = tuple(name for name, default in parameters.items() if name in self._inputs.given or default is None)
        values = [self._generator(name) or self._input(name, parameters[name], definition) for name in given]
        # A decorator's wrapper may take no keywords.
        positional = [each.arg for each in definition.args.args] if isinstance(definition, FUNCTIONS) else []
        keywords = () if list(given) == positional[: len(given)] else given
        call = self.use("run_model", definition, self.read(function, definition), Const(keywords), *values)
        if self.catches:
            body = self.guarded(Block((*steps, call)))
            steps, call = [Assign(RAISED.name, NOTHING)], self.use("uncaught", definition, body, RAISED)
        return Block((*self.activations[0].opening(), *steps, Return(call)))

    def _set_up(self, function: Variable, parameters: Collection[str]) -> list[Expr]:
        """An input replaces each plain assignment of the top level. If there is none, it comes first."""
        constants = [self._constant(name, parameters) for name in self._inputs.given if name not in parameters]
        targets = [each for variable in constants for each in variable.bindings if self.scopes.assigned(each)]
        replaced = {self.scopes.parents[each]: each for each in targets if self.scopes.parents[each] in self.scopes.top}
        set_up = SetUp(self.scopes, function, replaced)
        for variable, place in set_up.missing.items():
            if variable not in constants:
                where = f"line {self._file.line_of(self.at(place))}, which is not part of the model"
                self.missing[variable] = f"'{variable.name}' is set on {where}; give it with --set {variable.name}=..."
        self.catches = any(isinstance(node, ast.ExceptHandler) for each in set_up.statements for node in ast.walk(each))

        def given(target: ast.AST) -> Expr:
            variable = self.scopes.variables[target]
            return self.write(variable, self._input(variable.name, self.scopes.assigned(target), target), target)

        kept = {node for statement in set_up.statements for node in own_nodes(statement)}
        steps = []
        for variable in constants:
            others = [each for each in variable.bindings if each in kept and each not in replaced.values()]
            if others := [each for each in others if not isinstance(self.scopes.parents[each], ast.AugAssign)]:
                problem = f"'{variable.name}' is not a constant: only a plain assignment of the top level can be set"
                raise BnkitError(problem, self._file.at(self.at(others[0])))
            steps += [given(variable.bindings[0])] if kept.isdisjoint(variable.bindings) else []
        return steps + [
            given(replaced[each]) if each in replaced else self.statements([each]) for each in set_up.statements
        ]

    def _function(self, name: str) -> Variable:
        variables = self.scopes.module.variables
        known = [key for key, each in variables.items() if any(self._is_function(binding) for binding in each.bindings)]
        if name not in known:
            write = "; put one trial of the simulation in `def main():`, and return its outcome"
            choice = f"; name the one that plays a trial with --function: {listing(known)}" if known else write
            place = self._file.at(self.at(variables[known[0]].bindings[0]) if known else 0)
            raise BnkitError(f"there is no function '{name}'{suggest(name, known) or choice}", place)
        return variables[name]

    def _is_function(self, binding: ast.AST) -> bool:
        return isinstance(self.scopes.assigned(binding) or binding, FUNCTIONS)

    def _generator(self, parameter: str) -> Expr | None:
        """An argument `rng` is the kind of generator that the file makes, since it cannot be given as an input."""
        if parameter not in _GENERATOR_NAMES or parameter in self._inputs.given:
            return None
        paths = {path for node in self.scopes.parents for path in self.scopes.paths(node)}
        modules = {GENERATORS[path] for path in paths & GENERATORS.keys()}
        return Const(lookup(modules.pop())) if len(modules) == 1 else None

    def _input(self, name: str, old: ast.expr | None, node: ast.AST) -> Expr:
        """An input takes after the literal that it replaces, so 3.0 for a count is 3."""
        literal = None
        with suppress(ValueError, TypeError):
            literal = old and from_native(ast.literal_eval(old))
        value = self._inputs.argument(name, self.at(node), kind_of(literal) or ANY)
        assert type(value) is Const

        def built(part: Value) -> Expr:
            if type(part) is not Array:
                return Const(part, self.at(old) if part is value.value and isinstance(old, ast.Constant) else -1)
            if isinstance(old, ast.Tuple):
                return self.apply(MAKE_TUPLE, node, *map(built, part))
            return self.use("new", node, self.apply(MAKE_ARRAY, node, *map(built, part)))

        return built(value.value)

    def _constant(self, name: str, parameters: Collection[str]) -> Variable:
        variables = self.scopes.module.variables
        data = [key for key, each in variables.items() if all(isinstance(one, ast.Name) for one in each.bindings)]
        if name not in data:
            raise unknown_input(name, self._file.name, [*parameters, *data])
        return variables[name]
