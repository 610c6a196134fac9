"""Online quality: impressions, the events they lead to, and experiments."""
