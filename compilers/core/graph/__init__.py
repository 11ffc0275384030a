"""What a program evaluates to: values, and the graph of nodes behind those that depend on chance.

A node is a `Variable`, which has finitely many values, or a `Real`, which stays an expression.

| Node | Is | In |
|---|---|---|
| `Variable` with a `path` | a discrete draw | `values.py` |
| `Variable` without one | a function of its parents: a table, or while that would be large, a formula | `values.py` |
| `ContinuousDraw` | a draw from a density | `reals.py` |
| `Formula`, `Switch` | an operation, and a choice by a discrete value | `reals.py` |
| `Parameter` | a number literal that can change after evaluation | `reals.py`, `parametric.py` |

Weights are the events in `events.py`, each of which reads one value. A `Trace` holds the events and the final values,
and `ancestry.py` leads from those to the nodes.
"""
