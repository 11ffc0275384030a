"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and aGrUM write it."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator, Mapping
from functools import partial
from math import prod
from typing import cast

import numpy as np

from ..errors import BnkitError
from ..files import read_text
from ..model import FloatArray, Model
from ..model.annotations import NETWORK, Annotation, Annotations
from ..queryable import CompiledProgram
from ..source import Source
from .bif_text import HIDDEN, in_quotes, mask, properties, quote, reveal, split_list, unquote
from .draft import MAX_PARENTS, Draft, with_note
from .normalisation import describe_row, reverse_parents
from .properties import as_annotation, as_properties, observe, split_property

_BLOCK = re.compile(
    r"""[\s;]*+(?:
      (?i:variable) \s++ ([^{};]*+) \{ \s*+ (?i:type \s++ discrete)
        \s*+ (?:\[\s*+([0-9]{1,9})\s*+\])? [\s=]*+ \{([^{}]*+)\} [\s;]*+ \}
    | (?i:probability) \s*+ \( ([^{};]*) \) \s*+ \{
    | (?i:network) \b ([^{};]*+) \{ [\s;]*+ \}
    )""",
    re.VERBOSE,
)
_UNNAMED = "unknown"  # What other tools write; aGrUM refuses a network named "network".
_Labels = tuple[tuple[str, ...], ...]
_Owner = tuple[int, int, str]
"""Where the block of a variable or of the network starts and ends, and its name."""


def read(path: str) -> Model | CompiledProgram:
    text = read_text(path)
    return with_note(_Reader(Source(text, path)).network(), text, path)


def write(model: Model, path: str) -> None:
    from .export import Format, export  # Not at the top: every query on a built-in network starts by reading BIF.

    export(model, path, Format("BIF", _render, "// {}\n"))


def _render(model: Model) -> Iterator[str]:
    from .export import row_texts

    yield f"network {_UNNAMED if model.name == 'network' else quote(model.name)} {{\n"
    yield from (*_property_lines(model, NETWORK), "}\n")
    labels = {name: tuple(map(quote, node.labels)) for name, node in model.node.items()}
    for name, states in labels.items():
        yield f"variable {quote(name)} {{\n  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n"
        yield from (*_property_lines(model, name), "}\n")
    for name, node in model.node.items():
        rows = row_texts(reverse_parents(node.dense_table()), ", ")
        if node.parents:
            yield f"probability ( {quote(name)} | {', '.join(map(quote, node.parents))} ) {{\n"
            yield from map("  ({}) {};\n".format, _headings(tuple(labels[parent] for parent in node.parents)), rows)
        else:
            yield f"probability ( {quote(name)} ) {{\n  table {rows[0]};\n"
        yield "}\n"


def _property_lines(model: Model, name: str) -> Iterator[str]:
    """Always as `key = value`, the one form that aGrUM reads."""
    for key, value in as_properties(model.annotations.of(name)):
        is_plain = re.fullmatch(r"[A-Za-z0-9_]+|\([-0-9., ]+\)", value)
        # Outside a variable's block, pgmpy takes these words for the start of one, even in quotes.
        prefix = HIDDEN if name == NETWORK and re.search("variable|probability", f"{key} {value}") else ""
        yield f"  {prefix}property {key} = {value if is_plain else in_quotes(value)};\n"


def _owned_properties(text: str, owners: list[_Owner]) -> Iterator[tuple[str, tuple[str, str], int]]:
    """The owner, key and value, and offset of each property. Those of a table are left out."""
    starts = [owner[0] for owner in owners]
    for offset, words in properties(text):
        _, end, name = owners[bisect(starts, offset) - 1]
        if starts[0] <= offset < end:
            key, value = split_property(unquote(words))
            yield name, (key, unquote(value)), offset


def _annotations(text: str, owners: list[_Owner], labels: Mapping[str, tuple[str, ...]]) -> dict[str, Annotation]:
    pairs: dict[str, list[tuple[str, str]]] = {}
    for name, pair, _ in _owned_properties(text, owners):
        pairs.setdefault(name, []).append(pair)
    return {name: as_annotation(own, name, labels.get(name, ())) for name, own in pairs.items()}


class _Reader:
    def __init__(self, source: Source) -> None:
        self.whole_text = source.text
        self.text = mask(source.text)
        self.draft = Draft(source.at)
        self._lists: dict[tuple[str, int | None], tuple[str, ...]] = {}
        self._tables: dict[tuple[str, _Labels], FloatArray] = {}
        self._usual_headings: dict[_Labels, list[str]] = {}

    def network(self) -> Model:
        text, title, offset = self.text, "", 0
        blocks = []
        owners: list[_Owner] = []
        while block := _BLOCK.match(text, offset):
            name, count, states, family, network = block.groups()
            offset = block.end()
            if family is not None:
                end = text.find("}", offset)
                if end < 0:
                    raise self.draft.error("this '{' is never closed", offset - 1)
                blocks.append((family, block.start(4), offset, end))
                offset = end + 1
            elif name is not None:
                name, start = reveal(name.strip()), block.start(1)
                self._variable(name, int(count) if count else None, states, start)
                owners.append((start, offset, name))
            else:
                title = reveal(network.strip())
                owners.append((block.start(5), offset, NETWORK))
        if text[offset:].replace(";", "").strip():
            raise self._syntax_error(offset)
        for family, place, start, end in blocks:
            self._probability(family, place, start, text[start:end])
        return self.draft.finish("" if title == _UNNAMED else title, 0, annotations=self._read_properties(owners))

    def _read_properties(self, owners: list[_Owner]) -> Annotations:
        """Only evidence is read at once."""
        text = self.whole_text
        if self.text is text or not owners:  # Nothing was masked.
            return Annotations()
        if "bserved" in text or "BSERVED" in text:
            for name, pair, offset in _owned_properties(text, owners):
                observe(self.draft, name, pair, offset)
        return Annotations(partial(_annotations, text, owners, self.draft.labels))

    def _variable(self, name: str, count: int | None, states: str, place: int) -> None:
        labels = self._lists.get((states, count)) or self._lists.setdefault((states, count), split_list(states, count))
        if count is not None and len(labels) != count:
            raise self.draft.error(f"node '{name}' declares {count} states, but lists {len(labels)}", place)
        self.draft.declare(name, labels, place)

    def _syntax_error(self, offset: int) -> BnkitError:
        rest = self.text[offset:].lstrip()
        place = len(self.text) - len(rest)
        if other := re.match(r"(?i)variable\s++([^{};]*+)\{\s*+type\s++(?!discrete)(\w+)", rest):
            return self.draft.unsupported(reveal(other[1].strip()), f"a {other[2]} variable", place)
        forms = {
            "variable": "variable NAME { type discrete [ COUNT ] { STATE, ... }; }",
            "probability": "probability ( NAME | PARENT, ... ) { ... }",
            "network": "network NAME { }",
        }
        word = rest.split(maxsplit=1)[0][:40]
        expected = next((f"'{form}'" for key, form in forms.items() if word.lower().startswith(key)), None)
        otherwise = f"'network', 'variable' or 'probability', not '{reveal(word)}'"
        return self.draft.error(f"expected {expected or otherwise}", place)

    def _probability(self, family: str, place: int, start: int, body: str) -> None:
        declared = self.draft.labels.get
        names = split_list(family.replace("|", ","))
        labels = cast(_Labels, tuple(map(declared, names)))  # A None is dealt with below.
        if None in labels or not labels:
            spaced = tuple(reveal(name.strip()) for name in family.replace("|", ",").split(","))
            names = spaced if declared(spaced[0]) or not names else names
            labels = self.draft.labels_of(names, place)
        name, parents = names[0], names[1:]
        table = self._tables.get((body, labels))
        if table is None:
            table = self._usual_table(name, labels, body, place)
            if table is None:
                table = self._any_table(name, parents, body, start)
            self._tables[body, labels] = table
        self.draft.define(name, parents, table, place)

    def _usual_table(self, name: str, labels: _Labels, body: str, place: int) -> FloatArray | None:
        """The table in bulk, if it has one plain row for each heading and the first parent varies fastest."""
        width, parent_labels = len(labels[0]), labels[1:]
        if not parent_labels:
            words = body.replace(",", " ").replace(";", " ; ").split()
            usual = len(words) == width + 2 and words[0] == "table" and words[-1] == ";"
            return self.draft.numbers(name, words[1:-1], width, place) if usual else None
        pieces = body.replace(")", "(").split("(")
        shape = [*map(len, labels[::-1])]
        count = prod(shape) // width
        if len(pieces) != 2 * count + 1 or len(parent_labels) > MAX_PARENTS or pieces[0].strip():
            return None
        headings = self._usual_headings.get(parent_labels)
        if headings is None:
            headings = self._usual_headings[parent_labels] = _headings(parent_labels)
        if pieces[1::2] != headings:
            return None
        rows = pieces[2::2]
        distinct = dict.fromkeys(rows) if count > 16 else rows
        words = "".join(distinct).replace(",", " ").replace(";", " ; ").split()
        if words[width :: width + 1] != [";"] * len(distinct) or words[-1] != ";":
            return None
        del words[width :: width + 1]
        values = self.draft.numbers(name, words, len(distinct) * width, place)
        if len(distinct) < count:
            number = dict(zip(distinct, range(len(distinct)), strict=True))
            values = values.reshape(-1, width).take(list(map(number.__getitem__, rows)), axis=0)
        return reverse_parents(values.reshape(shape))

    def _any_table(self, name: str, parents: tuple[str, ...], body: str, start: int) -> FloatArray:
        """The table from `table`, `default` and rows in any order."""
        draft = self.draft
        statements = list(_statements(body, start))
        if len(statements) == 1 and statements[0][0][:5].lower() == "table":
            statement, place = statements[0]
            return draft.table(name, parents, statement[5:].replace(",", " ").split(), place, child_slowest=True)
        shape = draft.shape(name, parents, start)
        parent_labels = draft.labels_of(parents, start)
        positions = [{label: position for position, label in enumerate(labels)} for labels in parent_labels]
        table = np.empty((prod(shape[:-1]), shape[-1]))
        given = np.zeros(len(table), dtype=bool)
        default = None
        for statement, place in statements:
            if statement[0] == "(":
                heading, _, numbers = statement[1:].rpartition(")")
                row = self._row_number(name, parents, positions, heading, place)
                if given[row]:
                    raise draft.error(f"{describe_row(name, parents, parent_labels, row)} is given twice", place)
                given[row] = True
                table[row] = self._row(name, numbers, shape[-1], place)
            elif statement[:7].lower() == "default" and default is None:
                default = self._row(name, statement[7:], shape[-1], place)
            else:
                raise draft.error(f"node '{name}' needs one 'table', or rows and at most one 'default'", place)
        if default is not None:
            table[~given] = default
        elif not given.all():
            missing = describe_row(name, parents, parent_labels, int(given.argmin()))
            raise draft.error(f"{missing} is missing, and there is no 'default' row", start - 1)
        return table.reshape(shape)

    def _row_number(
        self, name: str, parents: tuple[str, ...], positions: list[dict[str, int]], heading: str, place: int
    ) -> int:
        states = split_list(heading, len(parents))
        if len(states) != len(parents):
            expected = f"one state for each parent of node '{name}' ({', '.join(parents) or 'it has none'})"
            raise self.draft.error(f"expected {expected} in brackets, then numbers and ';'", place)
        row = 0
        for parent, position, state in zip(parents, positions, states, strict=True):
            if state not in position:
                raise self.draft.error(f"'{parent}', a parent of node '{name}', has no state '{state}'", place)
            row = row * len(position) + position[state]
        return row

    def _row(self, name: str, numbers: str, width: int, place: int) -> FloatArray:
        words = numbers.replace(",", " ").split()
        if len(words) != width:
            raise self.draft.error(f"this row of node '{name}' has {len(words)} numbers, but needs {width}", place)
        return self.draft.numbers(name, words, width, place)


def _headings(parent_labels: _Labels) -> list[str]:
    """The heading of each row, with the first parent varying fastest."""
    headings = list(parent_labels[0])
    for labels in parent_labels[1:]:
        headings = [f"{before}, {label}" for label in labels for before in headings]
    return headings


def _statements(body: str, offset: int) -> Iterator[tuple[str, int]]:
    for piece in body.split(";"):
        if statement := piece.lstrip():
            yield statement, offset + len(piece) - len(statement)
        offset += len(piece) + 1
