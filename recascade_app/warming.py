"""Runs every serving kernel once, on two made-up users, so that no request waits for the compiler."""

from functools import cache

import numpy as np

from candidate_service.config import NeighboursConfig, RetrievalConfig
from candidate_service.counts.counts import Counts
from candidate_service.counts.rows import cells_under
from candidate_service.retriever import Retriever
from candidate_service.vectors.space import Space
from gateway.lists.options import Options
from gateway.lists.slate import Slate
from gateway.lists.visitor import visitor_of
from ranking_service.config import BlendConfig
from ranking_service.ranker import Ranker
from recascade.cascade import NO_KEYS, SPARSE, Mode, Query, RankQuery
from recascade.catalogue.item import Item
from recascade.catalogue.warm import warm_catalogue
from recascade.ids import item_keys
from recascade.key_table import KeyTable
from recascade.users.actions import VIEW
from recascade.users.changes import contribution, pack, unpack
from recascade.users.groups import USER_GROUPS, GroupsConfig
from recascade.users.logs import Logs, bounds_of, marks_of, with_events
from recascade.users.records import EVENT
from recascade.users.rules import Rules
from recascade.users.tally import listed_key, tally


@cache
def warm_up() -> None:
    items = [Item(name, title=f"{name} thing") for name in "abc"]
    catalogue, rules = warm_catalogue(items), Rules(groups=GroupsConfig(min_users=1))
    weighing, keys = rules.weighing(catalogue.variants, catalogue.facts), np.array(item_keys("abc"))
    events, groups = np.zeros(4, EVENT), np.ones((2, USER_GROUPS), np.uint32)
    events["key"], events["action"] = keys[[0, 1, 0, 2]], VIEW
    logs = with_events(Logs(events[:0], bounds_of([0, 0]), groups), events, bounds_of([2, 2]), np.empty(4, bool))
    counts = Counts(NeighboursConfig(), rules)
    changes = unpack([pack(contribution(logs, weighing, rules.links))])
    counts.wind([changes.touches])
    counts.apply(changes)
    cells_under(counts.rows.items, 1)
    counts.arrays()

    visitor = visitor_of(marks_of(logs.events, logs.bounds)[0][:2], groups[0], weighing, NO_KEYS, seen_since=0)
    space = Space.untrained(catalogue, "", 0)
    space.warm()
    query = Query(Mode.RECOMMEND, SPARSE, *visitor[:4], limit=10, explain=True)
    found = Retriever(RetrievalConfig(), 1).retrieve(query, catalogue, counts, space)
    ranker = Ranker.untrained(BlendConfig())
    ranker.rank(RankQuery(Mode.RECOMMEND, SPARSE, visitor.history, found, 10, 0.5, np.zeros(0, np.float32)))
    ranker.predict(visitor.history, keys)
    counts.neighbour_means(KeyTable(keys), np.ones(3, np.float32), keys)
    Slate(catalogue, Options()).offer(keys, [1.0] * 3, [0] * 3, 3)
    tally(marks_of(logs.events, logs.bounds)[0], weighing, True)
    listed_key(catalogue.variants, 1)
