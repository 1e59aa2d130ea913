"""Probabilistic Feature Matching: the solver and the similarities that it works on."""
