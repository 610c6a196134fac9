import numpy as np
import pytest

from recascade_candidates.encoders.content import unit
from recascade_candidates.encoders.index import VectorIndex


def clustered(count):
    random = np.random.default_rng(0)
    centres = random.standard_normal((150, 64))
    return unit(centres[random.integers(150, size=count)] + 0.7 * random.standard_normal((count, 64))).astype("f4")


def found_rows(index, query, count):
    positions = np.empty(count, np.int64)
    index.search(np.array([query], np.float32), count, positions)
    return index.rows[positions[positions >= 0]]


@pytest.mark.parametrize(("size", "least"), [(2000, 1), (6000, 0.9), (31_000, 0.8)])
def test_recall_against_exact_search(size, least):
    """Retrieval asks an approximate index for three times what it keeps."""
    vectors = clustered(2 * size + 100)
    rows, added, queries = np.arange(0, 2 * size, 2), np.arange(1, 100, 2), vectors[-100:]
    index = VectorIndex.from_arrays(VectorIndex.build(vectors, rows, 4000).arrays())
    assert index.exact == (size == 2000)
    best = rows[np.argsort(-queries @ vectors[rows].T)[:, :30]]
    recall = np.mean([np.isin(top, found_rows(index, query, 90)) for query, top in zip(queries, best, strict=True)])
    assert recall >= least

    index.add(vectors, added)
    assert all(row in found_rows(index, vectors[row], 10) for row in added)


@pytest.mark.parametrize("size", [0, 1, 3])
def test_a_tiny_index_gives_what_it_has(size):
    vectors = clustered(3)
    assert sorted(found_rows(VectorIndex.build(vectors, np.arange(size), 0), vectors[0], 10)) == list(range(size))
