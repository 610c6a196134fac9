"""Checked events wait on disk, so that memory follows the users and items and not the events."""

from collections.abc import Iterable, Iterator
from enum import IntFlag
from functools import cached_property
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from recascade.contracts import ids
from recascade.interactions.groups import CONTEXT_GROUPS
from recascade.interactions.records import blank_records
from recascade_app.importing.sorting import is_sorted_by_item

CHUNK_EVENTS = 500_000
BUCKETS = 256
"""Users are dealt into these by the store's own hash, so that a chunk touches few partitions."""

ROW = np.dtype(
    [
        *((name, "<u4") for name in ("user", "item", "context", "action", "event_id", "file")),
        ("time", "<i8"),
        ("order", "<u8"),
        *((name, "<f4") for name in ("rating", "value", "progress")),
        ("flags", "u1"),
    ]
)


class Flag(IntFlag):
    OWN_TIME = 1
    """The row gave its time, which is therefore the same in every export and may enter its id."""
    ROW_ORDER = 2
    """`time` is the row's place among all that have none."""
    ORDER_LINE = 4
    """`event_id` is the hash of an order's number, which the order's other lines share."""


class Chunk(NamedTuple):
    """The arguments of `UserRepository.import_events`."""

    users: list[str]
    counts: np.ndarray
    events: np.ndarray
    timeless: np.ndarray


def _turn(bucket: int, partitions: int) -> tuple[int, int]:
    return bucket % partitions, bucket


def in_chunk_order(users: Iterable[str], partitions: int) -> list[str]:
    """Users who are first stored in this order lie together on disk, so each chunk of events rewrites few pages."""
    return sorted(users, key=lambda user: _turn(ids.partition_of(user, BUCKETS), partitions))


class Vocabulary:
    """Numbers distinct texts from 0, so that Python meets each one once."""

    def __init__(self) -> None:
        # Polars forgets the numbering when no column of the type is left.
        self._anchor = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self.texts: list[str] = []

    def encode(self, texts: pl.Series) -> tuple[np.ndarray, list[str]]:
        """The number of each text, and the texts that are new."""
        codes = texts.cast(self._anchor.dtype).to_physical().to_numpy()
        unknown = np.flatnonzero(codes >= len(self.texts))
        new = texts.gather(unknown[np.unique(codes[unknown], return_index=True)[1]]).to_list()
        self.texts += new
        return codes, new


class Spill:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._users, self._items = Vocabulary(), Vocabulary()
        self._buckets = np.empty(0, np.uint8)
        self._contexts = {(0,) * CONTEXT_GROUPS: 0}
        self._bounds: list[np.ndarray] = []
        """For each batch, the place in the file of each bucket's first row, and the end."""
        self._untimed = 0
        self.events = 0

    @property
    def users(self) -> list[str]:
        return self._users.texts

    @property
    def item_ids(self) -> list[str]:
        return self._items.texts

    def context(self, groups: list[int]) -> int:
        """The number that stands for these groups in a row."""
        padded = (*groups, *[0] * (CONTEXT_GROUPS - len(groups)))
        return self._contexts.setdefault(padded, len(self._contexts))

    def add(self, batch: pl.DataFrame) -> None:
        """`batch` has the columns of `ROW`, with `user` and `item` as text and null for what is missing."""
        rows = np.empty(batch.height, ROW)
        rows["item"], _ = self._items.encode(batch["item"])
        rows["user"], new = self._users.encode(batch["user"])
        self._buckets = np.append(self._buckets, np.array([ids.partition_of(user, BUCKETS) for user in new], np.uint8))
        for name in ("context", "action", "event_id", "file", "order", "rating", "value", "progress", "flags"):
            rows[name] = batch[name].to_numpy()
        rows["time"] = batch["time"].fill_null(0).to_numpy()
        untimed = np.flatnonzero(batch["time"].is_null().to_numpy())
        rows["time"][untimed] = np.arange(self._untimed, self._untimed + len(untimed))
        rows["flags"][untimed] |= np.uint8(Flag.ROW_ORDER)
        self._untimed += len(untimed)

        buckets = self._buckets[rows["user"]]
        self._file.write(rows.take(np.argsort(buckets, kind="stable")).data)
        self._bounds.append(self.events + np.append(0, np.bincount(buckets, minlength=BUCKETS).cumsum()))
        self.events += len(rows)

    def _rows(self, partitions: int, events: int) -> Iterator[np.ndarray]:
        """About so many rows at a time, grouped by user."""
        parts: list[bytes] = []
        buckets = sorted(range(BUCKETS), key=lambda bucket: _turn(bucket, partitions))
        for bucket in buckets:
            for bounds in self._bounds:
                self._file.seek(bounds[bucket] * ROW.itemsize)
                parts.append(self._file.read((bounds[bucket + 1] - bounds[bucket]) * ROW.itemsize))
            if any(parts) and (sum(map(len, parts)) >= events * ROW.itemsize or bucket == buckets[-1]):
                rows, parts = np.frombuffer(b"".join(parts), ROW), []
                yield rows.take(np.argsort(rows["user"], kind="stable"))

    def purchases(self, orders: np.ndarray) -> pl.DataFrame:
        """Those of these orders. `by_order` says that the `event_id` was made from the order's number."""
        parts = (rows[np.isin(rows["order"], orders)] for rows in self._rows(1, CHUNK_EVENTS))
        rows = np.concatenate([np.empty(0, ROW), *parts])
        return pl.DataFrame(
            {
                "order": rows["order"],
                "user": pl.Series([self.users[user] for user in rows["user"].tolist()], dtype=pl.String),
                "item": pl.Series([self.item_ids[item] for item in rows["item"].tolist()], dtype=pl.String),
                "event_id": _event_ids(rows),
                "by_order": rows["flags"] & Flag.ORDER_LINE != 0,
            }
        )

    def reuses_order_numbers(self) -> bool:
        """Whether users often share one, as where each customer's orders count from 1. The first chunk tells."""
        rows = next(self._rows(1, CHUNK_EVENTS))
        orders = pl.DataFrame({name: rows[name] for name in ("order", "user")}).filter(pl.col("order") != 0).unique()
        return orders["order"].is_duplicated().sum() > orders.height / 10

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the files are sorted by item. The first chunk tells, as its users are a random sample."""
        rows = next(self._rows(1, CHUNK_EVENTS), np.empty(0, ROW))
        return is_sorted_by_item(rows["user"], np.where(rows["flags"] & Flag.ROW_ORDER, -1, rows["time"]), rows["item"])

    def chunks(self, partitions: int, now: int) -> Iterator[Chunk]:
        """Every event once, with all of a user's in one chunk, in the order of the files unless that is by item."""
        keys = np.array([ids.item_key(item_id) if item_id else 0 for item_id in self.item_ids], np.int64)
        for rows in self._rows(partitions, CHUNK_EVENTS):
            rows = self._unsorted(rows, keys) if self.is_sorted else rows
            events = blank_records(len(rows))
            events["key"] = keys[rows["item"]]
            events["time"] = rows["time"] + np.where(rows["flags"] & Flag.ROW_ORDER, now + 1 - self._untimed, 0)
            for name in ("rating", "action", "value", "progress"):
                events[name] = rows[name]
            events["event_id"] = _event_ids(rows)
            events["context"] = np.array(list(self._contexts), np.uint32)[rows["context"]]
            users, counts = np.unique(rows["user"], return_counts=True)
            timeless = rows["flags"] & Flag.OWN_TIME == 0
            yield Chunk([self.users[user] for user in users.tolist()], counts, events, timeless)

    def _unsorted(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Shuffle what only a sorting put in order, or training would learn that the last ids come next.

        A user's rows for one item keep their order, so the later of two ratings stands.
        """
        untimed = rows["flags"] & Flag.ROW_ORDER != 0
        users, owners = np.unique(rows["user"], return_inverse=True)
        names = np.array([ids.short_hash(self.users[user]) for user in users.tolist()])
        turns = _mix(names[owners], keys[rows["item"]])
        rows["time"][untimed] = turns[untimed] % self._untimed
        return rows.take(np.lexsort((turns, rows["user"])))


def _mix(*columns: np.ndarray) -> np.ndarray:
    """Hash each row with the finaliser of SplitMix64 (Steele, Lea & Flood 2014). It is stored: never change it."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state = (state ^ column.astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def _event_ids(rows: np.ndarray) -> np.ndarray:
    """Ids that a row gets again in any export, and that differ between identical rows of one file.

    An order's first line for an item takes the order's number, as an event sent live would.
    """
    given, order_line = rows["event_id"], rows["flags"] & Flag.ORDER_LINE != 0
    rating = np.nan_to_num(rows["rating"], nan=np.inf).view(np.uint32)
    time = np.where(rows["flags"] & Flag.OWN_TIME, rows["time"], 0)
    content = np.where(order_line, given, _mix(rows["action"], rating, time))
    repeat = _repeats(_mix(rows["user"], rows["item"], rows["file"], content))
    derived = np.maximum(_mix(content, repeat) >> np.uint64(32), 1)
    return np.where((given == 0) | (order_line & (repeat > 0)), derived, given)


def _repeats(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each."""
    order = np.argsort(values, kind="stable")
    places, ordered = np.arange(len(values)), values[order]
    firsts = np.maximum.accumulate(np.where(np.append(True, ordered[1:] != ordered[:-1]), places, 0))
    repeats = np.empty_like(places)
    repeats[order] = places - firsts
    return repeats
