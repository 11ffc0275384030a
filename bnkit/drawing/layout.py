"""Running Graphviz. It cannot be interrupted, and writes to standard error, so it gets a process of its own."""

from __future__ import annotations

import struct
import subprocess
import sys
from pathlib import Path

from ..errors import BnkitError, LimitError, warn

MAX_SECONDS = 30  # A graph that takes longer is too tangled to read.
MAX_PIXELS = 8000  # On each side. A square of that size takes 256 MB to paint.
HOW_TO_DRAW_A_PART = 'draw a part with --query "P(x | y=1)" or --around x --depth 2, or write a .dot file'


def render(dot: str, form: str) -> bytes:
    """The graph as `png`, `svg` or `pdf`."""
    # -P keeps this package's folder, with its own module names, off the path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("graphviz_process.py")), form, str(MAX_PIXELS)]
    try:
        done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=MAX_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise LimitError(f"the graph is too large to lay out in {MAX_SECONDS} seconds; {HOW_TO_DRAW_A_PART}") from None
    if done.returncode or not done.stdout:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BnkitError(f"Graphviz could not draw the graph: {cause or f'status {done.returncode}'}")
    if form == "png" and max(struct.unpack(">II", done.stdout[16:24])) > 0.99 * MAX_PIXELS:
        warn(f"the picture is scaled down to {MAX_PIXELS:,} pixels; SVG and PDF keep every detail", stacklevel=5)
    return done.stdout
