import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import item_key
from recascade.interactions.actions import infer_scale
from recascade.interactions.changes import unpack
from recascade.interactions.groups import GroupsConfig, band, groups_of
from recascade.interactions.history import DISLIKED, items_of
from recascade.interactions.profiles import parse_profile, unpack_attributes
from recascade.interactions.records import unpack_log
from tests.candidates.support import Event, baskets, neighbours, records_of, tasteful


def test_writers_that_race_for_one_user_lose_nothing(new_world):
    world, names = new_world(), [str(n) for n in range(40)]
    events = [Event("a", name, 100 - int(name), event_id=7) for name in names]
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda event: world.add([event]), [e for event in events for e in (event, event)])) == 40
    assert unpack_log(world.store.read_users(["u:a"])[0].log).tobytes() == records_of(events[::-1]).tobytes()
    assert neighbours(world.streamed(), "0", names) == dict.fromkeys(names[1:], (pytest.approx(1), 1))


def test_a_profile_gives_the_history_that_its_log_does(new_world):
    random, world = np.random.default_rng(0), new_world()
    actions, ratings = random.choice(["view", "cart", "like"], 200), random.choice([np.nan, np.nan, 1, 5], 200)
    events = [Event("a", str(random.integers(30)), n, actions[n], ratings[n]) for n in range(200)]
    world.repository.set_attributes({"u:a": {"age": 31}})
    world.add([*events, Event("a", "3", 500, "dislike"), Event("a", "new", 7, "rating", 2)])
    record = world.store.read_users(["u:a"])[0]
    summary = parse_profile(record.profile).interactions
    short, long = (items_of(source, world.event_weights, True, 0.4) for source in (summary, unpack_log(record.log)))
    for field in ("key", "last", "weight", "rating", "aversion"):
        assert np.array_equal(short[field], long[field], equal_nan=True)
    assert short["aversion"][short["key"] == item_key("3")] == DISLIKED
    assert unpack_attributes(record.profile) == {"age": 31}


def test_a_merge_keeps_the_targets_attributes_or_inherits(new_world):
    world = new_world()
    world.add(baskets("a", "b", "c"))
    world.repository.set_attributes({"u:user0": {"age": 20}, "u:user2": {"age": 40}})
    assert (world.repository.merge("u:user0", "u:user1"), world.repository.merge("u:user2", "u:user1")) == (1, 1)
    first, merged, last = world.store.read_users(["u:user0", "u:user1", "u:user2"])
    assert (first, unpack_attributes(merged.profile), last) == (None, {"age": 20}, None)


def test_idle_sessions_expire_and_their_pairs_with_them(new_world):
    world, events = new_world(), records_of(baskets("ab"))
    world.repository.add_events(["s:live"], np.array([2]), events)
    world.repository.import_events(["s:imported"], np.array([2]), events)
    assert world.repository.expire(time.time() + 29 * 86_400) == 0
    assert neighbours(world.streamed(), "a", "b") == {"b": (pytest.approx(1), 1)}
    assert world.repository.expire(time.time() + 31 * 86_400) == 1
    assert neighbours(world.streamed(), "a", "b") == {}
    assert world.store.totals().events == 2


def test_writes_of_nothing_make_no_visitor(new_world):
    world = new_world()
    assert world.add([]) == world.repository.delete_events("u:a", [1]) == world.repository.merge("u:a", "u:b") == 0
    assert not world.repository.delete_user("u:a")
    assert world.store.totals() == (0, 0, 0)


def test_a_damaged_change_is_refused_before_a_kernel_reads_it(new_world):
    world = new_world()
    world.add(tasteful(100))
    change = world.store.read_feed([0, 0], 1)[0].change
    for damaged in (change[:-1], change + b"x", change[:24] + b"\xff\xff\xff\x7f" + change[28:]):
        with pytest.raises(DataLoss):
            unpack([damaged])


@pytest.mark.parametrize(
    ("seen", "scale"),
    [
        ((2, 4), (1, 5)),
        ((1, 1), (0, 1)),
        ((0.2, 0.9), (0, 1)),
        ((0.5, 5), (0.5, 5)),
        ((0, 1), (0, 1)),
        ((0, 7), (0, 10)),
        ((-1, 1), (-1, 1)),
        ((-7.3, 4), (-10, 10)),
        ((120, 870), (1, 1000)),
    ],
)
def test_the_usual_scale_is_inferred(seen, scale):
    assert infer_scale(*seen) == scale


def test_numbers_are_banded():
    values = (30, 39.9, 40, 1987, 250, 0, 0.3, 0.35, " SE ", True)
    assert [*map(band, values)] == ["30", "30", "40", "1980", "200", "0", "0.3", "0.3", "se", "true"]


def test_groups_come_from_each_attribute_or_from_the_config():
    anna, ben = {"age": 31, "country": "SE", "note": ""}, {"country": ["se", "NO"], "age": 45}
    first, second = groups_of(anna, GroupsConfig()), groups_of(ben, GroupsConfig())
    assert (len(first), first[0] == second[0], first[1] == second[1]) == (2, False, True)
    crossed = GroupsConfig(by=["country+age", "gender"])
    assert groups_of(anna, crossed) == groups_of({"age": 38, "country": "se"}, crossed) != groups_of(ben, crossed)
    assert groups_of(anna, GroupsConfig(by=[])) == []
