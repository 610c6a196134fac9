"""The same facts, as different tools spell them."""

import pytest


@pytest.mark.parametrize(
    "text",
    [
        "order_id,state,customer_id,product_id,qty\n1,canceled,5,a,1\n2,complete,5,b,1\n",
        "order_id,post_status,customer_id,product_id\n1,wc-refunded,5,a\n2,wc-completed,5,b\n",
        "order_id,customer_id,product_id,refunded\n1,5,a,true\n2,5,b,false\n",
        "order_id,customer_id,product_id,refunded\n2,5,b,0.00\n",
        "user_id,item_id,action,status\n5,a,purchase,refunded\n5,b,purchase,paid\n",
        "user_id,item_id,action,cancelled_at\n5,a,purchase,2024-01-01\n5,b,purchase,\n",
        "user_id,item_id,status\n5,a,refunded\n5,b,paid\n",
    ],
)
def test_only_the_order_that_stands_is_a_purchase(shop, text):
    shop.run("--events", shop.file(text))
    assert shop.logs("item", "action") == {"u:5": [("b", "purchase")]}


@pytest.mark.parametrize("nobody", ["Null", "0.0", "(none)", "-1.0", "N.A.", "--", "Not Set", "UNDEFINED", "NAN"])
def test_a_placeholder_leaves_the_event_to_its_session(shop, nobody):
    shop.run("--events", shop.file(f"SessionID|UserID|ItemID\n1|{nobody}|a\n2|ann|b\n"))
    assert set(shop.logs("item", "action")) == {"s:1", "u:ann"}


@pytest.mark.parametrize(
    "text",
    [
        "id,name,price\na,A,1\n(1 row)\n",
        "id,name,price\n--,----,-----\na,A,1\n\n(1 rows affected)\n",
        "| id | name |\n|---|---|\n| a | A |\n",
        "sku;name;price\na;A;1\nGesamtergebnis;;1\n",
    ],
)
def test_rules_and_footers_are_no_items(shop, text):
    assert "left out" in shop.run("--items", shop.file(text))
    assert list(shop.items) == ["a"]


@pytest.mark.parametrize(
    "cell", ["('Crime', 'Drama')", "{'Drama', 'Crime'}", "{Crime,Drama}", "[Crime, Drama]", 'c(""Crime"", ""Drama"")']
)
def test_a_printed_list_gives_its_categories(shop, cell):
    shop.run("--items", shop.file(f'id,title,genres\n1,A,"{cell}"\n'))
    assert list(shop.items["1"].categories) == ["Crime", "Drama"]


def test_plural_actions_are_read(shop):
    shop.run("--events", shop.file("user_id,item_id,type\nu,a,clicks\nu,b,carts\nu,c,orders\n"))
    assert sorted(shop.logs("item", "action")["u:u"]) == [("a", "click"), ("b", "cart"), ("c", "purchase")]


def test_a_header_of_numbered_items_is_no_basket(shop):
    shop.run("--events", shop.file("Item(s),Item 1,Item 2\n2,milk,tea\n1,jam,\n"), "--layout", "baskets")
    baskets = [sorted(item for item, _ in log) for log in shop.logs("item", "action").values()]
    assert sorted(baskets) == [["jam"], ["milk", "tea"]]
