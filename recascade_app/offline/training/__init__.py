"""Fitting a model, judging it, and keeping a store in order."""
