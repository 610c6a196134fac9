"""`recascade export`: the lists of many users or items, in one file."""
