"""Inner-product search through FAISS: exact while that is the faster, and approximate beyond."""

from typing import Any, Self

import faiss
import numpy as np
from faiss import swig_ptr

from recascade.kernels.key_table import grown

MOST_RESULTS = 2048
_LEAST_PROBES = 24
_QUERY_BY_QUERY = 11
"""The way of scanning that is quickest for small batches, and whose results do not depend on the batch."""
_TRAINING_VECTORS = 50_000


class VectorIndex:
    """Finds the rows that were added with the closest vectors. One thread uses it.

    An approximate index holds 4-bit product codes, so its order is rough: ask for more than is needed, and rescore.
    """

    def __init__(self, index: Any, rows: np.ndarray) -> None:
        self._index, self.rows = index, rows
        """The row behind each position that `search` returns."""
        self.size, self.exact = index.ntotal, isinstance(index, faiss.IndexFlat)

    @classmethod
    def build(cls, vectors: np.ndarray, rows: np.ndarray, exact_up_to: int) -> Self:
        """An index of `vectors[rows]`."""
        if len(rows) <= max(exact_up_to, 1000):
            index: Any = faiss.IndexFlatIP(vectors.shape[1])
        else:
            clusters = min(int(len(rows) ** 0.5), len(rows) // 40)
            index = faiss.index_factory(vectors.shape[1], f"IVF{clusters},PQ32x4fs", faiss.METRIC_INNER_PRODUCT)
            index.train(vectors[np.random.default_rng(0).permutation(rows)[:_TRAINING_VECTORS]].astype(np.float32))
            index.nprobe, index.implem = max(clusters // 20, _LEAST_PROBES), _QUERY_BY_QUERY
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

    def search(self, queries: np.ndarray, count: int, found: np.ndarray) -> None:
        """Write `count` positions near each float32 query to the int64 `found`, with -1 where none was found."""
        scores = np.empty(len(queries) * count, np.float32)
        self._index.search_c(len(queries), swig_ptr(queries), count, swig_ptr(scores), swig_ptr(found))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"faiss": faiss.serialize_index(self._index), "rows": self.rows[: self.size]}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(faiss.deserialize_index(arrays["faiss"]), arrays["rows"])
