"""Which items were shown and how often, in bounded space, in a form that adds up across processes and times."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from recascade.contracts.measures import top_share

SKETCH_SIZE = 1024

_SAMPLED = np.dtype([("hash", "<u4"), ("places", "<f4")])
_FREQUENT = np.dtype([("hash", "<u4"), ("places", "<f4"), ("lead", "<f4")])


def hashes_of(keys: np.ndarray) -> np.ndarray:
    """In rising order. Keys are hashes already, so their top bits will do."""
    return np.sort((keys >> 31).astype("<u4"))


def _summed(records: np.ndarray) -> np.ndarray:
    """One record for each hash, in rising order, with the other fields added up."""
    hashes, owners = np.unique(records["hash"], return_inverse=True)
    sums = [np.bincount(owners, records[name], len(hashes)) for name in (records.dtype.names or ())[1:]]
    return _records(records.dtype, hashes, *sums)


def _records(dtype: np.dtype, *columns: np.ndarray) -> np.ndarray:
    records = np.zeros(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=False):
        records[name] = column
    return records


class ShownItems(msgspec.Struct, frozen=True, omit_defaults=True):
    """Exact for fewer than `SKETCH_SIZE` different items. Beyond that it holds the most-shown ones and a sample."""

    places: int = 0
    sample: bytes = b""
    """The `SKETCH_SIZE` items with the smallest hashes, which are a uniform sample, with their exact places."""
    frequent: bytes = b""
    """A Misra-Gries summary (merged as in Agarwal et al. 2012), with each item's places since it entered. `lead` is the
    summary's own counter, which decides who stays."""
    error: float = 0.0
    """An item that is not in `frequent` has at most this many places."""

    @classmethod
    def of(cls, keys: np.ndarray) -> Self:
        """From the key in each place."""
        hashes, places = np.unique(hashes_of(keys), return_counts=True)
        return cls._trimmed(len(keys), _records(_SAMPLED, hashes, places), _records(_FREQUENT, hashes, places, places))

    @classmethod
    def of_hashes(cls, packed: bytes) -> Self:
        """From a sample without counts, as format 1 kept it."""
        return cls(sample=_records(_SAMPLED, np.frombuffer(packed, "<u4")).tobytes())

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if part.sample]
        if len(parts) <= 1:
            return parts[0] if parts else cls()
        sample = _summed(np.frombuffer(b"".join(part.sample for part in parts), _SAMPLED))
        frequent = _summed(np.frombuffer(b"".join(part.frequent for part in parts), _FREQUENT))
        return cls._trimmed(sum(part.places for part in parts), sample, frequent, sum(part.error for part in parts))

    @classmethod
    def _trimmed(cls, places: int, sample: np.ndarray, frequent: np.ndarray, error: float = 0.0) -> Self:
        if len(frequent) > SKETCH_SIZE:
            least = float(np.partition(frequent["lead"], -SKETCH_SIZE - 1)[-SKETCH_SIZE - 1])
            frequent["lead"] -= least
            frequent, error = frequent[frequent["lead"] > 0], error + least
        return cls(places, sample[:SKETCH_SIZE].tobytes(), frequent.tobytes(), error)

    def distinct(self) -> int:
        """Beyond the sketch's size k it is (k - 1) / the k-th smallest hash, with a standard error of 3%."""
        hashes = np.frombuffer(self.sample, _SAMPLED)["hash"]
        return len(hashes) if len(hashes) < SKETCH_SIZE else round((SKETCH_SIZE - 1) * 2**32 / int(hashes[-1]))

    def coverage(self, available: np.ndarray) -> float:
        """The share that was shown of the items with these `hashes_of`, judged on those that the sample spans."""
        hashes = np.frombuffer(self.sample, _SAMPLED)["hash"]
        if len(hashes) == SKETCH_SIZE:
            available = available[: available.searchsorted(hashes[-1], "right")]
        shown = available.searchsorted(hashes, "right") - available.searchsorted(hashes)
        return int(shown.sum()) / max(len(available), 1)

    def top_share(self, catalogue_size: int) -> float:
        """The clearly frequent items count as themselves, and the sample stands for all other places."""
        frequent, sample = np.frombuffer(self.frequent, _FREQUENT), np.frombuffer(self.sample, _SAMPLED)
        frequent = frequent[frequent["places"] > self.error]
        known = frequent["places"].astype(float)
        others = sample["places"][~np.isin(sample["hash"], frequent["hash"], assume_unique=True)].astype(float)
        scale = max(self.places - known.sum(), 0) / max(others.sum(), 1)
        weights = np.repeat([1, scale], [len(known), len(others)])
        return top_share(np.concatenate((known, others)), catalogue_size, weights)
