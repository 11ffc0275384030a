"""Queries on sampled variables. An expression is evaluated run by run, by the code that evaluates it on tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bnkit.answers import Answer, Assignment, Distribution
from bnkit.errors import BnkitError, ImpossibleEvidenceError, LimitError, UnsupportedError
from bnkit.model import Model, Node
from bnkit.model.matching import find_state, match_states, number_of, spell_typed
from bnkit.queries.syntax import Expression, Likelihood, Literal, Name, Operation, Query, is_event, names_in
from bnkit.queries.terms import UNDEFINED, Term, TermBuilder

from ...assembly.networks import as_state
from ...graph.tables import as_array
from ...graph.values import Value
from .columns import Columns, cases_of, values_at
from .estimates import Sample
from .reports import Report

_VAGUE = 0.1
"""Where the commonest assignment's error is over this share of its probability, it may be the commonest by luck."""


class _RunTerms(TermBuilder):
    """Every term has the one axis of the runs."""

    def __init__(self, parts: Mapping[str, Columns], query: Query, count: int, show: Callable[[Value], str]) -> None:
        self.parts, self.count, self.codes = parts, count, dict[str, np.ndarray]()
        nodes = {name: Node(name, (0,), (), np.ones(1)) for name in parts}
        model = Model(nodes.values())
        super().__init__(model)
        asked = [*names_in(*query.targets, *query.given), *(likelihood.name for likelihood in query.likelihoods)]
        for name in {part for word in asked for part in self.vocabulary.expand(*word)}:
            rows, self.codes[name] = cases_of(parts[name])
            values = values_at(parts[name], rows)
            states = tuple([as_state(value, show) for value in values])
            labels = tuple(map(show, values)) if len(values) < 1000 else None
            nodes[name] = Node(name, states, (), np.full(len(states), 1 / len(states)), spellings=labels)
        model = Model(nodes.values())
        super().__init__(model)

    def column(self, term: Term) -> np.ndarray:
        return np.broadcast_to(term.values, self.count)

    def _over(self, node: Node, values: Sequence[Any]) -> Term:
        return Term(("run",), np.fromiter(values, dtype=object, count=len(values))[self.codes[node.name]])

    def _state(self, node: Node, literal: Literal) -> int | None:
        """A value that no run took need not be a mistake."""
        if matches := match_states(literal.value, node.states, node.labels):
            return find_state(node, literal.value, literal.position) if matches[1:] else matches[0]
        if number_of(literal.value) is None or number_of(node.states[0]) is None:
            self.notes.append(f"'{node.name}' took the value {spell_typed(literal.value)} in no sample")
        return None


def answer_query(sample: Sample, parts: Mapping[str, Columns], query: Query, show: Callable[[Value], str]) -> Answer:
    """`parts` has the runs' scalar variables by name."""
    before = sample.ending()
    terms = _RunTerms(parts, query, len(before.shares), show)
    factors = np.ones(len(before.shares))
    for likelihood in query.likelihoods:
        factors *= _soft(terms, likelihood)
    if query.given:
        holds = terms.column(terms.truth(Operation("and", (*query.given, Literal(True)))))
        factors *= _defined(holds, before.shares * factors).astype(bool)
    if not (share := float(before.shares @ factors)):
        message = f"the evidence is impossible or too rare to sample: none of {sample.drawn:,} samples agrees with it"
        raise ImpossibleEvidenceError(f"{message}; a rare condition is met better as an observation in the program")
    report = Report(sample, before.times(factors), show)
    found = report.finished(_asked(report, terms, query))
    evidence = None if found.log_evidence is None else found.log_evidence + float(np.log(share))
    return found.with_details(label=query.text, notes=[*found.notes, *terms.notes], log_evidence=evidence)


def _asked(report: Report, terms: _RunTerms, query: Query) -> Answer:
    shares = report.weights.shares
    if query.kind == "E":
        return report.number(_defined(terms.column(terms.number(query.targets[0])), shares).astype(float))
    if query.kind == "P" and all(map(is_event, query.targets)):
        holds = terms.column(terms.truth(Operation("and", (*query.targets, Literal(True)))))
        return report.number(_defined(holds, shares).astype(float))
    targets = _targets(terms, query.targets, query.headings, shares) if query.targets else terms.parts
    if query.kind == "marginals":
        return report.marginals(targets)
    if query.kind == "P" and len(targets) == 1:
        [(name, columns)] = targets.items()
        return report.whole(columns, name)
    if spread := [name for name, columns in targets.items() if report.is_continuous(columns)]:
        if query.kind == "P":
            return report.marginals(targets).with_details(notes=["These are the marginals, not the joint density."])
        raise UnsupportedError(f"MAP needs discrete variables, and '{spread[0]}' is continuous")
    joint = report.distribution(tuple(targets.values()), ", ".join(targets))
    return joint if query.kind == "P" else _most_frequent(joint, list(targets), report.show)


def _targets(
    terms: _RunTerms, targets: Sequence[Expression], headings: Sequence[str], shares: np.ndarray
) -> dict[str, Columns]:
    found: dict[str, Columns] = {}
    for index, target in enumerate(targets):
        if isinstance(target, Name):
            found |= {name: terms.parts[name] for name in terms.vocabulary.expand(*target)}
        else:
            values = _defined(terms.column(terms.value(target)), shares)
            found[headings[index] if headings else "value"] = as_array(values.tolist())
    return found


def _defined(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    undefined = np.array([value is UNDEFINED for value in values])
    if shares[undefined].any():
        raise BnkitError("the query divides by zero with positive probability; add a condition that rules it out")
    return np.where(undefined, values[undefined.argmin()], values)


def _soft(terms: _RunTerms, likelihood: Likelihood) -> np.ndarray:
    node = terms.vocabulary.node(*likelihood.name)
    position, weights = likelihood.name.position, np.full(len(node.states), np.nan)
    for state, weight in zip(likelihood.states or (), likelihood.weights, strict=False):
        weights[match_states(state.value, node.states, node.labels)] = weight
    if not (weights >= 0).all() or not np.isfinite(weights).all():
        raise BnkitError(
            f"the likelihood of the sampled '{node.name}' needs a weight for each state, by name", position
        )
    return weights[terms.codes[node.name]]


def _most_frequent(joint: Distribution, names: list[str], show: Callable[[Value], str]) -> Assignment:
    assert joint.outcomes is not None and joint.standard_errors is not None
    best, *others = np.argsort(-joint.table)
    if joint.standard_errors[best] > _VAGUE * joint.table[best]:
        raise LimitError(
            "no assignment was sampled often enough to tell that it is the most probable; "
            "ask for the MAP of fewer variables, or for their marginals"
        )
    values = dict(zip(names, joint.outcomes[best], strict=True))
    notes = [f"The standard error of the probability is {joint.standard_errors[best]:.2g}."]
    if others and joint.table[best] - joint.table[others[0]] < 2 * joint.standard_errors[[best, others[0]]].sum():
        notes.append("The samples cannot tell this assignment from the next most probable.")
    states = {name: as_state(value, show) for name, value in values.items()}
    labels = {name: show(value) for name, value in values.items()}
    return Assignment(states, float(joint.table[best]), labels=labels, notes=notes)
