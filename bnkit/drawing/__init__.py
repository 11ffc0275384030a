"""Pictures: a network through Graphviz, and answers through Matplotlib."""

from .picture import Picture, draw, notebook_picture
