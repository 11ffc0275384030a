"""A function's calls to itself in last place, rewritten as a loop, which can then be solved as a Markov chain."""

from __future__ import annotations

from ...graph.frames import Closure
from ...graph.structures import ELEMENT, MAKE_TUPLE
from ...syntax import NOTHING, Assign, Block, Call, Const, Continue, Expr, If, Lambda, Return, Var, While, walk

_ARGUMENTS = "next arguments"
_LARGEST = 400
"""Forms in a function that is worth rewriting, which also bounds the recursion here."""


def as_loop(closure: Closure) -> Lambda | None:
    """The same function with a loop for its tail calls, or None if it has none or its variables could be captured."""
    code = closure.code
    forms = list(walk(code.body))
    if code.rest is not None or len(forms) > _LARGEST or any(type(form) in (Lambda, While) for form in forms):
        return None
    bound = {form.name for form in forms if type(form) is Assign and form.local}
    if any(type(form) is Block and form.scope != "shared" for form in forms) and bound & set(code.parameters):
        return None

    def calls_itself(expr: Call) -> bool:
        if type(expr.function) is not Var or len(expr.arguments) != len(code.parameters):
            return False
        name = expr.function.name
        holder = None if name in bound or name in code.parameters else closure.frame.holder_of(name)
        return holder is not None and holder.variables[name] is closure

    def rewrite(expr: Expr, is_last: bool) -> Expr:
        match expr:
            case Return():
                return rewrite(expr.value, True)
            case If():
                return expr._replace(then=rewrite(expr.then, is_last), otherwise=rewrite(expr.otherwise, is_last))
            case Block() if expr.statements:
                *first, last = expr.statements
                return expr._replace(statements=(*(rewrite(each, False) for each in first), rewrite(last, is_last)))
            case Call() if is_last and calls_itself(expr):
                return _next_round(code, expr)
        return Return(expr) if is_last else expr

    body = rewrite(code.body, True)
    # With other calls to itself left, the function is better solved once for each value of its arguments.
    rest = list(walk(body))
    if Continue not in map(type, rest) or any(type(form) is Call and calls_itself(form) for form in rest):
        return None
    return code._replace(body=While(Const(True), body, code.at))


def _next_round(code: Lambda, call: Call) -> Expr:
    """All the arguments are worked out before any parameter changes."""
    parameters = [
        Assign(name, Call(Const(ELEMENT), (Var(_ARGUMENTS), Const(position))), local=False)
        for position, name in enumerate(code.parameters)
    ]
    arguments = Assign(_ARGUMENTS, Call(Const(MAKE_TUPLE), call.arguments))
    return Block((Block((arguments, *parameters, NOTHING), "local"), Continue()))
