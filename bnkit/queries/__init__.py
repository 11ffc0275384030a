"""The query language, and the way from a query to a back end.

    text --parser--> syntax.Query --lowering--> request --Responder--> answer

`expressions` evaluates a query's expressions for every back end. `answering` is the back end of a network's tables.
"""

from .answering import answer, answer_from_tables, explain
from .methods import METHODS, Settings
from .parser import parse_query
