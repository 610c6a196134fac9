"""Files in the words of other shops, trackers and publishers."""

import pytest

from recascade.contracts.errors import InvalidArgument


def test_a_code_fence_is_no_id(shop):
    report = shop.load(items="```csv\nitem_id,title\na,A\n```\n", users="```\nuser_id,age\n1,30\n```")
    assert (list(shop.items), shop.attributes()) == (["a"], {"u:1": {"age": 30}})
    assert "left out 1 row: a Markdown code fence (first at line 4)" in report


def test_a_json_array_is_read_whole_or_not_at_all(shop):
    with pytest.raises(InvalidArgument, match="is not a whole JSON array"):
        shop.load(items='[\n{"id": "a"},\n{"id":', skip_bad_rows=True)
    shop.load(items='[\n  {"id": "a",\n   "title": "Hat"}\n]')
    assert shop.items["a"].title == "Hat"


def test_trackers_actions_are_ours_unless_declared(shop):
    shop.config = {"events": {"actions": {"buy": 2}}}
    actions = ["view_item", "Product Added", "transaction", "Buy", "REFUND", "scroll", "login"]
    rows = "".join(f"1,a,{action}\n" for action in actions)
    report = shop.load(f"user_id,item_id,event_name\n{rows}", skip_bad_rows=True)
    assert shop.logs("action") == {"u:1": ["view", "cart", "purchase", "buy"]}
    assert "left out 1 row: a refund" in report
    assert "declares more): 'login', 'scroll'" in report


@pytest.mark.parametrize(
    ("cell", "columns", "action"), [("dislike", [], "dislike"), ("book", [], "view"), ("dislike", ["action="], "view")]
)
def test_a_type_is_the_action_only_if_it_holds_one(shop, cell, columns, action):
    shop.load(f"user,item,type\n1,a,{cell}\n", columns=columns)
    assert shop.logs("action") == {"u:1": [action]}


def test_a_purchase_date_is_the_time_of_a_purchase(shop):
    shop.load("user_id,item_id,purchased_at\n1,a,1700000000\n")
    assert shop.logs("action", "time") == {"u:1": [("purchase", 1_700_000_000_000)]}


def test_nameless_visitors_are_not_one_user(shop):
    nobody = ["Guest", "(not set)", "undefined", "NA", "0", "-1", "-", "None"]
    rows = "".join(f"{name},{number},a\n" for number, name in enumerate(nobody))
    report = shop.load(f"personId,sessionId,item_id\n{rows}guest,,d\n7,0,b\n7,0,undefined\n")
    assert shop.logs("item") == {f"s:{number}": ["a"] for number in range(len(nobody))} | {"u:7": ["b"]}
    assert "left out 1 row: no user or session" in report and "left out 1 row: it names no item" in report


def test_only_orders_that_came_to_nothing_are_left_out(shop):
    report = shop.load(
        "user_id,item_id,qty,status,cancelled,rating\n"
        "1,a,1,Paid,false,5\n1,b,1,partially_refunded,0000-00-00 00:00:00,\n1,c,1,,,\n"
        "1,d,1,Paid,true,\n1,e,1,Cancelled by customer,,\n1,f,1,Returned,0,\n"
    )
    bought = [("a", "purchase", 5), ("b", "purchase", None), ("c", "purchase", None)]
    assert shop.logs("item", "action", "rating") == {"u:1": bought}
    assert "statuses taken: 'paid', 'partially_refunded'" in report


def test_a_line_number_is_no_product_id(shop):
    shop.load("Order Number,Email (Billing),SKU,Item #\n10,a,CAP,1\n", items="id,sku\n1,TEE\n2,CAP\n")
    assert shop.logs("item") == {"u:a": ["2"]}


def test_drafts_and_inactive_items_are_hidden_until_published(shop):
    shop.load(items="id,status,active\na,Draft,1\nb,publish,0\nc,publish,1\nd,used,\n")
    assert {name for name, item in shop.items.items() if item.hidden} == {"a", "b"}
    shop.load(items="id,status\na,publish\n")
    assert {name for name, item in shop.items.items() if item.hidden} == {"b"}


def test_a_feeds_prices_and_tags(shop):
    shop.load(items="id\tprice\ttags\na\t15.50 USD\tred, wool\n")
    assert (shop.items["a"].attributes, shop.items["a"].tags) == ({"price": 15.5, "currency": "USD"}, ["red", "wool"])


def test_users_known_by_another_kind_of_id_are_pointed_out(shop):
    events = "email,item_id\na@example.com,x\n"
    assert "None of them" in shop.load(events, users="customer_id,email\n77,a@example.com\n")
    assert "None of them" not in shop.load(events, users="email,age\na@example.com,30\n")


def test_an_attribute_in_another_case_is_pointed_out(shop):
    shop.load(items="id,price\na,1\n")
    assert "'Price' does not update the stored 'price'" in shop.load(items="id,Price\na,2\n")
