"""A generated shop with a storefront and simulated visitors."""
