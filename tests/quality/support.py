"""A recorder on a real store and catalogue, with a clock that the test moves."""

from array import array
from collections import defaultdict
from itertools import count

import numpy as np

from recascade.catalogue.item import StoredItem
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import SPARSE, Source
from recascade.contracts.ids import item_key, item_keys, short_hash
from recascade.interactions.actions import EventsConfig
from recascade.interactions.records import blank_records
from recascade.v1.analytics_pb2 import ListExperimentsRequest, OverviewRequest
from recascade_gateway.analytics.buckets import total_of
from recascade_gateway.analytics.config import Arm, Experiment, QualityConfig
from recascade_gateway.analytics.journey import Journey
from recascade_gateway.analytics.recorder import Recorder
from recascade_gateway.analytics.routes import AnalyticsHandlers
from recascade_gateway.routes.config import Scenario
from recascade_gateway.rules.book import RuleBook

START, DAY = 1_800_000_000, 86_400
SCENARIOS = {"home": Scenario(), "varied": Scenario(diversity=0.9)}

_event_ids = count(1)


def between(*scenarios, weights=(1, 1)):
    arms = [Arm(name=name, scenario=one, weight=w) for name, one, w in zip("ab", scenarios, weights, strict=True)]
    return Experiment(scenario="home", arms=arms)


class Replica:
    """Items are named 0, 1, 2... Visitors' logs and tracking are kept in memory; test_revenue.py has the real path."""

    def __init__(self, store, items=100, experiments=None, scenarios=SCENARIOS, now=START):
        self.now, self.logs, self.trackings = now, defaultdict(lambda: blank_records(0)), defaultdict(bytes)
        catalogue = Catalogue.of([StoredItem(str(number)) for number in range(items)])
        rulebook = RuleBook(store, scenarios, experiments or {})
        self.recorder = Recorder(store, catalogue, QualityConfig(), EventsConfig(), rulebook, clock=lambda: self.now)
        self._handlers = AnalyticsHandlers(store, self.recorder, dict)

    def show(self, items, route="recommend", stage=SPARSE, sources=None, scenario="", user=""):
        """Returns the list's id, and leaves the experiment's choice in `choice`."""
        keys, names = item_keys(map(str, items)), [f"u:{user}"] if user else []
        self.choice = choice = self.recorder.choose_arm(scenario, names, [self.trackings[user]])
        if choice and choice.unstored:
            self._update(user, assigned=Journey([choice.unstored[1]]).pack())
        sources = sources or [Source.HOT] * len(keys)
        return self.recorder.record_list(route, scenario, choice, array("q", keys).tobytes(), sources, stage, False)

    def act(self, token, item, action="click", user="anyone", value=np.nan, at=None):
        """An event now, or `at` a time in seconds. The token may be empty."""
        event = blank_records(1)
        event["key"], event["action"], event["event_id"] = item_key(str(item)), short_hash(action), next(_event_ids)
        event["time"], event["value"] = round(1000 * (at or self.now)), value
        if action != "impression":
            self.logs[user] = np.concatenate((self.logs[user], event))
        self._update(user, listed=[(event[0], token)] if token else [])

    def buy(self, item, value=np.nan, user="anyone", at=None):
        self.act("", item, "purchase", user, value, at)

    def refund(self, item, user="anyone"):
        log = self.logs[user]
        gone = (log["key"] == item_key(str(item))) & (log["action"] == short_hash("purchase"))
        self.logs[user] = log[~gone]
        self._update(user, removed=log[gone])

    def merge(self, source, target):
        self.logs[target] = np.concatenate((self.logs[target], self.logs[source]))
        self._update(target, absorbed=self.trackings[source])
        self.recorder.tracker.count(self.recorder.tracker.withdraw(self.trackings[source]))
        del self.logs[source], self.trackings[source]

    def _update(self, user, **change):
        self.trackings[user], delta = self.recorder.tracker.update(self.trackings[user], self.logs[user], **change)
        self.recorder.tracker.count(delta)

    async def total(self, window="DAY"):
        return total_of(await self.recorder.window(window))

    async def overview(self, window="DAY"):
        return await self._handlers.overview(OverviewRequest(window=window))

    async def funnel(self, *fields):
        funnel = (await self.overview("YEAR"))["total"]["funnel"]
        return tuple(funnel[field] for field in fields)

    async def results(self):
        return await self._handlers.list_experiments(ListExperimentsRequest())

    async def result(self):
        return (await self.results())["experiments"][0]
