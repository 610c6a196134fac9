"""`max_per`: how many items of one list may share a value."""

import numpy as np

from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.mirror import Catalogue
from recascade_gateway.selection.kernels import within_caps

MaxPer = tuple[tuple[str, int], ...]

_MOST_FULL_VALUES = 100
"""Naming a value takes a search of the catalogue, so filters name no more than this many."""


def _lowest(max_per: MaxPer) -> dict[str, int]:
    """Of two caps on one attribute the lower holds."""
    return dict(sorted(max_per, reverse=True))


def admitted(
    catalogue: Catalogue, max_per: MaxPer, rows: np.ndarray, listed: int, wanted: int, parents: np.ndarray | None = None
) -> list[int]:
    """The first `wanted` rows that fit beside the first `listed`, as places among the rows after those.

    A variant with no value has those of its row in `parents`.
    """
    columns, rooms, start = [], [], 0
    for attribute, most in _lowest(max_per).items():
        codes = catalogue.value_codes(attribute, rows)
        if parents is not None:
            codes = catalogue.value_codes(attribute, np.where(codes[:, 0] < 0, parents, rows))
        columns.append(np.where(codes < 0, -1, codes + np.int64(start)))
        rooms.append(np.full(codes.max(initial=0) + 1, most))
        start += len(rooms[-1])
    return within_caps(np.hstack(columns), np.concatenate(rooms), listed, wanted).tolist()


def open_filters(catalogue: Catalogue, max_per: MaxPer, rows: np.ndarray) -> tuple[ItemFilter, ...]:
    """Filters against values that these rows have brought to their caps. Every item that still fits passes them."""
    filters, left = [], _MOST_FULL_VALUES
    for attribute, most in _lowest(max_per).items():
        codes, counts = np.unique(catalogue.value_codes(attribute, rows), return_counts=True)
        if full := codes[(codes >= 0) & (counts >= most)][:left].tolist():
            filters.append(ItemFilter(attribute, none_of=tuple(catalogue.value_text(attribute, code) for code in full)))
            left -= len(full)
    return tuple(filters)
