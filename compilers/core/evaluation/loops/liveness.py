"""Which of a loop's variables carry nothing from one iteration to the next."""

from __future__ import annotations

from ...graph.frames import Frame
from ...graph.values import Draw, Random, objects_in
from ...syntax import Assign, Block, Break, Continue, Expr, Return, Var, walk


def set_before_use(body: Expr, frame: Frame) -> set[str]:
    """Variables that every iteration assigns before it can read them. Their old values need not tell states apart."""
    found, read = set[str](), set[str]()
    for statement in body.statements if type(body) is Block and body.scope == "shared" else (body,):
        for form in walk(statement):
            if type(form) in (Break, Continue, Return):
                return found
            if type(form) is Var and _may_run_code(form.name, frame):
                return found
            if type(form) is Var or (type(form) is Assign and form is not statement):
                read.add(form.name)
        if type(statement) is Assign and statement.name not in read:
            if statement.indices or (statement.local and frame.holder_of(statement.name) not in (frame, None)):
                read.add(statement.name)
            else:
                found.add(statement.name)
    return found


def _may_run_code(name: str, frame: Frame) -> bool:
    """Whether a variable could hold a function of the program, which might read anything."""
    holder = frame.holder_of(name)
    if holder is None or holder.parent is None:
        return False
    return any(type(each) not in (Random, Draw) for each in objects_in(holder.variables[name]))
