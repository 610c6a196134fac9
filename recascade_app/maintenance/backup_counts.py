"""The counts in a backup: the checkpoint, and the feed since.

Counts can always be rebuilt from the users, but hot lists and groups then come out a little differently from those that
were learned as the events arrived. So they travel too, when they are known to match the users in the backup.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest

import msgspec

from recascade.contracts.errors import DataLoss, NotFound
from recascade.store.protocol import Commit, FeedEntry, FeedTrimmed, Store
from recascade_app.maintenance.backup_format import Counts, Feed, Frame, pieces_of
from recascade_candidates.cooccurrence.checkpoints import DOCUMENT, Checkpoint

_ENTRIES_AT_ONCE = 64


def count_frames(store: Store, heads: list[int]) -> Iterator[Frame]:
    """`heads` were read before the users. Without the last frame, `Counts`, the others have no effect."""
    documents = store.list_documents(DOCUMENT)
    # Any other document of that name is the debt of an import, whose events the checkpoint lacks.
    if list(documents) != [DOCUMENT] or store.heads() != heads:
        return
    with suppress(msgspec.DecodeError, DataLoss, NotFound, FileNotFoundError, FeedTrimmed):
        checkpoint = msgspec.json.decode(documents[DOCUMENT], type=Checkpoint)
        with store.get_file(checkpoint.file).open("rb") as file:
            offsets = list(checkpoint.offsets)
            while offsets != heads:
                found = store.read_feed(offsets, _ENTRIES_AT_ONCE)
                entries = [entry for entry in found if entry.offset <= heads[entry.partition]]
                if not entries:
                    return
                for entry in entries:
                    offsets[entry.partition] = entry.offset
                yield Feed(entries)
            yield from pieces_of(checkpoint.file, file)
        yield Counts(documents[DOCUMENT])


class CountsRestorer:
    """For the frames that follow the last user."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._offsets: list[int] = []

    def append(self, entries: Sequence[FeedEntry]) -> None:
        self._offsets = self._offsets or self._store.heads()
        queues = defaultdict(list)
        for entry in entries:
            partition = entry.partition % self._store.partitions
            queues[partition].append(Commit(partition, [], entry.change, 0))
        for commits in zip_longest(*queues.values()):
            self._store.commit([commit for commit in commits if commit])

    def checkpoint(self, document: bytes) -> bytes:
        """The checkpoint's document, with this store's offsets."""
        checkpoint = msgspec.json.decode(document, type=Checkpoint)
        checkpoint.offsets = self._offsets or self._store.heads()
        return msgspec.json.encode(checkpoint)
