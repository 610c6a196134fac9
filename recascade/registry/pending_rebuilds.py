"""The names of the stamps that say that the counts must be rebuilt from the users."""

PENDING_REBUILD = "checkpoint-owed/"
"""Each such document starts so. A bulk write also holds a lease of the same name, for as long as it lives."""
REGROUPED = PENDING_REBUILD + "variants"
"""An item that may have events has joined or left a parent."""
