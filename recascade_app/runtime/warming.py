"""Runs every serving kernel once, on two made-up users, so that no request waits for the compiler."""

from functools import cache

import numpy as np

from recascade.catalogue.item import StoredItem
from recascade.catalogue.warm import warm_catalogue
from recascade.contracts.cascade import NO_KEYS, RankQuery, Task
from recascade.contracts.ids import item_keys
from recascade.interactions.actions import PURCHASE
from recascade.interactions.changes import contribution, pack, unpack
from recascade.interactions.groups import USER_GROUPS, GroupsConfig
from recascade.interactions.history import items_of, listed_key
from recascade.interactions.logs import Logs, bounds_of, with_events
from recascade.interactions.records import IMPRESSION, blank_records
from recascade.interactions.rules import Rules
from recascade.interactions.summaries import impressions_after, interactions_after, last_interactions_of
from recascade.kernels.key_table import KeyTable
from recascade_candidates.config import NeighboursConfig, RetrievalConfig, TowersConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.cooccurrence.rows import cells_under
from recascade_candidates.encoders.content import Content
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.encoders.tower_training import TowerTrainer
from recascade_candidates.retriever import Retriever
from recascade_gateway.hydration.profiles import Activity
from recascade_gateway.hydration.queries import query_for
from recascade_gateway.hydration.visitor import NEVER
from recascade_gateway.routes.config import StagingConfig
from recascade_gateway.routes.options import Options
from recascade_gateway.selection.kernels import warm_selection
from recascade_ranking.config import BlendConfig
from recascade_ranking.ranker import Ranker


@cache
def warm_up() -> None:
    items = [StoredItem(name, title=f"{name} thing") for name in "abc"]
    catalogue, rules = warm_catalogue(items), Rules(groups=GroupsConfig(min_users=1))
    event_weights, keys = rules.event_weights(catalogue), np.array(item_keys("abc"))
    events, groups = blank_records(4), np.ones((2, USER_GROUPS), np.uint32)
    events["key"], events["action"] = keys[[0, 1, 0, 2]], PURCHASE
    logs = with_events(Logs(events[:0], bounds_of([0, 0]), groups), events, bounds_of([2, 2]), np.empty(4, bool))
    counts = Counts(NeighboursConfig(), rules)
    changes = unpack([pack(contribution(logs, event_weights, rules.links))])
    counts.wind([changes.popularity_events])
    counts.apply(changes)
    cells_under(counts.rows.items, 1)
    counts.arrays()

    interactions = interactions_after(last_interactions_of(logs.events, logs.bounds)[0][:2], events[:0])
    impressions_after(np.zeros(0, IMPRESSION), events)
    embeddings, ranker = EmbeddingStore.untrained(catalogue, "", 0), Ranker.untrained(BlendConfig())
    retriever, activity = Retriever(RetrievalConfig(), 1), Activity(interactions, groups[0])
    for options in (
        Options(seen_since=NEVER),
        Options(route="similar", task=Task.TOGETHER, seeds=keys[:1], explain=True),
    ):
        query = query_for(activity, options, event_weights, StagingConfig(), 0)
        for given in keys, NO_KEYS:
            found = retriever.retrieve(query._replace(given=given), catalogue, counts, embeddings)
    ranker.rank(RankQuery(query.task, query.stage, query.history, found, 10, 0.5, np.zeros(0, np.float32)))
    ranker.predict(items_of(interactions, event_weights, True, -1.0), keys)
    counts.neighbour_means(KeyTable(keys), np.ones(3, np.float32), keys)
    listed_key(catalogue.variants, 1)
    warm_selection()
    content = Content(*embeddings.items[2:5])
    encoder, vectors = TowerTrainer(content, keys[:0], True, TowersConfig()).result()
    encoder.encode_user(vectors, np.zeros(0, np.int32), query.history[:0], groups[0], vectors[0])
