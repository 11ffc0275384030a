"""The functions that change an array or an object in place, although values here are immutable.

Each makes a changed copy. That is all there is to do if nothing else can refer to the original. Otherwise the top level
notes which copy replaces which value, and the program looks up every value that it reads. A model cannot do so: in
WebPPL its change would leak from each run into the next, and a network does not keep the identity of objects.
"""

from __future__ import annotations

from collections.abc import Callable

from tree_sitter import Node

from bnkit.errors import UnsupportedError

from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.structures import Record
from ..core.graph.values import PLAIN, Primitive, Value, is_structure, parts_of, with_parts
from ..core.scripts.script import at_top_level
from .parser import FUNCTION_NODES, Tree, descendants, field, parts
from .values import entries

CHANGES = "changed values"
"""Holds the `Changes`. As a variable, it shows each query the values as they were when it was asked."""

METHODS = ("sort", "reverse", "fill")
FUNCTIONS = ("_.assign", "_.extend", "_.merge", "_.defaults", "_.reverse", "_.fill", "Object.assign")

_COPYING_METHODS = ("slice", "concat", "map", "filter", "split", "flat", "flatMap")
_COPYING_FUNCTIONS = """map map2 mapN mapIndexed mapObject repeat filter remove zip sort sortOn append cons snoc rest
    most extend normalize Array Object.keys Object.values Object.entries Object.fromEntries JSON.parse _.range _.times
    _.map _.filter _.reject _.keys _.values _.toPairs _.entries _.fromPairs _.toArray _.clone _.cloneDeep _.pick
    _.pickBy _.omit _.omitBy _.mapValues _.mapKeys _.invert _.zip _.unzip _.zipObject _.groupBy _.countBy _.keyBy
    _.sortBy _.orderBy _.shuffle _.sampleSize _.take _.takeRight _.drop _.dropRight _.tail _.initial _.slice
    _.concat _.flatten _.flattenDeep _.flatMap _.compact _.chunk _.uniq _.uniqBy _.union _.without _.difference
    _.intersection _.split"""
_READERS = ("sum", "product", "listMean", "display", "print", "uniformDraw", "_.sum", "_.max", "_.min", "_.includes")

_REMEMBERED = 100_000
"""The cache keeps its values alive, so it is emptied before a long run fills the memory."""


class Ownership:
    """Tells from the syntax that nothing else can refer to a value. `library_name` is None for a program's own name."""

    def __init__(self, tree: Tree, library_name: Callable[[Node], str | None]) -> None:
        self.tree = tree
        self.library_name = library_name

    def is_unshared(self, node: Node, *, deeply: bool = False, depth: int = 8) -> bool:
        """With `deeply`, the same must hold for all that is inside the value."""
        if depth == 0:
            return False
        if node.type in ("array", "object"):
            return not deeply or not any(
                each.type.endswith("identifier") and each.type != "property_identifier" for each in descendants(node)
            )
        if node.type in ("parenthesized_expression", "ternary_expression"):
            results = parts(node)[-2 if node.type == "ternary_expression" else -1 :]
            return all(self.is_unshared(each, deeply=deeply, depth=depth - 1) for each in results)
        if node.type == "identifier":
            value = self._sole_holder(node)
        elif node.type == "call_expression":
            callee, arguments = field(node, "function"), parts(field(node, "arguments"))
            name = self.library_name(callee)
            if deeply or name in _COPYING_FUNCTIONS.split():
                return not deeply or name in ("_.cloneDeep", "JSON.parse")
            if name is None and callee.type == "member_expression":
                method = self.tree.text(field(callee, "property"))
                if method not in METHODS:
                    return method in _COPYING_METHODS or (method == "support" and len(self._mentions(method)) == 1)
                value = field(callee, "object")
            else:
                value = arguments[0] if name in FUNCTIONS and arguments else self._result_of(callee)
        else:
            return False
        return value is not None and self.is_unshared(value, deeply=deeply, depth=depth - 1)

    def _mentions(self, name: str, within: Node | None = None) -> list[Node]:
        nodes = descendants(within or self.tree.root)
        return [node for node in nodes if node.type.endswith("identifier") and self.tree.text(node) == name]

    def _sole_holder(self, use: Node) -> Node | None:
        """The value of a variable of this function, if this is its last use and the earlier ones kept no hold of it."""
        function = _function_around(use)
        declared, *others = [
            each for each in self._mentions(self.tree.text(use), function) if each.type != "property_identifier"
        ]
        if others[-1:] != [use] or any(_function_around(each) != function for each in (declared, *others)):
            return None
        return _declared_value(declared) if all(self._only_reads(each, use) for each in others[:-1]) else None

    def _only_reads(self, use: Node, later: Node) -> bool:
        outer = use.parent
        if outer is None or outer.parent is None:
            return False
        if outer.parent.type == "call_expression" and outer.parent.end_byte > later.start_byte:
            return False  # The call reads the value only after its other arguments have changed it.
        if outer.type == "member_expression":
            return self.tree.text(field(outer, "property")) not in METHODS
        if outer.type == "arguments":
            return self.library_name(field(outer.parent, "function")) in ("map", "filter", *_READERS)
        return outer.type == "subscript_expression"

    def _result_of(self, callee: Node) -> Node | None:
        """What a function of the program returns, if it is defined once, only ever called, and has one way out."""
        calls, others = list[Node](), list[Node]()
        for each in self._mentions(self.tree.text(callee)):
            (calls if each.parent and each.parent.type == "call_expression" else others).append(each)
        function = _declared_value(others[0]) if len(others) == 1 else None
        if function is None or function.type not in FUNCTION_NODES:
            return None
        if (body := field(function, "body")).type != "statement_block":
            return body
        last = parts(body)[-1] if parts(body) else body
        exits = [
            each for each in descendants(body) if each.type == "return_statement" and _function_around(each) == function
        ]
        is_only_exit = last.type in ("return_statement", "expression_statement") and exits in ([], [last])
        return parts(last)[0] if is_only_exit and parts(last) else None


def _function_around(node: Node) -> Node:
    while node.parent is not None and (node := node.parent).type not in FUNCTION_NODES:
        pass
    return node


def _declared_value(name: Node) -> Node | None:
    declarator = name.parent
    if declarator is None or declarator.type != "variable_declarator" or field(declarator, "name") != name:
        return None
    return declarator.child_by_field_name("value")


class Changes:
    """By identity, each value that has been changed and what it has become. `latest` is the last such copy."""

    def __init__(self, replaced: dict[int, tuple[Value, Value]], latest: Value = None) -> None:
        self.replaced = replaced
        self.latest = latest
        self._unchanged: dict[int, Value] = {}

    def current(self, value: Value) -> Value:
        if not (self.replaced and is_structure(value)):
            return value
        while id(value) in self.replaced:
            value = self.replaced[id(value)][1]
        if id(value) in self._unchanged:
            return value
        old = parts_of(value)
        new = [part if type(part) in PLAIN else self.current(part) for part in old]
        if any(one is not other for one, other in zip(old, new, strict=True)):
            self.replaced[id(value)] = value, (rebuilt := with_parts(value, new))
            value = rebuilt
        if len(self._unchanged) > _REMEMBERED:
            self._unchanged.clear()
        self._unchanged[id(value)] = value
        return value

    def replace(self, old: Value, new: Value, *, deeply: bool) -> None:
        if old is new or type(old) is not type(new) or type(old) not in (tuple, Record):
            return
        if old == ():
            raise UnsupportedError("adding to an empty array in place is not supported; use concat")
        self.replaced[id(old)] = old, new
        if deeply:
            merged = dict(entries(new))
            for key, part in entries(old):
                self.replace(part, merged[key], deeply=True)


def _apply(machine: Machine, function: Value, *arguments: Value) -> Task | Value:
    """The last argument is the `Changes`, read after the others since evaluating them may change one another."""
    return machine.apply(function, list(map(arguments[-1].current, arguments[:-1])))


def _change(machine: Machine, name: str, function: Value, *arguments: Value) -> Task:
    changes: Changes = arguments[-1]
    at, old = machine.at, changes.current(arguments[0])
    if not at_top_level(machine):
        raise UnsupportedError(
            f"{name} would change a shared value in place, which is not supported in a model; apply it to _.clone(...)"
        )
    new = yield _apply(machine, function, *arguments)
    machine.at = at
    later = Changes(dict(changes.replaced), new)
    later.replace(old, new, deeply=name == "_.merge")
    return later


CURRENT = Primitive("value", lambda value, changes: changes.current(value), inspects=())
APPLY = Primitive("call", _apply, controls=True)
CHANGE = Primitive("change", _change, controls=True)
LATEST = Primitive("change", lambda changes: changes.latest, inspects=())
