import asyncio
from contextlib import closing

import pytest

from recascade.catalogue.edits import Editor
from recascade.catalogue.filters import Filter
from recascade.catalogue.item import Facts, Item, ItemPatch
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import DataLoss
from recascade.contracts.ids import item_key
from recascade.store import open_store
from tests.catalogue.support import Shop


async def test_concurrent_callers_share_one_fetch(store, monkeypatch):
    Editor(store).put_items([Item("a"), Item("b")])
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
    editor.put_items([Item("variant", parent_id="parent")])
    editor.put_items([*(Item(str(i)) for i in range(2000)), Item("parent", hidden=True)])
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
    shop = Shop(embedded, Item("v", parent_id="p"))
    variants = shop.catalogue.variants
    copy = variants.copy()
    shop.editor.upsert_items([ItemPatch("v", title="V"), ItemPatch("new")])
    assert shop.catalogue.variants is variants
    shop.editor.patch_items([ItemPatch("v", parent_id="q")])
    assert shop.catalogue.variants is not variants
    assert (variants == copy).all()


def test_rewritten_values_leave_the_dictionary(embedded):
    shop = Shop(embedded)
    for turn in range(20):
        shop.editor.put_items([Item(str(i), attributes={"stock": turn * 1000 + i}) for i in range(1000)])
        assert shop.listed(Filter("stock", max=turn * 1000 + 1)) == {"0", "1"}
    assert shop.catalogue.value_codes("stock", shop.catalogue.allowed().rows).max() < 8000


def test_both_sides_recover_when_the_store_goes_back(redis_url, redis_server):
    with closing(open_store(redis_url)) as store:
        shop = Shop(store, Item("a"))
        client = redis_server.client
        saved = {key: client.dump(key) for key in client.scan_iter()}
        shop.editor.put_items([Item("a", hidden=True), Item("b"), Item("c")])
        shop.editor.update_facts(catalogue_imported=True)
        assert shop.listed() == {"b", "c"}
        client.flushall()
        for key, dump in saved.items():
            client.restore(key, 0, dump)
        shop.editor.put_items([Item("d")])
        assert (shop.listed(), shop.catalogue.facts) == ({"a", "d"}, Facts())


def test_a_corrupt_record_is_named_as_such(embedded):
    assert embedded.write_items({item_key("a"): b"\xc1"}, 0)
    with pytest.raises(DataLoss, match="restore a backup"):
        Catalogue(embedded).sync()
