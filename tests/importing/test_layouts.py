"""Feeds, trackers and the other known layouts, also as spreadsheets and Windows save them."""

import csv
import gzip
import io
import json
from xml.sax.saxutils import escape

import polars as pl
import pytest
import xlsxwriter

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from tests.harness import ids, in_process

FEED = [
    {"id": "r-S", "item_group_id": "robe", "title": "Robe & belt", "availability": "in stock", "price": "80.00 HUF"}
    | {"sale_price": "40.50 HUF", "sale_price_effective_date": "2020-01-01T00:00+0100/2999-01-01T00:00+0100"}
    | {"product_type": "Women > Robes", "image_link": "https://shop.example/r.jpg", "cost_of_goods_sold": "9.00 HUF"},
    {"id": "cap", "title": "Cap", "availability": "out_of_stock", "price": "1200.00 HUF", "sale_price": "5.00 HUF"}
    | {"sale_price_effective_date": "2020-01-01T00:00Z/2020-02-01T00:00Z", "product_type": "Hats"},
]


def table(rows, separator="\t", ending="\n"):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator=ending)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def xml(rows, root="rss", item="item", declaration='<?xml version="1.0"?>'):
    entries = ("".join(f"<g:{name}>{escape(text)}</g:{name}>" for name, text in row.items()) for row in rows)
    shipping = "<g:shipping><g:price>4.00 HUF</g:price></g:shipping>"
    body = "".join(f"<{item}>{entry}{shipping}</{item}>" for entry in entries)
    return f'{declaration}<{root} xmlns:g="http://base.google.com/ns/1.0"><title>Shop</title>{body}</{root}>'


def workbook(rows):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([list(rows[0]), *([row.get(name) for name in rows[0]] for row in rows)]):
            sheet.write_row(at, 0, cells)
    return buffer.getvalue()


FORMS = {
    "tsv": table(FEED),
    "windows": "\ufeff"
    + table(
        [{name: text.replace(".", ",") if "HUF" in text else text for name, text in row.items()} for row in FEED],
        ";",
        "\r\n",
    ),
    "xlsx": workbook(FEED),
    "rss": xml(FEED),
    "atom": gzip.compress(xml(FEED, "feed", "entry").encode()),
    "latin": xml(FEED, declaration='<?xml version="1.0" encoding="ISO-8859-1"?><!--é-->').encode("latin-1"),
    "utf-16": xml(FEED).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_google_feed(shop, form):
    shop.load(items=shop.file(FORMS[form], "feed"))
    robe, cap = shop.items["r-S"], shop.items["cap"]
    assert (robe.title, robe.parent_id, robe.categories) == ("Robe & belt", "robe", ["Women", "Robes"])
    shown = [[item.attributes.get(name) for name in ("price", "currency", "in_stock", "image")] for item in (robe, cap)]
    assert shown == [[40.5, "HUF", True, "https://shop.example/r.jpg"], [1200, "HUF", False, None]]
    assert "cost_of_goods_sold" not in robe.attributes


def test_a_feed_in_another_currency_needs_force(shop):
    shop.load(items=FORMS["tsv"])
    euros = FORMS["rss"].replace("HUF", "EUR").replace("1200", "3")
    with pytest.raises(FailedPrecondition, match=r"priced in 'EUR', but the catalogue has it in 'HUF'.*--force"):
        shop.load(items=euros)
    assert shop.items["cap"].attributes["price"] == 1200
    shop.load(items=euros, force=True)
    assert shop.items["cap"].attributes["price"] == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml(FEED)[:-20], "is not a whole XML feed"),
        ("<html><body>Sign in</body></html>", "no <item>"),
        (xml(FEED, declaration='<!DOCTYPE rss [<!ENTITY x SYSTEM "other.txt">]>'), "declares XML entities"),
        (table(FEED).replace("out_of_stock", "soon"), "'soon' is not a known availability"),
    ],
    ids=["cut", "html", "entity", "availability"],
)
def test_a_broken_feed_stores_nothing(shop, content, message):
    with pytest.raises(InvalidArgument, match=message):
        shop.load(items=content)
    assert not shop.items


def ga4(name, second, items=(), order=None):
    return {"event_name": name, "event_timestamp": f"17000000{second:02}000000", "user_pseudo_id": "p"} | {
        "user_id": "ann",
        "ecommerce": {"transaction_id": order},
        "items": [{"item_id": item, "price": 2.5, "quantity": 2} for item in items],
    }


def segment(name, second, items=(), order=None):
    products = [{"product_id": item, "price": 2.5, "quantity": 2} for item in items]
    return {"type": "track", "event": name, "anonymousId": "p", "userId": "ann", "messageId": f"m{second}"} | {
        "timestamp": f"2023-11-14T22:13:{second:02}Z",
        "context": {"page": {"path": "/"}},
        "properties": products[0] if len(products) == 1 and not order else {"order_id": order, "products": products},
    }


@pytest.mark.parametrize("form", ["lines", "array", "parquet"])
@pytest.mark.parametrize(
    ("event", "names"),
    [
        (ga4, "page_view,view_item,begin_checkout,purchase,refund"),
        (segment, "Signed In,Product Viewed,Checkout Started,Order Completed,Order Refunded"),
    ],
)
def test_a_trackers_export(shop, form, event, names):
    nothing, view, checkout, purchase, refund = names.split(",")
    log = [event(nothing, 0), event(view, 1, "a"), event(checkout, 2, "ab"), event(purchase, 3, "ab", "T1")]
    log += [event(purchase, 4, "ab", "T1"), event(purchase, 5, "c", "T2")]  # The first order's page was reloaded.
    content = "\n".join(map(json.dumps, log)) if form == "lines" else json.dumps(log, indent=1)
    if form == "parquet":
        pl.read_json(content.encode()).write_parquet(buffer := io.BytesIO())
        content = buffer.getvalue()
    report = shop.load(content)
    assert shop.logs("item", "action")["u:ann"] == [("a", "view"), *((item, "purchase") for item in "abc")]
    assert shop.logs("value")["u:ann"][1:] == [5, 5, 5]
    assert f"'{checkout}'" in report
    shop.load("\n".join(map(json.dumps, [event(refund, 6, "b", "T1"), event(refund, 7, "", "T2")])))
    assert shop.logs("item") == {"u:ann": ["a", "a"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Magento", "sku,store_view_code,name\nA,,Tee\n"),
        ("BigCommerce", "Item,ID,Name,Inventory Tracking\nProduct,1,Tee,none\n"),
        ("BigCommerce", "Item,ID,Name,Price\nProduct,1,Tee,5\nImage,2,,\n"),
        ("BigCommerce", "Item Type,Product ID,Product Code/SKU\nProduct,1,A\n"),
        ("WooCommerce", 'ID,Type,UGS,Nom,Publié\n1,"simple, virtual",,Tee,-1\n2,variation,,Tee,1\n'),
        ("WooCommerce", "ID;Tipo;Nombre\n1;simple;Tee\n"),
        ("WooCommerce", "ID;Typ;Name\n1;simple;Tee\n2;simple;Cap\n3;bundle;Both\n"),
        ("Wix", "handleId,fieldType,name,sku\nx,Product,Tee,A\n"),
    ],
)
def test_an_export_that_would_be_misread_is_refused_by_name(shop, name, content):
    with pytest.raises(InvalidArgument, match=f"is a {name} product export.*Merchant product feed.*--layout plain"):
        shop.load(items=content)
    assert "Items: " in shop.load(items=content, layout="plain")


def test_an_export_under_the_wrong_option_is_told_the_right_one(shop):
    with pytest.raises(InvalidArgument, match=r"Shopify order export.*with --events"):
        shop.load(users="Name,Email,Lineitem name\n#1,a@example.com,Tee\n")
    with pytest.raises(InvalidArgument, match=r"Shopify product export.*with --items"):
        shop.load(events=TOPS)


TOPS = """\
Handle,Title,Option1 Name,Option1 Value,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy
top,Top,Size,Small,shopify,0,deny
top,,,Large,shopify,2,deny
tee,Tee,Size,Small,shopify,1,deny
kit,Kit,Title,Default Title,shopify,1,continue
"""
STOCK = "Handle,Option1 Name,Option1 Value,COO,"


async def test_a_size_that_is_sold_out_is_not_found_until_the_inventory_has_it(shop):
    async def small():
        async with in_process(shop.location) as api:
            return sorted(ids(await api.trending(filters=[{"attribute": "size", "any_of": ["Small"]}])))

    shop.load(items=TOPS)
    assert await small() == ["tee"]
    rows = "top,Size,Small,,A,0\ntop,Size,Small,,B,3\ntee,Size,Small,,A,0\ntee,Size,Small,,B,not stocked\n"
    shop.load(items=f"{STOCK}Location,Available (not editable)\n{rows}")
    assert await small() == ["top"]


def test_an_inventory_with_a_column_for_each_location(shop):
    rows = "top,Size,Small,,1,2\nkit,Title,Default Title,,0,0\nnew,Size,S,,1,1\n"
    report = shop.load(items=[f"{STOCK}Shop,Depot\n{rows}", TOPS])
    stock = {name: (item.attributes.get("stock"), item.attributes.get("in_stock")) for name, item in shop.items.items()}
    assert (stock["top/Small"], stock["kit"]) == ((3, True), (0, True))
    assert "new" not in stock and "left out 1 row: not in the catalogue" in report


def test_a_variant_that_has_left_the_export_is_hidden_until_it_is_back(shop):
    shop.load(items=TOPS)
    shop.load(
        items=TOPS.replace("top,,,Large,shopify,2,deny\n", "").replace("Tee,Size,Small", "Tee,Title,Default Title")
    )
    assert {name: item.parent_id for name, item in shop.items.items() if item.hidden} == {
        "top/Large": "top",
        "tee/Small": "",
    }
    shop.load(items=TOPS)
    assert not any(item.hidden for item in shop.items.values()) and shop.items["tee/Small"].parent_id == "tee"


def test_shopifys_customers_meet_their_orders_and_keep_no_name_or_phone(shop):
    report = shop.load(
        "Name,Email,Lineitem name,Lineitem sku\n#1,ANN@example.com,Renamed,'007\n#1,,Mug,\n",
        items="Handle,Title,Variant SKU,Status\ntent,Tent,007,active\nmug,Mug,,active\nold,Mug,,archived\n",
        users="Customer ID,First Name,Email,Accepts Email Marketing,Phone,Total Spent,Tags\n"
        "'70,Ann,Ann@example.com,yes,'+1555,9,\"vip, new\"\n'71,Bo,,no,'+1556,0,\n",
    )
    assert shop.attributes() == {"u:ann@example.com": {"tags": ["vip", "new"]}}
    assert shop.logs("item") == {"u:ann@example.com": ["tent", "mug"]}
    assert "left out 1 row: no Email" in report and "e-mail address put in lower case: 2 rows" in report


def test_nested_cells_are_flattened(shop):
    shop.load(
        items="id\tgenres\tdescription\tdetails\tsizes\n"
        "a\t[{'id': 1, 'name': 'Drama'}]\t['One.', \"It's two.\"]\t{'Fit': {'EU': 38}}\t['S' 'M']\n"
        'b\t[["Home", "Bath"], ["Gifts"]]\t[New] | soft\t{}\t[]\n'
    )
    a, b = shop.items["a"], shop.items["b"]
    assert (a.categories, a.description) == (["Drama"], "One. It's two.")
    assert a.attributes == {"details.Fit.EU": 38, "sizes": ["S", "M"]}
    assert (b.categories, b.description, b.attributes) == (["Home", "Bath", "Gifts"], "[New] | soft", {})


def test_between_tabs_a_quote_may_be_only_a_character(shop):
    titles = {"1": '"Loud" Trio', "2": '"Open', "3": 'Nail 5"', "4": "Two\nlines"}
    shop.load(items='id\tname\n1\t"Loud" Trio\n2\t"Open\n3\tNail 5"\n4\t"Two\nlines"\n')
    assert {name: item.title for name, item in shop.items.items()} == titles


def test_a_plain_files_stock_words_become_in_stock(shop):
    shop.load(items=["id,In Stock\na,No\n", "id,stock_status\nb,outofstock\nc,onbackorder\nd,ask us\n"])
    shop.load(items="id,in_stock\ne,0\nf,7\n")
    assert [shop.items[name].attributes.get("in_stock") for name in "abcdef"] == [False, False, True, None, False, True]


def test_counts_and_words_in_one_column_of_stock(shop):
    shop.load(items=["id,in_stock\na,5\nb,sold out\n", "id,in_stock\nc,-3\nd,1\n"])
    assert [shop.items[name].attributes["in_stock"] for name in "abcd"] == [True, False, False, True]


def test_a_currencys_sign_counts_as_its_code(shop):
    feed = "id\tavailability\timage_link\tprice\na\tin stock\tx\t{}\n"
    shop.load(items=feed.format("8.00 EUR"))
    shop.load(items=feed.format("9,00 €"))
    with pytest.raises(FailedPrecondition, match=r"priced in '\$'"):
        shop.load(items=feed.format("$12.00"))
    assert shop.items["a"].attributes["price"] == 9


def test_a_feeds_unescaped_markup_and_an_item_with_only_googles_category(shop):
    rows = [FEED[0], {"id": "cap", "description": "MARKUP", "google_product_category": "Apparel > Hats"}]
    shop.load(items=xml(rows).replace("MARKUP", "<p>A <b>warm</b> cap</p>"))
    assert (shop.items["cap"].description, shop.items["cap"].categories) == ("A warm cap", ["Apparel", "Hats"])
    assert shop.items["r-S"].categories == ["Women", "Robes"] and "shipping" not in shop.items["cap"].attributes


def test_a_flattened_google_analytics_export_keeps_its_values(shop):
    shop.load("event_name,user_pseudo_id,items.item_id,items.price,items.quantity\npurchase,p,a,3,2\n")
    assert shop.logs("item", "value") == {"s:p": [("a", 6)]}


@pytest.mark.parametrize("stock", ["Available (not editable)", "On hand (current)", "Location,On hand"])
def test_a_trimmed_inventory_gives_stock_and_hides_nothing(shop, stock):
    shop.load(items=TOPS)
    shop.load(items=f"Handle,Title,Option1 Name,Option1 Value,{stock}\ntop,Top,Size,Small,{'A,' * stock.count(',')}4\n")
    assert shop.items["top/Small"].attributes["stock"] == 4
    assert not any(item.hidden for item in shop.items.values())


@pytest.mark.parametrize("rest", ["SKU,Available", "HS Code,Depot", "Location,Incoming (not editable)", "SKU,COO"])
def test_an_inventory_whose_stock_is_in_doubt_is_refused(shop, rest):
    shop.load(items=TOPS)
    with pytest.raises(InvalidArgument, match="Export it again with all its columns"):
        shop.load(items=f"Handle,Title,Option1 Name,Option1 Value,{rest}\ntop,Top,Size,Small,,4\n")


def test_an_inventorys_stock_can_be_named(shop):
    shop.load(
        items=[TOPS, "Handle,Option1 Value,On hand (new),Location\ntop,Small,4,A\n"], columns=["stock=On hand (new)"]
    )
    assert shop.items["top/Small"].attributes["stock"] == 4


def test_segments_older_id_is_a_products_but_never_an_orders(shop):
    properties = {
        "Viewed Product": {"id": "a", "name": "Cap"},
        "Product Added": {"id": "row", "product_id": "b"},
        "Completed Order": {"id": "T1", "orderId": "T1", "products": [{"id": "c"}, {"sku": "d"}]},
    }
    log = [segment(name, second) | {"properties": own} for second, (name, own) in enumerate(properties.items())]
    shop.load("\n".join(map(json.dumps, log)))
    assert shop.logs("item") == {"u:ann": ["a", "b", "c", "d"]}
