"""A script that reads DOT on standard input and writes the picture on standard output: FORMAT MOST_PIXELS."""

import sys

import pygraphviz

_DOTS_PER_INCH = 192  # Twice the usual, for sharp text on dense screens.
_MANY_ARCS = 400


def main(form: str, most_pixels: int) -> None:
    graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    if graph.number_of_edges() > _MANY_ARCS:
        # Fewer rounds of polishing, and straight arcs, turn minutes into seconds.
        graph.graph_attr.update(nslimit="2", nslimit1="2", mclimit="0.3", splines="line")
    if form == "png":
        inches = most_pixels / _DOTS_PER_INCH
        graph.graph_attr.update(dpi=str(_DOTS_PER_INCH), size=f"{inches},{inches}")
    sys.stdout.buffer.write(graph.draw(format=form, prog="dot"))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
