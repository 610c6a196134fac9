"""Keyed hashes, which name the records about people and addresses without revealing whom they are about."""

import secrets
from hashlib import blake2b

from recascade.store.protocol import Store


class KeyedHashes:
    """Hashes under a random key, which is made at its first use and kept in a document."""

    def __init__(self, store: Store, document: str) -> None:
        self._store, self._document, self._key = store, document, b""

    def is_in_use(self) -> bool:
        self._key = self._key or self._store.read_document(self._document) or b""
        return bool(self._key)

    def of(self, text: str) -> str:
        """Forty hexadecimal digits."""
        while not self.is_in_use():
            self._store.swap_document(self._document, None, secrets.token_bytes(32))
        return blake2b(text.encode(), digest_size=20, key=self._key).hexdigest()
