"""An export's sorting is not taken for the order in which things happened."""

import random
from collections import Counter
from itertools import pairwise

import pytest

USERS = 150


def baskets():
    chance = random.Random(0)
    return [(user, f"i{item:02}") for user in range(USERS) for item in chance.sample(range(20), 6)]


def text_of(rows, day=""):
    return "user_id,item_id,date\n" + "".join(f"{user},{item},{day}\n" for user, item in rows)


def by_user(rows):
    return {f"u:{user}": [item for owner, item in rows if owner == user] for user in range(USERS)}


@pytest.mark.parametrize("day", ["", "2024-03-01"])
@pytest.mark.parametrize("key", [None, lambda row: row[1], lambda row: row[1][::-1]], ids=["user", "item", "name"])
def test_a_file_sorted_by_item_is_stored_in_no_order(shop, key, day):
    rows = sorted(baskets(), key=key)
    assert "are shuffled" in shop.load(text := text_of(rows, day))
    logs, given = shop.logs("item"), by_user(rows)
    assert {user: sorted(log) for user, log in logs.items()} == {user: sorted(log) for user, log in given.items()}
    kept = Counter(given[user].index(a) < given[user].index(b) for user, log in logs.items() for a, b in pairwise(log))
    assert 0.4 < kept[True] / kept.total() < 0.6
    assert "Stored 0 new events" in shop.load(text)


def test_the_items_at_the_end_of_a_sorted_file_are_not_the_latest(shop):
    shop.load(text_of(sorted(baskets(), key=lambda row: row[1])))
    latest = sorted(event for log in shop.logs("time", "item").values() for event in log)[-90:]
    assert len({item for _, item in latest}) > 15


def test_the_later_of_two_ratings_in_a_sorted_file_stays_the_later(shop):
    lines = (f"{user},{item},{rating}\n" for user, item in sorted(baskets()) for rating in (5, 2))
    shop.load("user_id,item_id,rating\n" + "".join(lines))
    assert {rating for log in shop.logs("item", "rating").values() for rating in dict(log).values()} == {2}


@pytest.mark.parametrize(
    "rows",
    [baskets(), [(user, f"lesson{user % 4 + step}") for user in range(USERS) for step in range(6)]],
    ids=["free", "course"],
)
def test_any_other_order_of_rows_stands(shop, rows):
    assert "shuffled" not in shop.load(text_of(rows))
    assert shop.logs("item") == by_user(rows)


def test_real_times_stand_in_a_sorted_file(shop):
    rows = sorted(baskets())
    lines = (f"{user},{item},{1_300_000_000 + place // 3}\n" for place, (user, item) in enumerate(rows))
    shop.load("user_id,item_id,timestamp\n" + "".join(lines))
    logs, given = shop.logs("item"), by_user(rows)
    assert logs != given and all(sorted(logs[user][:3]) == given[user][:3] for user in given)
