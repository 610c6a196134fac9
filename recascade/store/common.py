"""Checks and calculations that both back ends share."""

from collections.abc import Iterable, Iterator, Sequence

from recascade.contracts.errors import FailedPrecondition
from recascade.contracts.ids import SESSION, USER, is_visitor
from recascade.store.protocol import FORMAT, Commit, FeedEntry, FeedTrimmed, Totals, UserRecord


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise FailedPrecondition(
            f"{what} has format {found}, newer than format {FORMAT} that this Recascade reads; upgrade Recascade"
        )


def totals_change(commit: Commit) -> Totals:
    """What a commit adds to the totals. It applies only at the expected versions, so those say who existed."""
    users = sessions = 0
    for user, version, profile, _, _ in commit.users:
        step = bool(profile) - bool(version)
        users += step * user.startswith(USER)
        sessions += step * user.startswith(SESSION)
    return Totals(users, sessions, commit.events)


def only_visitors(chunks: Iterable[list[UserRecord]]) -> Iterator[list[UserRecord]]:
    return filter(None, ([record for record in chunk if is_visitor(record.user)] for chunk in chunks))


def unread_spans(after: Sequence[int], heads: Sequence[int], limit: int) -> list[tuple[int, int, int]]:
    """The partition, first offset and last offset of what a reader at `after` gets next."""
    spans = []
    for partition, (offset, head) in enumerate(zip(after, heads, strict=True)):
        if offset > head:
            raise FeedTrimmed(f"offset {offset} of partition {partition} is past its head, {head}")
        if offset < head:
            spans.append((partition, offset + 1, min(head, offset + limit)))
    return spans


def check_unbroken(entries: Sequence[FeedEntry], spans: Sequence[tuple[int, int, int]]) -> None:
    if len(entries) != sum(last - first + 1 for _, first, last in spans):
        raise FeedTrimmed("the next entries of the feed have been trimmed")
