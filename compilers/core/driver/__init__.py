"""Choosing a back end, and following what is unbounded until it no longer matters."""
