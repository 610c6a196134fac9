"""The pipeline's first stage: from a visitor's stored profile to a query."""
