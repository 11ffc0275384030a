"""What a script prints and plots. Inside a model, where there is no one value to show, these do nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, wraps

from bnkit import answers
from bnkit.answers import Accuracy, Answer, Method
from bnkit.answers.kinds import Rational
from bnkit.errors import LimitError
from bnkit.model.rationals import no_fraction

from ..backends.results import ResultDistribution
from ..driver.provenance import inherit, with_notes, worth_of
from ..evaluation.machine import Machine
from ..graph.ancestry import has_real
from ..graph.structures import Array, Record, element
from ..graph.values import NUMBERS, Choice, Fault, Primitive, Value, check_parts, parts_of
from .operations import as_posterior, is_distribution
from .posterior import Posterior
from .script import Script, at_top_level, script_of
from .summaries import shares, summarise

OUTPUTS = 100_000
"""All outputs are held until the program ends, so a recursion that prints for ever must be stopped."""

_SKIPPED = "What the program prints or plots inside a model is left out."


def _output(make: Callable[..., Answer]) -> Callable[..., None]:
    """From a function that makes an answer, one that adds it to the script's outputs."""

    @wraps(make)
    def show(machine: Machine, *arguments: Value, **options: Value) -> None:
        script = script_of(machine)
        if not at_top_level(machine):
            script.notes[_SKIPPED] = None
        elif script.quiet:
            script.output_offsets.add(machine.at)
        else:
            if len(script.outputs) >= OUTPUTS:
                raise LimitError(f"the program has more than {OUTPUTS:,} outputs")
            check_parts(arguments)
            script.outputs.append(make(machine, *arguments, **options))

    return show


def finished(script: Script, answer: Answer, label: str = "") -> Answer:
    """An answer that was solved for, as an output."""
    answer = with_notes(answer, *script.notes).with_details(label=label or answer.label)
    script.notes.clear()
    return _bare(answer)


def _bare(answer: Answer) -> Answer:
    return answer.for_users() if isinstance(answer, ResultDistribution) else answer


def _computed(machine: Machine, answer: Answer, label: str) -> Answer:
    """An answer that was made from the run's values, as an output."""
    script = script_of(machine)
    if script.simulation.count:
        if machine.is_rational:
            raise no_fraction("this output comes after draws that the script made outside any query")
        answer = answer.with_details(accuracy=answer.accuracy._replace(method=Method.SIMULATION))
    return finished(script, inherit(answer, script.inexact_inputs.values()), label)


def _printed(machine: Machine, value: Value, label: str = "") -> Answer:
    if is_distribution(value):
        return _plotted(machine, value, label)
    script = script_of(machine)
    origin = script.origins.get(id(value), (None, None))[1]
    if origin is not None and is_listed_posterior(machine, value):
        return finished(script, origin, label)
    text = value if type(value) is str else script.dialect.show(value)
    error = origin.standard_error if isinstance(origin, answers.Value) else None
    answer = answers.Value(script.as_data(value), text=text, standard_error=error, label=label)
    if type(value) is Fraction:
        answer = Rational(value, label=label)
    if type(value) is str and value in script.literal_texts:
        return answer
    return _computed(machine, answer, label)


def is_listed_posterior(machine: Machine, value: Value) -> bool:
    """Whether a value is what `operations.outcomes` gave for a query. Printing it plots that query."""
    return type(value) is tuple and id(value) in script_of(machine).origins


def _posterior_of(machine: Machine, distribution: Value) -> Posterior:
    posterior = as_posterior(machine, distribution) if is_distribution(distribution) else None
    if posterior is None:
        raise Fault(f"{machine.describe(distribution)} is not a distribution")
    return posterior


def _plotted(machine: Machine, distribution: Value, label: str = "") -> Answer:
    return finished(script_of(machine), _posterior_of(machine, distribution).answer, label)


def _keys_of(value: Value) -> Sequence[Value]:
    if isinstance(value, Record):
        return list(value.fields)
    return range(len(value)) if isinstance(value, tuple | Array) else ()


def _part(key: Value, container: Value) -> Value:
    return element(container, key)


def _marginals(machine: Machine, distribution: Value, label: str = "") -> Answer:
    posterior = _posterior_of(machine, distribution)
    script = posterior.script
    example = None if script.sample else posterior.example()
    if (example is None or has_real(example)) and isinstance(posterior.answer, answers.Marginals):
        return _plotted(machine, posterior, label)
    if example is None or type(example) is Choice:
        example = posterior.draws(1, script.simulation.randomness.numpy)[0]
    parts = {}
    for key in _keys_of(example):
        derived = posterior.derived(machine, Primitive("[]", partial(_part, key), inspects=(0,)))
        assert derived is not None
        parts[str(key)] = derived.answer
    if not parts:
        return _plotted(machine, posterior, label)
    return finished(script, _joined(parts), label)


def _joined(parts: dict[str, Answer]) -> Answer:
    """Marginals, with the details of the least exact."""
    weakest = min(parts.values(), key=lambda part: (part.accuracy.effective_size, part.accuracy.is_exact))
    return answers.Marginals(
        {name: _bare(part) for name, part in parts.items()},
        accuracy=Accuracy().combined(part.accuracy for part in parts.values()),
        log_evidence=weakest.log_evidence,
        evidence_fraction=weakest.evidence_fraction,
        notes=list(dict.fromkeys(note for part in parts.values() for note in part.notes)),
        warnings=list(dict.fromkeys(warning for part in parts.values() for warning in part.warnings)),
    )


def _summary(machine: Machine, values: Sequence[Value], smooth: bool = False) -> Answer:
    if not isinstance(values, tuple | Array | list) or not len(values):
        raise Fault(f"a plot needs a list of values, not {machine.describe(values)}")
    script = script_of(machine)
    worth = worth_of(len(values), script.inexact_inputs.values())
    return summarise(tuple(values), script.dialect.show, smooth, worth if script.simulation.count else None)


def _histogram(machine: Machine, values: Sequence[Value], label: str = "", smooth: bool = False) -> Answer:
    return _computed(machine, _summary(machine, values, smooth), label)


def _sample_marginals(machine: Machine, values: Sequence[Value], label: str = "") -> Answer:
    keys = _keys_of(values[0]) if len(values) else ()
    parts = {str(key): _summary(machine, [element(value, key) for value in values]) for key in keys}
    return _computed(machine, _joined(parts) if parts else _summary(machine, values), label)


def _check_pairs(machine: Machine, first: Sequence[Value], second: Sequence[Value]) -> None:
    if len(first) != len(second):
        raise Fault(f"the two lists of a plot must be equally long, but have {len(first)} and {len(second)} values")
    if wrong := [value for value in second if type(value) not in NUMBERS and type(value) is not bool]:
        raise Fault(f"a plot needs numbers, not {machine.describe(wrong[0])}")


def _bars(machine: Machine, names: Sequence[Value], heights: Sequence[Value], label: str = "") -> Answer:
    """Heights that are probabilities make a distribution. Any others are shown as they are."""
    _check_pairs(machine, names, heights)
    show = machine.dialect.show
    if len(heights) and min(heights) >= 0 and math.isclose(sum(heights), 1):
        return _computed(machine, shares(tuple(names), tuple(heights), show), label)
    return _computed(machine, answers.Curve(list(map(show, names)), list(map(float, heights)), x_label="value"), label)


def _curve(machine: Machine, xs: Sequence[Value], ys: Sequence[Value], label: str = "", **options: Value) -> Answer:
    _check_pairs(machine, xs, ys)
    script = script_of(machine)
    x = [value if type(value) in NUMBERS else script.dialect.show(value) for value in xs]
    answer = answers.Curve(x, list(map(float, ys)), **options)
    origins = [script.origins[id(y)][1] for y in ys if id(y) in script.origins]
    if error := max((getattr(origin, "standard_error", None) or 0.0 for origin in origins), default=0.0):
        answer = answer.with_details(
            accuracy=answer.accuracy._replace(estimate=error),
            notes=["The error is the largest standard error of a point."],
        )
    return _computed(machine, answer, label)


def _table(machine: Machine, rows: Sequence[Value], label: str = "") -> Answer:
    script = script_of(machine)
    lines = [
        list(row) if isinstance(row, tuple | Array) else parts_of(row) if isinstance(row, Record) else [row]
        for row in rows
    ]
    if len(rows) and isinstance(rows[0], Record):
        lines.insert(0, list(rows[0].fields))
    cells = [[cell if type(cell) is str else script.dialect.show(cell) for cell in line] for line in lines]
    widths = [max(len(line[c]) for line in cells if c < len(line)) for c in range(max(map(len, cells), default=0))]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
    answer = answers.Value(script.as_data(rows), text="\n".join([label, *text] if label else text))
    return _computed(machine, answer, "")


print_value = _output(_printed)
plot = _output(_plotted)
plot_marginals = _output(_marginals)
histogram = _output(_histogram)
sample_marginals = _output(_sample_marginals)
bars = _output(_bars)
curve = _output(_curve)
table = _output(_table)
