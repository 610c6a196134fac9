"""The third layer of the write path: neighbour counts and hot lists, kept current by the feed."""
