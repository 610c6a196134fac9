"""Items as vectors: their content, the two-tower model, and the search over both."""
