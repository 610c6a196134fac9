"""The catalogue's records in memory: kept encoded, with flat arrays of what eligibility reads."""

from collections.abc import Sequence

import numpy as np

from recascade.catalogue.columns import Columns
from recascade.catalogue.config import NEVER, CatalogueConfig
from recascade.catalogue.families import Families
from recascade.catalogue.item import Item, Standing, decode_item, encode
from recascade.contracts.ids import item_keys
from recascade.kernels.key_table import KeyTable, grown
from recascade.store.protocol import ItemRecord

STATE = np.dtype(
    [
        ("start", "<i8"),  # listed from this moment; NEVER if it is hidden or deleted
        ("end", "<i8"),
        ("birth", "<i8"),
        ("version", "<i8"),
        ("parent", "<i4"),  # a row, or -1
        ("standing", "u1"),
        ("stale", "?"),  # not yet met again while the whole catalogue is being read afresh
    ],
    align=True,
)


class Rows:
    def __init__(self, config: CatalogueConfig) -> None:
        self._config = config
        self.table, self.columns = KeyTable(), Columns()
        self.ids: list[str] = []
        self.records: list[bytes] = []
        self.deleted = 0
        self._state = np.zeros(0, STATE)
        self._families: Families | None = None

    @property
    def state(self) -> np.ndarray:
        return self._state[: len(self.ids)]

    @property
    def families(self) -> Families:
        """The same object until some item's parent changes."""
        if self._families is None:
            self._families = Families(np.ascontiguousarray(self.state["parent"]))
        return self._families

    def write(self, records: Sequence[ItemRecord]) -> np.ndarray:
        """Apply records of distinct items, and return their rows."""
        items = [decode_item(record.data) for record in records]
        rows = self._rows_for([item.item_id for item in items], [record.key for record in records])
        for row, record in zip(rows.tolist(), records, strict=True):
            self.records[row] = record.data
        states = [self._state_of(item, record.version) for item, record in zip(items, records, strict=True)]
        state = np.array(states, STATE)
        if variants := [i for i, item in enumerate(items) if item.parent_id]:
            parent_ids = [items[i].parent_id for i in variants]
            known = len(self.ids)
            state["parent"][variants] = self._rows_for(parent_ids, item_keys(parent_ids))
            # A parent whose own record is still to come is not listed meanwhile, since it may be hidden.
            self.records[known:] = [encode(Item(name, standing=Standing.DELETED)) for name in self.ids[known:]]
        before = self._state[rows]
        if (before["parent"] != state["parent"]).any():
            self._families = None
        self.deleted += _count_deleted(state) - _count_deleted(before)
        self._state[rows] = state
        self.columns.write(rows, items, len(self.ids))
        return rows

    def _state_of(self, item: Item, version: int) -> tuple[int, int, int, int, int, int, bool]:
        if item.hidden or item.standing == Standing.DELETED:
            start = NEVER
        else:
            start = -NEVER if item.publish_time is None else item.publish_time
        return start, self._config.expiry(item), self._config.birth(item), version, -1, item.standing, False

    def _rows_for(self, ids: list[str], keys: list[int]) -> np.ndarray:
        """A new row starts out as a deleted item."""
        known, rows = len(self.ids), self.table.add(np.array(keys, np.int64))
        if added := len(self.table) - known:
            self.ids += {row: name for row, name in zip(rows.tolist(), ids, strict=True) if row >= known}.values()
            self.records += [b""] * added
            self._state = grown(self._state, len(self.ids))
            self._state[known : len(self.ids)] = (NEVER, NEVER, -NEVER, 0, -1, Standing.DELETED, False)
            self.deleted += added
        return rows

    def drop(self, unwanted: np.ndarray) -> None:
        """Remove the rows of a mask, but for parents of rows that stay, and close the gaps."""
        state, keep = self.state, ~unwanted
        parents = state["parent"][keep]
        while len(parents := parents[(parents >= 0) & ~keep[parents]]):
            keep[parents] = True
            parents = state["parent"][parents]
        if keep.all():
            return
        kept, new_rows = np.flatnonzero(keep), np.append(np.cumsum(keep) - 1, -1)
        self._state = state[kept]
        self._state["parent"] = new_rows[self._state["parent"]]
        self.table, self.deleted, self._families = KeyTable(self.table.keys[kept]), _count_deleted(self._state), None
        self.ids = [self.ids[row] for row in kept.tolist()]
        self.records = [self.records[row] for row in kept.tolist()]
        self.columns.keep(kept)


def _count_deleted(state: np.ndarray) -> int:
    return int(np.count_nonzero(state["standing"] == Standing.DELETED.value))
