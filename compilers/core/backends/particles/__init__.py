"""Solving a model by sampling: many particles at once on its graph, or one run at a time. See `solution.py`."""
