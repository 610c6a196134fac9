"""A list in the making. Every item gets in through here, past the last eligibility check and the caps."""

from collections import Counter

import numpy as np

from gateway.lists.options import Options
from recascade.catalogue.filters import Filter
from recascade.catalogue.mirror import Catalogue
from recascade.jit import kernel
from recascade.key_table import row_of


@kernel
def _eligible_rows(slots: np.ndarray, mask: np.ndarray, keys: np.ndarray) -> np.ndarray:
    rows = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        row = row_of(slots, keys[i])
        rows[i] = row if row >= 0 and mask[row] else -1
    return rows


class Slate:
    stage, model_version, degraded = 0, "", False
    exhausted = False
    """Whether nothing eligible is left for another page."""

    def __init__(self, catalogue: Catalogue, options: Options) -> None:
        self._catalogue, self._options = catalogue, options
        self.keys: list[int] = []
        self.ids: list[str] = []
        self.scores: list[float] = []
        self.sources: list[int] = []
        self.reasons: dict[int, list[int]] = {}
        self._held: dict[tuple[str, int], Counter[str]] = {cap: Counter() for cap in options.max_per}

    def offer(self, keys: np.ndarray, scores: list[float], sources: list[int], limit: int) -> None:
        """Take keys, in order, until the slate has `limit`. The catalogue is asked afresh: a service's may be older."""
        catalogue, ids = self._catalogue, self._catalogue.ids
        found = _eligible_rows(catalogue.table.slots, catalogue.allowed(self._options.filters).mask, keys)
        rows, ceiling = found.tolist(), self.scores[-1] if self.scores else 1.0
        if not self.keys and not self._held and -1 not in rows and len(rows) <= limit:
            self.keys, self.ids, self.scores, self.sources = keys.tolist(), [ids[row] for row in rows], scores, sources
            return
        codes = {cap: catalogue.value_codes(cap[0], found).tolist() for cap in self._held}
        taken = set(self.keys)
        for index, (key, row) in enumerate(zip(keys.tolist(), rows, strict=True)):
            if len(self.keys) == limit:
                break
            if row >= 0 and key not in taken and self._fits({cap: codes[cap][index] for cap in codes}):
                taken.add(key)
                self.keys.append(key)
                self.ids.append(ids[row])
                self.scores.append(ceiling * scores[index])
                self.sources.append(sources[index])

    def _fits(self, codes: dict[tuple[str, int], list[int]]) -> bool:
        """Whether an item with these values stays within every cap. If so, it is counted."""
        text = self._catalogue.value_text
        values = {cap: [text(cap[0], code) for code in own if code >= 0] for cap, own in codes.items()}
        if any(self._held[cap][value] >= cap[1] for cap, own in values.items() for value in own):
            return False
        for cap, own in values.items():
            self._held[cap].update(own)
        return True

    def closed_values(self) -> tuple[Filter, ...]:
        """Filters that keep out the values that have reached their caps."""
        full = {
            cap[0]: tuple(value for value, count in held.items() if count >= cap[1]) for cap, held in self._held.items()
        }
        return tuple(Filter(attribute, none_of=values) for attribute, values in full.items() if values)
