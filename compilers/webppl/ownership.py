"""Telling from the text that nothing will read the old value of an array or an object that is changed in place.

A value is followed back to the literal or the call that made it, through variables, parameters and results. On the way,
no other use of a variable may keep hold of it, or read it later. `depth` says how far the question reaches into the
value: 0 for the value itself, 1 for its elements or outcomes too, and so on. What is not understood counts as sharing.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from tree_sitter import Node

from . import changes
from .parser import FUNCTION_NODES, Tree, descendants, field, parameters_of, parts
from .scopes import QUERY, STORE


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A method is written with its dot, and its receiver counts as its first argument.
_SCALAR = _names("""sum product listMean listVar listStdev display print console.log condition factor flip randomInteger
    discrete binomial poisson uniform gaussian beta gamma exponential String JSON.stringify Array.isArray _.size _.sum
    _.mean _.has _.isEqual _.isEmpty _.includes _.indexOf .includes .indexOf .join .toString .hasOwnProperty
    viz viz.auto viz.hist viz.table""")
"""These give no array or object, and keep no hold of one."""
_DEEP_COPIES = _names("normalize multinomial Object.keys JSON.parse _.cloneDeep _.keys _.range _.split .split")
_WRAPPING = _names("append cons snoc Array _.concat .concat")
"""These may make a whole argument an element of the new array."""
_REARRANGING = _WRAPPING | _names("""filter remove zip sort sortOn rest most extend Object.values Object.entries _.clone
    _.filter _.reject _.values _.toPairs _.entries _.toArray _.pick _.omit _.zip _.zipObject _.groupBy _.sortBy
    _.orderBy _.shuffle _.sampleSize _.take _.takeRight _.drop _.dropRight _.tail _.initial _.slice _.compact _.chunk
    _.uniq _.union _.without _.difference _.intersection .slice .filter""")
"""These make a new array or object from the elements of their arguments, each used once at most."""
_MAPPING = _names("map map2 mapN mapIndexed mapObject repeat _.times _.map _.mapValues .map")
_COPYING = _names("""Object.fromEntries _.fromPairs _.pickBy _.omitBy _.mapKeys _.invert _.unzip _.countBy _.keyBy
    _.flatten _.flattenDeep _.flatMap _.uniqBy .flat .flatMap""")
"""The others whose result is new."""
_PICKING = _names("first second third last sample uniformDraw _.first _.head _.last _.sample _.max _.min")
_FOLDS = {"reduce": 1, "_.reduce": 2, ".reduce": 2}
"""Each with the position of its starting value."""
_VISITING = _MAPPING | _FOLDS.keys() | {"all", "any", ".forEach", "expectation", "marginalize"}
"""These have no further use for an element once their callback has had it."""


class _Callback(NamedTuple):
    """Where a library function takes its callback, and for each parameter of that, whose elements it gets."""

    position: int
    sources: tuple[int | Literal["index", "total"], ...]


_CALLBACKS = {
    name: callback
    for names, callback in {
        "map map2 filter all any": _Callback(0, (1, 2)),
        "mapN mapIndexed mapObject": _Callback(0, ("index", 1)),
        "repeat _.times": _Callback(1, ("index",)),
        "_.map _.mapValues _.filter _.sortBy sortOn .map .filter .forEach": _Callback(1, (0, "index")),
        "expectation marginalize": _Callback(1, (0,)),
        "reduce": _Callback(0, (2, "total")),
        "_.reduce .reduce": _Callback(1, ("total", 0, "index")),
    }.items()
    for name in names.split()
}

_VARIABLES = ("identifier", "shorthand_property_identifier")
_ATOMS = ("number", "string", "template_string", "true", "false", "null", "undefined", "unary_expression")
_ACCESSES = ("member_expression", "subscript_expression")
_DEEPEST = 4
"""A question about more levels than this is asked about all, so that a recursion through a structure ends."""


def is_unshared(tree: Tree, change: Node, *, is_assigned: bool = False) -> bool:
    """Whether nothing reads the old value after a call that changes it.

    With `is_assigned`, the value must be that of a variable, which is to get the new one and so may be read again.
    """
    names = _names_in(tree)
    name, arguments = names.called(change)
    if name is None:
        return False
    ownership, depth = _Ownership(names, name), math.inf if name == "_.merge" else 0
    if is_assigned:
        return arguments[0].type == "identifier" and ownership.owns_variable(arguments[0], depth, is_assigned=True)
    return ownership.owns(arguments[0], depth)


@lru_cache(maxsize=1)
def _names_in(tree: Tree) -> Names:
    return Names(tree)


class _Ownership:
    def __init__(self, names: Names, change: str) -> None:
        self.names = names
        self.keeps_length = change.endswith(changes.METHODS)
        self._asked: set[Hashable] = set()

    def _is_repeated(self, *question: Hashable) -> bool:
        """One finding of sharing settles the whole matter, so a question that comes up again adds nothing."""
        is_repeated = question in self._asked
        self._asked.add(question)
        return is_repeated

    # Where a value comes from

    def owns(self, node: Node, depth: float) -> bool:
        if depth < 0 or node.type in _ATOMS or self.names.function(node) or self._is_repeated("owns", node, depth):
            return True
        if node.type in _VARIABLES:
            return self.owns_variable(node, depth)
        if node.type in ("array", "object"):
            return all(self.owns(part.child_by_field_name("value") or part, depth - 1) for part in parts(node))
        if node.type in _ACCESSES:
            return self.names.key(node) == "length" or self.owns(field(node, "object"), _deeper(depth))
        if node.type == "call_expression":
            return self._owns_result(node, depth)
        options = _passed_on(node)
        return all(self.owns(each, depth) for each in options) if options else node.type == "binary_expression"

    def _owns_result(self, call: Node, depth: float) -> bool:
        name, arguments = self.names.called(call)
        if name is None:
            return self._owns_returned(field(call, "function"), depth)
        if name in _SCALAR or name in _DEEP_COPIES or name.startswith("Math."):
            return True
        if name in changes.NAMES:
            if depth == 0:
                return all(self.owns(target, 0) for target in arguments[:1])
            return not name.endswith("fill") and all(self.owns(each, depth) for each in arguments)
        if name in _PICKING:
            return all(self.owns(each, _deeper(depth)) for each in arguments)
        if depth == 0 and (name in _MAPPING or name in _REARRANGING or name in _COPYING):
            return True
        if name in _REARRANGING:
            callbacks = filter(self.names.function, arguments)
            if any(self._parameter_keeps(each, [0, 1], depth - 1, call) for each in callbacks):
                return False
            return all(self.owns(each, depth) for each in arguments)
        if name in _MAPPING and len(arguments) > 1:
            return self._owns_returned(arguments[_CALLBACKS[name].position], depth - 1)
        if name == "Infer" and arguments:
            return self._owns_returned(arguments[-1], depth - 1)
        if name in _FOLDS and len(arguments) == 3:
            callback = arguments[_CALLBACKS[name].position]
            return self.owns(arguments[_FOLDS[name]], depth) and self._owns_returned(callback, depth)
        return name == ".support" and depth == 0 and len(self.names.keys["support"]) == 1

    def _owns_returned(self, callee: Node, depth: float) -> bool:
        if (function := self.names.function(callee)) is None:
            return self.names.library_name(callee) in _SCALAR
        inside = (each for each in descendants(function) if each.type.endswith("_statement"))
        exits = [each for each in inside if _is_exit(each) and _function_around(each) == function]
        body = field(function, "body")
        results = [parts(each)[0] for each in exits if parts(each)] if body.type == "statement_block" else [body]
        return all(self.owns(result, depth) for result in results)

    def owns_variable(self, use: Node, depth: float, *, is_assigned: bool = False) -> bool:
        """If the variable `is_assigned` the changed value, then later uses of it are right as they are."""
        declarations = self.names.declarations(use)
        if len(declarations) != 1 or _function_around(declared := declarations[0]) != _function_around(use):
            return False
        others = (other for other in self.names.uses(declared) if other != use)
        if any(self._conflicts(other, use, depth, is_assigned) for other in others):
            return False
        if _outer(declared).type == "variable_declarator":
            return all(self.owns(value, depth) for value in parts(_outer(declared))[1:])
        function = _function_around(declared)
        listed = self.names.parameters(function)
        if listed is None or declared not in listed:
            return False
        index = listed.index(declared)
        return all(self._owns_argument(mention, len(listed), index, depth) for mention in self.names.reach(function))

    def _owns_argument(self, mention: Node, count: int, index: int, depth: float) -> bool:
        """What a function of `count` parameters gets for one of them, where the program mentions that function."""
        if _outer(mention).type == "call_expression":
            return all(self.owns(each, depth) for each in self.names.called(_outer(mention))[1][index : index + 1])
        if (call := self.names.caller_of_callback(mention)) is None:
            return False
        name, arguments = self.names.called(call)
        if name not in _VISITING or count > len(sources := _CALLBACKS[name].sources):
            return False
        if (source := sources[index]) == "total":
            return self._owns_result(call, depth)
        return source == "index" or all(self.owns(each, _deeper(depth)) for each in arguments[source : source + 1])

    # What the other uses of a variable do with it

    def _conflicts(self, other: Node, use: Node, depth: float, is_assigned: bool) -> bool:
        key, own_key = self.names.key(_outer(other)), self.names.key(_outer(use))
        if (key == "length" and self.keeps_length) or (key and own_key and key != own_key):
            return False
        # A callback runs during the call that it is given to. Any other function may run at any time.
        function, moment = _function_around(use), other
        while (inner := _function_around(moment)) != function:
            if (call := self.names.caller_of_callback(inner)) is None:
                return not is_assigned or self._keeps(other, depth, use)
            moment = call
        if _are_exclusive(moment, use):
            return False
        taker = _call_taking(use) or use
        if moment.start_byte >= taker.end_byte or _contains(moment, use):
            return not is_assigned or (_contains(moment, use) and self._keeps(other, depth, use))
        return self._keeps(other, depth, use)

    def _keeps(self, node: Node, depth: float, until: Node) -> bool:
        """Whether the code around an expression may still hold its value when `until` has been evaluated."""
        if depth < 0 or self._is_repeated("keeps", node, depth, until):
            return False
        outer, call = _outer(node), _call_taking(node)
        if outer.type == "expression_statement":
            return _is_exit(outer)
        if outer.type in ("if_statement", "ternary_expression") and node == field(outer, "condition"):
            return False
        if node == outer.child_by_field_name("index"):
            return False
        if _contains(call or outer, until):
            return True
        if call is not None:
            return self._call_keeps(call, node, depth, until)
        if outer.type in _ACCESSES:
            return self.names.key(outer) != "length" and self._keeps(outer, depth - 1, until)
        if outer.type in ("array", "object", "pair"):
            return self._keeps(outer, depth if outer.type == "pair" else _deeper(depth), until)
        if node in _passed_on(outer):
            return self._keeps(outer, depth, until)
        return outer.type not in ("binary_expression", "unary_expression", "template_substitution")

    def _call_keeps(self, call: Node, argument: Node, depth: float, until: Node) -> bool:
        name, arguments = self.names.called(call)
        if argument not in arguments:
            return True
        position = arguments.index(argument)
        if name is None:
            return self._parameter_keeps(field(call, "function"), [position], depth, until)
        if name in _SCALAR or name in _DEEP_COPIES:
            return False
        if name in changes.NAMES and position == 0:
            return self._keeps(call, depth, until) or (depth > 0 and len(arguments) > 1 and name == ".sort")
        if name in _CALLBACKS and position != _FOLDS.get(name) and len(arguments) > 1:
            at, sources = _CALLBACKS[name]
            # A further parameter would get the whole array.
            if self._parameter_keeps(arguments[at], [len(sources)], depth, until):
                return True
            takers = [index for index, source in enumerate(sources) if source == position]
            if depth > 0 and self._parameter_keeps(arguments[at], takers, depth - 1, until):
                return True
            is_start = name in _FOLDS and len(arguments) < 3
            return depth > 0 and (is_start or (name not in _VISITING and self._keeps(call, _deeper(depth), until)))
        if name.endswith("fill") or (name in _WRAPPING and (name, position) != (".concat", 0)):
            return self._keeps(call, _deeper(depth), until)
        return depth > 0 or not any(name in names for names in (_REARRANGING, _COPYING, _PICKING, changes.NAMES))

    def _parameter_keeps(self, callee: Node, indices: list[int], depth: float, until: Node) -> bool:
        if (function := self.names.function(callee)) is None:
            return callee.type != "string" and self.names.library_name(callee) not in _SCALAR
        if (listed := self.names.parameters(function)) is None:
            return True
        uses = [use for index in indices if index < len(listed) for use in self.names.uses(listed[index])]
        return any(self.names.may_outlive(use, function) or self._keeps(use, depth, until) for use in uses)


class Names:
    """Which declarations the names in a program may mean, and so which functions its calls reach."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.keys: defaultdict[str, list[Node]] = defaultdict(list)
        """Where each word is written as a property."""
        self._mentions: defaultdict[str, list[Node]] = defaultdict(list)
        self._declared: defaultdict[tuple[Node, str], list[Node]] = defaultdict(list)
        for node in descendants(tree.root):
            if node.type.endswith("identifier"):
                self._note(node, tree.text(node), _outer(node))
        self._own_methods = {name for name, keys in self.keys.items() if any(map(self._is_method, keys))}

    def _is_method(self, key: Node) -> bool:
        outer = _outer(key)
        value = key if outer.type == "object" else outer.child_by_field_name("value") or outer
        return self.function(value) is not None

    def _note(self, node: Node, name: str, outer: Node) -> None:
        if node.type != "identifier":
            self.keys[name].append(node)
        if node.type not in _VARIABLES:
            return
        if outer.type == "formal_parameters" or node == outer.child_by_field_name("parameter"):
            self._declared[_function_around(node), name].append(node)
        elif node != outer.child_by_field_name("name"):
            self._mentions[name].append(node)
        elif outer.type == "function_expression":
            self._declared[outer, name].append(node)
        else:
            block = next(each for each in _ancestors(node) if each.type in ("statement_block", "program"))
            self._declared[block, name].append(node)

    def declarations(self, use: Node) -> list[Node]:
        """In its own function, a name means the latest declaration so far. In an inner one it may mean any."""
        name, found, is_inner = self.tree.text(use), list[Node](), False
        for scope in _ancestors(use):
            declared = self._declared.get((scope, name), [])
            if is_inner:
                found += declared
            elif earlier := [each for each in declared if _is_declared_by(each, use)]:
                return earlier[-1:]
            if found and scope.type in FUNCTION_NODES:
                break
            is_inner = is_inner or scope.type in FUNCTION_NODES
        return found

    def uses(self, declared: Node) -> list[Node]:
        return [use for use in self._mentions[self.tree.text(declared)] if declared in self.declarations(use)]

    def parameters(self, function: Node) -> list[Node] | None:
        """None if the function also has its arguments under another name."""
        has_other_name = any(_function_around(use) == function for use in self._mentions["arguments"])
        return None if has_other_name else parameters_of(function)

    def key(self, access: Node) -> str | None:
        """The name of the field that an expression reads, if it is written out."""
        is_field = access.type == "member_expression" and _outer(access).type != "call_expression"
        return self.tree.text(field(access, "property")) if is_field else None

    def library_name(self, node: Node) -> str | None:
        root = field(node, "object") if node.type == "member_expression" else node
        is_global = root.type == "identifier" and self.tree.text(root) not in (STORE, QUERY)
        return self.tree.text(node) if is_global and not self.declarations(root) else None

    def called(self, call: Node) -> tuple[str | None, list[Node]]:
        """The library's name for what a call calls, if it has one, and the arguments."""
        callee, arguments = field(call, "function"), parts(field(call, "arguments"))
        if (name := self.library_name(callee)) or callee.type != "member_expression":
            return name, arguments
        method = self.tree.text(field(callee, "property"))
        return (
            (None, arguments) if method in self._own_methods else (f".{method}", [field(callee, "object"), *arguments])
        )

    def function(self, node: Node) -> Node | None:
        """The function of the program that an expression is sure to be."""
        if node.type == "parenthesized_expression":
            return self.function(parts(node)[-1])
        if node.type in _VARIABLES and len(found := self.declarations(node)) == 1:
            outer = _outer(found[0])
            if found[0] == outer.child_by_field_name("name"):
                node = outer.child_by_field_name("value") or outer
        return node if node.type in FUNCTION_NODES else None

    def reach(self, function: Node) -> Iterator[Node]:
        """The expressions in which a function ends up, by way of variables, parameters and `mem`."""
        own = function.child_by_field_name("name")
        pending = [*(self.uses(own) if own else ()), *([function] if function.type != "function_declaration" else ())]
        seen = set[Node]()
        while pending:
            if (node := pending.pop()) in seen:
                continue
            seen.add(node)
            outer = _outer(node)
            name, arguments = self.called(_outer(outer)) if outer.type == "arguments" else ("", [])
            taker = self.function(field(_outer(outer), "function")) if name is None else None
            if outer.type == "variable_declarator":
                pending += self.uses(field(outer, "name"))
            elif node in _passed_on(outer):
                pending.append(outer)
            elif name in ("mem", "cache", "dp.cache"):
                pending.append(_outer(outer))
            elif taker and (listed := self.parameters(taker)) and arguments.index(node) < len(listed):
                pending += self.uses(listed[arguments.index(node)])
            else:
                yield node

    def caller_of_callback(self, node: Node) -> Node | None:
        """The call of a library function, such as `map`, whose callback this is."""
        if _outer(node).type != "arguments":
            return None
        name, arguments = self.called(call := _outer(_outer(node)))
        return call if name in _CALLBACKS and arguments.index(node) == _CALLBACKS[name].position else None

    def may_outlive(self, use: Node, function: Node) -> bool:
        """Whether a use is in an inner function that may be called after this one has returned."""
        inner = _function_around(use)
        return inner != function and (self.caller_of_callback(inner) is None or self.may_outlive(inner, function))


def _deeper(depth: float) -> float:
    return depth + 1 if depth < _DEEPEST else math.inf


def _outer(node: Node) -> Node:
    return node.parent or node


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent is not None:
        yield (node := node.parent)


def _function_around(node: Node) -> Node:
    """The whole program, at the top level."""
    return next((each for each in _ancestors(node) if each.type in FUNCTION_NODES or each.parent is None), node)


def _contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def _is_declared_by(declared: Node, use: Node) -> bool:
    return _outer(declared).type != "variable_declarator" or _outer(declared).end_byte <= use.start_byte


def _passed_on(node: Node) -> list[Node]:
    """The operands whose value an expression may have."""
    if node.type in ("parenthesized_expression", "sequence_expression"):
        return parts(node)[-1:]
    is_logic = node.type == "binary_expression" and field(node, "operator").type in ("&&", "||")
    return parts(node)[-2:] if is_logic or node.type == "ternary_expression" else []


def _call_taking(node: Node) -> Node | None:
    """The call of which an expression is an argument or the receiver."""
    outer = _outer(node)
    is_operand = outer.type in ("arguments", "member_expression") and _outer(outer).type == "call_expression"
    return _outer(outer) if is_operand else None


def _is_exit(statement: Node) -> bool:
    """Whether a statement gives the result of its function, as the last one does."""
    if statement.type != "expression_statement":
        return statement.type == "return_statement"
    while (outer := _outer(statement)).type in ("statement_block", "if_statement", "else_clause"):
        later = (each for each in parts(outer) if each.start_byte > statement.start_byte)
        if outer.type == "statement_block" and any(
            each.type not in ("empty_statement", "function_declaration") for each in later
        ):
            return False
        statement = outer
    return outer.type != "program"


def _are_exclusive(one: Node, other: Node) -> bool:
    """Whether no call of their function evaluates both expressions."""
    node, later = sorted((one, other), key=lambda each: each.start_byte)
    for outer in _ancestors(node):
        if _contains(node, later):
            break
        if node.type == "return_statement" or (
            node.type == "statement_block" and parts(node)[-1].type == "return_statement"
        ):
            return True
        if node == outer.child_by_field_name("consequence") and _contains(outer, later):
            return True
        node = outer
    return False
