"""A generated shop with simulated visitors."""
