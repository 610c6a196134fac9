"""A list in the making. Every item gets in through here, past the last eligibility check and the caps."""

from itertools import islice

import numpy as np

from recascade.catalogue.filters import Filter
from recascade.catalogue.mirror import Catalogue
from recascade.kernels.jit import request_kernel
from recascade.kernels.key_table import row_of
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.caps import Caps


@request_kernel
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

    def offer(self, keys: np.ndarray, scores: list[float], sources: list[int], limit: int) -> None:
        """Take keys, in order, until the slate has `limit`. The catalogue is asked afresh: a service's may be older."""
        catalogue, ids, options = self._catalogue, self._catalogue.ids, self._options
        found = _eligible_rows(catalogue.table.slots, catalogue.allowed(options.filters).mask, keys)
        rows = found.tolist()
        if not self.keys and not options.max_per and -1 not in rows and len(rows) <= limit:
            self.keys, self.ids, self.scores, self.sources = keys.tolist(), [ids[row] for row in rows], scores, sources
            return
        offered, taken, ceiling = keys.tolist(), set(self.keys), self.scores[-1] if self.scores else 1.0
        places = [place for place, row in enumerate(rows) if row >= 0 and offered[place] not in taken]
        fitting = self._caps().admit(found[places]) if options.max_per else range(len(places))
        for place in map(places.__getitem__, islice(fitting, limit - len(self.keys))):
            self.keys.append(offered[place])
            self.ids.append(ids[rows[place]])
            self.scores.append(ceiling * scores[place])
            self.sources.append(sources[place])

    def open_filters(self) -> tuple[Filter, ...]:
        """The request's filters, and those that keep out the values which have reached their caps."""
        return self._options.filters + self._caps().filters()

    def _caps(self) -> Caps:
        return Caps(self._catalogue, self._options.max_per, self.keys)
