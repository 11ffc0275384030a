"""WebPPL's names for the core's distributions. The prelude builds the others from these."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

from ..core.distributions import discrete, family_of
from ..core.distributions.discrete import BERNOULLI, CATEGORICAL, UNIFORM_INTEGER
from ..core.distributions.family import Family
from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.structures import Record
from ..core.graph.values import Distribution, Fault, Primitive, Value, is_known
from ..core.library.dirichlet import dirichlet
from ..core.library.operators import SUBTRACT
from ..core.scripts import queries
from .operators import ADD
from .shapes import shaped
from .values import Composite, Sketch, Tensor, kind_of

if TYPE_CHECKING:
    from ..core.distributions.density import Density

_TRUTHS = (False, True)
_DEFAULT_SAMPLES = 100


class _Kind(NamedTuple):
    family: Family | str
    parameters: tuple[str, ...]
    """In the order of the core's family."""


_KINDS = {
    "Bernoulli": _Kind(BERNOULLI, ("p",)),
    "Beta": _Kind("BETA", ("a", "b")),
    "Binomial": _Kind(discrete.BINOMIAL, ("n", "p")),
    "Categorical": _Kind(CATEGORICAL, ("ps", "vs")),
    "Cauchy": _Kind("CAUCHY", ("location", "scale")),
    "Discrete": _Kind(CATEGORICAL, ("ps",)),
    "Exponential": _Kind("EXPONENTIAL", ("a",)),
    "Gamma": _Kind("GAMMA", ("shape", "scale")),
    "Gaussian": _Kind("GAUSSIAN", ("mu", "sigma")),
    "Laplace": _Kind("LAPLACE", ("location", "scale")),
    "LogNormal": _Kind("LOG_NORMAL", ("mu", "sigma")),
    "Poisson": _Kind(discrete.POISSON, ("mu",)),
    "RandomInteger": _Kind(UNIFORM_INTEGER, ("n",)),
    "StudentT": _Kind("STUDENT_T", ("df", "location", "scale")),
    "Uniform": _Kind("UNIFORM", ("a", "b")),
}


def _elements(value: Value, parameter: str, name: str) -> Sequence[Value]:
    elements = value.fields["data"] if type(value) is Tensor else value
    if type(elements) is not tuple:
        raise Fault(f"'{parameter}' of {name} must be an array, not {kind_of(value)}")
    return elements


def _construct(name: str, machine: Machine, given: Value = None, *_: Value) -> Task | Value:
    family, wanted = _KINDS[name]
    if type(given) is not Record:
        raise Fault(f"{name} is called as {name}({{{', '.join(f'{each}: ...' for each in wanted)}}})")
    values = [given.fields.get(each) for each in wanted]
    if name == "Categorical" and values[0] is None and type(values[1]) is tuple:
        values[0] = (1,) * len(values[1])
    for parameter, value in zip(wanted, values, strict=True):
        if value is None:
            raise Fault(f"the parameter '{parameter}' of {name} is missing or undefined")
    if family is UNIFORM_INTEGER:
        return _integers_below(machine, values[0])
    if family is not CATEGORICAL:
        return Distribution(family_of(family), values, _TRUTHS if family is BERNOULLI else None)
    weights, *outcomes = [_elements(value, each, name) for each, value in zip(wanted, values, strict=True)]
    if outcomes and len(outcomes[0]) != len(weights):
        raise Fault(f"'ps' and 'vs' must be equally long, but have {len(weights)} and {len(outcomes[0])} elements")
    return Distribution(CATEGORICAL, weights, *outcomes)


def _integers_below(machine: Machine, count: Value) -> Task:
    return Distribution(UNIFORM_INTEGER, (0, (yield machine.apply(SUBTRACT, [count, 1]))))


def _draw(name: str, constructor: Primitive, machine: Machine, *arguments: Value) -> Task:
    """The function with the lower-case name, which takes its parameters in an object or in order."""
    if not arguments or type(arguments[0]) is not Record:
        order = ("p", "n") if name == "Binomial" else _KINDS[name].parameters
        arguments = (Record(dict(zip(order, arguments, strict=False))),)
    return queries.sample(machine, (yield machine.apply(constructor, arguments)))


def _flip(machine: Machine, chance: Value = None, *_: Value) -> Task | Value:
    return machine.draw(Distribution(BERNOULLI, (0.5 if chance is None else chance,), _TRUTHS))


def _uniform_draw(machine: Machine, items: Value = None, *_: Value) -> Task | Value:
    if type(items) is Record:
        return machine.apply(_UNIFORM_DRAW, [items.fields.get("vs")])
    if type(items) is not tuple and type(items) is not str:
        raise Fault(f"uniformDraw needs an array, not {kind_of(items)}")
    return machine.draw(Distribution(UNIFORM_INTEGER, (0, len(items) - 1), tuple(items))) if items else None


def property_of(machine: Machine, owner: Distribution | queries.Posterior, key: Value) -> Task:
    if key == "isContinuous":
        return isinstance(owner, Distribution) and owner.family.continuous
    if isinstance(owner, Distribution) and key == "params":
        if owner.family is CATEGORICAL:
            return Record({"ps": owner.parameters} | ({"vs": owner.outcomes} if owner.outcomes else {}))
        if owner.family is UNIFORM_INTEGER:
            return Record({"n": (yield machine.apply(ADD, [owner.parameters[1], 1]))})
        names = next(kind.parameters for kind in _KINDS.values() if family_of(kind.family) is owner.family)
        return Record(dict(zip(names, owner.parameters, strict=True)))
    if isinstance(owner, queries.Posterior) and key == "samples":
        values = yield queries.draws(machine, owner, owner.request.samples or _DEFAULT_SAMPLES)
        return tuple([Sketch({"value": value}) for value in values])
    if isinstance(owner, queries.Posterior) and key == "normalizationConstant" and not owner.request.prior:
        return queries.log_evidence(machine, owner)
    raise Fault(f"the property {machine.describe(key)} of this distribution is not supported")


def own_support(distribution: Value) -> Value:
    """What `.support()` gives where that is not the list of outcomes; else undefined."""
    if type(distribution) is Composite and distribution.fields["isContinuous"] is not False:
        raise Fault("'.support' of this continuous distribution is not supported")
    if not isinstance(distribution, Distribution):
        return None
    family, parameters = distribution.family, distribution.parameters
    if not family.continuous:
        return (True, False) if family.is_one_trial else None
    if not family.is_flat and not is_known(parameters):
        raise Fault("'.support' of a continuous distribution with random parameters is not supported")
    return Record(dict(zip(("lower", "upper"), cast("Density", family).bounds(*parameters), strict=True)))


def _functions_of(name: str) -> dict[str, Primitive]:
    constructor = shaped(name, partial(_construct, name), depth=1, controls=True)
    helper = name[0].lower() + name[1:]
    return {name: constructor, helper: shaped(helper, partial(_draw, name, constructor), controls=True)}


_UNIFORM_DRAW = Primitive("uniformDraw", _uniform_draw, inspects=(0,), controls=True)

FUNCTIONS_BY_NAME: dict[str, Value] = {
    **{spelling: function for name in _KINDS for spelling, function in _functions_of(name).items()},
    "flip": shaped("flip", _flip, controls=True),
    "uniformDraw": _UNIFORM_DRAW,
    "$shares": shaped("Dirichlet", dirichlet, controls=True),
    "$ownSupport": Primitive("support", own_support, inspects=(0,)),
    "$composite": Primitive("distribution", lambda parts: Composite(parts.fields), inspects=()),
    "dists.isDist": Primitive(
        "dists.isDist", lambda value: type(value) is Composite or queries.is_distribution(value), inspects=(0,)
    ),
}
