"""What a decision knows when it is made."""

from math import prod

from ..errors import LimitError
from .decision import open_table
from .model import Model

_MOST_SEEN = 1 << 50


def sight_of(model: Model, *, recall: bool) -> dict[str, tuple[str, ...]]:
    """All that each decision knows when it is made, earlier decisions first."""
    if not recall:
        return {name: model.node[name].parents for name in model.order if name in model.decisions}
    sight = {}
    history: dict[str, dict[str, None]] = {}
    for name in model.order:
        parents = model.node[name].parents
        history[name] = known = {earlier: None for parent in parents for earlier in history[parent]}
        if name in model.decisions:
            known.update(dict.fromkeys(parents))
            sight[name] = tuple(known)
            known[name] = None
    return sight


def with_recall_as_arcs(model: Model) -> Model:
    """The same problem, with an arc into each decision from all that it remembers."""
    if not model.recall:
        return model
    nodes = dict(model.node)
    for name, seen in sight_of(model, recall=True).items():
        parents = tuple(dict.fromkeys([*nodes[name].parents, *seen]))
        shape = [len(nodes[member].states) for member in (*parents, name)]
        check_sight(name, shape)
        nodes[name] = nodes[name]._replace(parents=parents, table=open_table(shape))
    return model.replace(nodes=nodes.values(), recall=False)


def check_sight(name: str, shape: list[int]) -> None:
    """Even a table that takes no memory must have a size that NumPy can count."""
    if prod(max(size, 2) for size in shape) > _MOST_SEEN:
        raise LimitError(f"the decision '{name}' sees {len(shape) - 1} nodes, too many to give each an arc")


def forgotten(model: Model) -> str:
    """An example of what recall would add, as a clause, or nothing if it would add nothing."""
    for name, seen in {} if model.recall else sight_of(model, recall=True).items():
        for other in seen:
            if other not in model.node[name].parents:
                return f"the decision '{name}' has no arc from '{other}', so it is made without knowing it"
    return ""
