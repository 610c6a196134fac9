"""With caps and pruning off, the stream and the rebuild both give the batch formula."""

import math
import random
from collections import Counter, defaultdict
from itertools import permutations

import pytest

from recascade.catalogue.item import StoredItem
from recascade.contracts.ids import item_key, short_hash
from recascade.kernels.key_table import mix
from recascade_candidates.cooccurrence.layout import ORDERS
from tests.candidates.support import EXACT, Event, baskets, neighbours

WEIGHTS = {"view": 1, "like": 3, "cart": 4, "purchase": 5, "rating": 0, "dislike": 0}
ITEMS = [f"item{number}" for number in range(14)]
PARENTS = {"small": "item0", "large": "item0", "red": "item1"}
USERS = [f"user{number}" for number in range(7)]


def history(events):
    """[(item, first time, weight)] of one user, in order."""
    by_item = defaultdict(list)
    for event in sorted(events, key=lambda event: event.time):
        by_item[PARENTS.get(event.item, event.item)].append(event)
    found = []
    for item, own in by_item.items():
        # On the default scale of 1 to 5 a rating weighs its own value, and the latest stands.
        rated, rating = max([(e.time, e.rating) for e in own if not math.isnan(e.rating)], default=(-1, 0))
        approved = max([e.time for e in own if e.action in ("like", "purchase")], default=-2)
        disliked = max([e.time for e in own if e.action == "dislike"], default=-3)
        low = 0 < rating <= 2.6
        if disliked < max(approved, rated if rating >= 3.8 else -2) + (disliked == rated and rating >= 3.8) and not (
            low and rated >= approved
        ):
            found.append((item, own[0].time, max([WEIGHTS[event.action] for event in own] + [rating * (not low)])))
    return found


def formula(logs, settings):
    links, alpha = settings.links, settings.neighbours.alpha
    item_counts, pair_counts, co_users = Counter(), Counter(), Counter()
    for items in map(history, logs.values()):
        if len(items) > links.max_user_items:
            continue
        item_counts.update({item: weight for item, _, weight in items})
        for (i, (p, p_time, p_weight)), (j, (q, q_time, q_weight)) in permutations(enumerate(items), 2):
            if abs(i - j) <= links.linked_steps and abs(p_time - q_time) <= links.linked_days * 86_400:
                pair_counts[p, q] += min(p_weight, q_weight)
                co_users[p, q] += 1
    return {
        (p, q): (count / (item_counts[p] ** alpha * item_counts[q] ** (1 - alpha)), co_users[p, q])
        for (p, q), count in pair_counts.items()
    }


def assert_counts(counts, expected):
    found = {(p, q): value for p in (*ITEMS, *PARENTS) for q, value in neighbours(counts, p, ITEMS).items()}
    assert {pair: users for pair, (_, users) in found.items()} == {pair: users for pair, (_, users) in expected.items()}
    assert {pair: sim for pair, (sim, _) in found.items()} == pytest.approx({p: s for p, (s, _) in expected.items()})
    assert counts.config.alpha != 0.5 or all(0 < sim <= 1 + 1e-12 for sim, _ in found.values())


class Script:
    """Does random things to a world, and keeps plain sets of each user's events beside it."""

    def __init__(self, world, seed):
        self.world, self.random, self.logs, self.sent = world, random.Random(seed), defaultdict(dict), []
        self.hours = self.random.sample(range(1, 2000), 1999)
        world.put([StoredItem(variant, parent_id=parent) for variant, parent in PARENTS.items()])

    def step(self):
        moves = self.write, self.resend, self.delete_events, self.merge, self.delete_user, self.describe
        self.random.choices(moves, (12, 2, 3, 1, 1, 2))[0](self.random.choice(USERS))

    def event(self):
        choose, hour = self.random.choice, self.hours.pop()
        action = self.random.choices(list(WEIGHTS), (8, 2, 2, 2, 4, 1))[0]
        rating = choose((1, 2, 3.5, 5)) if action == "rating" or self.random.random() < 0.1 else math.nan
        return Event(choose(USERS), choose([*ITEMS, *PARENTS]), hour * 3600, action, rating, hour)

    def send(self, events):
        new = {event for event in events if event.event_id not in self.logs[event.user]}
        assert self.world.add(events) == len(new)
        for event in new:
            self.logs[event.user][event.event_id] = event

    def write(self, _):
        events = [self.event() for _ in range(self.random.choice((1, 1, 3, 20)))]
        self.sent += events
        self.send(events + events[:1])

    def resend(self, _):
        if self.sent:
            self.send(self.random.choices(self.sent, k=4))

    def delete_events(self, user):
        item, action = self.random.choice(ITEMS), self.random.choice(("", "", "view", "dislike", "rating"))
        gone = [e.event_id for e in self.logs[user].values() if e.item == item and action in ("", e.action)]
        assert self.world.repository.delete_events(
            f"u:{user}", [item_key(item)], short_hash(action) if action else 0
        ) == len(gone)
        for event_id in gone:
            del self.logs[user][event_id]

    def merge(self, user):
        target = self.random.choice(USERS)
        self.world.repository.merge(f"u:{user}", f"u:{target}")
        moved = self.logs.pop(user, {})
        self.logs[target].update(moved)

    def delete_user(self, user):
        self.world.repository.delete_user(f"u:{user}")
        self.logs.pop(user, None)

    def describe(self, user):
        self.world.repository.set_attributes({f"u:{user}": self.random.choice(({}, {"country": "SE"}, {"age": 31}))})

    def expected(self):
        return formula({user: log.values() for user, log in self.logs.items()}, self.world.settings)


LINKS = [{}, {"linked_steps": 1}, {"linked_steps": 3, "linked_days": 12}, {"linked_days": 5}, {"max_user_items": 9}]


@pytest.mark.parametrize("seed", range(15))
def test_any_history_in_any_batching_gives_the_formula(new_world, seed):
    world = new_world(
        neighbours=EXACT | {"alpha": (0.5, 0.5, 0.3)[seed // 5]},
        links=LINKS[seed % 5],
        groups={"min_users": 1, "shrinkage": 1},
    )
    script, pairs = Script(world, seed), 0
    for step in range(80):
        script.step()
        if script.random.random() < 0.3:
            assert_counts(world.streamed(), expected := script.expected())
            pairs += len(expected)
        if step == 40:
            world.checkpoints.publish(world.snapshot)
            world.snapshot = world.checkpoints.latest(world.event_weights)
    assert pairs > 100
    assert_counts(world.streamed(), script.expected())
    assert_counts(world.rebuilt(), script.expected())

    for user in USERS:
        script.delete_user(user)
    assert_counts(world.streamed(), {})
    items = world.snapshot.counts.rows.items
    assert not items["count"][items["grouped"] == 0].any()


def test_the_worked_example(new_world):
    world = new_world()
    world.add(baskets("12", "12", "13", "3"))
    # Items 1, 2 and 3 have counts 3, 2 and 2, so sim(1, 2) = 2 / sqrt(6) and sim(1, 3) = 1 / sqrt(6).
    found = neighbours(world.streamed(), "1", "123")
    assert list(found.items()) == [("2", (pytest.approx(0.816, 1e-3), 2)), ("3", (pytest.approx(0.408, 1e-3), 1))]
    assert list(neighbours(world.streamed(), "2", "123")) == ["1"]


def test_events_at_one_instant_pair_in_order_of_arrival(new_world):
    world = new_world(links={"linked_steps": 1})
    world.stream([Event("a", item) for item in "cadb"], 3)
    for counts in (world.streamed(), world.rebuilt()):
        assert set(neighbours(counts, "a", "abcd")) == {"c", "d"}


def test_an_empty_store_has_empty_counts_that_survive_a_checkpoint(new_world):
    world = new_world()
    world.checkpoints.publish(world.checkpoints.rebuild(world.event_weights))
    world.snapshot = world.checkpoints.latest(world.event_weights)
    assert neighbours(world.snapshot.counts, "a", "") == {}
    assert neighbours(world.stream(baskets("ab"), 1), "a", "ab") == {"b": (pytest.approx(1), 1)}


@pytest.mark.parametrize("seed", range(3))
def test_orders_are_counted_alike_however_their_lines_arrive(new_world, seed):
    world, chance = new_world(neighbours=EXACT), random.Random(seed)
    orders = {(user, day): chance.sample(ITEMS, chance.randint(1, 5)) for user in USERS for day in range(6)}
    lines = [
        Event(user, item, 86_400 * day + 60 * line, "purchase")
        for (user, day), items in orders.items()
        for line, item in enumerate(items)
    ]
    chance.shuffle(lines)
    world.stream(lines, 7)
    world.repository.delete_user("u:user0")
    expected = Counter(
        pair for (user, _), items in orders.items() if user != "user0" for pair in permutations(items, 2)
    )
    name_of = {item_key(item): item for item in ITEMS}
    for counts in (world.streamed(), world.rebuilt()):
        found = {}
        for item in ITEMS:
            keys, _, shared = counts.neighbours(mix(item_key(item), ORDERS))
            found |= {(item, name_of[key]): times for key, times in zip(keys, shared, strict=True)}
        assert found == expected
