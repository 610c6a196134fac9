"""The two compiled steps of a retrieval, on either side of the vector search."""

from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import Source, Task
from recascade.kernels.box import Box
from recascade.kernels.jit import request_kernel
from recascade_candidates.cooccurrence.layout import Rows
from recascade_candidates.cooccurrence.popularity import Popularity
from recascade_candidates.encoders.embedding_store import Vectors
from recascade_candidates.encoders.towers import UserTower
from recascade_candidates.neighbour_scan import Scan, clear, scan_neighbours
from recascade_candidates.picking import Counted, Shelf, pick
from recascade_candidates.signals import measure
from recascade_candidates.taste import Aims, Taste, Words, aim_at, read_words

_GIVEN = Source.CATALOGUE.value

PLAN = ("count", "least", "cells", "neighbours", "towers", "content", "scans", "towers_searched", "content_searched")
"""A plan is an int64 array: the candidates wanted and needed, the cells to read, three quotas, whether every
eligible item is compared, and how many results of each search belong to a request."""


class Stock(NamedTuple):
    """All that retrieval reads, and its scratch."""

    counted: Counted
    rows: Rows
    places: np.ndarray
    popularity: Popularity
    vectors: Vectors
    tower: UserTower
    tower_rows: np.ndarray
    content_rows: np.ndarray
    aims: Aims
    words: Words
    scan: Scan
    shrinkage: float


@request_kernel
def aim(box: Box[Stock], slot: int, history: np.ndarray, groups: np.ndarray, mode: int) -> None:
    """Write a request's search queries into its slot of the batch."""
    stock = box.held
    aim_at(stock.aims, slot, stock.vectors, stock.tower, history, groups, mode != Task.RECOMMEND.value)


@request_kernel
def gather(
    box: Box[Stock],
    shelf: Box[Shelf],
    plan: np.ndarray,
    slot: int,
    history: np.ndarray,
    known: int,
    groups: np.ndarray,
    mode: int,
    blocked: np.ndarray,
    given: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The arrays of `Candidates`, once the searches' results are in `aims`."""
    counted, rows, places, popularity, vectors, tower, tower_rows, content_rows, aims, words, scan, shrinkage = box.held
    count, least, cells, neighbours, towers, content, scans, towers_searched, content_searched = plan
    read_words(words, vectors, history, mode != Task.RECOMMEND.value)
    taste = Taste(words.weights, aims.profiles[slot], aims.users[slot])
    met, unshared = scan_neighbours(
        scan, counted.slots, rows, places, popularity, history, groups, mode, cells, tower.decays, shrinkage
    )
    if len(given):
        keys, sources = given, np.full(len(given), _GIVEN, np.uint8)
    else:
        keys, sources = np.empty(count, np.int64), np.empty(count, np.uint8)
        size = pick(
            shelf.held, counted, popularity, scan, met, vectors, taste,
            aims.found[0, slot * towers_searched : (slot + 1) * towers_searched], tower_rows,
            aims.found[1, slot * content_searched : (slot + 1) * content_searched], content_rows,
            scans != 0, (neighbours, towers, content), groups, blocked, least, keys, sources,
        )  # fmt: skip
        keys, sources = keys[:size], sources[:size]
    signals, user_features, diversity_embeddings = measure(
        keys, counted.slots, rows, popularity, scan, unshared, vectors, taste, history, known, groups
    )
    clear(scan, met)
    return keys, sources, signals, user_features, diversity_embeddings
