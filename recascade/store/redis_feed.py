"""Reading the partitions' feeds from Redis."""

from collections.abc import Sequence

from recascade.store.common import check_unbroken, unread_spans
from recascade.store.protocol import FeedEntry, FeedTrimmed
from recascade.store.redis_layout import Tag
from recascade.store.redis_link import RedisLink, StoreGone


class RedisFeed:
    """Each feed is a stream whose ids are the offsets.

    A failover can lose the last entries, and new commits then take their offsets. So each entry has a random stamp and
    names the one that it follows, and a reader whose last entry was replaced is sent back to a checkpoint.
    """

    def __init__(self, link: RedisLink, tags: Sequence[Tag]) -> None:
        self._link = link
        self._tags = tags
        self._head_keys = [(tag.slot, [tag.manifest_key, tag.start + "head"]) for tag in tags]
        self._last_read: dict[int, tuple[int, bytes]] = {}

    def heads(self) -> list[tuple[int, bytes]]:
        """Each partition's last offset and its stamp."""
        values = self._link.get(self._head_keys)
        if set(values[::2]) != {self._tags[0].manifest}:
            raise StoreGone(self._link.where)
        parts = [(head or b"0").partition(b" ") for head in values[1::2]]
        return [(int(offset), stamp) for offset, _, stamp in parts]

    def read(self, after: Sequence[int], limit: int) -> list[FeedEntry]:
        try:
            heads = self.heads()
        except StoreGone as error:
            raise FeedTrimmed(str(error)) from error
        spans = unread_spans(after, [offset for offset, _ in heads], limit)
        for partition, (offset, stamp) in enumerate(heads):
            if offset == after[partition]:
                self._check_stamp(partition, offset, stamp)
        if not spans:
            return []
        calls = [
            (self._tags[partition].slot, ("XRANGE", self._tags[partition].start + "feed", first, last))
            for partition, first, last in spans
        ]
        entries, last_read = [], {}
        for (partition, first, _), rows in zip(spans, self._link.run(calls, only_reads=True), strict=True):
            for offset, (_, (_, follows, _, stamp, _, change)) in enumerate(rows, first):
                self._check_stamp(partition, offset - 1, follows)
                entries.append(FeedEntry(partition, offset, change))
                last_read[partition] = offset, stamp
        check_unbroken(entries, spans)
        self._last_read.update(last_read)
        return entries

    def trim(self, through: Sequence[int]) -> None:
        pairs = zip(self._tags, through, strict=True)
        self._link.run([tag.command("XTRIM", "feed", "MINID", offset + 1) for tag, offset in pairs])

    def _check_stamp(self, partition: int, offset: int, stamp: bytes) -> None:
        read_offset, read_stamp = self._last_read.get(partition, (-1, b""))
        if read_offset == offset and read_stamp != stamp:
            self._last_read.clear()
            raise FeedTrimmed(f"entry {offset} of partition {partition} was lost in a failover or restart of Redis")
