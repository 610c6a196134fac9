"""`recascade evaluate`: a replay of the store's latest events, scored beside simple rivals."""
