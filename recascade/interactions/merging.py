"""Moves one visitor into another. A session that has been merged stays, as an alias of its user."""

import numpy as np

from recascade.catalogue.item import now_ms
from recascade.contracts.ids import SESSION
from recascade.interactions.adding import is_browsing, keep_latest_browsing
from recascade.interactions.erasures import erasures_of
from recascade.interactions.logs import bounds_of, without
from recascade.interactions.profiles import NO_ATTRIBUTES, Extras, Notes
from recascade.interactions.records import IMPRESSION
from recascade.interactions.rewriting import Rewriter, UserDrafts, WriteMode
from recascade.interactions.summaries import MOST_IMPRESSIONS

_MOST_ALIASES = 20
"""Of one user. Beyond them the oldest is dropped, since the user must list all that are to go with them."""


def merge(rewriter: Rewriter, source: str, target: str) -> int:
    """Copy `source` into `target`, then empty it unless it has changed meanwhile; if so, go again.

    Returns how many events `target` gained.
    """
    moved, is_session = 0, source.startswith(SESSION)
    while source != target:
        old = rewriter.read(source)
        notes, log = old.extras[0].notes, old.log(0)
        if notes.unverified:
            rewriter.rewrite([source], lambda draft: draft.mark_verified(0))
            continue
        if notes.alias:  # It holds only copies of its user's events.
            log = log[:0]
        if not is_session and not old.records[0].version:
            break
        if len(log) or not is_session:
            rewriter.erasures.add({source: erasures_of([0], int(log["time"].max(initial=now_ms())))})
        moved += _copy_into(rewriter, target, log, old.extras[0], (source,) if is_session else notes.sessions)
        _redirect_aliases(rewriter, notes.sessions, source, target)
        if _empty(rewriter, old, target):
            break
    return moved


def _copy_into(rewriter: Rewriter, target: str, log: np.ndarray, source: Extras, sessions: tuple[str, ...]) -> int:
    gained, evicted = 0, tuple[str, ...]()

    def edit(draft: UserDrafts) -> None:
        nonlocal gained, evicted
        gained, own = int(draft.add(log, bounds_of([len(log)])).sum()), draft.extras[0]
        attributes = source.attributes if own.attributes == NO_ATTRIBUTES else own.attributes
        impressions = _merged_impressions(own.impressions, source.impressions)
        draft.extras[0] = own._replace(attributes=attributes, impressions=impressions)
        listed = (*(session for session in own.notes.sessions if session not in sessions), *sessions)
        evicted = listed[:-_MOST_ALIASES]
        draft.note(0, sessions=listed[-_MOST_ALIASES:])
        draft.created.add(0)
        if rewriter.tracker and (own.notes.tracking or source.notes.tracking):
            draft.track(0, rewriter.tracker.update(own.notes.tracking, draft.log(0), absorbed=source.notes.tracking))

    rewriter.rewrite([target], edit, WriteMode(popularity=False))
    rewriter.drop_aliases(dict.fromkeys(evicted, target))
    return gained


def _merged_impressions(first: bytes, second: bytes) -> bytes:
    """Two visitors' impressions, with the later one of each item."""
    both = np.sort(np.frombuffer(first + second, IMPRESSION), order="time")[::-1]
    latest = np.sort(np.unique(both["key"], return_index=True)[1])[:MOST_IMPRESSIONS]
    return both[latest[::-1]].tobytes()


def _redirect_aliases(rewriter: Rewriter, sessions: tuple[str, ...], source: str, target: str) -> None:
    def edit(draft: UserDrafts) -> None:
        for i, extras in enumerate(draft.extras):
            if extras.notes.alias == source:
                draft.note(i, alias=target)

    rewriter.rewrite(sessions, edit)


def _empty(rewriter: Rewriter, old: UserDrafts, target: str) -> bool:
    """Delete a user, or make a session an alias. Returns False if it is no longer as it was read."""
    record, is_unchanged = old.records[0], False

    def edit(draft: UserDrafts) -> None:
        nonlocal is_unchanged
        notes, is_unchanged = draft.extras[0].notes, draft.records[0].version == record.version
        if not is_unchanged:
            return
        if rewriter.tracker and notes.tracking:
            draft.deltas[0] = rewriter.tracker.withdraw(notes.tracking)
        if not record.user.startswith(SESSION):
            draft.delete([0])
            return
        # What it browsed as another user is not this one's to see.
        draft.logs = without(draft.logs, ~is_browsing(draft.logs.events) | (notes.alias not in ("", target)))
        keep_latest_browsing(draft, [0])
        draft.extras[0] = Extras(notes=Notes(target, rewriter.idle_until()))

    rewriter.rewrite([record.user], edit)
    return is_unchanged
