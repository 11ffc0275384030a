"""Families of probability distributions, as functions of arrays. They know nothing of programs."""
