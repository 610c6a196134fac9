"""Scenarios and experiments: those of the config, and those that are edited in the store."""
