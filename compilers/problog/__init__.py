"""ProbLog and DTProbLog: logic programs with probabilistic clauses, under the least-model semantics.

text -> parser -> database -> grounder -> circuit -> cycles -> network
"""

from .compiler import ProbLogCompilation

COMPILER = ProbLogCompilation
