"""Trained models in the store: their files, which one is live, and loading it."""
