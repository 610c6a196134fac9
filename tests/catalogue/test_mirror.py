import asyncio
from contextlib import closing

import pytest

from recascade.catalogue.edits import Editor
from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import Facts, ItemPatch, StoredItem, decode_item
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import item_key
from recascade.kernels.key_table import row_of
from recascade.store import open_store
from tests.catalogue.support import EditedCatalogue


async def test_concurrent_callers_share_one_fetch(store, monkeypatch):
    Editor(store).put_items([StoredItem("a"), StoredItem("b")])
    catalogue, reads, read_items = Catalogue(store), [], store.read_items
    monkeypatch.setattr(store, "read_items", lambda *arguments: reads.append(arguments) or read_items(*arguments))
    await asyncio.gather(*(catalogue.catch_up(2) for _ in range(20)))
    await catalogue.catch_up(1)
    assert (len(reads), catalogue.version, catalogue.ids) == (1, 2, ["a", "b"])


async def test_a_version_that_the_store_never_reached_does_not_hang(store):
    catalogue = Catalogue(store)
    await asyncio.wait_for(catalogue.catch_up(99), 10)
    assert catalogue.version == 0


async def test_a_backlog_yields_and_shows_no_half_version(store):
    editor, catalogue = Editor(store), Catalogue(store)
    editor.put_items([StoredItem("variant", parent_id="parent")])
    editor.put_items([*(StoredItem(str(i)) for i in range(2000)), StoredItem("parent", hidden=True)])
    task, partial_counts = asyncio.create_task(catalogue.refresh()), set()
    while not task.done():
        if catalogue.ids and not catalogue.version:
            partial_counts.add(catalogue.count)
            assert not catalogue.allowed().mask[catalogue.row(item_key("parent"))]
        await asyncio.sleep(0)
    await task
    assert len(partial_counts) > 1
    assert (catalogue.version, len(catalogue.allowed().rows)) == (2003, 2000)


def test_variants_is_replaced_only_when_a_parent_changes(embedded):
    shop = EditedCatalogue(embedded, StoredItem("v", parent_id="p"))
    variants = shop.catalogue.variants
    copy = variants.copy()
    shop.editor.upsert_items([ItemPatch("v", title="V"), ItemPatch("new")])
    assert shop.catalogue.variants is variants
    shop.editor.patch_items([ItemPatch("v", parent_id="q")])
    assert shop.catalogue.variants is not variants
    assert (variants == copy).all()


def test_rewritten_values_leave_the_dictionary(embedded):
    shop = EditedCatalogue(embedded)
    for turn in range(20):
        shop.editor.put_items([StoredItem(str(i), attributes={"stock": turn * 1000 + i}) for i in range(1000)])
        assert shop.listed(ItemFilter("stock", max=turn * 1000 + 1)) == {"0", "1"}
    assert shop.catalogue.value_codes("stock", shop.catalogue.allowed().rows).max() < 8000


@pytest.mark.parametrize("later_writes", [1, 5, 10])
def test_followers_and_editors_notice_a_step_back_however_far_the_store_goes_on(redis_url, redis_server, later_writes):
    with closing(open_store(redis_url)) as store:
        names = [f"i{n}" for n in range(12)]
        shop = EditedCatalogue(store, *map(StoredItem, names))
        client = redis_server.client
        saved = {key: client.dump(key) for key in client.scan_iter()}
        shop.editor.put_items([StoredItem("i11", hidden=True), StoredItem("a"), StoredItem("b"), StoredItem("c")])
        shop.editor.update_facts(catalogue_imported=True)
        assert shop.editor.patch_items([ItemPatch("a")]) == []
        assert shop.listed() == {*names[:11], "a", "b", "c"}
        version = shop.catalogue.version
        client.flushall()
        for key, dump in saved.items():
            client.restore(key, 0, dump)
        Editor(store).patch_items([ItemPatch(name, hidden=True) for name in names[:later_writes]])
        assert (shop.listed(), shop.catalogue.facts) == (set(names[later_writes:]), Facts())
        assert shop.names(shop.catalogue.changed_since(version)) == {*names[:later_writes], "i11"}
        assert shop.editor.note_event_items(["b"]) == 1
        assert shop.editor.patch_items([ItemPatch("i0", title="Kept"), ItemPatch("a")]) == ["a"]
        assert (shop.item("i0").title, shop.item("i0").hidden, shop.catalogue.epoch) == ("Kept", True, 1)


def test_a_start_from_a_snapshot_decodes_only_what_came_since(store, monkeypatch):
    monkeypatch.setattr("recascade.catalogue.snapshots.LEAST_WRITES", 100)
    items = [StoredItem(str(i), parent_id=f"p{i // 2}", tags=[str(i % 3)], attributes={"a.b": i}) for i in range(100)]
    shop = EditedCatalogue(store, *items, StoredItem("old", publish_time=1))
    shop.editor.update_facts(catalogue_imported=True)
    for _ in range(2):
        shop.editor.patch_items([ItemPatch(item.item_id, title=str(shop.catalogue.version)) for item in items])
        shop.catalogue.save_snapshot()
    shop.catalogue.save_snapshot()
    (name,) = store.list_files()
    shop.editor.put_items(
        [StoredItem("new", parent_id="p0", tags=["new"]), StoredItem("3", hidden=True, parent_id="p1")]
    )
    shop.catalogue.sync()
    decoded = []
    monkeypatch.setattr("recascade.catalogue.rows.decode_item", lambda data: decoded.append(data) or decode_item(data))
    started = EditedCatalogue(store)
    for condition in (
        ItemFilter("tags", any_of=("0", "new")),
        ItemFilter("a.b", max=9),
        ItemFilter("publish_time", max=1),
    ):
        assert started.listed(condition) == shop.listed(condition) != set()
    assert (len(decoded), started.catalogue.facts, started.item("p7")) == (3, shop.catalogue.facts, shop.item("p7"))
    assert row_of(started.catalogue.variants, item_key("99")) == item_key("p49")
    assert "old" not in EditedCatalogue(store, default_lifetime_days=1).listed()
    store.delete_file(name)
    assert EditedCatalogue(store).listed() == shop.listed()


def test_a_corrupt_record_is_named_as_such(embedded):
    assert embedded.write_items({item_key("a"): b"\xc1"}, 0)
    with pytest.raises(DataLoss, match="restore a backup"):
        Catalogue(embedded).sync()
