"""Users' text made safe for a terminal or a figure, and colours."""

_STYLES = {"bold": "1", "dim": "2", "bar": "36", "warning": "1;33", "error": "1;31"}


def printable(text: str) -> str:
    """The text with escapes in place of control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\xa0\u200d" else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, longest: int) -> str:
    return printable(text if len(text) <= longest else text[: longest - 1] + "…")


def plain_text(text: str, longest: int = 40) -> str:
    """Text that Matplotlib will not take for a formula."""
    return shortened(text, longest).replace("$", r"\$")


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def styled(text: str, style: str, *, colour: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and text else text
