"""Inner-product search through FAISS: exact while that is the faster, and approximate beyond."""

from typing import Any, Self

import faiss
import numpy as np

from recascade.key_table import grown

MOST_RESULTS = 4096
_CLUSTERED_FROM = 30_000
_TRAINING_VECTORS = 50_000


class VectorIndex:
    """Finds the rows that were added with the closest vectors. One thread uses it.

    An approximate index holds 4-bit product codes, so its order is rough: ask for more than is needed, and rescore.
    """

    def __init__(self, index: Any, rows: np.ndarray) -> None:
        self._index, self.rows = index, rows
        """The row behind each position that `search` returns."""
        self.size, self.exact = index.ntotal, isinstance(index, faiss.IndexFlat)
        self.query = np.zeros(index.d, np.float32)
        """Write the query here."""
        self._scores, self._found = np.empty(MOST_RESULTS, np.float32), np.empty(MOST_RESULTS, np.int64)
        self._pointers = [faiss.swig_ptr(array) for array in (self.query, self._scores, self._found)]

    @classmethod
    def build(cls, vectors: np.ndarray, rows: np.ndarray, exact_up_to: int) -> Self:
        """An index of `vectors[rows]`."""
        width, codes = vectors.shape[1], "PQ32x4fs"
        if len(rows) <= max(exact_up_to, 1000):
            index: Any = faiss.IndexFlatIP(width)
        else:
            clusters = int(len(rows) ** 0.5)
            layout = codes if len(rows) < _CLUSTERED_FROM else f"IVF{clusters},{codes}"
            index = faiss.index_factory(width, layout, faiss.METRIC_INNER_PRODUCT)
            sample = np.random.default_rng(0).permutation(rows)[:_TRAINING_VECTORS]
            index.train(vectors[sample].astype(np.float32))
            if len(rows) >= _CLUSTERED_FROM:
                index.nprobe = max(clusters // 20, 12)
        built = cls(index, np.zeros(0, np.int32))
        built.add(vectors, rows)
        return built

    def add(self, vectors: np.ndarray, rows: np.ndarray) -> None:
        """Add `vectors[rows]`. A row that is added again may be found under either vector."""
        if len(rows):
            self._index.add(vectors[rows].astype(np.float32))
            self.rows = grown(self.rows, self.size + len(rows))
            self.rows[self.size : self.size + len(rows)] = rows
            self.size += len(rows)

    def search(self, count: int) -> np.ndarray:
        """Positions near `query`, with -1 where none was found. The next search overwrites them."""
        count = min(count, self.size, MOST_RESULTS)
        if count:
            query, scores, found = self._pointers
            self._index.search_c(1, query, count, scores, found)
        return self._found[:count]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"faiss": faiss.serialize_index(self._index), "rows": self.rows[: self.size]}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(faiss.deserialize_index(arrays["faiss"]), arrays["rows"])
