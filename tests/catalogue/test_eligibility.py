import random
import tracemalloc

import numpy as np
import pytest

from recascade.catalogue.config import LONG_AGO
from recascade.catalogue.families import Families
from recascade.catalogue.filters import ANY_STOCK, NOTHING, ItemFilter, published_within
from recascade.catalogue.item import ItemPatch, Standing, StoredItem, decode_item, encode
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.warm import warm_catalogue
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key
from recascade.kernels.key_table import row_of
from tests.catalogue.support import DAY, ODD_IDS, EditedCatalogue

RED, IN_STOCK = ItemFilter("colour", any_of=("red",)), ItemFilter("stock", min=1)


def hoodies(store, **config):
    return EditedCatalogue(
        store,
        StoredItem("hoodie", attributes={"brand": "acme", "stock": 9}),
        StoredItem("red", title="Red hoodie", parent_id="hoodie", attributes={"colour": "red", "stock": 0}),
        StoredItem("blue", parent_id="hoodie", attributes={"colour": "blue"}),
        **config,
    )


def test_one_variant_must_pass_all_the_filters(embedded):
    shop = hoodies(embedded)
    assert shop.listed() == shop.listed(RED) == shop.listed(IN_STOCK) == {"hoodie"}
    assert shop.listed(RED, ItemFilter("brand", any_of=("acme",))) == {"hoodie"}
    assert shop.listed(RED, IN_STOCK) == set()
    assert shop.names(np.flatnonzero(shop.catalogue.passing(RED))) == {"hoodie"}


def test_a_parent_goes_with_its_last_variant(embedded):
    shop = hoodies(embedded)
    shop.editor.patch_items([ItemPatch("red", hidden=True)])
    assert (shop.listed(), shop.listed(RED)) == ({"hoodie"}, set())
    shop.editor.delete_item("blue")
    assert shop.listed() == set()
    assert row_of(shop.catalogue.variants, item_key("blue")) == item_key("hoodie")


def test_a_missing_parent_has_a_stand_in_that_shows_an_available_variant(embedded):
    shop = EditedCatalogue(
        embedded, *(StoredItem(name, title=name.upper(), parent_id="p", tags=[name]) for name in "ab")
    )
    shop.editor.update_facts(catalogue_imported=True)
    assert shop.listed(ItemFilter("tags", any_of=("b",))) == {"p"}
    assert (shop.item("p").item_id, shop.item("p").title, shop.item("p").parent_id) == ("p", "A", "")
    version = shop.catalogue.version
    shop.editor.patch_items([ItemPatch("a", hidden=True)])
    assert shop.item("p").title == "B"
    assert shop.names(shop.catalogue.changed_since(version)) == {"a", "p"}
    shop.editor.put_items([StoredItem("a"), StoredItem("b")])
    assert shop.listed() == {"a", "b"}


def test_a_long_chain_leads_to_its_top(embedded):
    chain = [StoredItem(str(i), parent_id=str(i - 1)) for i in range(1, 300)]
    shop = EditedCatalogue(embedded, *chain[::-1], StoredItem("0", attributes={"colour": "red"}))
    assert shop.listed(RED) == {"0"}
    assert row_of(shop.catalogue.variants, item_key("299")) == item_key("0")
    assert row_of(shop.catalogue.variants, item_key("0")) == -1
    assert len(set(shop.catalogue.family(item_key("0")))) == 300
    assert set(shop.catalogue.family(item_key("297"))) == {item_key(name) for name in ("297", "298", "299")}
    assert shop.catalogue.family(5) == [5]
    shop.editor.patch_items([ItemPatch("150", hidden=True)])
    assert shop.listed() == set()


def test_a_stored_cycle_is_unlisted_and_harms_nothing_else(embedded):
    items = [
        StoredItem("a", parent_id="b"),
        StoredItem("b", parent_id="a"),
        StoredItem("c", parent_id="a"),
        StoredItem("d", parent_id="d"),
    ]
    assert embedded.write_items({item_key(item.item_id): encode(item) for item in items}, 0)
    shop = EditedCatalogue(embedded, StoredItem("fine"))
    assert shop.listed() == {"fine"}
    shop.editor.patch_items([ItemPatch("a", parent_id="")])
    assert shop.listed() == {"fine", "a"}


def test_the_clock_alone_publishes_and_expires(embedded, clock):
    now = clock.ms
    shop = EditedCatalogue(
        embedded,
        StoredItem("later", publish_time=now + 1000),
        StoredItem("brief", expire_time=now + 2000),
        StoredItem("added"),
        StoredItem("kept", expire_time=now + 9 * DAY),
        default_lifetime_days=1,
    )
    assert shop.listed() == {"brief", "added", "kept"}
    assert shop.catalogue.allowed() is shop.catalogue.allowed()
    for elapsed, listed in [
        (1000, {"later", "brief", "added", "kept"}),
        (2000, {"later", "added", "kept"}),
        (DAY, {"later", "kept"}),
        (DAY + 1000, {"kept"}),
    ]:
        clock.ms = now + elapsed
        assert shop.listed() == listed


def test_items_age_out_of_a_filter_on_age(embedded, clock):
    shop = EditedCatalogue(
        embedded,
        StoredItem("old", publish_time=clock.ms - 9000),
        StoredItem("new", publish_time=clock.ms - 1000),
        StoredItem("hidden", publish_time=clock.ms, hidden=True),
        StoredItem("variant", publish_time=clock.ms, parent_id="stand-in"),
        StoredItem("timeless"),
    )
    recent = published_within(5 / 3600)
    assert shop.listed(recent) == {"new", "stand-in"}
    times = shop.catalogue.publish_times[[*map(shop.row, ("new", "stand-in", "timeless"))]]
    assert times.tolist() == [clock.ms - 1000, clock.ms, LONG_AGO]
    clock.ms += 3999
    assert shop.listed(recent) == {"new", "stand-in"}
    clock.ms += 1
    assert shop.listed(recent) == {"stand-in"}


@pytest.mark.parametrize("no", [False, "false", "FALSE", 0, 0.0, "N", "Out of stock"])
def test_what_is_sold_out_is_listed_only_on_request(embedded, no):
    shop = EditedCatalogue(
        embedded,
        StoredItem("cap", attributes={"in_stock": no}),
        StoredItem("mug", attributes={"in_stock": True}),
        StoredItem("small", title="Small", parent_id="top", attributes={"size": "S", "in_stock": no}),
        StoredItem("large", title="Large", parent_id="top", attributes={"size": "L"}),
    )
    small = ItemFilter("size", any_of=("S",))
    assert (shop.listed(), shop.listed(ANY_STOCK)) == ({"mug", "top"}, {"cap", "mug", "top"})
    assert (shop.listed(small), shop.listed(small, ANY_STOCK)) == (set(), {"top"})
    assert (shop.catalogue.passing(small).any(), shop.catalogue.passing(small, (ANY_STOCK,)).any()) == (False, True)
    assert shop.item("top").title == "Large"
    rows = np.array([*map(shop.row, ("small", "large", "cap", "top")), -1])
    assert shop.catalogue.showable(rows, ()).tolist() == [False, True, False, True, False]
    assert shop.catalogue.showable(rows, (small, ANY_STOCK)).tolist() == [True, False, False, True, False]
    shop.editor.patch_items([ItemPatch("large", attributes={"in_stock": no})])
    assert shop.listed() == {"mug"}


def test_a_filter_on_item_id_finds_a_parent_by_either_id(embedded):
    shop = hoodies(embedded)
    shop.editor.put_items([StoredItem("1.50"), StoredItem("1.5")])
    assert shop.listed(ItemFilter("item_id", any_of=("red", "1.50", "unknown"))) == {"hoodie", "1.50"}
    assert shop.listed(ItemFilter("item_id", any_of=("hoodie",)), RED) == {"hoodie"}
    assert shop.listed(ItemFilter("item_id", none_of=("hoodie", "1.5"))) == {"1.50"}
    assert shop.listed(NOTHING) == set()


def test_an_items_values_are_its_own_or_its_parents_or_its_variants(embedded):
    shop = hoodies(embedded)
    asked = [("red", "stock"), ("blue", "stock"), ("hoodie", "colour"), ("red", "item_id"), ("red", "size")]
    found = [shop.catalogue.values(shop.row(name), attribute) for name, attribute in asked]
    assert found == [("0",), ("9",), ("red", "blue"), ("red",), ()]
    shop.editor.put_items([StoredItem("cap", attributes={"colour": "red"})])
    assert shop.catalogue.attributes()[1:] == [("colour", False, ["red", "blue"]), ("stock", True, ["0", "9"])]


def test_it_says_why_an_item_is_not_listed(embedded, clock):
    sold_out = {"attributes": {"in_stock": False}}
    items = {
        "": StoredItem("fine"),
        "hidden": StoredItem("a", hidden=True),
        "not published until 2027-01-16": StoredItem("b", publish_time=clock.ms + DAY),
        "expired on 2027-01-15": StoredItem("c", expire_time=clock.ms),
        "its in_stock is false": StoredItem("d", **sold_out),
        "variant of fine": StoredItem("e", parent_id="fine"),
        "variants are sold out": StoredItem("f"),
        "None of its variants": StoredItem("g"),
        "deleted": StoredItem("h"),
    }
    shop = EditedCatalogue(
        embedded,
        *items.values(),
        StoredItem("f1", parent_id="f", **sold_out),
        StoredItem("g1", parent_id="g", hidden=True),
    )
    shop.editor.delete_item("h")
    shop.editor.note_event_items(["i"])
    shop.editor.update_facts(catalogue_imported=True)
    for reason, item in (items | {"only from events": StoredItem("i")}).items():
        said = shop.catalogue.why_unlisted(shop.row(item.item_id))
        assert reason in said and bool(reason) == bool(said)


def test_a_write_costs_only_its_own_family(embedded, monkeypatch):
    items = [StoredItem(str(i), parent_id=f"p{i // 2}", attributes={"colour": "red", "stock": 5}) for i in range(2000)]
    shop = EditedCatalogue(embedded, *items)
    before, blue = shop.catalogue.allowed((RED, IN_STOCK)), ItemFilter("colour", any_of=("blue",))
    no_blue, variants = shop.catalogue.allowed((blue,)), shop.catalogue.variants
    monkeypatch.setattr(Families, "whole", property(lambda _: pytest.fail("it went through the whole catalogue")))
    shop.editor.patch_items([ItemPatch("0", attributes={"stock": 4})])
    assert shop.catalogue.allowed((RED, IN_STOCK)) is before
    shop.editor.patch_items([ItemPatch(name, attributes={"in_stock": False}) for name in "01"])
    assert (len(shop.listed(RED, IN_STOCK)), len(before.rows)) == (999, 1000)
    assert shop.catalogue.allowed((blue,)) is no_blue
    shop.editor.put_items([StoredItem("new", parent_id="p0", attributes={"colour": "blue"})])
    assert shop.listed(blue) == {"p0"}
    assert shop.catalogue.variants is variants
    assert row_of(variants, item_key("new")) == item_key("p0")


def test_items_known_from_events_are_listed_until_a_catalogue_is_imported(store):
    shop = EditedCatalogue(store, StoredItem("real"))
    assert shop.editor.note_event_items([*ODD_IDS, "real", "7"]) == len(ODD_IDS)
    assert shop.listed() == {*ODD_IDS, "real"}
    shop.editor.update_facts(catalogue_imported=True)
    assert shop.listed() == {"real"}
    assert shop.catalogue.count == len(ODD_IDS) + 1


def test_value_codes_name_values_that_a_filter_can_ban(embedded):
    warm_catalogue([])
    shop = hoodies(embedded)
    many = [1.5, 2, True, "a", "b", "c", 2.0]
    shop.editor.put_items(
        [StoredItem("cap", attributes={"colour": "red"}), StoredItem("many", attributes={"colour": many})]
    )
    shop.editor.put_items([StoredItem("plain")])
    rows = np.array([*map(shop.row, ("hoodie", "cap", "many", "plain")), -1])
    codes = shop.catalogue.value_codes("colour", rows)
    assert (codes.dtype, codes.shape) == (np.int32, (5, 6))
    texts = [{shop.catalogue.value_text("colour", code) for code in row if code >= 0} for row in codes]
    assert texts == [{"red", "blue"}, {"red"}, {"1.5", "2", "true", "a", "b", "c"}, set(), set()]
    for text in texts[2]:
        assert "many" not in shop.listed(ItemFilter("colour", none_of=(text,)))
    assert shop.catalogue.value_codes("size", rows).tolist() == [[-1]] * 5


def test_the_cache_of_answers_is_bounded(embedded, monkeypatch):
    monkeypatch.setattr("recascade.catalogue.eligibility._CACHE_BYTES", 50_000)
    catalogue = hoodies(embedded).catalogue
    first = catalogue.allowed((RED,))
    assert catalogue.allowed((ItemFilter("colour", any_of=("red",)),)) is first
    tracemalloc.start()
    for turn in range(50):
        catalogue.allowed((ItemFilter("colour", any_of=tuple(f"{turn}/{i}" for i in range(300))),))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert catalogue.allowed((RED,)) is not first
    assert held < 150_000  # Unbounded, the filters alone would take 900,000.


def plainly_listed(items, filters, now, imported, lifetime):
    """The rule, an item at a time. Values are small whole numbers."""

    def available(item):
        born = item.since if item.publish_time is None else item.publish_time
        ageless = not lifetime or (item.standing == Standing.STAND_IN and item.publish_time is None)
        end = item.expire_time or (float("inf") if ageless else born + lifetime)
        unlisted = item.standing == Standing.DELETED or (imported and item.standing == Standing.EVENTS_ONLY)
        unlisted |= item.attributes.get("in_stock") is False and ANY_STOCK not in filters
        return not item.hidden and not unlisted and (item.publish_time or 0) <= now < end

    def holds(condition, attributes):
        values = [int(value) for value in np.ravel(attributes.get(condition.attribute, []))]
        low, high = condition.min or -99, condition.max or 99
        return (
            (not condition.any_of or any(str(value) in condition.any_of for value in values))
            and not any(str(value) in condition.none_of for value in values)
            and ((low, high) == (-99, 99) or any(low <= value <= high for value in values))
        )

    def shows(item, inherited):
        attributes = inherited | {name: value for name, value in item.attributes.items() if value != []}
        if variants := [other for other in items if other.parent_id == item.item_id]:
            return available(item) and any(shows(variant, attributes) for variant in variants)
        return available(item) and item.standing != Standing.STAND_IN and all(holds(f, attributes) for f in filters)

    return {item.item_id for item in items if not item.parent_id and shows(item, {})}


def edit_at_random(editor, rng, now, names):
    def value():
        number = rng.randint(1, 4)
        return rng.choice([number, float(number), str(number), rng.sample(range(1, 5), rng.randint(0, 3)), None])

    def patch():
        fields = {
            "attributes": {name: value() for name in rng.sample("xyz", 2)} | {"in_stock": rng.random() < 0.8},
            "parent_id": rng.choice(["", rng.choice(names)]),
            "hidden": rng.random() < 0.3,
            "publish_time": rng.choice([None, now + rng.randint(-3, 1) * DAY]),
            "expire_time": rng.choice([None, now + rng.randint(-1, 6) * DAY]),
        }
        return ItemPatch(rng.choice(names), **{name: each for name, each in fields.items() if rng.random() < 0.6})

    roll = rng.random()
    if roll < 0.1:
        editor.delete_item(rng.choice(names))
    elif roll < 0.2:
        editor.note_event_items(rng.sample(names, 2))
    elif roll < 0.22:
        editor.update_facts(catalogue_imported=True)
    else:
        write = rng.choice([editor.put_items, editor.patch_items, editor.upsert_items])
        try:
            write([patch() for _ in range(rng.randint(1, 4))])
        except InvalidArgument as error:
            assert "cycle" in str(error)


@pytest.mark.parametrize("seed", range(6))
def test_allowed_agrees_with_a_plain_loop_under_edits(embedded, clock, monkeypatch, seed):
    monkeypatch.setattr("recascade.catalogue.columns._SLACK", 0)
    rng, names, lifetime = random.Random(seed), ODD_IDS + list("abcdefghijklmnop"), [None, 8][seed % 2]
    anchor = StoredItem("anchor", attributes=dict.fromkeys("xyz", 1), expire_time=clock.ms + 999 * DAY)
    shop = EditedCatalogue(embedded, anchor, default_lifetime_days=lifetime, forget_after_days=2)
    filters = [
        ItemFilter(name, **condition)
        for name in "xyz"
        for condition in (
            {"any_of": ("1", "2")},
            {"none_of": ("3",)},
            {"min": 2},
            {"min": 2, "max": 3},
            {"any_of": ("1", "4"), "none_of": ("2",), "max": 3},
        )
    ]
    filters += [ANY_STOCK] * 3
    lengths = set()
    for step in range(200):
        edit_at_random(shop.editor, rng, clock.ms, names)
        clock.ms += DAY * (rng.random() < 0.15)
        if step % 7 == 0:
            before = shop.listed()
            shop.editor.forget_old()
            assert shop.listed() == before
        items = [decode_item(record.data) for record in embedded.read_items(0, 1000) if record.key]
        imported = shop.catalogue.facts.catalogue_imported
        for chosen in ([], *(rng.sample(filters, count) for count in (1, 1, 2, 3))):
            expected = plainly_listed(items, chosen, clock.ms, imported, lifetime and lifetime * DAY)
            assert shop.listed(*chosen) == expected
            lengths.add(len(expected))
        parents = {item.item_id: item.parent_id for item in items if item.parent_id}
        for name in names:
            top = name
            while top in parents:
                top = parents[top]
            assert row_of(shop.catalogue.variants, item_key(name)) == (-1 if top == name else item_key(top))
        assert shop.catalogue.count == sum(item.standing != Standing.DELETED for item in items)
    assert len(lengths) > 5


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_that_follows_or_starts_from_a_snapshot_agrees_with_one_read_afresh(embedded, clock, monkeypatch, seed):
    monkeypatch.setattr("recascade.catalogue.snapshots.LEAST_WRITES", 1)
    monkeypatch.setattr("recascade.catalogue.eligibility._LOGGED_WRITES", 3)
    rng, names = random.Random(seed), list("abcdefghijklmnop")
    shop = EditedCatalogue(embedded, forget_after_days=2)
    questions = [(), (published_within(30),), (ItemFilter("item_id", any_of=tuple("abcdef")), ANY_STOCK)]
    questions += [(ItemFilter("x", min=2), ItemFilter("item_id", none_of=("c", "d")))]

    def view(catalogue, filters):
        catalogue.sync()
        showable = catalogue.showable(np.arange(len(catalogue.ids)), filters)
        facts = zip(catalogue.allowed(filters).mask, showable, catalogue.publish_times, strict=False)
        return dict(zip(catalogue.ids, facts, strict=True)), catalogue.count

    for step in range(120):
        edit_at_random(shop.editor, rng, clock.ms, names)
        clock.ms += DAY * (rng.random() < 0.1)
        if step % 9 == 0:
            shop.editor.forget_old()
            shop.catalogue.save_snapshot()
        filters = rng.choice(questions)
        afresh = Catalogue.of([decode_item(record.data) for record in embedded.read_items(0, 1000) if record.key])
        afresh.facts, afresh.sync = shop.catalogue.facts, lambda: None
        assert view(shop.catalogue, filters) == view(Catalogue(embedded), filters) == view(afresh, filters)
