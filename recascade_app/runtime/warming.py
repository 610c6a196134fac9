"""Runs every serving kernel once, on two made-up users, so that no request waits for the compiler."""

from functools import cache

import numpy as np

from recascade.catalogue.item import Item
from recascade.catalogue.warm import warm_catalogue
from recascade.contracts.cascade import NO_KEYS, SPARSE, Query, RankQuery, Task
from recascade.contracts.ids import item_keys
from recascade.interactions.actions import VIEW
from recascade.interactions.changes import contribution, pack, unpack
from recascade.interactions.groups import USER_GROUPS, GroupsConfig
from recascade.interactions.history import history_of, listed_key
from recascade.interactions.logs import Logs, bounds_of, last_interactions_of, with_events
from recascade.interactions.records import blank_records
from recascade.interactions.rules import Rules
from recascade.kernels.key_table import KeyTable
from recascade_candidates.config import NeighboursConfig, RetrievalConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.cooccurrence.rows import cells_under
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.retriever import Retriever
from recascade_gateway.hydration.visitor import visitor_of
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.slate import Slate
from recascade_ranking.config import BlendConfig
from recascade_ranking.ranker import Ranker


@cache
def warm_up() -> None:
    items = [Item(name, title=f"{name} thing") for name in "abc"]
    catalogue, rules = warm_catalogue(items), Rules(groups=GroupsConfig(min_users=1))
    event_weights, keys = rules.event_weights(catalogue), np.array(item_keys("abc"))
    events, groups = blank_records(4), np.ones((2, USER_GROUPS), np.uint32)
    events["key"], events["action"] = keys[[0, 1, 0, 2]], VIEW
    logs = with_events(Logs(events[:0], bounds_of([0, 0]), groups), events, bounds_of([2, 2]), np.empty(4, bool))
    counts = Counts(NeighboursConfig(), rules)
    changes = unpack([pack(contribution(logs, event_weights, rules.links))])
    counts.wind([changes.popularity_events])
    counts.apply(changes)
    cells_under(counts.rows.items, 1)
    counts.arrays()

    visitor = visitor_of(
        last_interactions_of(logs.events, logs.bounds)[0][:2], groups[0], event_weights, NO_KEYS, seen_since=0
    )
    embeddings = EmbeddingStore.untrained(catalogue, "", 0)
    query = Query(Task.RECOMMEND, SPARSE, *visitor[:4], limit=10, explain=True)
    found = Retriever(RetrievalConfig(), 1).retrieve(query, catalogue, counts, embeddings)
    ranker = Ranker.untrained(BlendConfig())
    ranker.rank(RankQuery(Task.RECOMMEND, SPARSE, visitor.history, found, 10, 0.5, np.zeros(0, np.float32)))
    ranker.predict(visitor.history, keys)
    counts.neighbour_means(KeyTable(keys), np.ones(3, np.float32), keys)
    Slate(catalogue, Options()).offer(keys, [1.0] * 3, [0] * 3, 3)
    history_of(last_interactions_of(logs.events, logs.bounds)[0], event_weights, True)
    listed_key(catalogue.variants, 1)
