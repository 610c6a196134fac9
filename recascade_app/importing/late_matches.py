"""Orders that were imported before their products move to those products once the catalogue has them."""

from collections.abc import Mapping

import numpy as np

from recascade.contracts.ids import item_keys
from recascade.interactions.logs import Logs, owners_of, without
from recascade.interactions.records import unpack_log
from recascade.interactions.repository import UserRepository
from recascade.kernels.key_table import KeyTable
from recascade.store.protocol import UserRecord


class LateMatcher(UserRepository):
    def move(self, products: Mapping[str, str]) -> None:
        """Give the events on each of these ids to its product. A rebuild must follow.

        An event keeps its id, so its file may be imported again. Two that become the same event are kept as one.
        """
        made_up = KeyTable(np.array(item_keys(products), np.int64))
        targets = np.array(item_keys(products.values()), np.int64)

        def places(events: np.ndarray) -> np.ndarray:
            return made_up.find(events["key"].copy())

        def edit(which: np.ndarray, records: list[UserRecord], logs: Logs, attributes: list[bytes]) -> Logs:
            events, found = logs.events.copy(), places(logs.events)
            events["key"][found >= 0] = targets[found[found >= 0]]
            identities = np.column_stack((owners_of(logs.bounds), events["key"], events["event_id"]))
            repeated = np.ones(len(events), bool)
            repeated[np.unique(identities, axis=0, return_index=True)[1]] = False
            return without(logs._replace(events=events), repeated)

        for partition in range(self._store.partitions):
            with self._store.snapshot(partition) as snapshot:
                chunks = [
                    [record.user for record in chunk if (places(unpack_log(record.log)) >= 0).any()]
                    for chunk in snapshot.chunks
                ]
            for users in chunks:
                self._rewrite(users, edit, imported=True)
