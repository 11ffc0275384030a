"""PROB's tokens, in the spellings that people type or copy from a paper."""

from __future__ import annotations

import math
import re

from bnkit.source import Source

from ..core.tokens import CTokens, Lexicon

TYPES = frozenset({"bool", "int", "float", "double", "string", "void"})
KEYWORDS = TYPES | {
    *("if", "then", "else", "while", "do", "for", "break", "continue", "return", "skip", "observe"),
    *("true", "false", "and", "or", "not"),
}
QUOTES = "\"'“”„‘"
LINE_NUMBER = re.compile(r"^[^\S\n]*+\ufeff?[0-9]++[^\S\n]*+:(?!=)", re.MULTILINE)

_TOKEN = r"""
    [^\W\d]\w*
  | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?
  | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' | `(?:[^`\\\n]|\\.)*+` | ‘[^’\n]*+’
  | [-+*/%]= | \+\+ | --
"""
_WORDS = {"and": "&&", "or": "||", "not": "!"}
_SPELLINGS = {
    **{spelling: _WORDS.get(word, word) for word in KEYWORDS for spelling in (word, word.upper(), word.title())},
    "∧": "&&",
    "∨": "||",
    "–": "-",
    "×": "*",
    "∗": "*",
    "∼": "~",
    "˜": "~",
    "←": ":=",
}
LEXICON = Lexicon(
    _TOKEN,
    _SPELLINGS,
    lambda token: (token.isidentifier() and token not in KEYWORDS) or (len(token) > 2 and token[0] == "`"),
)


def tokenise(source: Source) -> CTokens:
    text = source.text
    # Only a listing has its numbers removed everywhere: elsewhere `1:` may start a line of a table or of `?:`.
    first = LINE_NUMBER.search(text)
    if first and not text[: first.start()].strip().strip("\ufeff"):
        text = LINE_NUMBER.sub(lambda number: " " * len(number[0]), text)
    return CTokens(source, LEXICON, text)


def take_number(tokens: CTokens) -> int | float:
    text = tokens.current
    if len(text) > 1000 or (real := float(text)) == math.inf:
        tokens.error("this number is too large")
    if not text.isdigit():
        tokens.take()
        return real
    if text[0] == "0" and max(text) < "8" and int(text) > 7:
        tokens.error(f"{text} is the octal number {int(text, 8)} in C, and {int(text)} in decimal; write one of those")
    return int(tokens.take())
