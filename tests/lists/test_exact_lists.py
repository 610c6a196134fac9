"""A list holds exactly min(limit, eligible) distinct items, against a plain model of the rule."""

import random
from collections import Counter

import pytest

from tests.harness import ids
from tests.lists.support import ROUTES, ask, events, moment, numbered

COLOURS, TAGS = ("red", "blue", "green", "grey"), tuple("abcdefgh")


class Model:
    def __init__(self, rng):
        self.rng, self.items, self.deleted, self.marks = rng, {}, set(), set()

    def new_item(self, item_id, parent=""):
        rng = self.rng
        values = {
            "colour": rng.choice(COLOURS),
            "price": rng.randrange(50),
            "labels": rng.sample(TAGS, rng.randint(1, 3)),
        }
        item = {"item_id": item_id, "parent_id": parent, "hidden": rng.random() < 0.1}
        item["attributes"] = {name: value for name, value in values.items() if rng.random() < 0.8}
        if rng.random() < 0.1:
            item |= rng.choice(({"expire_time": moment(days=-1)}, {"publish_time": moment(days=1)}))
        elif rng.random() < 0.1:
            item["publish_time"] = moment(hours=-1)
        self.items[item_id] = item
        self.deleted.discard(item_id)
        return item

    def available(self, name):
        item = self.items[name]
        early = item.get("publish_time", "") > moment()
        return not (name in self.deleted or item["hidden"] or "expire_time" in item or early)

    def top(self, name):
        return self.items[name]["parent_id"] or name if name in self.items else name

    def own(self, name, attribute):
        value = [] if name in self.deleted else self.items[name]["attributes"].get(attribute, [])
        return set(value) if isinstance(value, list) else {value}

    def passes(self, name, condition):
        values = self.own(name, condition["attribute"]) or self.own(self.top(name), condition["attribute"])
        if "any_of" in condition:
            return bool(values & set(condition["any_of"]))
        if "none_of" in condition:
            return not values & set(condition["none_of"])
        return any(condition["min"] <= value <= condition["max"] for value in values)

    def variants(self, name):
        return [other for other, item in self.items.items() if item["parent_id"] == name]

    def eligible(self, request):
        blocked = {self.top(name) for name in request["exclude_item_ids"]}
        blocked |= {self.top(name) for name, action in self.marks if action == "dislike" or not request["include_seen"]}
        passing = {
            self.top(name)
            for name in self.items
            if self.available(name)
            and not self.variants(name)
            and all(self.passes(name, each) for each in request["filters"])
        }
        return {name for name in passing - blocked if self.available(name)}

    def values(self, name, attribute):
        return set().union(*(self.own(each, attribute) for each in (name, *self.variants(name))))

    def condition(self):
        rng, low = self.rng, self.rng.randrange(40)
        return rng.choice(
            (
                {"attribute": "colour", rng.choice(("any_of", "none_of")): rng.sample(COLOURS, rng.randint(1, 3))},
                {"attribute": "labels", rng.choice(("any_of", "none_of")): rng.sample(TAGS, rng.randint(1, 3))},
                {"attribute": "price", "min": low, "max": low + rng.randrange(30)},
            )
        )

    def request(self):
        rng = self.rng
        caps = [{"attribute": rng.choice(("colour", "labels", "price")), "count": rng.randint(1, 4)} for _ in range(2)]
        return {
            "user_id": "me",
            "limit": rng.choice((1, 3, 10, 40, 1000)),
            "include_seen": rng.random() < 0.3,
            "exclude_item_ids": [*rng.sample(list(self.items), rng.choice((0, 5, 90))), "unknown"],
            "filters": [self.condition() for _ in range(rng.choice((0, 0, 1, 2)))],
            "boosts": [
                {"filter": self.condition(), "factor": rng.choice((1e-6, 0.5, 3, 1e6))} for _ in range(rng.randrange(3))
            ],
            "max_per": caps[: rng.choice((0, 0, 1, 2))],
            "diversity": rng.choice((0, 0.3, 1)),
            "explain": rng.random() < 0.2,
        }

    async def edit(self, api):
        name = self.rng.choice(list(self.items))
        if (kind := self.rng.randrange(3)) == 0:
            await api.put_items(items=[self.new_item(name, self.items[name]["parent_id"])])
        elif kind == 1:
            await api.delete_item(item_id=name)
            self.deleted.add(name)
        else:
            self.marks.add((name, action := self.rng.choice(("view", "purchase", "dislike"))))
            await api.write_events(events=events("me", [name], action=action))

    def check(self, request, response):
        listed, eligible = ids(response), self.eligible(request)
        assert len(set(listed)) == len(listed) <= request["limit"] and set(listed) <= eligible
        scores = [item["score"] for item in response["items"]]
        assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1 for score in scores)
        barred = set()
        for cap in request["max_per"]:
            held = Counter(value for name in listed for value in self.values(name, cap["attribute"]))
            assert max(held.values(), default=0) <= cap["count"]
            full = {value for value, count in held.items() if count == cap["count"]}
            barred |= {name for name in eligible if self.values(name, cap["attribute"]) & full}
        assert len(listed) == request["limit"] or not eligible - set(listed) - barred
        return eligible - set(listed)


async def test_every_route_under_random_options_and_edits(folder, wiring):
    model = Model(rng := random.Random(5))
    tops = [f"i{n}" for n in range(100)]
    items = [*map(model.new_item, tops), *(model.new_item(f"v{n}", rng.choice(tops[:25])) for n in range(50))]
    async with wiring(folder, retrieval={"candidates": 10}) as api:
        await api.put_items(items=items)
        await api.write_events(events=[e for n in range(40) for e in events(f"u{n}", rng.sample(list(model.items), 6))])
        for _ in range(60):
            await model.edit(api)
            for route in ROUTES:
                request = model.request()
                response = await ask(api, route, tops, **request)
                left = model.check(request, response)
                if route != "rank" or not request["max_per"]:
                    assert bool(response["next_page_token"]) == bool(left), (route, request)


async def test_a_large_catalogue_still_fills_narrow_lists(api):
    items = numbered(20_000, rare=lambda n: n % 2000 == 1999, shelf=lambda n: n // 200)
    for start in (0, 10_000):
        await api.put_items(items=items[start : start + 10_000])
    await api.write_events(events=[e for n in range(30) for e in events(f"u{n}", [f"i{n + k}" for k in range(12)])])
    rare = {f"i{n}" for n in range(1999, 20_000, 2000)}
    for route in ROUTES[:4]:
        found = await ask(api, route, (), user_id="u3", filters=[{"attribute": "rare", "any_of": ["true"]}])
        assert set(ids(found)) == rare and not found["next_page_token"]
        found = await ask(api, route, (), exclude_item_ids=[item["item_id"] for item in items[:-10]])
        assert len(ids(found)) == 10
    # A round's candidates lie on two or three shelves, so rounds alone would never reach all hundred.
    found = await api.trending(limit=100, max_per=[{"attribute": "shelf", "count": 1}])
    assert sorted(int(name[1:]) // 200 for name in ids(found)) == list(range(100))


@pytest.mark.parametrize("route", ROUTES)
async def test_long_exclusions_large_limits_and_a_user_who_has_seen_everything(api, route):
    names = [f"i{n}" for n in range(7)]
    await api.put_items(items=numbered(7))
    await api.write_events(events=events("all", names, action="like"))
    assert sorted(ids(await ask(api, route, names, limit=1000))) == names
    strangers = [f"x{n}" for n in range(5000)]
    assert sorted(ids(await ask(api, route, names, exclude_item_ids=[*strangers, "i0", "i0", ""]))) == names[1:]
    nothing = await ask(api, route, names, user_id="all")
    assert (nothing["items"], nothing["next_page_token"], nothing["degraded"]) == ([], "", False)
    assert sorted(ids(await ask(api, route, names, user_id="all", include_seen=True))) == names
