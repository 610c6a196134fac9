"""A shop's own exports give the right lists, not just the right rows."""

from recascade_app.importing.command import import_files
from tests.harness import ids, in_process, settings_for

SHOPIFY_PRODUCTS = """\
Handle,Title,Vendor,Type,Published,Option1 Name,Option1 Value,Variant SKU,Variant Price,Status
tent,Ridge Tent,Acme,Camping,true,Size,Small,TENT-S,90,active
tent,,,,,,Large,TENT-L,120,
pegs,Steel Pegs,Acme,Hardware,true,Title,Default Title,PEGS,5,active
kettle,Copper Kettle,Brew,Kitchen,true,Title,Default Title,,30,active
tea,Green Tea,Brew,Drinks,true,Title,Default Title,,6,active
stove,Gas Stove,Acme,Camping,true,Title,Default Title,STOVE,40,draft
"""
WOO_PRODUCTS = """\
ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Regular price,Parent
10,variable,hood,Hoodie,1,visible,1,,
11,variation,hood-r,Hoodie - Red,1,visible,0,45,hood
12,variation,hood-b,Hoodie - Blue,1,visible,1,60,hood
13,simple,007,Belt,1,visible,1,9,
14,simple,cap,Cap,1,visible,1,9,
15,simple,sock,Sock,-1,visible,1,9,
"""


def load(folder, **files):
    paths = {kind: folder.with_name(f"{kind}.csv") for kind in files}
    for kind, path in paths.items():
        path.write_text(files[kind])
    import_files(settings_for(folder), **{kind: [path] for kind, path in paths.items()})


async def test_shopify_orders_teach_even_if_they_come_before_the_products(folder):
    baskets = [
        ("Ridge Tent - Small,TENT-S", "Steel Pegs,PEGS", "Gas Stove,STOVE"),
        ("Copper Kettle,", "Green Tea,"),
    ] * 4
    orders = "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku\n"
    for n, (first, *rest) in enumerate([*baskets, ("Ridge Tent - Large,TENT-L",)]):
        orders += f"#{n},{'ann@example.com' * (not rest)},paid,2024-01-1{n} 09:30:00 -0500,1,{first}\n"
        orders += "".join(f"#{n},,,,1,{line}\n" for line in rest)
    load(folder, events=orders)
    load(folder, items=SHOPIFY_PRODUCTS)
    async with in_process(folder) as api:
        found = ids(await api.recommend(user_id="ann@example.com"))
        assert found[0] == "pegs" and sorted(found) == ["kettle", "pegs", "tea"]
        assert ids(await api.similar(item_ids=["kettle"], kind="BOUGHT_TOGETHER"))[0] == "tea"
        assert (await api.neighbours(item_id="tent"))["neighbours"][0]["co_users"] == 4


async def test_woocommerce_variations_count_for_their_product(folder):
    lines = [(n, 0, sku) for n in range(4) for sku in (("hood-r", "hood-b")[n % 2], "007", "sock")]
    lines += [(5, 0, "cap"), (6, 9, "hood-r")]
    orders = "Order ID,Customer ID,Billing Country,SKU,Quantity\n" + "".join(
        f"{n},{who},DE,{sku},1\n" for n, who, sku in lines
    )
    load(folder, events=orders, items=WOO_PRODUCTS)
    async with in_process(folder) as api:
        assert ids(await api.recommend(user_id="9")) == ["13", "14"]
        stocked = {"attribute": "in_stock", "any_of": ["true"]}
        assert ids(await api.similar(item_ids=["13"], kind="BOUGHT_TOGETHER", filters=[stocked]))[0] == "10"
        assert ids(await api.similar(item_ids=["13"], filters=[stocked, {"attribute": "price", "max": 50}])) == ["14"]
