"""`recascade import`: from the files that a shop has to items, users and events in the store."""
