"""A recorder on a real store and catalogue, with a clock that the test moves."""

from array import array
from types import SimpleNamespace

import numpy as np

from recascade.catalogue.item import Item
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import NO_KEYS, SPARSE, CandidateStatus, Source
from recascade.contracts.ids import item_key, item_keys, short_hash
from recascade.interactions.actions import EventsConfig
from recascade.v1.recommender_pb2 import RecommendRequest
from recascade_gateway.analytics.archive import WINDOWS
from recascade_gateway.analytics.buckets import total_of
from recascade_gateway.analytics.config import QualityConfig
from recascade_gateway.analytics.recorder import Recorder, RecorderConfig
from recascade_gateway.routes.config import Scenario
from recascade_gateway.routes.options import Options

START = 1_800_000_000
SCENARIOS = {"home": Scenario(), "varied": Scenario(diversity=0.9)}


class Replica:
    """Items are named 0, 1, 2... and item 0 is the top 1%."""

    def __init__(self, store, items=100, experiments=None, scenarios=SCENARIOS, now=START):
        self.now = now
        catalogue = Catalogue.of([Item(str(number)) for number in range(items)])
        status = CandidateStatus("", NO_KEYS, np.array([item_key("0")]), 0, 0, 0.25)
        config = RecorderConfig(QualityConfig(), EventsConfig(), scenarios, experiments or {})
        self.recorder = Recorder(store, catalogue, lambda: status, config, lambda: self.now)

    def show(self, items, route="recommend", stage=SPARSE, sources=None, scenario="", user=""):
        keys = item_keys(map(str, items))
        slate = SimpleNamespace(stage=stage, degraded=False, sources=sources or [Source.HOT] * len(keys))
        options = Options()
        options.scenario = scenario
        self.got, cell = self.recorder.choose(RecommendRequest(user_id=user, scenario=scenario))
        return self.recorder.record(route, options, cell, slate, array("q", keys).tobytes())

    def act(self, token, item, action="click"):
        self.recorder.credit([(token, "u:anyone", item_key(str(item)), short_hash(action))])

    async def sheets(self, window="DAY"):
        self.recorder.fold()
        return await self.recorder.archive.window(WINDOWS[window])

    async def total(self, window="DAY"):
        return total_of(await self.sheets(window))
