"""After any mix of writes, the feed, the totals and the aliases agree with the visitors' records."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recascade.catalogue.item import now_ms
from recascade.catalogue.mirror import Catalogue
from recascade.interactions.actions import CART, IMPRESSED, PURCHASE, VIEW
from recascade.interactions.changes import contribution, unpack
from recascade.interactions.logs import logs_of
from recascade.interactions.profiles import event_count, extras_of
from recascade.interactions.records import blank_records
from recascade.interactions.repository import UserRepository
from recascade.interactions.rules import Rules
from tests.gateway.write_support import ListTracker
from tests.store.support import all_users

USERS, SESSIONS = [f"u:{n}" for n in range(3)], [f"s:{n}" for n in range(8)]


def events(rng, count, actions=(VIEW, CART, IMPRESSED, PURCHASE)):
    made = blank_records(count)
    made["key"], made["action"] = rng.choices(range(1, 30), k=count), rng.choices(actions, k=count)
    made["time"] = [now_ms() - rng.randrange(10**8) for _ in range(count)]
    return made


def act(repository, rng):
    names = rng.sample(USERS + SESSIONS, 3)
    match rng.choice(["write"] * 4 + ["page"] * 4 + ["merge"] * 2 + ["import", "bulk", "drop", "delete", "upkeep"]):
        case "write":
            repository.add_events(names, np.full(3, 2), events(rng, 6), {0: "list"} if rng.random() < 0.2 else None)
        case "page":
            names = rng.sample(SESSIONS, 2)
            browsing = events(rng, 4, (VIEW, IMPRESSED))
            repository.add_events(names, np.full(2, 2), browsing, None, dict.fromkeys(names, "192.0.2.1"))
        case "import":
            repository.import_events(names, np.full(3, 2), events(rng, 6))
        case "bulk":
            repository.add_events(names[:1], np.array([1600]), events(rng, 1600))
        case "merge":
            repository.merge(names[0], rng.choice(USERS))
        case "drop":
            repository.delete_events(names[0], rng.sample(range(1, 30), 3))
        case "delete":
            repository.delete_user(names[0])
        case "upkeep":
            repository.expire(time.time() + 3600)


def item_weights(changes):
    weights, start = Counter(), 0
    for span in changes.spans:
        for link in changes.links[start + span["low"] : start + span["high"]]:
            weights[int(link["key"])] += int(span["sign"]) * int(link["weight"])
        start += span["length"]
    return {key: weight for key, weight in weights.items() if weight}


@pytest.mark.parametrize("writers", [1, 3])
def test_the_feed_and_the_totals_follow_the_records(store, writers):
    catalogue, rules = Catalogue(store), Rules()

    def write(seed):
        repository, rng = UserRepository(store, catalogue, rules, ListTracker(), feed_imports=True), random.Random(seed)
        for _ in range(240 // writers):
            act(repository, rng)

    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, range(writers)))
    records = all_users(store)
    kinds = Counter(name[0] for name in records)
    assert store.totals() == (kinds["u"], kinds["s"], sum(map(event_count, records.values())))
    logs = logs_of(list(records.values()), np.zeros((len(records), 8), np.uint32))
    whole = item_weights(contribution(logs, rules.event_weights(catalogue), rules.links))
    assert whole and item_weights(unpack([entry.change for entry in store.read_feed([0] * 16, 10**4)])) == whole
    aliases = {name: alias for name, record in records.items() if (alias := extras_of(record).notes.alias)}
    assert not any(records[session].log for session in aliases)
    if writers == 1:
        assert aliases and all(session in extras_of(records[user]).notes.sessions for session, user in aliases.items())
