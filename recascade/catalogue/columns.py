"""Items' attributes as columns, so that a filter is one pass over flat arrays.

Each write of an item takes the next serial number and appends a (serial, value code) entry for each of its values.
A later write only disowns the old serial, so an edit costs the same in a catalogue of any size.
"""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recascade.catalogue.families import Families
from recascade.catalogue.filters import Filter
from recascade.catalogue.item import Item, Scalar
from recascade.catalogue.values import number_of, text_of
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_keys
from recascade.kernels.jit import kernel
from recascade.kernels.key_table import KeyTable, grown

_PRESENT, _WANTED, _BANNED, _IN_RANGE = 1, 2, 4, 8
_SLACK = 4096
"""Disowned serials that are not worth a compaction."""


@kernel
def _gather(serials: np.ndarray, codes: np.ndarray, owners: np.ndarray, by_code: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(serials)):
        row = owners[serials[i]]
        if row >= 0:
            out[row] |= by_code[codes[i]]


@kernel
def _last_owner(serials: np.ndarray, codes: np.ndarray, owners: np.ndarray, code: int) -> int:
    """A row that holds the code, or any code if that is -1. Gives -1 if there is none."""
    for i in range(len(serials) - 1, -1, -1):
        if (code < 0 or codes[i] == code) and owners[serials[i]] >= 0:
            return owners[serials[i]]
    return -1


@kernel
def _append_codes(serials: np.ndarray, codes: np.ndarray, serial: int, out: np.ndarray, count: int) -> int:
    """Add one write's codes to the `count` in `out`, without repeats. A count past its length means no room."""
    i = np.searchsorted(serials, serial)
    while i < len(serials) and serials[i] == serial and count <= len(out):
        place = 0
        while place < count and out[place] != codes[i]:
            place += 1
        if place < len(out):
            out[place] = codes[i]
        count = max(count, place + 1)
        i += 1
    return count


@kernel
def _codes_of(
    serials: np.ndarray,
    codes: np.ndarray,
    serial_of: np.ndarray,
    variants: np.ndarray,
    tops: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill `out` and return the width used, which is more than its own if it is too narrow."""
    widest = 1
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        count = _append_codes(serials, codes, serial_of[rows[i]], out[i], 0)
        j = np.searchsorted(tops, rows[i])
        while j < len(tops) and tops[j] == rows[i]:
            count = _append_codes(serials, codes, serial_of[variants[j]], out[i], count)
            j += 1
        widest = max(widest, count)
    return widest


def values_of(item: Item) -> Iterator[tuple[str, Scalar | list[Any]]]:
    """All that a filter can name."""
    yield from item.attributes.items()
    if item.categories:
        yield "categories", item.categories
    if item.tags:
        yield "tags", item.tags
    if item.publish_time is not None:
        yield "publish_time", item.publish_time


def value_keys(texts: Sequence[str]) -> np.ndarray:
    """Values are kept as hashes, since an attribute such as a picture's address differs for every item."""
    return np.array(item_keys(texts), np.int64)


class Column:
    def __init__(self) -> None:
        self.values = KeyTable()
        """A value's code is its row here."""
        self._numbers = np.zeros(0)
        self._serials, self._codes, self._size = np.zeros(0, np.int32), np.zeros(0, np.int32), 0

    @property
    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Serials, in rising order, and their codes."""
        return self._serials[: self._size], self._codes[: self._size]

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

    def judge(self, condition: Filter) -> tuple[np.ndarray, int]:
        """The flags that each code earns, and those that an item needs."""
        flags, needed = np.full(len(self.values), _PRESENT, np.uint8), _WANTED if condition.any_of else 0
        for texts, flag in ((condition.any_of, _WANTED), (condition.none_of, _BANNED)):
            if texts:
                codes = self.values.find(value_keys([text_of(text) for text in texts]))
                flags[codes[codes >= 0]] |= flag
        if condition.min is not None or condition.max is not None:
            numbers = self._numbers[: len(flags)]
            low = -np.inf if condition.min is None else condition.min
            high = np.inf if condition.max is None else condition.max
            flags |= ((numbers >= low) & (numbers <= high)).view(np.uint8) * np.uint8(_IN_RANGE)
            needed |= _IN_RANGE
        return flags, needed

    def renumber(self, new_serials: np.ndarray) -> None:
        """Drop the entries whose new serial is 0, and the values that only they held."""
        serials, codes = self.entries
        serials = new_serials[serials]
        self._serials = serials[serials > 0]
        used, codes = np.unique(codes[serials > 0], return_inverse=True)
        self._codes, self._size = codes.astype(np.int32), len(codes)
        self.values, self._numbers = KeyTable(self.values.keys[used]), self._numbers[used]


class Columns:
    def __init__(self) -> None:
        self._columns: defaultdict[str, Column] = defaultdict(Column)
        self._owners = np.full(1, -1, np.int32)
        """Each serial's row, or -1. Serial 0 stands for no write."""
        self._serial_of = np.zeros(0, np.int32)
        self._next = 1

    def write(self, rows: np.ndarray, items: list[Item], size: int) -> None:
        """Replace the values of distinct rows, in a catalogue of `size` rows."""
        first, self._next = self._next, self._next + len(rows)
        self._owners, self._serial_of = grown(self._owners, self._next), grown(self._serial_of, size)
        self._owners[self._serial_of[rows]] = -1
        self._owners[first : self._next] = rows
        self._serial_of[rows] = np.arange(first, self._next)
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
            self._columns[name].append(serials, values)

    def keep(self, rows: np.ndarray) -> None:
        """Forget all other rows, and number these from 0."""
        self._serial_of = self._serial_of[rows]
        self._compact(len(rows))

    def tidy(self, size: int) -> None:
        """Compact once half of all serials are disowned, which spreads the cost evenly over the writes."""
        if self._next > 2 * size + _SLACK:
            self._compact(size)

    def _compact(self, size: int) -> None:
        live = np.flatnonzero(self._serial_of[:size])
        owners = live[np.argsort(self._serial_of[live])]
        new_serials = np.zeros(self._next, np.int32)
        new_serials[self._serial_of[owners]] = np.arange(1, len(owners) + 1)
        self._serial_of = new_serials[self._serial_of[:size]]
        self._owners, self._next = np.append(-1, owners).astype(np.int32), len(owners) + 1
        for name, column in list(self._columns.items()):
            column.renumber(new_serials)
            if not len(column.values):
                del self._columns[name]

    def holder(self, attribute: str, code: int = -1) -> int:
        """A row with this value of the attribute, or with any. Gives -1 if there is none."""
        column = self._columns.get(attribute)
        return -1 if column is None else _last_owner(*column.entries, self._owners, code)

    def column(self, attribute: str) -> Column:
        """Raises `InvalidArgument` if no item has the attribute."""
        if self.holder(attribute) >= 0:
            return self._columns[attribute]
        names = sorted(name for name in self._columns if self.holder(name) >= 0)
        folded = {name.casefold(): name for name in names[:1000]}
        if near := difflib.get_close_matches(attribute[:64].casefold(), folded):
            hint = f"did you mean {' or '.join(repr(folded[name]) for name in near)}?"
        else:
            hint = f"items have {', '.join(map(repr, names[:20])) or 'no attributes yet'}"
        raise InvalidArgument(f"no item has the attribute {attribute!r}; {hint}")

    def passes(self, condition: Filter, families: Families, size: int) -> np.ndarray:
        """Whether each row passes, with its parent's values if it has none of its own."""
        column, flags = self.column(condition.attribute), np.zeros(size, np.uint8)
        by_code, needed = column.judge(condition)
        _gather(*column.entries, self._owners, by_code, flags)
        families.inherit(flags)
        return flags & (needed | _BANNED) == needed

    def codes(self, attribute: str, families: Families, rows: np.ndarray) -> np.ndarray:
        """Each row's codes and its variants', padded with -1."""
        entries, rows, width = self.column(attribute).entries, np.require(rows, np.int32, ["C", "W"]), 4
        while True:
            out = np.full((len(rows), width), -1, np.int32)
            used = _codes_of(*entries, self._serial_of, families.rows, families.tops, rows, out)
            if used <= width:
                return np.ascontiguousarray(out[:, :used])
            width *= 4
