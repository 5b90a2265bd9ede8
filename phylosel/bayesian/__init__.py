"""Bayesian model selection. Start reading at `pipeline`."""
