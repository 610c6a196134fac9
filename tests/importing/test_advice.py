"""Nothing is silently ignored or invented, and what an error or a report advises works when it is followed."""

import re
import shlex

import pytest

DAY = 1_577_836_800_000


def advised(message, start):
    """The first option in the message that starts so, with its value, as a shell would split it."""
    return shlex.split(re.search(rf"(?=--){start}(?:'[^']*'|[^\s,.)])*", message)[0])


@pytest.mark.parametrize(
    ("header", "cell"),
    [("dt", "2020-01-01"), ("day", "01.01.2020"), ("t", "1577836800"), ("d", "20200101"), ("Datum", "43831")],
)
def test_the_only_column_of_dates_is_the_time(shop, header, cell):
    report = shop.load(
        f"{header},user,item,birth_date,phone,cost\n{cell},1,a,1990-05-06,1500000000,30000\nTotal,,,,,30000\n"
    )
    assert shop.logs("time") == {"u:1": [DAY]}
    assert f"took '{header}' for timestamp" in report


@pytest.mark.parametrize(
    ("events", "option", "fields", "stored"),
    [
        ("user,item,left at,came\n1,a,2020-01-01,2019-01-01\n", "--column ", ["time"], [DAY]),
        ("user,item,kind,then\n1,a,like,view\n", "--column ", ["action"], ["like"]),
        ("user,item,event,a,b\n1,x,rating,4,2\n", "--column ", ["rating"], [4]),
        ("user,product\n1,P1 P2\n1,P3\n", "--column ", ["item"], ["P1", "P2", "P3"]),
        ("user,product\n1,\"['x', 'y']\"\n", "--column ", ["item"], ["x", "y"]),
        ("user,product\n1,jam|tea\n", "--column ", ["item"], ["jam", "tea"]),
        ("user,product\n1,A1 B2\n", "--layout ", ["item"], ["A1 B2"]),
        ("user,item,qty,status\n1,a,1,Schon bezahlt\n", "--paid ", ["action"], ["purchase"]),
        ("user,item,date\n1,a,01/02/2020\n", "--date-order ", ["time"], [DAY + 31 * 86_400_000]),
        ("user,item,qty,price\n1,a,2,1.250\n", "--decimal ", ["value"], [2.5]),
        ("user,item,progress\n1,a,3600\n", "--column ", ["item"], ["a"]),
        ("user,item\n1,a\n,b\n", "--skip-bad-rows", ["item"], ["a"]),
    ],
)
def test_an_errors_advice_works(shop, events, option, fields, stored):
    file = shop.file(events)
    error = shop.run("--events", file)
    assert error.startswith("Error")
    assert "Stored" in shop.run("--events", file, *advised(error, option)).splitlines()[-1]
    assert shop.logs(*fields) == {"u:1": stored}


@pytest.mark.parametrize("lines", ["tea,jam\noats,tea,figs\n", "tea;jam;\r\noats;tea;figs\r\n", "7 8\n9 7 10\n"])
def test_baskets_are_orders_and_count_once_when_the_file_grows(shop, lines):
    flags = advised(shop.run("--events", shop.file(lines)), "--layout ")
    shop.run("--events", shop.file(lines.partition("\n")[0]), *flags)
    shop.run("--events", shop.file(lines), *flags)
    assert sorted(shop.logs("action").values()) == [["purchase"] * 2, ["purchase"] * 3]


def test_an_error_shows_the_real_header_and_all_that_is_missing(shop):
    file = shop.file("Plays\nwho,game-title,hours,\nann,Alpha,27,1\n")
    error = shop.run("--events", file)
    assert "the columns are 'who', 'game-title', 'hours'" in error
    assert "--column user_id=HEADER item_id=HEADER" in error
    shop.run("--events", file, "--column", "user_id=who", "item_id=game-title")
    assert shop.logs("item") == {"u:ann": ["Alpha"]}


def test_a_column_of_known_actions_is_the_action_but_a_category_is_not(shop):
    shop.load("user,item,category,Signal\n1,a,watch,Dislike\n1,b,watch,add_to_cart\n")
    assert shop.logs("action") == {"u:1": ["dislike", "cart"]}


def test_an_events_value_is_a_rating_only_beside_that_action(shop):
    shop.load("USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\n1,a,RATING,7.0\n1,b,watch,850\n")
    shop.load("user,item,action,value\n2,a,rating,3\n2,b,purchase,19.5\n")
    assert shop.logs("rating") == {"u:1": [7, None], "u:2": [3, None]}
    assert shop.logs("value")["u:2"][1] == 19.5


def test_typed_headers_totals_guards_and_nan(shop):
    report = shop.load('user_id:token\titem_id:token\trating:float\n\'01\t="007"\t.2\n01\tb\tNaN\nTotal\t\t0.2\n')
    assert shop.logs("item", "action") == {"u:01": [("007", "rating"), ("b", "view")]}
    assert shop.facts.rating_scale == (0, 1)
    assert "a row of totals" in report and "spreadsheet guard dropped in 'user_id': 1 row" in report


def test_titles_as_ids_are_no_lists(shop):
    titles = [
        *(f"The film {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"),
        "Eat, Pray, Love",
        "3:10 1957",
        "[REC]",
    ]
    shop.load("user\tmovie\n" + "".join(f"1\t{title}\n" for title in titles))
    assert shop.logs("item") == {"u:1": titles}


def test_two_columns_are_one_field_only_if_they_agree_to_the_end(shop):
    rows = "customer_id,member_id,item\n" + "1,1,a\n" * 3000 + "2,,a\n"
    assert "Stored 3,001" in shop.run("--events", shop.file(rows))
    assert "could each be user_id" in shop.run("--events", shop.file(rows + "3,4,a\n"))


@pytest.mark.parametrize("cells", [("0.25", "1"), ("25%", "100%"), ("25", "100")])
def test_progress_and_impressions(shop, cells):
    shop.load("user,item,event,progress\n1,a,watched,{}\n1,b,read,{}\n1,c,impression,\n".format(*cells))
    assert shop.logs("item", "action", "progress") == {"u:1": [("a", "watch", 0.25), ("b", "read", 1)]}
    assert len(shop.profile("u:1").impressions) == 1


def test_fee_lines_are_pointed_out_with_a_command_that_hides_them_and_nothing_else(shop):
    orders = "order_id,item_id,item_name\n1,POST,POSTAGE\n1,BANK CHARGES,Bank Charges\n1,7,Postage stamp album\n"
    command = shlex.split(shop.load(orders).partition("out of lists: ")[2].splitlines()[0])
    assert command[:4] == ["recascade", "import", "--store", shop.location]
    assert "Hidden by --hide: 2 items" in shop.run(*command[2:])
    assert {name for name, item in shop.items.items() if item.hidden} == {"POST", "BANK CHARGES"}
    assert not shop.facts.catalogue_imported
    assert "fees" not in shop.load(orders, items="id,title\nPOST,POSTAGE\n7,Album\n", sync=True)
    assert shop.items["POST"].hidden
    assert "no such item" in shop.run("--hide", "PSOT")


@pytest.mark.parametrize("nothing", ["None", "NA", "-", "-1", "undefined"])
def test_a_placeholder_is_no_id_of_any_kind(shop, nothing):
    report = shop.load(
        [
            f"event_id,user,item,action\n{nothing},1,a,view\n{nothing},1,a,cart\n",
            f"order_id,user,item,date\n{nothing},2,a,2020-01-01\n{nothing},,b,2020-01-01\n",
        ],
        items=f"id,parent_id\na,{nothing}\nb,{nothing}\n{nothing},\n",
        users=f"id,age\n{nothing},30\n",
        skip_bad_rows=True,
    )
    assert {name: item.parent_id for name, item in shop.items.items()} == {"a": "", "b": ""}
    assert shop.logs("item", "action") == {"u:1": [("a", "view"), ("a", "cart")], "u:2": [("a", "purchase")]}
    assert "a placeholder for parent_id: 2 rows" in report


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ('{"user": 1, "lines": [{"id": 5, "qty": 2}]}', ["--column", "item_id=lines"], "is not one id"),
        ('{"user": 1, "lines": [{"id": 5, "qty": 2}]}', ["--column", "item_ids=lines"], "holds objects"),
        ('{\n "rows": [{"user": 1, "item": 2}]\n}', ["--skip-bad-rows"], "over several lines"),
        ('order_id,product_id,sku\n1,,"M1,C1"\n', [], "is a list of ids"),
        ("user,item,ts\n1,a,1.7041E+12\n", [], "has lost digits"),
        ("user,item,jour\n1,a,4 février 2020\n", [], "is not a time"),
        ("who,what,count\nuser,item,3\n", [], "the columns are 'who', 'what', 'count'"),
    ],
)
def test_what_would_be_misread_stops_the_import(shop, content, flags, message):
    error = shop.run("--events", shop.file(content), *flags)
    assert error.startswith("Error") and message in error


def test_a_json_list_is_not_offered_an_option_that_would_refuse_it(shop):
    error = shop.run("--events", shop.file('{"user": 1, "item": ["a", "b"]}'))
    assert "item_ids=item" in error and "--layout" not in error


def test_rows_that_became_views_for_want_of_a_known_header_say_how_to_change_that(shop):
    file = shop.file("user,item,Beleg,Zeit\n1,a,7,202001011430\n")
    assert "every row is a view, unless --column names" in shop.run("--events", file, "--dry-run")
    assert "every row is a view" not in shop.run("--events", file, "--column", "order_id=Beleg")
    assert shop.logs("action", "time") == {"u:1": [("purchase", DAY + 52_200_000)]}


def test_json_as_python_and_padded_columns_write_it(shop):
    shop.load('{"user": 1, "item": "a  ", "rating": NaN, "note": "x\\": NaN,"}\n{"user":1,"item":"b","rating":4}\n')
    assert shop.logs("item", "rating") == {"u:1": [("a", None), ("b", 4)]}
