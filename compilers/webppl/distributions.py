"""WebPPL's names for the core's distributions. The prelude builds the others from these."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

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
from ..core.scripts.posterior import Posterior
from ..core.scripts.shapes import shaped
from .operators import ADD
from .values import Composite, Sketch, Tensor, kind_of

if TYPE_CHECKING:
    from ..core.distributions.density import Density

_TRUTHS = (False, True)
_DEFAULT_SAMPLES = 100


_KINDS: dict[str, tuple[Family | str, tuple[str, ...]]] = {
    "Bernoulli": (BERNOULLI, ("p",)),
    "Beta": ("BETA", ("a", "b")),
    "Binomial": (discrete.BINOMIAL, ("n", "p")),
    "Categorical": (CATEGORICAL, ("ps", "vs")),
    "Cauchy": ("CAUCHY", ("location", "scale")),
    "Discrete": (CATEGORICAL, ("ps",)),
    "Exponential": ("EXPONENTIAL", ("a",)),
    "Gamma": ("GAMMA", ("shape", "scale")),
    "Gaussian": ("GAUSSIAN", ("mu", "sigma")),
    "Laplace": ("LAPLACE", ("location", "scale")),
    "LogNormal": ("LOG_NORMAL", ("mu", "sigma")),
    "Poisson": (discrete.POISSON, ("mu",)),
    "RandomInteger": (UNIFORM_INTEGER, ("n",)),
    "StudentT": ("STUDENT_T", ("df", "location", "scale")),
    "Uniform": ("UNIFORM", ("a", "b")),
}
"""Each one's family, and its parameters in the order of that."""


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
        order = ("p", "n") if name == "Binomial" else _KINDS[name][1]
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


def property_of(machine: Machine, owner: Distribution | Posterior, key: Value) -> Task:
    if key == "isContinuous":
        return isinstance(owner, Distribution) and owner.family.continuous
    if isinstance(owner, Distribution) and key == "params":
        if owner.family is CATEGORICAL:
            return Record({"ps": owner.parameters} | ({"vs": owner.outcomes} if owner.outcomes else {}))
        if owner.family is UNIFORM_INTEGER:
            return Record({"n": (yield machine.apply(ADD, [owner.parameters[1], 1]))})
        names = next(names for family, names in _KINDS.values() if family_of(family) is owner.family)
        return Record(dict(zip(names, owner.parameters, strict=True)))
    if isinstance(owner, Posterior) and key == "samples":
        values = yield queries.draws(machine, owner, owner.request.samples or _DEFAULT_SAMPLES)
        return tuple([Sketch({"value": value}) for value in values])
    if isinstance(owner, Posterior) and key == "normalizationConstant" and not owner.request.prior:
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
