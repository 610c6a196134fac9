"""A visitor with a long log takes new events as appends, which nobody can tell from rewrites."""

import random
import time

import numpy as np

from recascade.interactions.changes import contribution, unpack
from recascade.interactions.logs import Logs, bounds_of
from recascade.interactions.repository import UserRepository
from recascade_app.maintenance.backup import backup, restore
from tests.gateway.write_support import Routes


def at(second):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_600_000_000 + second))


async def fill(routes, user, count):
    repository = UserRepository(routes.store, routes.catalogue, routes.writer.rules)
    await routes.write({"user_id": user, "event_id": "first", "timestamp": at(-1)})
    events = np.repeat(routes.log(f"u:{user}"), count - 1)
    events["event_id"], events["key"] = 0, 1 + np.arange(count - 1) * 7919
    repository.add_events([f"u:{user}"], np.array([count - 1]), events)
    return repository


def measure(store, monkeypatch):
    """Counts the bytes of users that go to and come from the store."""
    moved = [0]

    def counted(call, records_in):
        def wrapper(argument):
            result = call(argument)
            moved[0] += sum(len(record.profile) + len(record.log) for record in records_in(argument, result) if record)
            return result

        return wrapper

    for read in ("read_users", "read_appended"):
        monkeypatch.setattr(store, read, counted(getattr(store, read), lambda _, result: result))
    written = counted(
        store.commit, lambda commits, _: [one for each in commits for one in (*each.users, *each.appends)]
    )
    monkeypatch.setattr(store, "commit", written)
    return moved


async def test_an_event_moves_no_more_bytes_for_a_long_log_than_for_a_short_one(store, monkeypatch):
    gateways = Routes(store), Routes(store)
    await fill(gateways[0], "short", 100)
    await fill(gateways[0], "long", 30_000)
    for routes in gateways:
        await routes.write({"user_id": "long"})
    moved, costs = measure(store, monkeypatch), {}
    for user in ("short", "long"):
        moved[0] = 0
        for number in range(20):
            assert (await gateways[number % 2].write({"user_id": user, "event_id": str(number)}))["accepted"] == 1
        costs[user] = moved[0]
    assert 0 < costs["long"] < costs["short"]


async def test_appends_and_rewrites_end_in_the_same_profile_log_and_counts(store, opener, tmp_path, monkeypatch):
    gateways, plain, rng = (Routes(store), Routes(store)), Routes(opener(tmp_path / "plain")), random.Random(0)
    repository, _ = await fill(gateways[0], "u", 1200), await fill(plain, "u", 1200)
    monkeypatch.setattr(plain.writer._repository, "_appender", None)
    had_pending = 0
    for step in range(40):
        events = [
            {
                "item_id": rng.choice("abcdef"),
                "action": rng.choice(["view", "impression", "purchase"]),
                "event_id": rng.choice(["first", *map(str, range(30))]),
                "timestamp": at(step * 400),
                "recommendation_id": rng.choice([""] * 15 + ["list"]),
            }
            for _ in range(rng.randrange(1, 4))
        ]
        routes = rng.choice(gateways)
        assert await routes.write(*events) == await plain.write(*events)
        assert [np.asarray(part).tobytes() for part in routes.profile()] == [
            np.asarray(part).tobytes() for part in plain.profile()
        ]
        assert store.totals() == plain.store.totals()
        had_pending += len(routes.log()) < len(plain.log())
    assert had_pending > 10
    assert await routes.history() == await plain.history()
    assert repository.expire(time.time()) == 0
    assert store.expired_users(2**40, 1) == []
    log = routes.log().copy()
    assert log[["key", "time", "action"]].tolist() == plain.log()[["key", "time", "action"]].tolist()
    rules, logs = routes.writer.rules, Logs(log, bounds_of([len(log)]), np.zeros((1, 8), np.uint32))
    fed = unpack([entry.change for entry in store.read_feed([0] * store.partitions, 1000)])
    whole = contribution(logs, rules.event_weights(routes.catalogue), rules.links)
    assert (fed.spans["sign"] * (fed.spans["high"] - fed.spans["low"])).sum() == len(whole.links)


async def test_pending_events_survive_a_backup_and_can_be_deleted(store, opener, tmp_path):
    routes = Routes(opener(tmp_path / "original"))
    await fill(routes, "u", 1200)
    await routes.write({"item_id": "pending"})
    backup(routes.store, tmp_path / "saved")
    restore(store, tmp_path / "saved")
    routes = Routes(store)
    for item_id in ("next", "last"):
        await routes.write({"item_id": item_id})
    assert [item for item, _ in (await routes.history())[-3:]] == ["pending", "next", "last"]
    assert (len(routes.log()), store.totals().events, store.expired_users(2**40, 9)) == (1200, 1203, ["u:u"])
    assert await routes("delete_events", user_id="u", item_id="next") == {"deleted": 1}
    await routes.write({"item_id": "again"})
    assert [item for item, _ in (await routes.history())[-3:]] == ["pending", "last", "again"]
