"""Substitution models as data: schemes, matrices, rate models, names and nesting."""
