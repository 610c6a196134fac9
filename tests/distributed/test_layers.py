"""The layers without Ray, where the caps bite."""

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.ids import item_keys
from recascade.interactions.actions import VIEW
from recascade.interactions.changes import contribution
from recascade.interactions.groups import USER_GROUPS
from recascade.interactions.logs import Logs, bounds_of, in_pieces
from recascade.interactions.records import EVENT
from recascade.interactions.rules import Rules
from recascade_app.offline.distributed import layers
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.layout import CELL_BYTES


def logs_of(histories):
    events = np.zeros(sum(map(len, histories)), EVENT)
    events["key"] = item_keys(str(item) for history in histories for item in history)
    events["action"], events["rating"], events["time"] = VIEW, np.nan, 10**12
    return Logs(events, bounds_of(list(map(len, histories))), np.zeros((len(histories), USER_GROUPS), np.uint32))


def test_joined_shards_keep_to_the_budget_keep_strong_pairs_and_take_live_events():
    random, rules, config, catalogue = (
        np.random.default_rng(0),
        Rules(),
        NeighboursConfig(memory_mb=0.2),
        Catalogue.of([]),
    )
    event_weights = rules.event_weights(catalogue)
    logs = logs_of([["a", "b"] if user % 10 == 0 else random.choice(300, 20, False) for user in range(600)])
    pieces = [contribution(piece, event_weights, rules.links) for piece in in_pieces(logs, 3000)]
    skeleton = layers.skeleton_of(pieces, config, rules)
    parcels = [layers.combine(skeleton, layers.without_touches(piece), 3, config, rules) for piece in pieces]
    shards = [layers.merge(skeleton, 3, config, rules, *own) for own in zip(*parcels, strict=True)]
    counts = layers.assemble(skeleton, shards, config, rules)
    assert counts.totals["cap"] < config.row_cap
    assert counts.totals["used"] * CELL_BYTES <= config.memory_mb * 2**20

    counts.apply(contribution(logs_of([["a", "b", "c"]]), event_weights, rules.links))
    keys, _, co_users = counts.neighbours(item_keys("a")[0])
    assert (keys.tolist(), co_users.tolist()) == (item_keys("bc"), [61, 1])
