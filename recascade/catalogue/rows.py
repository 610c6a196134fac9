"""The catalogue's records in memory: kept encoded, with flat arrays of what eligibility reads."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from recascade.catalogue.columns import BANNED, PRESENT, WANTED, Columns, range_flags
from recascade.catalogue.config import LONG_AGO, NEVER, CatalogueConfig
from recascade.catalogue.families import Families, FamilySet
from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import Standing, StoredItem, decode_item, encode
from recascade.catalogue.values import number_of
from recascade.contracts.ids import item_keys
from recascade.kernels.key_table import KeyTable, grown
from recascade.registry.array_file import ArrayFile
from recascade.store.protocol import ItemRecord

STATE = np.dtype(
    [
        ("start", "<i8"),  # listed from this moment; NEVER if it is hidden or deleted
        ("end", "<i8"),
        ("published", "<i8"),
        ("version", "<i8"),
        ("changed", "<i8"),  # the same, but above any version that this copy had before, even after lost writes
        ("standing", "u1"),
        ("sold_out", "?"),
        ("stale", "?"),  # not yet met again while the whole catalogue is being read afresh
    ],
    align=True,
)


class ItemRows:
    def __init__(self, config: CatalogueConfig) -> None:
        self._config = config
        self.table, self.columns, self.families = KeyTable(), Columns(), Families(np.zeros(0, np.int32))
        self.ids: list[str] = []
        self.records: list[bytes] = []
        self.deleted = 0
        self._state = np.zeros(0, STATE)
        self.publish_times = np.zeros(0, np.int64)
        """A parent with no time of its own has its newest variant's."""

    @property
    def state(self) -> np.ndarray:
        return self._state[: len(self.ids)]

    def saved(self) -> ArrayFile:
        size = len(self.ids)
        arrays = {
            "keys": self.table.keys[:size],
            "state": self.state,
            "parents": self.families.links["parent"].copy(),
            "publish_times": self.publish_times[:size],
            "texts": np.frombuffer(encode((self.ids, self.records)), np.uint8),
        }
        return ArrayFile({"attributes": list(self.columns.by_name)}, arrays | self.columns.arrays())

    @classmethod
    def load(cls, file: ArrayFile, config: CatalogueConfig) -> Self:
        rows, arrays = cls(config), file.arrays
        rows.table, rows.families = KeyTable(arrays["keys"]), Families(arrays["parents"])
        rows.columns = Columns.load(file.facts["attributes"], file)
        rows.ids, rows.records = msgspec.msgpack.decode(arrays["texts"].data)
        rows._state, rows.publish_times = arrays["state"], arrays["publish_times"]
        rows.deleted = _count_deleted(rows._state)
        return rows

    def differing(self, records: Sequence[ItemRecord]) -> list[ItemRecord]:
        """Of records that are read again, those that must be written. The others' rows are no longer stale."""
        differing = []
        rows = self.table.find(np.array([record.key for record in records]))
        for row, record in zip(rows.tolist(), records, strict=True):
            if row >= 0 and self.records[row] == record.data and self._state[row]["version"] == record.version:
                self._state[row]["stale"] = False
            else:
                differing.append(record)
        return differing

    def write(self, records: Sequence[ItemRecord], held_version: int) -> np.ndarray:
        """Apply records of distinct items. Returns their rows, and those of the parents that lost a variant."""
        items = [decode_item(record.data) for record in records]
        rows = self._rows_for([item.item_id for item in items], [record.key for record in records])
        for row, record in zip(rows.tolist(), records, strict=True):
            self.records[row] = record.data
        states = [self._state_of(item, record.version) for item, record in zip(items, records, strict=True)]
        state, parents = np.array(states, STATE), np.full(len(rows), -1, np.int32)
        state["changed"] = np.maximum(state["version"], held_version + 1)
        if variants := [i for i, item in enumerate(items) if item.parent_id]:
            parent_ids = [items[i].parent_id for i in variants]
            known = len(self.ids)
            parents[variants] = self._rows_for(parent_ids, item_keys(parent_ids))
            # A parent whose own record is still to come is not listed meanwhile, since it may be hidden.
            self.records[known:] = map(_placeholder, self.ids[known:])
        self.deleted += _count_deleted(state) - _count_deleted(self._state[rows])
        self._state[rows] = state
        self.columns.write(rows, items, len(self.ids))
        touched = np.concatenate((rows, self.families.move(rows, parents, len(self.ids))))
        self._update_publish_times(self.families.around(touched))
        return touched

    def _state_of(self, item: StoredItem, version: int) -> tuple[int, int, int, int, int, int, bool, bool]:
        if item.hidden or item.standing == Standing.DELETED:
            start = NEVER
        else:
            start = LONG_AGO if item.publish_time is None else item.publish_time
        published = item.published
        published = LONG_AGO if published is None else published
        return start, self._config.expiry(item), published, version, version, item.standing, item.sold_out, False

    def _update_publish_times(self, scope: FamilySet) -> None:
        own, self.publish_times = self._state["published"], grown(self.publish_times, len(self.ids))
        self.publish_times[scope.rows] = own[scope.rows]
        undated = own[scope.tops] == LONG_AGO
        np.maximum.at(self.publish_times, scope.tops[undated], own[scope.variants[undated]])

    def _rows_for(self, ids: list[str], keys: list[int]) -> np.ndarray:
        """A new row starts out as a deleted item."""
        known, rows = len(self.ids), self.table.add(np.array(keys, np.int64))
        if added := len(self.table) - known:
            self.ids += {row: name for row, name in zip(rows.tolist(), ids, strict=True) if row >= known}.values()
            self.records += [b""] * added
            self._state = grown(self._state, len(self.ids))
            self._state[known : len(self.ids)] = (NEVER, NEVER, LONG_AGO, 0, 0, Standing.DELETED, False, False)
            self.deleted += added
        return rows

    def drop(self, unwanted: np.ndarray) -> None:
        """Remove the rows of a mask and close the gaps. A parent of a row that stays is left as a deleted item."""
        parent_of, keep = self.families.links["parent"], ~unwanted
        parents = np.unique(parent_of[keep & (parent_of >= 0)])
        if rows := parents[unwanted[parents]].tolist():
            self.write([ItemRecord(int(self.table.keys[row]), 0, _placeholder(self.ids[row])) for row in rows], 0)
            keep[rows] = True
        if keep.all():
            return
        kept, new_rows = np.flatnonzero(keep), np.append(np.cumsum(keep) - 1, -1)
        self._state, self.families = self._state[kept], Families(new_rows[parent_of[kept]])
        self.table, self.deleted = KeyTable(self.table.keys[kept]), _count_deleted(self._state)
        self.ids = [self.ids[row] for row in kept.tolist()]
        self.records = [self.records[row] for row in kept.tolist()]
        self.columns.keep(kept)
        self._update_publish_times(self.families.around(np.arange(len(kept))))

    def flags(self, condition: ItemFilter, scope: FamilySet) -> np.ndarray:
        """What the condition makes of the values of the scope's rows. One that has none takes its parent's."""
        flags = np.zeros(len(self.ids), np.uint8)
        named = (condition.any_of, WANTED), (condition.none_of, BANNED)
        if condition.attribute == "item_id":
            for item_ids, flag in named:
                rows = self.table.find(np.array(item_keys(item_ids), np.int64))
                flags[rows[rows >= 0]] |= flag
        elif condition.attribute == "publish_time":
            times = self.state["published"][scope.rows]
            own = range_flags(times, condition) | PRESENT
            for texts, flag in named:
                own[np.isin(times, [number_of(text) for text in texts])] |= flag
            flags[scope.rows] = own * (times != LONG_AGO)
        else:
            self.columns.flag(condition, scope.rows, flags)
        scope.inherit(flags)
        return flags


def _placeholder(item_id: str) -> bytes:
    return encode(StoredItem(item_id, standing=Standing.DELETED))


def _count_deleted(state: np.ndarray) -> int:
    return int(np.count_nonzero(state["standing"] == Standing.DELETED.value))
