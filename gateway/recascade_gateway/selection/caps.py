"""`max_per`: how many items of one list may share a value."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from recascade.catalogue.filters import Filter
from recascade.catalogue.mirror import Catalogue


class Caps:
    """Holds rows and value codes, so it is good only until the next `await`."""

    def __init__(self, catalogue: Catalogue, max_per: tuple[tuple[str, int], ...], listed: list[int]) -> None:
        """`listed` are the keys that the list has so far. Of two caps on one attribute the lower holds."""
        self._catalogue, self._most = catalogue, dict(sorted(max_per, reverse=True))
        rows = catalogue.table.find(np.array(listed, np.int64))
        codes = {attribute: catalogue.value_codes(attribute, rows) for attribute in self._most}
        self._held = {attribute: Counter(own[own >= 0].tolist()) for attribute, own in codes.items()}

    def admit(self, rows: np.ndarray, parents: np.ndarray | None = None) -> Iterator[int]:
        """The places of the rows that fit, in order. A variant with no value has those of its row in `parents`."""
        codes, hopeful = {}, np.ones(len(rows), bool)
        for attribute in self._most:
            own = self._catalogue.value_codes(attribute, rows)
            if parents is not None:
                own = self._catalogue.value_codes(attribute, np.where(own[:, 0] < 0, parents, rows))
            codes[attribute] = own
            hopeful &= ~np.isin(own, self._full(attribute)).any(axis=1)
        for place in np.flatnonzero(hopeful).tolist():
            values = {name: [code for code in own[place].tolist() if code >= 0] for name, own in codes.items()}
            if all(self._held[name][code] < self._most[name] for name, own in values.items() for code in own):
                for name, held in self._held.items():
                    held.update(values[name])
                yield place

    def _full(self, attribute: str) -> list[int]:
        return [code for code, count in self._held[attribute].items() if count >= self._most[attribute]]

    def filters(self) -> tuple[Filter, ...]:
        """They keep out the values that have reached their caps. Every item that still fits passes them."""
        return tuple(
            Filter(attribute, none_of=tuple(self._catalogue.value_text(attribute, code) for code in codes))
            for attribute in self._most
            if (codes := self._full(attribute))
        )
