"""The words of a NET file: strings and keywords."""

import re

STRING = r'"(?:[^"\\]++|\\.)*+"'
STRINGS = re.compile(STRING)
KEYWORDS = frozenset(
    {"net", "node", "potential", "class", "instance", "discrete", "continuous", "decision", "utility", "function"}
    | {"data", "states", "label", "position", "temporal", "normal"}
)

_ESCAPES = {'\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_ESCAPE = re.compile(r'\\["\\nrt]')
_ESCAPED = {ord(mark): escape for escape, mark in _ESCAPES.items()}


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPED)}"'


def unquoted(string: str) -> str:
    text = string[1:-1] if string[:1] == '"' else string
    return _ESCAPE.sub(lambda escape: _ESCAPES[escape[0]], text) if "\\" in text else text
