"""The query language: its parser, and the way from a query to the engine and back."""

from .answering import answer, answer_from_tables, explain
from .methods import METHODS, Settings
from .parser import parse_conditions, parse_query

__all__ = [
    "METHODS",
    "Settings",
    "answer",
    "answer_from_tables",
    "explain",
    "parse_conditions",
    "parse_query",
]
