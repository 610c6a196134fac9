"""What later exports and the API do to what an import stored, and what they must not undo."""

import time
from datetime import UTC, datetime

import pytest

from recascade.catalogue.edits import Editor
from recascade.catalogue.item import ItemPatch
from recascade.contracts.errors import InvalidArgument
from recascade_app.importing import plan
from tests.harness import in_process

HEADER = "order_id,email,sku,quantity,price,status,date\n"


def orders(*lines, date="2024-01-01"):
    return HEADER + "".join(f"{line},{date}\n" for line in lines)


async def test_deletions_and_merges_outlast_an_overlapping_export(shop):
    day1 = "user_id,session_id,item_id,action,timestamp\n" + "".join(
        f"{row},170000000{n}\n"
        for n, row in enumerate(["Ann@Example.com,,a,view", "bo,,a,purchase", "bo,,b,view", ",s,c,view"])
    )
    shop.load(day1)
    async with in_process(shop.location) as api:
        await api.delete_user(user_id="ann@example.com")
        await api.delete_events(user_id="bo", item_id="a")
        await api.merge_users(from_session_id="s", to_user_id="bo")
    report = shop.load(day1 + "bo,,d,view,1700000009\n", users="user_id,age\nANN@example.com,30\n")
    with shop.open() as store:
        assert (store.totals().events, shop.logs("item")["u:bo"]) == (3, ["b", "c", "d"])
    assert "Dropped 3 events" in report and "the attributes of 1 erased user" in report
    shop.load(f"user_id,item_id,timestamp\nann@example.com,e,{int(time.time()) + 60}\n")
    assert shop.logs("item")["u:ann@example.com"] == ["e"]


@pytest.mark.parametrize("later", ["1,a,x,1,5,Refunded", "1,a,x,1,5,wc-cancelled", "1,a,x,0,5,paid"])
def test_a_later_export_takes_a_purchase_back_for_good(shop, later):
    first = orders("1,a,x,1,5,paid", "1,a,x,1,5,paid", "2,a,x,3,5,paid")
    shop.load(first)
    assert "Removed 2 purchases" in shop.load(orders(later, later))
    assert "Dropped 2 events" in shop.load(first)
    assert shop.logs("item", "value") == {"u:a": [("x", 15)]}


def test_a_line_of_quantity_0_spares_its_twin_and_an_unpaid_order_may_be_paid_later(shop):
    shop.load(orders("1,a,x,0,5,paid", "1,a,x,1,5,paid", "2,a,y,1,5,pending", "3,a,z,1,5,failed"))
    assert shop.logs("item") == {"u:a": ["x"]}
    shop.load(orders("2,a,y,1,5,paid", "3,a,z,1,5,processing"))
    assert shop.logs("item") == {"u:a": ["x", "y", "z"]}


def test_an_unknown_status_is_never_silently_a_purchase(shop):
    assert "add --paid storniert" in shop.load(orders("1,a,x,1,5,paid", "2,a,y,1,5,Storniert"))
    assert shop.logs("item") == {"u:a": ["x"]}


def test_an_order_that_was_paid_for_and_then_cancelled_is_no_purchase(shop):
    shop.load("order_id,user,sku,Payment status,Order status\n1,a,x,paid,Cancelled\n2,a,y,paid,Pending\n")
    shop.load("user,item,action,financial_status\na,z,purchase,refunded\na,z,view,\n")
    assert shop.logs("item", "action") == {"u:a": [("y", "purchase"), ("z", "view")]}


def test_value_is_price_times_quantity_in_any_notation(shop):
    shop.load("order_id;user;sku;qty;price\n1;a;x;2;1.234,50 €\n1;a;y;1.000;0,5\n1;a;z;1;ask\n", decimal="comma")
    assert str(shop.logs("value")) == "{'u:a': [2469.0, 500.0, nan]}"


async def test_a_nightly_import_is_credited_once_and_a_refund_undoes_it(shop):
    shop.load(items="id\nx\n")
    async with in_process(shop.location) as api:
        listed = await api.recommend(user_id="a")
        click = {"user_id": "a", "item_id": "x", "action": "click", "recommendation_id": listed["recommendation_id"]}
        await api.write_events(events=[click])
    soon = datetime.fromtimestamp(time.time() + 1, UTC).isoformat()
    for status, revenue in [("paid", 15), ("paid", 15), ("refunded", 0)]:
        shop.load(orders(f"1,a,x,3,5,{status}", date=soon))
        async with in_process(shop.location) as api:
            assert (await api.stats())["credited_revenue"] == revenue


def test_unchanged_items_are_not_even_read_unless_the_catalogue_has_changed(shop, monkeypatch):
    reads, real = [], plan.read_items
    monkeypatch.setattr(plan, "read_items", lambda *given: reads.append(real(*given)))
    items = "id,price\n" + "".join(f"{n},5\n" for n in range(9))
    shop.load(items=items)
    assert "Nothing has changed" in shop.load(items=items, sync=True)
    assert len(reads) == 1
    with shop.open() as store:
        Editor(store).upsert_items([ItemPatch("1", attributes={"price": 6}), ItemPatch("extra")])
    assert "Stored 1 new or changed item" in shop.load(items=items)
    assert "Hidden by --sync: 1 item" in shop.load(items=items, sync=True)


def test_the_same_feed_is_read_again_while_a_sale_is_still_to_end(shop, monkeypatch):
    feed = "id,availability,price,sale_price,sale_price_effective_date\na,in_stock,9,5,2020-01-01/2990-01-01\n"
    shop.load(items=feed)
    assert shop.items["a"].attributes["price"] == 5
    monkeypatch.setattr("recascade_app.importing.run.now_ms", lambda: 33 * 10**12)
    shop.load(items=feed)
    assert shop.items["a"].attributes["price"] == 9


def test_a_refunded_order_goes_whole_though_its_product_was_renamed(shop):
    export = "Name,Email,Financial Status,Lineitem name\n#1,a,{},Mug - Red\n#1,a,,Mug - Blue\n#2,a,paid,Cap\n"
    shop.load(export.format("paid"), items="id,title\nmug,Mug\ncap,Cap\n")
    assert "Removed 2 purchases" in shop.load(export.format("refunded"), items="id,title\nmug,Big cup\n")
    assert shop.logs("item") == {"u:a": ["cap"]}


@pytest.mark.parametrize("status", ["Refunded (partially)", "part-refunded", "non-refunded", "Canceled Reversal"])
def test_a_status_that_only_mentions_a_refund_removes_nothing(shop, status):
    shop.load(orders("1,a,x,1,5,paid"))
    shop.load(orders(f"1,a,x,1,5,{status}", "2,a,y,1,5,paid"))
    assert shop.logs("item") == {"u:a": ["x", "y"]}


def test_a_refund_that_removes_nothing_says_so(shop):
    shop.load(orders("1,a,x,1,5,paid"))
    assert "Removed 0 purchases" in shop.load(orders("1,b,x,1,5,refunded"))
    assert "removing no purchase: 1 row" in shop.load("user,sku,qty,status\na,x,1,refunded\n")
    assert shop.logs("item") == {"u:a": ["x"]}


MUGS = "Name,Email,Created at,Lineitem name,Lineitem sku\n#1,a,2024-01-01,Mug,\n#1,a,,Tall cup,M1\n"
MUG = "id,title,sku\nmug,Mug,M1\n"


@pytest.mark.parametrize("orders_first", [False, True])
@pytest.mark.parametrize(
    ("change", "later"),
    [("mug,Big cup,M2\n", "mug"), ("mug,Old cup,M2\nnew,Mug,M1\n", "new"), ("twin,Mug,M1\n", "Mug")],
    ids=["renamed", "title taken over", "title shared"],
)
def test_an_order_keeps_its_product_when_the_catalogue_changes(shop, orders_first, change, later):
    shop.load(MUGS, items=() if orders_first else MUG)
    shop.load(items=MUG)
    shop.load(MUGS, items="id,title,sku\n" + change)
    assert shop.logs("item") == {"u:a": ["mug", "mug"]}
    assert not shop.items.keys() & {"Mug", "M1"} or orders_first
    for _ in range(2):
        shop.load(MUGS + "#2,a,2024-02-01,Mug,\n")
        assert shop.logs("item") == {"u:a": ["mug", "mug", later]}


def test_an_order_counts_once_after_its_product_is_deleted(shop):
    shop.load(MUGS, items=MUG)
    with shop.open() as store:
        Editor(store).delete_items(["mug"])
    assert "Stored 0 new events" in shop.load(MUGS)


LOG = "user,session,order_id,item,action,event_id,timestamp\n"
BOUGHT = LOG + "a,,7,x,purchase,{},1700000000\na,,7,y,purchase,{},1700000000\na,,8,x,purchase,,1700000001\n"


@pytest.mark.parametrize("own_ids", [("", ""), ("e1", "e2")], ids=["no ids", "ids"])
@pytest.mark.parametrize(
    ("refund", "left"), [(",,7,", ["x"]), (",s,7,y", ["x", "x"]), ("staff,,7,y", ["x", "x"])], ids=["order", "s", "u"]
)
def test_a_refund_under_another_name_removes_its_purchase_as_advised(shop, own_ids, refund, left):
    purchases, refunds = BOUGHT.format(*own_ids), f"{LOG}{refund},refund,,1700000009\n"
    shop.load(purchases)
    assert "its purchase's file and its own in one command" in shop.load(refunds)
    report = shop.load([refunds, purchases])
    assert f"Removed {3 - len(left)} purchase" in report and "in one command" not in report
    shop.load(purchases)
    assert shop.logs("item") == {"u:a": left}


def test_a_list_of_refunded_orders_is_told_what_it_lacks(shop):
    with pytest.raises(InvalidArgument, match="an empty column item_id"):
        shop.load("order_id,status\n1,refunded\n")
    shop.load([orders("1,a,x,1,5,paid", "1,a,x,1,5,paid", "2,a,y,1,5,paid"), "order_id,status,item_id\n1,refunded,\n"])
    assert shop.logs("item") == {"u:a": ["y"]}


def test_a_refund_spares_other_users_orders_of_the_same_number(shop):
    shop.load(orders("1,a,x,1,5,paid", "1,b,x,1,5,paid", "1,c,x,1,5,refunded", "2,a,y,1,5,paid", "2,c,y,1,5,refunded"))
    assert shop.logs("item") == {"u:a": ["x", "y"], "u:b": ["x"]}
