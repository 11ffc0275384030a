"""Users' text made safe for a figure."""

from ..rendering.styles import printable


def plain_text(text: str, longest: int = 40) -> str:
    """Text that Matplotlib will not take for a formula."""
    return printable(text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")
