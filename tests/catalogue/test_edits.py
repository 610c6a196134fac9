from concurrent.futures import ThreadPoolExecutor

import pytest

from recascade.catalogue.edits import Editor, continues_initial_load, would_change
from recascade.catalogue.item import ItemPatch, Standing, StoredItem, encode
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key
from recascade.store.protocol import Totals
from tests.catalogue.support import DAY, EditedCatalogue, vector


def test_put_replaces_all_but_hidden(store):
    shop = EditedCatalogue(store, StoredItem("a", title="A", tags=["t"], attributes={"x": 1}, hidden=True))
    shop.editor.put_items([ItemPatch("a", title="B")])
    assert shop.item("a") == StoredItem("a", title="B", hidden=True, since=shop.item("a").since)
    shop.editor.put_items([ItemPatch("a", hidden=False)])
    assert shop.listed() == {"a"}


def test_patch_changes_only_what_is_given(store):
    shop = EditedCatalogue(
        store, StoredItem("a", title="A", attributes={"x": 1, "y": 2, "z": 3}, expire_time=5), StoredItem("gone")
    )
    shop.editor.delete_item("gone")
    patches = [ItemPatch("a", attributes={"x": None, "y": 5}), ItemPatch("b"), ItemPatch("gone")]
    assert shop.editor.patch_items([*patches, ItemPatch("a", expire_time=None)]) == ["b", "gone"]
    assert shop.item("a") == StoredItem("a", title="A", attributes={"y": 5, "z": 3}, since=shop.item("a").since)
    assert shop.listed() == {"a"}


def test_upsert_creates_and_catalogues(store):
    shop = EditedCatalogue(store, StoredItem("a", title="A"))
    shop.editor.note_event_items(["seen"])
    shop.editor.update_facts(catalogue_imported=True)
    assert shop.editor.patch_items([ItemPatch("seen", title="S")]) == ["seen"]
    assert shop.editor.upsert_items([ItemPatch(name, tags=["t"]) for name in ("a", "seen", "new")]) == 3
    assert shop.listed() == {"a", "seen", "new"}
    assert (shop.item("a").title, shop.item("a").tags) == ("A", ["t"])


def test_writing_the_same_again_bumps_nothing(store, clock):
    items = [StoredItem(str(i), attributes={"b": i, "a": 1}, parent_id="p", embedding=vector(i)) for i in range(6000)]
    shop = EditedCatalogue(store, *items)
    version = shop.catalogue.version
    clock.ms += DAY
    editor = Editor(store)
    assert editor.put_items(items) == 0
    assert editor.upsert_items([ItemPatch(str(i), attributes={"a": 1, "b": i}) for i in range(0, 6000, 97)]) == 0
    assert editor.note_event_items(["7", "p"]) == 0
    editor.update_facts(embedding_width=1)
    assert shop.catalogue.version == version


def test_a_patch_would_change_an_item_just_if_it_is_then_written(embedded):
    shop = EditedCatalogue(embedded, StoredItem("a", title="A", attributes={"x": 1}))
    shop.editor.note_event_items(["seen"])
    patches = [ItemPatch("a", "A"), ItemPatch("a", attributes={"x": 1, "y": None}), ItemPatch("seen")]
    patches += [ItemPatch("a", attributes={"x": True}), ItemPatch("a", hidden=True), ItemPatch("a", hidden=True)]
    found = [(would_change(shop.item(one.item_id), one), shop.editor.upsert_items([one])) for one in patches]
    assert found == [(False, 0), (False, 0), (True, 1), (True, 1), (True, 1), (False, 0)]


def test_an_item_is_new_when_it_first_appears_after_the_initial_import(embedded, clock):
    shop, start = EditedCatalogue(embedded), clock.ms
    first = [ItemPatch("a"), ItemPatch("b"), ItemPatch("c1", parent_id="c")]
    shop.editor.upsert_items(first)
    shop.editor.update_facts(catalogue_imported=True)
    shop.editor.note_event_items(["clicked"])
    shop.editor.delete_item("b")
    later = [ItemPatch("new"), ItemPatch("clicked"), ItemPatch("dated", publish_time=5), ItemPatch("c")]
    later += [ItemPatch("a2", parent_id="a"), ItemPatch("d1", parent_id="d"), ItemPatch("draft", hidden=True)]
    for write in (shop.editor.upsert_items, shop.editor.upsert_items, shop.editor.put_items):
        clock.ms += DAY
        write(first + later)
    shop.editor.patch_items([ItemPatch("draft", hidden=False)])
    published = {name: shop.item(name).published for name in shop.catalogue.ids if shop.item(name).published}
    assert published == dict.fromkeys(("new", "clicked", "d"), start + DAY) | {"dated": 5, "draft": start + 3 * DAY}
    clock.ms = start  # The default hides nothing from a process whose clock is behind.
    assert EditedCatalogue(embedded).listed() == {"a", "b", "c", "d", "new", "clicked", "dated", "draft"}


def test_a_second_file_continues_the_initial_load_only_soon_and_with_other_items(embedded, clock, monkeypatch):
    shop = EditedCatalogue(embedded, StoredItem("a"))
    shop.editor.update_facts(catalogue_imported=True)
    assert [continues_initial_load(embedded, ids) for ids in ({"b"}, {"a", "b"})] == [True, False]
    shop.editor.upsert_items([ItemPatch("b")], initial=True)
    assert shop.item("b").published is None
    shop.editor.note_event_items(["bought"])
    monkeypatch.setattr(embedded, "totals", lambda: Totals(1, 0, 1))
    assert [continues_initial_load(embedded, ids) for ids in ({"c", "bought"}, {"c"})] == [True, False]
    clock.ms += DAY
    assert not continues_initial_load(embedded, {"c", "bought"})


def test_only_a_put_brings_a_deleted_item_back(store):
    shop = EditedCatalogue(store, StoredItem("a", title="secret"))
    assert [shop.editor.delete_item(name) for name in ("a", "a", "never seen")] == [True, False, False]
    assert Editor(store).note_event_items(["a", "never seen"]) == 0
    assert (shop.listed(), shop.catalogue.count, shop.item("a").title) == (set(), 0, "")
    shop.editor.put_items([ItemPatch("a")])
    assert shop.listed() == {"a"}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (StoredItem(""), "items[1].item_id is empty"),
        (StoredItem("é" * 257), "items[1].item_id is longer than 512 bytes"),
        (StoredItem("x", title="t" * (limits.TEXT_BYTES + 1)), "items[1].title is longer"),
        (StoredItem("x", tags=["t"] * 1001), "items[1].tags has more than 1000"),
        (StoredItem("x", attributes={"p": float("inf")}), "items[1].attributes.p is not a finite"),
        (StoredItem("x", attributes={"p": 2**64}), "items[1].attributes.p is too large"),
        (StoredItem("x", attributes={"p": [[1]]}), "items[1].attributes.p must be text"),
        (StoredItem("x", attributes={"": 1}), "a name in items[1].attributes is empty"),
        (StoredItem("x", attributes={str(i): i for i in range(501)}), "items[1].attributes has more than 500"),
        (StoredItem("x", embedding=vector(1, 2, 3)), "items[1].embedding has 3 numbers, but other items' have 2"),
        (StoredItem("x", embedding=vector(1, float("nan"))), "items[1].embedding holds NaN"),
        (StoredItem("x", publish_time=10**17), "items[1].publish_time is outside"),
        (StoredItem("x", parent_id="x"), "items[1].parent_id leads to a cycle"),
        (StoredItem("top", parent_id="leaf"), "items[1].parent_id leads to a cycle"),
    ],
)
def test_a_refused_call_stores_nothing(embedded, bad, message):
    shop = EditedCatalogue(
        embedded, StoredItem("mid", parent_id="top", embedding=vector(0, 0)), StoredItem("leaf", parent_id="mid")
    )
    version = shop.catalogue.version
    with pytest.raises(InvalidArgument) as refusal:
        shop.editor.put_items([StoredItem("fine"), bad])
    assert message in str(refusal.value)
    assert shop.catalogue.version == version


def test_patches_cannot_pile_attributes_past_the_limit(embedded):
    shop = EditedCatalogue(embedded, StoredItem("a", attributes={str(i): i for i in range(limits.ATTRIBUTES)}))
    with pytest.raises(InvalidArgument, match="would have more than"):
        shop.editor.patch_items([ItemPatch("a", attributes={"more": 1})])


def test_the_width_of_vectors_can_change_once_none_of_the_old_is_left(embedded):
    shop = EditedCatalogue(embedded, StoredItem("a", embedding=vector(1)), StoredItem("b", embedding=vector(2)))
    with pytest.raises(InvalidArgument, match="has 2 numbers"):
        shop.editor.put_items([StoredItem("a", embedding=vector(1, 2))])
    shop.editor.put_items([StoredItem("a", embedding=vector(1, 2)), StoredItem("b")])
    assert shop.catalogue.facts.embedding_width == 2


def test_two_ids_cannot_share_a_key(embedded):
    assert embedded.write_items({item_key("a"): encode(StoredItem("its twin"))}, 0)
    for item in (StoredItem("a"), StoredItem("b", parent_id="a")):
        with pytest.raises(InvalidArgument, match="same hash as the item 'its twin'"):
            Editor(embedded).put_items([item])


def test_concurrent_editors_lose_nothing(store):
    shop = EditedCatalogue(store, StoredItem("shared"))

    def work(worker):
        editor = Editor(store)
        for i in range(15):
            assert editor.patch_items([ItemPatch("shared", attributes={f"{worker}.{i}": i})]) == []
            editor.note_event_items([f"{worker}.{i}", "shared"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (len(shop.item("shared").attributes), shop.item("shared").standing) == (60, Standing.CATALOGUED)
    assert shop.catalogue.count == 61
