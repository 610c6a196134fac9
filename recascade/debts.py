"""Notes in the store that say that the counts must be rebuilt from the users."""

import secrets

from recascade.store.protocol import Store

DEBT = "checkpoint-owed/"
"""Each such document starts so. A bulk write also holds a lease of the same name, for as long as it lives."""
REGROUPED = DEBT + "variants"
"""An item that may have events has joined or left a parent."""


def owe_rebuild(store: Store, debt: str) -> None:
    """The note changes each time, so a rebuild that began earlier does not strike it off."""
    while not store.swap_document(debt, store.read_document(debt), secrets.token_bytes(8)):
        pass
