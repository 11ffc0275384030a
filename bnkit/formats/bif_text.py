"""The words of a BIF file: comments, properties, quoted names and lists.

`mask` blanks whatever says nothing and disguises the punctuation inside quoted names, moving no character. So the
reader can cut the text with plain string operations, which is what makes it fast, and still report positions.
"""

import re
from collections.abc import Iterator

HIDDEN = "// bnkit: "
"""Before a property, makes it a comment for other tools."""

_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_MASKED = re.compile(
    rf"""{_QUOTED}
    | /(?:/[^\n]* | \*(?s:.*?)(?:\*/|\Z))
    | %(?<![^\s;{{}}]%)[^\n]*
    # A property runs to its semicolon. Some tools leave that out, so it also ends before the next statement.
    | [pP](?<![^\s;{{]\w)(?i:roperty)[^\S\n]++(?![,{{}}|)])
      (?:{_QUOTED} | "[^"]*+" | \{{[^{{}}\n]*+\}} | [^;\n}}] | \n\s*+(?!\(|(?i:property|type|table|default)\b))*+;?""",
    re.VERBOSE,
)
_SPACES = " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_PUNCTUATION = _SPACES + "".join(map(chr, range(0x2000, 0x200B))) + ',;|(){}[]"\\'
# No UTF-8 text holds a surrogate, so these stand for nothing else.
_NOTHING = "\ud800"
_DISGUISE = {ord(mark): disguised for disguised, mark in enumerate(_PUNCTUATION, 0xD801)}
_REVEAL = {disguised: mark for mark, disguised in _DISGUISE.items()} | {ord(_NOTHING): None}
_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r"}
_ESCAPE = r'\\["\\nr]'
_ITEM = r"(?:[(\[][^()\[\]]*[)\]]|[^,])+"
_PLAIN = r"(?!.*/[/*]|%|(?i:property)$)[^\s,;|(){}\[\]\"\\]+"


def mask(text: str) -> str:
    if "/" in text or '"' in text or "%" in text or "roperty" in text or "PROPERTY" in text:
        return _MASKED.sub(_masked, text)
    return text


def properties(text: str) -> Iterator[tuple[int, str]]:
    """The offset of each property, and what follows its keyword."""
    for match in _MASKED.finditer(text):
        statement = match[0].removeprefix(HIDDEN)
        if statement[:8].lower() == "property":
            yield match.start(), statement[8:].removesuffix(";").strip()


def unquote(text: str) -> str:
    """What a text stands for if it is one quoted string, and otherwise the text."""
    if not re.fullmatch(rf'{_QUOTED}|"[^"]*"', text):
        return text
    return re.sub(_ESCAPE, lambda escape: _ESCAPES[escape[0]], text[1:-1])


def split_list(text: str, count: int | None = None) -> tuple[str, ...]:
    """The names in a list, separated by commas or spaces. Knowing their `count` allows for `very high` and `(0, 5]`."""
    names = text.replace(",", " ").split()
    if count is not None and len(names) != count:
        items = [item.strip() for item in re.findall(_ITEM, text)]
        if len(items) == count:
            names = items
    return tuple(names if text.isascii() else map(reveal, names))


def reveal(name: str) -> str:
    return name if name.isascii() else name.translate(_REVEAL)


def quote(name: str) -> str:
    """A name as BIF writes it: bare wherever it can be, because few other tools read quotes."""
    return name if re.fullmatch(_PLAIN, name) else in_quotes(name)


def in_quotes(text: str) -> str:
    return '"' + text.translate({ord(mark): escape for escape, mark in _ESCAPES.items()}) + '"'


def _masked(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] != '"':
        return " " * len(text)
    if text == '""':
        return _NOTHING + " "
    name = text[1:-1]
    if "\\" in name:
        name = re.sub(_ESCAPE, lambda escape: _NOTHING + _ESCAPES[escape[0]], name)
    return f" {name.translate(_DISGUISE)} "
