"""PSI's tokens, in their ASCII and Unicode spellings."""

from __future__ import annotations

import re
from fractions import Fraction

from bnkit.errors import BnkitError
from bnkit.source import Source

from ..core.tokens import CTokens, Lexicon

KEYWORDS = frozenset(
    {
        *("def", "dat", "import", "return", "if", "then", "else", "for", "in", "while", "repeat"),
        *("assert", "observe", "cobserve", "forget", "true", "false", "pure", "as", "coerce", "pun", "Π"),
    }
)

_TOKEN = r"""
    (?:div|sub|xorb)(?:=(?!=)|←)
  | (?:[^\W\d]|[𝟙𝟚])[\w₋₊⁻⁺]*+'*+
  | \.\.
  | (?:[0-9]++(?:\.(?!\.)[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]+)?
  | "[^"\n]*+"
  | (?:&&|\|\||[-+*/%^~&|·∧∨⊕])(?:=(?!=)|←) | => | ->
"""
_COMMENT_MARK = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"|/\+', re.DOTALL)
_NESTING_MARK = re.compile(r"/\+|\+/")

_SIGNS = {"·": "*", "∧": "&", "∨": "|", "xorb": "⊕"}
_UPDATING = ("+", "-", "*", "/", "%", "^", "~", "&", "|", "⊕", "&&", "||", "div", "sub", *_SIGNS)
_SPELLINGS = {
    **{sign + arrow: _SIGNS.get(sign, sign) + "=" for sign in _UPDATING for arrow in "=←"},
    **_SIGNS,
    "←": "=",
    "⇒": "=>",
    "↦": "=>",
    "→": "->",
    "⊤": "true",
    "⊥": "false",
}
_LEXICON = Lexicon(
    _TOKEN, _SPELLINGS, lambda token: (token[:1].isalpha() or token[:1] in ("_", "𝟙", "𝟚")) and token not in KEYWORDS
)
QUOTES = '"“”„'


def tokenise(source: Source) -> CTokens:
    text = source.text
    return CTokens(source, _LEXICON, _without_nested_comments(source) if "/+" in text else text)


def _without_nested_comments(source: Source) -> str:
    """The text with each `/+ ... +/` turned into spaces."""
    text, pieces, kept, place = source.text, list[str](), 0, 0
    while opening := _COMMENT_MARK.search(text, place):
        place = opening.end()
        if opening[0] != "/+":
            continue
        depth = 1
        while depth:
            if not (mark := _NESTING_MARK.search(text, place)):
                raise BnkitError("this comment is never closed", source.at(opening.start()))
            depth += 1 if mark[0] == "/+" else -1
            place = mark.end()
        pieces += (text[kept : opening.start()], " " * (place - opening.start()))
        kept = place
    return "".join([*pieces, text[kept:]])


def exact_number(text: str) -> int | Fraction:
    """The value of a decimal numeral. Raises ValueError if it is none, or is out of all proportion."""
    digits, _, exponent = text.lower().partition("e")
    whole, _, decimals = digits.partition(".")
    shift = int(exponent or 0) - len(decimals)
    if len(text) > 1000 or abs(shift) > 1000:
        raise ValueError(text)
    numerator = int(whole + decimals)
    if shift >= 0:
        return int(numerator * 10**shift)
    number = Fraction(numerator, 10**-shift)
    return number.numerator if number.denominator == 1 else number


def skip_type(tokens: CTokens) -> None:
    """Pass over a type, such as `R[] x N^n -> Distribution[B]`. Types have no effect on a run."""
    while True:
        while tokens.current in ("!", "pure"):
            tokens.take()
        is_product = tokens.accept("Π") or (tokens.peek() in ("(", "[") and tokens.accept("Pi"))
        if tokens.current in ("(", "["):
            tokens.seek(tokens.after_brackets(tokens.index))
        elif tokens.current in tokens.names or tokens.current.isdigit() or tokens.current == "*":
            tokens.take()
        else:
            tokens.unexpected("a type")
        while tokens.current == "[" or (is_product and tokens.current == "("):
            tokens.seek(tokens.after_brackets(tokens.index))
        if is_product:
            tokens.accept("pure")
        if tokens.current not in ("x", "×", "->", "^", "."):
            return
        tokens.take()
