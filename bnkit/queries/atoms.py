"""A logic program has endless atoms, and its network only those that were asked for. A query may name others."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..languages import LOGIC_LANGUAGES, compiled_model
from ..model import Model
from .names import Vocabulary
from .syntax import Name, Query, names_in


def names_of_query(query: Query) -> list[Name]:
    settings = [name for name, _ in query.interventions] + [likelihood.name for likelihood in query.likelihoods]
    return [*names_in(*query.targets, *query.given), *settings]


def is_predicate(model: Model | None, word: str) -> bool:
    """Whether a word that queries know, such as `sum`, starts a clause of the model's logic program."""
    program = model.program if model else None
    if not program or program.language not in LOGIC_LANGUAGES:
        return False
    return re.search(rf"(?m)(^|[.;]|::)\s*{word}\s*\(", program.text) is not None


def with_atoms(model: Model, query: Query | None, more: Iterable[str] = ()) -> Model:
    """The model, compiled again if it lacks an atom that the query or `more` names."""
    program = model.program
    if not program or program.language not in LOGIC_LANGUAGES:
        return model
    vocabulary = Vocabulary.of(model)
    words = [*(name.text for name in (names_of_query(query) if query else ())), *more]
    is_whole = all(map(vocabulary.knows, words))
    if is_whole and not (query and query.interventions):
        return model
    # `do` compiles again, and must keep what the query names even where that becomes certain.
    named = (vocabulary.resolve(word) if vocabulary.knows(word) else word for word in words)
    program = program._replace(atoms=tuple(dict.fromkeys((*program.atoms, *named))))
    return model.replace(program=program) if is_whole else compiled_model(program)
