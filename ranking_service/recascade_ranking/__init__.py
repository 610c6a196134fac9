"""Ranking: biased matrix factorisation, the blend, and diversification."""
