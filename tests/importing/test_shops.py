import pytest

from recascade.contracts.ids import short_hash
from recascade_app.importing import tables

SHOPIFY_PRODUCTS = """\
Handle,Title,Body (HTML),Vendor,Type,Tags,Published,Option1 Name,Option1 Value,Variant SKU,Variant Grams,\
Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,SEO Title,Status
tee,Tee,"<p>Soft &amp; <b>l</b>ight</p><style>p {}</style><p>Cotton</p>",Acme,Shirts,"men, sale",true,Size,S,T-S,90,\
shopify,0,deny,20.00,https://shop.example/1.jpg,,active
tee,,,,,,,,M,T-M,95,shopify,3,deny,18.50,https://shop.example/2.jpg,,
tee,,,,,,,,,,,,,,,https://shop.example/3.jpg,,
cap,Cap,,Acme,,,true,Title,Default Title,,0,shopify,0,deny,9,,,active
mug,Mug,,Acme,,,true,Title,Default Title,,0,,0,deny,5,,,draft
mug-2,Mug,,Acme,,,false,Title,Default Title,,0,,0,deny,5,,,active
"""
SHOPIFY_ORDERS = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at,Id
#1,ann@example.com,paid,2024-01-31 09:30:00 -0500,1,Renamed,T-M,,551
#1,,,,1,Cap,,,
#1,,,,1,Cap,,,
#2,,paid,2024-02-01 09:30:00 -0500,2,Tee - S,,,552
#2,,,,1,Mug,,,
#3,bo@example.com,refunded,2024-02-02 09:30:00 -0500,1,Cap,,,553
#3,,,,1,Tee,,,
#4,bo@example.com,paid,2024-02-02 09:30:00 -0500,1,Cap,,2024-02-03 09:30:00 -0500,554
"""
WOO_PRODUCTS = """\
ID,Type,SKU,Name,Published,Visibility in catalog,Short description,Description,Date sale price ends,Tax status,\
In stock?,Stock,Sale price,Regular price,Categories,Images,Parent,Attribute 1 name,Attribute 1 value(s),Meta: _x
10,variable,hood,Hoodie,1,visible,Short,<p>Warm</p>\\nwool,,taxable,1,,,,"Clothing > Hoodies, Sale\\, winter",\
"https://shop.example/1.png, https://shop.example/2.png",,Color,"Red, Blue",1
11,variation,hood-r,Hoodie - Red,1,visible,,,,taxable,0,0,42,45,,,hood,Color,Red,
12,variation,,Hoodie - Blue,1,visible,,,2020-01-01,taxable,1,7,30,45,,,id:10,Color,Blue,
13,simple,007,Belt,-1,visible,Leather,,,taxable,1,,,9,,,,,,
14,simple,,Secret,1,hidden,,,,taxable,1,,,9,,,,,,
"""


def test_a_shopify_products_rows_become_the_product_and_its_variants(shop):
    shop.load(items=SHOPIFY_PRODUCTS)
    items = shop.items
    tee = items["tee"]
    assert (tee.title, tee.description) == ("Tee", "Soft & light Cotton")
    assert (tee.categories, tee.tags) == (["Shirts"], ["men", "sale"])
    assert tee.attributes == {
        **{"vendor": "Acme", "image": "https://shop.example/1.jpg", "price": 18.5, "stock": 3},
        **{"url": "/products/tee", "sku": ["T-S", "T-M"]},
    }
    assert items["tee/S"].attributes == {"size": "S", "sku": "T-S", "price": 20, "stock": 0, "in_stock": False}
    assert (items["tee/M"].parent_id, items["tee/M"].attributes["in_stock"]) == ("tee", True)
    assert items["cap"].attributes == {
        "vendor": "Acme",
        "price": 9,
        "stock": 0,
        "in_stock": False,
        "url": "/products/cap",
    }
    assert items["mug"].attributes["in_stock"] is True
    assert {name for name, item in items.items() if item.hidden} == {"mug", "mug-2"}


@pytest.mark.parametrize("block", [5, 10**6])
def test_shopify_orders_become_purchases_of_the_catalogues_products(shop, monkeypatch, block):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", block)
    printed = shop.load(SHOPIFY_ORDERS, items=SHOPIFY_PRODUCTS)
    assert "matched to the catalogue: 4 of 5 lines (80%), 1 by SKU, 3 by title" in printed
    assert "left out 2 rows: the order's status is refunded (first at line 7)" in printed
    assert "left out 1 row: the order is cancelled" in printed
    assert "Stored 0 new events" in shop.load(SHOPIFY_ORDERS)
    first, second = 1_706_711_400_000, 1_706_797_800_000
    assert shop.logs("item", "action", "time") == {
        "u:ann@example.com": [(item, "purchase", first) for item in ("tee", "cap", "cap")],
        "s:order:#2": [("tee", "purchase", second), ("Mug", "purchase", second)],  # Two products are called Mug.
    }
    assert shop.logs("event_id")["s:order:#2"] == [short_hash("#2")] * 2


def test_woocommerce_variations_are_variants(shop):
    shop.load(items=WOO_PRODUCTS)
    items = shop.items
    assert (items["10"].description, items["10"].categories) == ("Warm wool", ["Clothing", "Hoodies", "Sale, winter"])
    assert items["10"].attributes == {
        **{"sku": "hood", "color": ["Red", "Blue"], "price": 42, "in_stock": True},
        "image": "https://shop.example/1.png",
    }
    assert items["11"].attributes == {"sku": "hood-r", "color": "Red", "price": 42, "stock": 0, "in_stock": False}
    assert (items["11"].parent_id, items["12"].parent_id, items["12"].attributes["price"]) == ("10", "10", 45)
    assert (items["13"].description, items["13"].attributes["sku"]) == ("Leather", "007")
    assert {name for name, item in items.items() if item.hidden} == {"13", "14"}


def test_woocommerce_guests_are_not_one_customer(shop):
    shop.load(items=WOO_PRODUCTS)
    shop.load(
        "order_id,order_date,status,customer_id,billing_city,sku,item_name,quantity\n"
        "1,2024-01-31,wc-completed,0,Ely,hood-r,,1\n"
        "2,2024-01-31,wc-completed,0,Rye,,Hoodie - Blue,1\n"
        "3,2024-01-31,wc-processing,5,Rye,007,,1\n"
        "4,2024-01-31,wc-failed,6,Rye,007,,1\n"
    )
    assert shop.logs("item") == {"s:order:1": ["11"], "s:order:2": ["12"], "u:5": ["13"]}


def test_invoices_with_returns_and_guests_give_titles(shop):
    printed = shop.load(
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
        "501,100A,TIN MUG,6,2010-12-01 08:26:00,2.55,1234.0,France\n"
        "C502,100A,TIN MUG,-1,2010-12-01 09:00:00,2.55,1234.0,France\n"
        "503,200,,1,2010-12-01 09:30:00,1.00,,France\n"
    )
    assert "'.0' dropped in 'CustomerID': 1 row" in printed
    assert "left out 1 row: a return (first at line 3)" in printed
    assert shop.logs("item", "action") == {"u:1234": [("100A", "purchase")], "s:order:503": [("200", "purchase")]}
    assert {name: item.title for name, item in shop.items.items()} == {"100A": "TIN MUG", "200": ""}


def test_an_order_line_never_renames_a_product(shop):
    shop.load("order_id,item_id,item_name\n1,a,Old\n1,b,Cap\n", items="item_id,title\na,Hat\nb,\n")
    assert {name: item.title for name, item in shop.items.items()} == {"a": "Hat", "b": "Cap"}


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("earlier", [(), "item_id,title\nold,Old\n"], ids=["no catalogue", "an older catalogue"])
def test_orders_that_came_before_their_products_move_to_them_and_count_once(shop, earlier, together):
    orders = SHOPIFY_ORDERS + "#5,cy@example.com,paid,2024-02-05 09:30:00 -0500,1,Tee - M,T-M,,555\n#5,,,,1,Tee,T-S,,\n"
    orders += "#5,,,,1,Cap,NO-SUCH-SKU,,\n"
    assert ("most lines name no product" in shop.load(items=earlier, events=orders)) == bool(earlier)
    report = shop.load(items=SHOPIFY_PRODUCTS, events=orders if together else ())
    assert "now matched to the catalogue: 5 items" in report
    assert set(shop.logs("item")["u:cy@example.com"]) == {"tee", "cap"}
    assert "now matched" not in shop.load(events=orders)
    assert {user: sorted(items) for user, items in shop.logs("item").items()} == {
        "u:ann@example.com": ["cap", "cap", "tee"],
        "s:order:#2": ["Mug", "tee"],
        "u:cy@example.com": ["cap", "tee", "tee"],
    }


def test_order_0_is_no_order(shop):
    shop.load("order_id,user,sku,status\n0,a,x,paid\n0,,y,paid\n0,a,z,refunded\n0,b,x,\n")
    assert shop.logs("item") == {"u:a": ["x"], "u:b": ["x"]}
