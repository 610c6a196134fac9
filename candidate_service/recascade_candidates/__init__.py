"""Retrieval: neighbours, content, two-tower vectors and hot lists."""
