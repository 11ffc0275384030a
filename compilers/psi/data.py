"""`readCSV`: numbers from a file beside the program."""

from __future__ import annotations

import os
import re
from itertools import pairwise

from bnkit.errors import BnkitError
from bnkit.files import read_text
from bnkit.model import Program
from bnkit.source import Source

from ..core.graph.structures import Array
from ..core.graph.values import Value
from .lexer import exact_number

# Three digits that start with 0 are what a thousands separator leaves behind.
_NUMBER = re.compile(
    r"(?!0[0-9]{2}\b)[-+]?(?:[0-9]{1,200}(?:\.[0-9]{0,200})?|\.[0-9]{1,200})(?:[eE][-+]?[0-2]?[0-9]{1,2})?"
)
_MISSING = re.compile(r"n/?a|nan|null|none|[-+]?inf(inity)?|#[a-z/0]+[!?]?", re.IGNORECASE)
_SPACE = " \t\xa0\u202f\u200b\ufeff"


class DataFiles:
    """The files that one program reads. A copy that the program already carries comes before the file."""

    def __init__(self, program: Program) -> None:
        self._folder = os.path.dirname(program.path) if program.path and not program.sealed else None
        self._embedded = dict(program.data)
        self.read: dict[str, str] = {}

    def numbers(self, name: str) -> Array:
        """Raises FileNotFoundError, for the parser to place, if the name is not that of a file which may be read."""
        if name not in self.read:
            self.read[name] = self._embedded[name] if name in self._embedded else read_text(self._path_of(name))
        return parse_numbers(Source(self.read[name], name))

    def _path_of(self, name: str) -> str:
        if self._folder is None:
            raise FileNotFoundError("readCSV reads files beside the program, and this program is not in a file")
        folder = os.path.join(os.path.realpath(self._folder), "")
        if "\0" in name or not (path := os.path.realpath(os.path.join(folder, name))).startswith(folder):
            raise FileNotFoundError(f"readCSV reads only files in or below the program's folder, and '{name}' is not")
        if not os.path.isfile(path):
            raise FileNotFoundError(f"there is no file '{name}' beside the program")
        return path


def parse_numbers(source: Source) -> Array:
    """One row or one column is an array of numbers, and a table is an array of rows. Headings are passed over."""
    rows: list[list[Value]] = []
    offset, headings = 0, 0
    separator = next((sign for sign in ";\t" if sign in source.text.strip()), ",")
    for line, following in pairwise([*source.text.split("\n"), ""]):
        cells = line.rstrip(separator + _SPACE).split(separator)
        texts = [cell.strip(_SPACE + '"').replace("−", "-") for cell in cells]
        if not rows and _is_heading(texts, may_be_data=bool(headings and _NUMBER.match(following))):
            headings += 1
        elif cells != [""]:
            wrong = next((index for index, text in enumerate(texts) if not _NUMBER.fullmatch(text)), None)
            if wrong is not None:
                found = f"'{texts[wrong][:40]}'" if texts[wrong] else "an empty cell"
                hint = "; write decimals with a point, and no thousands separator" * (texts[wrong][:1].isdigit())
                place = source.at(offset + sum(map(len, cells[:wrong])) + wrong)
                raise BnkitError(f"expected a number, but found {found}{hint}", place)
            if rows and len(texts) != len(rows[0]):
                message = f"this row has {len(texts)} cells, but the first has {len(rows[0])}"
                raise BnkitError(message, source.at(offset))
            rows.append(list(map(exact_number, texts)))
        offset += len(line) + 1
    if not rows:
        raise BnkitError("the file holds no numbers", source.at(0))
    if len(rows) == 1 or len(rows[0]) == 1:
        return Array(number for row in rows for number in row)
    return Array(map(Array, rows))


def _is_heading(texts: list[str], *, may_be_data: bool) -> bool:
    """A spoilt first value, such as `n/a` or `about 3` under a heading, must not pass for one."""
    if any(_NUMBER.fullmatch(text) or _MISSING.fullmatch(text) for text in texts):
        return False
    line = " ".join(texts)
    return any(map(str.isalpha, line)) and not (may_be_data and any(map(_NUMBER.fullmatch, line.split())))
