"""Felsenstein pruning: the row table, the kernels and the engine that holds their arrays."""
