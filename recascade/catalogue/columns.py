"""Items' attributes as columns, so that a filter is one pass over flat arrays.

Each write of an item takes the next serial number and appends a (serial, value code) entry for each of its values.
A later write only retires the old serial, so an edit costs the same in a catalogue of any size.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from recascade.catalogue.families import Families, next_under
from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import Scalar, StoredItem
from recascade.catalogue.values import number_of, text_of
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import KeyTable, grown
from recascade.registry.array_file import ArrayFile, prefixed

PRESENT, WANTED, BANNED, IN_RANGE = 1, 2, 4, 8
"""What a filter makes of a value. An item has the flags of all its values."""
_SLACK = 4096
"""Retired serials that are not worth a compaction."""


@kernel
def _flag_all(serials: np.ndarray, codes: np.ndarray, owners: np.ndarray, by_code: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(serials)):
        row = owners[serials[i]]
        if row >= 0:
            out[row] |= by_code[codes[i]]


@kernel
def _flag_some(
    serials: np.ndarray, codes: np.ndarray, rows: np.ndarray, latest: np.ndarray, by_code: np.ndarray, out: np.ndarray
) -> None:
    for row in rows:
        i = np.searchsorted(serials, latest[row])
        while i < len(serials) and serials[i] == latest[row]:
            out[row] |= by_code[codes[i]]
            i += 1


@kernel
def _last_owner(serials: np.ndarray, codes: np.ndarray, owners: np.ndarray, code: int) -> int:
    for i in range(len(serials) - 1, -1, -1):
        if codes[i] == code and owners[serials[i]] >= 0:
            return owners[serials[i]]
    return -1


@kernel
def _codes_of(
    serials: np.ndarray, codes: np.ndarray, latest: np.ndarray, links: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> int:
    """Fill `out` with each family's distinct codes. Returns the width used, or one more than its own if too narrow."""
    widest = 1
    for place in range(len(rows)):
        row, count = rows[place], 0
        while row >= 0:
            i = np.searchsorted(serials, latest[row])
            while i < len(serials) and serials[i] == latest[row]:
                if codes[i] not in out[place, :count]:
                    if count == out.shape[1]:
                        return count + 1
                    out[place, count] = codes[i]
                    count += 1
                i += 1
            row = next_under(links, rows[place], row)
        widest = max(widest, count)
    return widest


def values_of(item: StoredItem) -> Iterator[tuple[str, Scalar | list[Any]]]:
    """All that is kept in columns."""
    yield from item.attributes.items()
    if item.categories:
        yield "categories", item.categories
    if item.tags:
        yield "tags", item.tags


def texts_of(item: StoredItem, attribute: str) -> list[str]:
    """The item's own values, as a filter would name them."""
    if attribute == "item_id":
        return [item.item_id]
    if attribute == "publish_time":
        return [] if item.published is None else [str(item.published)]
    held = [value if isinstance(value, list) else [value] for name, value in values_of(item) if name == attribute]
    return [text_of(value) for values in held for value in values]


def value_keys(texts: Iterable[str]) -> np.ndarray:
    """Values are kept as hashes, since an attribute such as a picture's address differs for every item."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64).view(np.int64) | np.int64(1 << 62)


def range_flags(numbers: np.ndarray, condition: ItemFilter) -> np.ndarray:
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    return ((numbers >= low) & (numbers <= high)).view(np.uint8) * np.uint8(IN_RANGE)


class Column:
    def __init__(self) -> None:
        self.values = KeyTable()
        """A value's code is its row here."""
        self._numbers = np.zeros(0)
        self._serials, self._codes, self._size = np.zeros(0, np.int32), np.zeros(0, np.int32), 0

    def arrays(self) -> dict[str, np.ndarray]:
        serials, codes = self.entries
        return {
            "keys": self.values.keys[: len(self.values)],
            "numbers": self.numbers,
            "serials": serials,
            "codes": codes,
        }

    def load(self, keys: np.ndarray, numbers: np.ndarray, serials: np.ndarray, codes: np.ndarray) -> None:
        self.values, self._numbers = KeyTable(keys), numbers
        self._serials, self._codes, self._size = serials, codes, len(codes)

    @property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Serials, in rising order, and their codes."""
        return self._serials[: self._size], self._codes[: self._size]

    @property
    def numbers(self) -> np.ndarray:
        """By code: the number or time that the value spells, or NaN."""
        return self._numbers[: len(self.values)]

    def append(self, serials: list[int], values: list[Scalar]) -> None:
        # As keys of a dict, True and 1 would be one value.
        values = [text_of(value) if value.__class__ is bool else value for value in values]
        distinct = list(dict.fromkeys(values))
        texts, known = [text_of(value) for value in distinct], len(self.values)
        codes = self.values.add(value_keys(texts))
        self._numbers = grown(self._numbers, len(self.values))
        new = np.flatnonzero(codes >= known)
        self._numbers[codes[new]] = [number_of(texts[i]) for i in new.tolist()]
        code_of = dict(zip(distinct, codes.tolist(), strict=True))
        start, self._size = self._size, self._size + len(values)
        self._serials, self._codes = grown(self._serials, self._size), grown(self._codes, self._size)
        self._serials[start : self._size] = serials
        self._codes[start : self._size] = [code_of[value] for value in values]

    def flags(self, condition: ItemFilter) -> np.ndarray:
        """By code."""
        flags = np.full(len(self.values), PRESENT, np.uint8)
        for texts, flag in ((condition.any_of, WANTED), (condition.none_of, BANNED)):
            if texts:
                codes = self.values.find(value_keys([text_of(text) if "." in text else text for text in texts]))
                flags[codes[codes >= 0]] |= flag
        if condition.min is not None or condition.max is not None:
            flags |= range_flags(self.numbers, condition)
        return flags

    def renumber(self, new_serials: np.ndarray) -> None:
        """Drop the entries whose new serial is 0, and the values that only they held."""
        serials, codes = self.entries
        serials = new_serials[serials]
        used, codes = np.unique(codes[serials > 0], return_inverse=True)
        self.load(self.values.keys[used], self._numbers[used], serials[serials > 0], codes.astype(np.int32))


class Columns:
    def __init__(self) -> None:
        self.by_name: dict[str, Column] = {}
        self._owners = np.full(1, -1, np.int32)
        """Each serial's row, or -1. Serial 0 stands for no write."""
        self._latest = np.zeros(0, np.int32)
        """Each row's serial."""
        self._next = 1

    def arrays(self) -> dict[str, np.ndarray]:
        """Columns are numbered in the order of `by_name`."""
        arrays = {"owners": self._owners[: self._next], "latest": self._latest}
        for number, column in enumerate(self.by_name.values()):
            arrays |= prefixed(str(number), column.arrays())
        return arrays

    @classmethod
    def load(cls, names: list[str], file: ArrayFile) -> Self:
        columns = cls()
        columns._owners, columns._latest = file.arrays["owners"], file.arrays["latest"]
        columns._next = len(columns._owners)
        for number, name in enumerate(names):
            parts = (file.arrays[f"{number}.{part}"] for part in ("keys", "numbers", "serials", "codes"))
            columns.by_name.setdefault(name, Column()).load(*parts)
        return columns

    def write(self, rows: np.ndarray, items: list[StoredItem], size: int) -> None:
        """Replace the values of distinct rows, in a catalogue of `size` rows."""
        first, self._next = self._next, self._next + len(rows)
        self._owners, self._latest = grown(self._owners, self._next), grown(self._latest, size)
        self._owners[self._latest[rows]] = -1
        self._owners[first : self._next] = rows
        self._latest[rows] = np.arange(first, self._next)
        found: defaultdict[str, tuple[list[int], list[Scalar]]] = defaultdict(lambda: ([], []))
        for serial, item in enumerate(items, first):
            for name, value in values_of(item):
                serials, values = found[name]
                if isinstance(value, list):
                    serials += [serial] * len(value)
                    values += value
                else:
                    serials.append(serial)
                    values.append(value)
        for name, (serials, values) in found.items():
            if name not in self.by_name:
                self.by_name[name] = Column()
            self.by_name[name].append(serials, values)

    def keep(self, rows: np.ndarray) -> None:
        """Forget all other rows, and number these from 0."""
        self._latest = self._latest[rows]
        self._compact(len(rows))

    def tidy(self, size: int) -> None:
        """Compact once half of all serials are retired, which spreads the cost evenly over the writes."""
        if self._next > 2 * size + _SLACK:
            self._compact(size)

    def _compact(self, size: int) -> None:
        live = np.flatnonzero(self._latest[:size])
        owners = live[np.argsort(self._latest[live])]
        new_serials = np.zeros(self._next, np.int32)
        new_serials[self._latest[owners]] = np.arange(1, len(owners) + 1)
        self._latest = new_serials[self._latest[:size]]
        self._owners, self._next = np.append(-1, owners).astype(np.int32), len(owners) + 1
        for column in self.by_name.values():
            column.renumber(new_serials)

    def holder(self, attribute: str, code: int) -> int:
        """A row with this value of the attribute, or -1."""
        return _last_owner(*self.by_name[attribute].entries, self._owners, code)

    def counts(self, attribute: str) -> np.ndarray:
        """By code: how many items have the value."""
        column = self.by_name[attribute]
        serials, codes = column.entries
        return np.bincount(codes[self._owners[serials] >= 0], minlength=len(column.values))

    def flag(self, condition: ItemFilter, rows: np.ndarray | slice, out: np.ndarray) -> None:
        """Set in `out` the flags of these rows' own values. A slice stands for all rows."""
        if column := self.by_name.get(condition.attribute):
            if isinstance(rows, slice):
                _flag_all(*column.entries, self._owners, column.flags(condition), out)
            else:
                _flag_some(*column.entries, rows.astype(np.int32), self._latest, column.flags(condition), out)

    def codes(self, attribute: str, families: Families, rows: np.ndarray) -> np.ndarray:
        """Each row's codes and its variants', padded with -1."""
        entries = (self.by_name.get(attribute) or Column()).entries
        rows, width = np.require(rows, np.int32, ["C", "W"]), 4
        while True:
            out = np.full((len(rows), width), -1, np.int32)
            if (used := _codes_of(*entries, self._latest, families.links, rows, out)) <= width:
                return np.ascontiguousarray(out[:, :used])
            width *= 4
