from contextlib import closing
from datetime import UTC, datetime

import pytest

from recascade.catalogue.edits import Editor
from recascade.contracts.errors import InvalidArgument, NotFound
from recascade.store import open_store
from tests.catalogue.support import ODD_IDS
from tests.gateway.write_support import Routes

FULL = {
    "item_id": "a",
    "title": "Hoodie",
    "description": "Warm",
    "categories": ["Clothes"],
    "tags": ["new"],
    "attributes": {"price": 19.9, "sizes": ["S", 3, True], "stock": 3},
    "embedding": [0.5, -1.0],
    "parent_id": "p",
    "hidden": True,
}


async def test_an_item_comes_back_as_it_was_put_and_patched(store):
    routes, other = Routes(store), Routes(store)
    times = {"publish_time": "1970-01-01T00:00:00Z", "expire_time": "9999-12-31T23:59:59Z"}
    assert await routes("put_items", items=[FULL | times]) == {"accepted": 1}
    expected = FULL | {name: datetime.fromisoformat(text).astimezone(UTC) for name, text in times.items()}
    assert await other("get_item", item_id="a") == expected
    patches = [{"item_id": "a", "title": "", "attributes": {"sizes": None, "stock": 0}}, {"item_id": "b"}]
    assert await routes("patch_items", items=patches) == {"accepted": 1, "not_found": ["b"]}
    assert await other("get_item", item_id="a") == expected | {"title": "", "attributes": {"price": 19.9, "stock": 0}}
    await routes("put_items", items=[{"item_id": "a"}])
    item = await other("get_item", item_id="a")
    assert {name: value for name, value in item.items() if value} == {"item_id": "a", "hidden": True}


async def test_each_write_holds_once_it_is_answered(store):
    routes = Routes(store)
    await routes("put_items", items=[{"item_id": name} for name in ODD_IDS])
    assert routes.listed() == set(ODD_IDS)
    await routes("patch_items", items=[{"item_id": "007", "hidden": True}])
    assert routes.listed() == set(ODD_IDS) - {"007"}
    for _ in range(2):
        assert await routes("delete_item", item_id="a/b") == {}
    await routes.write({"item_id": "a/b"})
    assert routes.listed() == set(ODD_IDS) - {"007", "a/b"}
    for name in ("a/b", "07"):
        with pytest.raises(NotFound, match=name):
            await routes("get_item", item_id=name)


async def test_bad_items_are_refused_by_field(store):
    routes = Routes(store)
    for bad, message in [
        ({"title": "No id"}, "items[1].item_id is empty"),
        ({"item_id": "b", "attributes": {"size": {"eu": 42}}}, "items[1].attributes.size must be"),
        ({"item_id": "b", "attributes": {"size": [None]}}, "items[1].attributes.size must be"),
        ({"item_id": "b", "embedding": ["NaN", 1]}, "items[1].embedding holds NaN"),
        ({"item_id": "b", "embedding": [1]}, "items[1].embedding has 1 numbers"),
    ]:
        with pytest.raises(InvalidArgument) as refusal:
            await routes("put_items", items=[FULL, bad])
        assert message in str(refusal.value)
    assert await routes("list_items") == {"items": [], "next_page_token": "", "total_size": 0}
    for fields in ({"limit": -1}, {"limit": 1001}, {"page_token": "x"}, {"page_token": "i" + "f" * 16}):
        with pytest.raises(InvalidArgument, match=next(iter(fields))):
            await routes("list_items", **fields)


async def test_pages_give_each_item_once_on_any_gateway_under_edits(store):
    gateways, names = (Routes(store), Routes(store)), [f"item {i}" for i in range(1200)]
    await gateways[0]("put_items", items=[{"item_id": name} for name in names])
    found, token = [], ""
    for turn in range(9):
        page = await gateways[turn % 2]("list_items", limit=250, page_token=token)
        found += [item["item_id"] for item in page["items"]]
        await gateways[0]("put_items", items=[{"item_id": found[0], "title": str(turn)}, {"item_id": f"new {turn}"}])
        if not (token := page["next_page_token"]):
            break
    assert sorted(name for name in found if name.startswith("item")) == sorted(names)


async def test_search_reads_titles_and_ids(store):
    routes = Routes(store)
    await routes("put_items", items=[{"item_id": "1", "title": "Große Straße"}, {"item_id": "2", "tags": ["strasse"]}])
    await routes.write({"item_id": "strasse-9"})

    async def found():
        return {item["item_id"] for item in (await routes("list_items", search="STRASSE"))["items"]}

    assert await found() == {"1", "strasse-9"}
    Editor(store).update_facts(catalogue_imported=True)
    assert await found() == {"1"}


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("1", ["1", "m", "10"]),
        ("The Matrix", ["m", "reloaded"]),
        ("leon", ["10", "v", "leonard", "napoleon"]),
        ("LÉON professional", ["10"]),
        ("oceans", ["1"]),
        ("東京", ["tokyo"]),
        ("%", ["%"]),
        ("matrix leon", []),
    ],
)
async def test_search_ranks_words_in_any_order_without_accents(tmp_path, search, expected):
    titles = {
        "1": "Ocean's Eleven",
        "10": "Léon: The Professional",
        "leonard": "Leonardo",
        "napoleon": "Napoleon",
        "m": "Matrix, The (Part 1)",
        "reloaded": "Matrix Reloaded, The (2003)",
        "tokyo": "東京物語",
        "%": "",
        "gone": "Leon Matrix 1",
    }
    with closing(open_store(str(tmp_path))) as store:
        routes = Routes(store)
        await routes("put_items", items=[{"item_id": name, "title": "Leon"} for name in titles])
        await routes("list_items", search=search)
        await routes("put_items", items=[{"item_id": name, "title": title} for name, title in titles.items()])
        await routes("put_items", items=[{"item_id": "v", "title": "Leon", "parent_id": "10"}])
        await routes("delete_item", item_id="gone")
        assert [item["item_id"] for item in (await routes("list_items", search=search))["items"]] == expected


async def test_a_search_is_paged_on_any_gateway(store):
    gateways, found, token = (Routes(store), Routes(store)), [], ""
    await gateways[0](
        "put_items", items=[{"item_id": f"{n:02}", "title": "Batman" + "!x" * (n // 8)} for n in range(22)]
    )
    for turn in range(5):
        page = await gateways[turn % 2]("list_items", search="batman", limit=5, page_token=token)
        found, token = found + [int(item["item_id"]) for item in page["items"]], page["next_page_token"]
        assert (page["total_size"], bool(token)) == (22, turn < 4)
    assert sorted(found) == list(range(22))
    assert found == sorted(found, key=lambda n: n // 8)


async def test_a_page_of_large_items_ends_early(store):
    routes = Routes(store)
    await routes("put_items", items=[{"item_id": name, "description": "x" * 900_000} for name in "abc"])
    page = await routes("list_items")
    rest = await routes("list_items", page_token=page["next_page_token"])
    assert (len(page["items"]), len(rest["items"]), rest["next_page_token"]) == (2, 1, "")
