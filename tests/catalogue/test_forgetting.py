from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import StoredItem
from tests.catalogue.support import DAY, EditedCatalogue


def pass_days(shop, clock, days):
    clock.ms += days * DAY
    return shop.editor.forget_old()


def test_by_default_nothing_is_forgotten(embedded, clock):
    shop = EditedCatalogue(embedded, StoredItem("old", title="Old", expire_time=clock.ms))
    shop.editor.update_facts(catalogue_imported=True)
    assert pass_days(shop, clock, 9999) == (0, 0)
    assert shop.item("old").title == "Old"


def test_a_late_event_never_lists_a_forgotten_item(store, clock):
    shop = EditedCatalogue(store, StoredItem("old", expire_time=clock.ms), StoredItem("kept"), forget_after_days=2)
    assert [pass_days(shop, clock, days) for days in (1, 1, 9)] == [(0, 0), (1, 0), (0, 0)]
    shop.editor.note_event_items(["old"])
    assert shop.listed() == {"kept"}
    shop.editor.update_facts(catalogue_imported=True)
    assert pass_days(shop, clock, 0) == (0, 1)
    assert shop.catalogue.ids == ["kept"]
    assert EditedCatalogue(store).editor.note_event_items(["old"]) == 1
    assert shop.listed() == {"kept"}


def test_deletions_that_hold_a_family_back_are_kept(store, clock):
    items = [
        StoredItem("p"),
        StoredItem("p1", parent_id="p"),
        StoredItem("q"),
        StoredItem("q1", parent_id="q"),
        StoredItem("r1", parent_id="r"),
    ]
    shop = EditedCatalogue(store, *items, forget_after_days=1)
    shop.editor.update_facts(catalogue_imported=True)
    for name in ("p", "q1", "r1"):
        shop.editor.delete_item(name)
    assert pass_days(shop, clock, 2) == (0, 2)
    for mirror in (shop, EditedCatalogue(store)):
        assert mirror.listed() == set()
        assert set(mirror.catalogue.ids) == {"p", "p1", "q", "q1"}


def test_a_variant_that_arrives_during_a_purge_keeps_its_parent(store, clock, monkeypatch):
    shop = EditedCatalogue(store, StoredItem("old", parent_id="p"), forget_after_days=1)
    shop.editor.update_facts(catalogue_imported=True)
    shop.editor.delete_item("old")
    write_items = store.write_items

    def overtaken(items, expected):
        monkeypatch.setattr(store, "write_items", write_items)
        EditedCatalogue(store, StoredItem("new", parent_id="p"))
        return write_items(items, expected)

    monkeypatch.setattr(store, "write_items", overtaken)
    assert pass_days(shop, clock, 2) == (0, 0)
    assert EditedCatalogue(store).listed() == {"p"}


def test_a_copy_that_slept_through_a_purge_recovers(store, clock):
    shop = EditedCatalogue(store, StoredItem("a", tags=["x"]), StoredItem("b", tags=["x"]), forget_after_days=1)
    shop.editor.update_facts(catalogue_imported=True)
    sleeper = EditedCatalogue(store)
    assert sleeper.listed() == {"a", "b"}
    shop.editor.delete_item("a")
    assert pass_days(shop, clock, 2) == (0, 1)
    assert sleeper.listed(ItemFilter("tags", any_of=("x",))) == {"b"}
    assert sleeper.catalogue.facts.catalogue_imported


def test_a_turning_catalogue_levels_off(store, clock):
    shop = EditedCatalogue(store, default_lifetime_days=1, forget_after_days=1)
    shop.editor.update_facts(catalogue_imported=True)
    sizes = set()
    for day in range(12):
        pass_days(shop, clock, 1)
        today = {f"{day}.{i}" for i in range(20)}
        shop.editor.put_items([StoredItem(name, attributes={"address": name}) for name in today])
        assert shop.listed(ItemFilter("address", none_of=("none",))) == today
        assert shop.catalogue.value_codes("address", shop.catalogue.allowed().rows).max() < 80
        if day > 3:
            sizes.add((len(store.read_items(0, 1000)), len(shop.catalogue.ids)))
    assert sizes == {(61, 60)}
