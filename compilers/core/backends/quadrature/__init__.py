"""Solving a model with continuous values by integration. `solution.py` is the way in.

trace -> integrand (lowering) -> cases -> plan (nesting, rules, landmarks) -> panels -> answers
"""
