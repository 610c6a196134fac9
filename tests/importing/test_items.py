import json
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from recascade.catalogue.edits import Editor
from recascade.catalogue.item import ItemPatch
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade_app.importing.options import DecimalMark


def catalogue(numbers):
    return "item_id,title\n" + "".join(f"{number},Thing {number}\n" for number in numbers)


def hidden(shop):
    return {item_id for item_id, item in shop.items.items() if item.hidden}


def by_hand(shop, item_id, **fields):
    with shop.open() as store:
        assert not Editor(store).patch_items([ItemPatch(item_id, **fields)])


def column(shop, *cells, **options):
    shop.load(items="item_id;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)), **options)
    items = shop.items
    return [items[str(n)].attributes.get("x") for n in range(len(cells))]


def test_every_field_from_a_table_and_from_json(shop):
    shop.load(
        items="item_id,title,description,categories,tags,embedding,parent_id,hidden,publish_time,expire_time,size\n"
        "a,Hat,Warm,Head | Wool,new,0.5|-1,p,yes,2024-01-01,1800000000,38|39\n"
    )
    line = {
        **{"item_id": "b", "title": "Hat", "description": "Warm", "categories": ["Head", "Wool"], "tags": ["new"]},
        **{"embedding": [0.5, -1], "parent_id": "p", "hidden": True, "attributes": {"size": [38, 39]}},
        **{"publish_time": "2024-01-01T00:00:00Z", "expire_time": 1800000000},
    }
    shop.load(items=shop.file(json.dumps(line), "items.jsonl"))
    for item in (shop.items["a"], shop.items["b"]):
        assert (item.title, item.description, item.categories, item.tags) == ("Hat", "Warm", ["Head", "Wool"], ["new"])
        assert np.frombuffer(item.embedding, "<f4").tolist() == [0.5, -1]
        assert (item.parent_id, item.hidden, item.attributes) == ("p", True, {"size": [38, 39]})
        assert (item.publish_time, item.expire_time) == (1_704_067_200_000, 1_800_000_000_000)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12", "4.50", "", "-3"], [12, 4.5, None, -3]),
        (["1.234,50", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1,234.50", "1,234", "$3"], [1234.5, 1234, 3]),
        (["1 234,5 €", "NA"], [1234.5, None]),
        (["10", "12", "on request"], [10, 12, "on request"]),
        (["00123", "456"], ["00123", "456"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["S", "M", "10"], ["S", "M", "10"]),
        (["(2)", "2-", "−2", "１２．５"], [-2, -2, -2, 12.5]),
        (["TRUE", "false"], [True, False]),
        (["NA", "DE"], ["NA", "DE"]),
        (["red|blue", "red", "[new]"], [["red", "blue"], "red", "[new]"]),
    ],
)
def test_attribute_values(shop, cells, values):
    assert repr(column(shop, *cells)) == repr(values)


def test_a_number_that_could_be_either_needs_the_option(shop):
    with pytest.raises(InvalidArgument, match=r"line 3, column 'x': '1.234' could be 1.234 or 1234.*--decimal"):
        column(shop, "5", "1.234")
    assert column(shop, "5", "1.234", decimal=DecimalMark.COMMA) == [5, 1234]


def test_only_the_columns_present_change(shop, rebuilds):
    shop.load(items="item_id,title,brand,price,sale\na,Hat,Acme,10,8\n")
    shop.load(items="item_id,price,sale\na,12,\n")
    assert (shop.items["a"].title, shop.items["a"].attributes) == ("Hat", {"brand": "Acme", "price": 12})
    assert not rebuilds


def test_only_a_changed_parent_needs_a_rebuild(shop, rebuilds):
    for _ in range(2):
        shop.load(items="item_id,parent_id\nred,hat\nhat,hat\nscarf,0\n")
    assert {name: item.parent_id for name, item in shop.items.items()} == {"red": "hat", "hat": "", "scarf": ""}
    assert len(rebuilds) == 1


def test_rows_of_one_item_merge(shop):
    assert "merged into an earlier row of the same item: 1 row" in shop.load(items="id,name,price\na,Hat,1\na,,2\n")
    assert (shop.items["a"].title, shop.items["a"].attributes) == ("Hat", {"price": 2})


def test_published_may_be_a_time_or_a_year(shop):
    shop.load(items=["id,published\na,2024-01-01\n", "id,published\nb,1995\n"])
    assert (shop.items["a"].publish_time, shop.items["b"].attributes) == (1_704_067_200_000, {"published": 1995})


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("item_id,parent_id\nx,\na,b\nb,a\n", "line 3: the parents of 'a' lead round in a circle"),
        ("item_id,embedding\na,1|2\nb,1|2|3\n", "line 3: the embedding has 3 numbers, but other items' have 2"),
        ("item_id,embedding\na,1|x\n", "line 2, .*embedding holds NaN"),
        ("item_id,hidden\na,maybe\n", "line 2, column 'hidden': 'maybe' is not true or false"),
        ("item_id,tags\na," + "|".join(map(str, range(1001))) + "\n", "line 2, .*more than 1000 values"),
        ("item_id,size,size\na,1,2\n", "two columns called 'size'"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_items_store_nothing(shop, items, message):
    with pytest.raises(InvalidArgument, match=message):
        shop.load(items=items)
    assert not shop.items


def test_sync_hides_what_is_missing_and_shows_it_again_but_not_what_a_person_hid(shop):
    shop.load(items=catalogue(range(10)))
    by_hand(shop, "0", hidden=True)
    assert "Hidden by --sync: 1 item" in shop.load(items=catalogue(range(2, 10)), sync=True)
    assert hidden(shop) == {"0", "1"}
    shop.load(items="item_id,price\n1,5\n")
    assert hidden(shop) == {"0", "1"}
    assert "1 shown again" in shop.load(items=catalogue(range(10)), sync=True)
    assert hidden(shop) == {"0"}
    by_hand(shop, "1", hidden=True)
    shop.load(items=catalogue(range(10)), sync=True)
    assert hidden(shop) == {"0", "1"}


def test_a_person_may_take_over_an_imports_hiding(shop):
    shop.load(items=catalogue(range(10)))
    shop.load(items=catalogue(range(2, 10)), sync=True)
    shop.load(items="item_id,published\n2,false\n3,false\n")
    for item_id in "02":
        by_hand(shop, item_id, hidden=True)
    shop.load(items="item_id,published\n2,false\n")
    shop.load(items=catalogue(range(10)), sync=True)
    shop.load(items="item_id,published\n2,true\n3,true\n")
    assert hidden(shop) == {"0", "2"}


def test_sync_refuses_to_hide_more_than_a_fifth(shop):
    shop.load(items=catalogue(range(10)))
    with pytest.raises(FailedPrecondition, match=r"would hide 3 of 10.*--force"):
        shop.load(items=catalogue([*range(7), 11]), sync=True)
    assert not hidden(shop) and "11" not in shop.items
    shop.load(items=catalogue(range(8)), sync=True)
    shop.load(items=catalogue(range(1)), sync=True, force=True)
    assert len(hidden(shop)) == 9


def test_publishing_undoes_only_an_imports_hiding(shop):
    shop.load(items="item_id,published\na,false\nb,true\n")
    by_hand(shop, "b", hidden=True)
    shop.load(items="item_id\na\nb\n", sync=True)
    shop.load(items="item_id,published\na,false\nb,false\n")
    assert hidden(shop) == {"a", "b"}
    shop.load(items="item_id,published\na,true\nb,true\n")
    assert hidden(shop) == {"b"}
    shop.load(items="item_id,hidden\nb,false\n")
    assert not hidden(shop)


def test_in_json_a_missing_key_changes_nothing_and_a_null_clears(shop):
    shop.load(items="item_id,title,price,sale\na,Hat,10,8\nb,Cap,5,4\n")
    lines = '{"item_id":"a","attributes":{"sale":null}}\n{"item_id":"b","title":null,"attributes":{"price":6}}\n'
    shop.load(items=shop.file(lines, "items.jsonl"))
    found = [(item.title, item.attributes) for item in (shop.items["a"], shop.items["b"])]
    assert found == [("Hat", {"price": 10}), ("", {"price": 6, "sale": 4})]


def test_json_values_may_differ_in_type_from_line_to_line(shop):
    lines = [
        {"item_id": 1, "tags": "a|b", "size": 38, "attributes": {"fit": ["x", "y"], "n": 1}},
        {"item_id": "02", "tags": ["c, d", 'e"'], "size": ["S", "M"], "attributes": {"fit": "z", "n": "many"}},
        {"item_id": 2**64 - 1, "tags": [], "size": True, "attributes": {}},
    ]
    shop.load(items=shop.file("\n".join(map(json.dumps, lines)), "items.jsonl"))
    assert {name: (item.tags, item.attributes) for name, item in shop.items.items()} == {
        "1": (["a", "b"], {"size": "38", "fit": ["x", "y"], "n": 1}),
        "02": (["c, d", 'e"'], {"size": ["S", "M"], "fit": "z", "n": "many"}),
        str(2**64 - 1): ([], {"size": "true"}),
    }


def test_parquet_keeps_its_types(shop):
    columns = {
        **{"item_id": [b"a"], "title": [None], "tags": [["x|y"]], "new": [True], "sizes": [[38, 39]]},
        **{"price": pl.Series([19.99], dtype=pl.Float32), "weight": [1.234], "cost": [Decimal("2.50")]},
        **{"embedding": pl.Series([[1, 2]], dtype=pl.Array(pl.Float64, 2)), "added": [date(2024, 1, 31)]},
    }
    pl.DataFrame(columns).write_parquet(shop.folder / "items.parquet")
    shop.load(items=shop.folder / "items.parquet")
    item = shop.items["a"]
    assert (item.tags, np.frombuffer(item.embedding, "<f4").tolist()) == (["x|y"], [1, 2])
    assert item.attributes == {
        **{"new": True, "sizes": [38, 39], "price": 19.99, "weight": 1.234, "cost": 2.5, "added": "2024-01-31"}
    }


@pytest.mark.parametrize(
    ("header", "cells", "first"),
    [
        ("genres", ["Drama, Crime", "Drama", "Comedy, Crime"], ["Drama", "Crime"]),
        ("genres", ["Drama,Crime", "Comedy"], ["Drama", "Crime"]),
        ("category", ["Toys, Games & More", "Toys, Games & More", "Books"], ["Toys, Games & More"]),
        ("category", ["Clothing, Shoes > Men", "Clothing, Shoes > Women"], ["Clothing, Shoes > Men"]),
        ("category", ["Under 1,000", "Under 1,500"], ["Under 1,000"]),
        ("genre:token_seq", ["Drama Crime", "Comedy"], ["Drama", "Crime"]),
        ("genre:token_seq", ["Film Noir, Crime", "Crime"], ["Film Noir", "Crime"]),
        ("genre", ["Film Noir", "Comedy"], ["Film Noir"]),
    ],
)
def test_a_list_of_categories_is_told_from_one_name(shop, header, cells, first):
    report = shop.load(items=f"item_id\t{header}\n" + "".join(f"i{n}\t{cell}\n" for n, cell in enumerate(cells)))
    assert list(shop.items["i0"].categories) == first
    assert ("is one category" in report) == ("," in first[0])


def test_a_last_row_of_totals_is_no_item(shop):
    assert "a row of totals" in shop.load(items="item_id,title,stock\ntotal,Total yoghurt,3\nTotal,,3\n")
    assert list(shop.items) == ["total"]


def test_a_catalogue_split_over_two_commands_is_not_new_but_its_next_edition_brings_new_items(shop):
    for ids in ("a", "b", "a\nb\nc"):
        shop.load(items=f"item_id\n{ids}\n")
    assert [name for name, item in shop.items.items() if item.published] == ["c"]
