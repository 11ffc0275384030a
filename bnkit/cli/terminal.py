"""Where output goes: results to standard output; notes, errors and progress to standard error."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from .. import progress
from ..errors import BnkitError, BnkitWarning
from ..rendering.styles import display_width, printable, styled

if TYPE_CHECKING:
    from ..answers import Answer

_SHOWN_SOURCE = 100
"""Characters of a source line under an error, so that it fits a terminal."""


def in_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def width() -> int:
    with suppress(OSError, ValueError):
        return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    return 80


def tell(text: str) -> None:
    """Say what was done, where it does not mix with results."""
    print(styled(printable(text), "dim", colour=in_colour(sys.stderr)), file=sys.stderr)


def show_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def show_json(data: object) -> None:
    import json

    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))


def show_answer(answer: Answer, *, as_json: bool) -> None:
    if as_json:
        show_json(answer.to_json())
    else:
        from ..rendering.text import as_text

        print(as_text(answer, width=width(), colour=in_colour(sys.stdout), notes=False))
    show_remarks(answer)


def show_remarks(answer: Answer) -> None:
    sys.stdout.flush()
    for note in answer.notes:
        tell(f"note: {note}")
    for warning in answer.warnings:
        print(styled(f"WARNING: {printable(warning)}", "warning", colour=in_colour(sys.stderr)), file=sys.stderr)


def show_error(error: BnkitError, kind: str = "error") -> None:
    colour, place = in_colour(sys.stderr), error.position
    first, *more = map(printable, error.message.split("\n"))
    lines = [f"{printable(str(place or 'bnkit'))}: {styled(kind + ':', kind, colour=colour)} {first}"]
    lines += [f"  {line}" for line in more]
    if place and place.line_text.strip():
        lines += _excerpt(place.line_text, max(place.column - 1, 0), colour=colour)
    print("\n".join(lines), file=sys.stderr)


def _excerpt(line: str, offset: int, *, colour: bool) -> Sequence[str]:
    """The line, or the part of a long one around the offset, over a caret."""
    start = 0 if offset < _SHOWN_SOURCE - 20 else offset - _SHOWN_SOURCE // 2
    end = start + _SHOWN_SOURCE
    before, after = (printable(part.replace("\t", "    ")) for part in (line[start:offset], line[offset:end]))
    before = "..." + before if start else before
    caret = styled("^", "error", colour=colour)
    return f"    {before}{after}{'...' if line[end:] else ''}", f"    {' ' * display_width(before)}{caret}"


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes as they come, and its progress if a person is watching."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        show_other = warnings.showwarning
        told: set[str] = set()

        def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
            if not issubclass(category, BnkitWarning):
                show_other(message, category, *place, **more)
            elif str(message) not in told:
                told.add(str(message))
                print(f"note: {printable(str(message))}", file=sys.stderr)

        warnings.simplefilter("always", BnkitWarning)
        warnings.showwarning = show
        if sys.stderr.isatty():
            from .progress_bar import ProgressBar

            stack.enter_context(progress.listening(stack.enter_context(ProgressBar())))
        yield
