"""Divides a long log's users into a sample that the models are fitted on, and the rest, who are only counted.

The sample is the users who were active after some time, with their whole histories. The events since then can therefore
be replayed on counts of all users that know nothing of them, and the replay leaves the counts of the whole log.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import numpy as np

from recascade.interactions.logs import Logs, runs
from recascade.interactions.reading import LogReader, Spool, in_batches, joined
from recascade.interactions.rules import EventWeights
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import counts_of
from recascade_candidates.cooccurrence.counts import Counts

_LEAST_REPLAYED = 15_000
"""The rankers need about so many events. If the rest overlaps them, the leak costs less than a fixed ranker would."""


class Rest(NamedTuple):
    """What is known of some users who are not in the sample."""

    events: int = 0
    latest_event: int = 0
    """Unix milliseconds. Bots' events do not count."""


class TrainingLog(NamedTuple):
    sample: Logs
    rest: list[Rest]
    offsets: list[int]
    counts_with: Callable[[Callable[[], Iterable[Logs]], EventWeights], Counts]
    """The counts of the rest, together with the pieces of the sample that it is given."""

    @property
    def events(self) -> int:
        return len(self.sample.events) + sum(part.events for part in self.rest)

    def replayable_share(self) -> float:
        """The share of the sample's events, the latest, that may be held out."""
        times = self.sample.events["time"]
        after_the_rest = int((times >= max(part.latest_event for part in self.rest)).sum())
        return max(after_the_rest, _LEAST_REPLAYED) / max(len(times), 1)


def sampled_share(store: Store, settings: Settings) -> float:
    return settings.training.sample_events / max(store.totals().events, 1)


def divided(logs: Logs, share: float, settings: Settings) -> tuple[Logs, Logs, Rest]:
    """The users who were active last, with about this share of the events, and the others. Ties fall at random."""
    sizes = np.diff(logs.bounds)
    if share >= 1:
        return logs, _users(logs, np.zeros(len(sizes), bool)), Rest()
    latest, room = logs.events["time"][logs.bounds[1:] - 1], share * len(logs.events)
    # The replay asks nothing about a user with more events than this, and one such could fill the sample.
    people = sizes <= 2 * settings.links.max_user_items
    users, chosen = np.random.default_rng(0).permutation(np.flatnonzero(people)), np.zeros(len(sizes), bool)
    users = users[np.argsort(-latest[users], kind="stable")]
    chosen[users[np.cumsum(sizes[users]) - sizes[users] / 2 <= room]] = True
    rest = _users(logs, ~chosen)
    return _users(logs, chosen), rest, Rest(len(rest.events), int(latest[people & ~chosen].max(initial=0)))


def _users(logs: Logs, chosen: np.ndarray) -> Logs:
    places, bounds = runs(logs.bounds, np.flatnonzero(chosen))
    return Logs(logs.events.take(places), bounds, logs.groups[chosen])


@contextmanager
def read_here(store: Store, settings: Settings) -> Iterator[TrainingLog]:
    """The rest wait in a temporary file until they are counted."""
    reader, share, rest = LogReader(store, settings.groups), sampled_share(store, settings), [Rest()]

    def samples() -> Iterator[Logs]:
        for batch in in_batches(reader):
            sample, others, summary = divided(batch, share, settings)
            if summary.events:
                spool.append(others)
                rest.append(summary)
            advance(len(batch.events))
            yield sample

    def count(pieces: Callable[[], Iterable[Logs]], event_weights: EventWeights) -> Counts:
        with step("Counting neighbours", store.totals().events) as done:
            return counts_of(lambda: chain(spool, pieces()), event_weights, settings.neighbours, settings.rules, done)

    with Spool() as spool:
        with step("Reading the events", store.totals().events) as advance:
            sample = joined(samples())
        yield TrainingLog(sample, rest, reader.offsets, count)
