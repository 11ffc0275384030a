"""The ways to answer questions about a graph: tables, quadrature and particles. `protocol.py` says what each offers."""
