import asyncio
import csv

import fastexcel
import polars as pl
import pytest

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade_app.exporting import output
from recascade_app.exporting.command import export_command
from recascade_app.exporting.job import Job, SimilarKind
from recascade_app.exporting.run import export
from tests.exporting.shop import SECTIONS, assert_same_file, lists_in, trained_shop
from tests.harness import in_process, run, settings_for
from tests.lists.support import numbered, pins, where


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return trained_shop(tmp_path_factory.mktemp("shop"))


def from_api(settings, route, requests):
    async def ask():
        async with in_process(settings.store, **SECTIONS) as api:
            return {owner: (await getattr(api, route)(**request))["items"] for owner, request in requests.items()}

    return {
        owner: [(item["item_id"], pytest.approx(item["score"], rel=1e-5)) for item in items]
        for owner, items in asyncio.run(ask()).items()
    }


def send(location, events=(), items=()):
    async def write():
        async with in_process(location) as api:
            if items:
                await api.put_items(items=list(items))
            await api.write_events(events=list(events))

    asyncio.run(write())
    return settings_for(location)


@pytest.mark.parametrize(("scenario", "limit", "length"), [("", None, 10), ("mail", None, 6), ("mail", 3, 3)])
def test_every_user_gets_the_list_that_the_api_gives(shop, tmp_path, monkeypatch, scenario, limit, length):
    data, settings = shop
    monkeypatch.setattr(output, "_ROWS_PER_PART", 500)
    export(settings, Job(scenario, limit), file := tmp_path / "lists.parquet")
    requests = {user: {"user_id": user, "scenario": scenario, "limit": limit} for user in data.users["user_id"]}
    assert lists_in(file) == from_api(settings, "recommend", requests)
    assert {len(items) for items in lists_in(file).values()} == {length}
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("kind", SimilarKind)
def test_every_item_gets_the_similar_items_that_the_api_gives(shop, tmp_path, kind):
    data, settings = shop
    export(settings, Job("mail", similar=kind), file := tmp_path / "similar.parquet")
    requests = {item: {"item_ids": [item], "kind": kind.name, "scenario": "mail"} for item in data.items["item_id"]}
    assert lists_in(file) == from_api(settings, "similar", requests)
    assert pl.read_parquet(file).columns == ["item_id", "rank", "similar_item_id", "score"]


def test_the_command_with_workers_writes_the_same_file(shop, tmp_path):
    _, settings = shop
    export(settings, Job(), tmp_path / "one.parquet")
    flags = "--store", settings.store, "--output", tmp_path / "two.parquet", "--workers", 2
    assert "3,000 rows for 300 users" in run("export", *flags, groups__min_users=10)
    assert_same_file(tmp_path / "two.parquet", tmp_path / "one.parquet")


@pytest.mark.parametrize("kind", ["txt", "csv", "parquet"])
def test_listed_users_come_once_in_order_and_strangers_are_counted(shop, tmp_path, kind):
    data, settings = shop
    known, file = data.users["user_id"][5], tmp_path / f"users.{kind}"
    frame = pl.DataFrame({"email": "a@example.com", "user_id": ["007", known, "007"]})
    if kind == "txt":
        file.write_bytes(f"\ufeff```\r\n007\r\n\r\n{known} \r\n007\r\n```".encode())
    else:
        getattr(frame, f"write_{kind}")(file)
    assert "not in the store: 1" in export(settings, Job(), tmp_path / "lists.parquet", file)
    assert list(lists_in(tmp_path / "lists.parquet")) == ["007", known]


def test_an_address_in_two_letter_cases_gets_one_list(shop, tmp_path):
    (file := tmp_path / "users.txt").write_text("Ann@Example.com\nann@example.com\nBo\nbo")
    export(shop[1], Job(), tmp_path / "lists.parquet", file)
    assert list(lists_in(tmp_path / "lists.parquet")) == ["Ann@Example.com", "Bo", "bo"]


def test_cells_stay_text_and_sessions_and_hidden_items_stay_out(store_location, tmp_path):
    risky, plain = ["=1+1", "+1", "-1", "@a", " =1", "\tx", "'=1"], ["007", "1E5", 'a,"b"\nc', "'tis", "🙂"]
    events = [{"user_id": name, "item_id": "seen"} for name in risky + plain] + [{"session_id": "s", "item_id": "seen"}]
    items = [{"item_id": name} for name in risky + plain] + [{"item_id": "secret", "hidden": True}]
    settings = send(store_location, events, items)
    summary = export(settings, Job(limit=50), tmp_path / "lists.csv")
    with (tmp_path / "lists.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    expected = {f"'{name}" for name in risky} | set(plain)
    assert {row["user_id"] for row in rows} == {row["item_id"] for row in rows} == expected
    assert '"007"' in (tmp_path / "lists.csv").read_text(encoding="utf-8")
    assert f"spreadsheet runs them: {2 * 7 * 12}" in summary
    assert "No trained model" in summary
    export(settings, Job(limit=50), tmp_path / "lists.parquet")
    assert set(lists_in(tmp_path / "lists.parquet")) == {*risky, *plain}


def test_a_workbook_keeps_every_id_as_text(tmp_path):
    names = {"007", "1e5", "3-4", "=1+1", "{=1}", "https://example.com", "<r><t>a</t></r>", "12345678901234567"}
    settings = send(tmp_path / "store", [{"user_id": "007", "item_id": "seen"}], [{"item_id": name} for name in names])
    export(settings, Job(), tmp_path / "lists.xlsx")
    sheet = fastexcel.read_excel(tmp_path / "lists.xlsx").load_sheet(0).to_polars()
    assert (set(sheet["user_id"]), set(sheet["item_id"])) == ({"007"}, names)


def test_lists_with_nothing_eligible_leave_a_header_and_a_note(shop, tmp_path):
    assert "nothing eligible, and so no rows: 300" in export(shop[1], Job("nothing"), file := tmp_path / "none.csv")
    assert file.read_text() == '"user_id","rank","item_id","score"\n'


def test_a_likely_typo_in_the_scenario_is_told(shop, tmp_path):
    assert "Check the scenario: no item has the attribute 'nonesuch'" in export(
        shop[1], Job("typo"), tmp_path / "a.csv"
    )


def test_a_failure_leaves_the_old_file_and_nothing_else(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "SHEET_ROWS", 1000)
    (file := tmp_path / "lists.xlsx").write_text("old")
    with pytest.raises(InvalidArgument, match="a worksheet holds"):
        export(shop[1], Job(), file)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


CARDS = [
    {"item_id": "mug", "title": "=Mug", "attributes": {"url": "https://a.example/m", "image": ["1.jpg"], "price": 9}},
    {"item_id": "top", "title": "Top", "attributes": {"link": "https://a.example/t"}},
    {"item_id": "tiny", "parent_id": "top", "attributes": {"price": 5, "image": "t.jpg", "in_stock": False}},
    {"item_id": "old", "parent_id": "top", "hidden": True, "attributes": {"price": 1}},
    {"item_id": "small", "parent_id": "top", "attributes": {"price": "20.50", "image_link": "s.jpg"}},
    {"item_id": "large", "parent_id": "top", "attributes": {"price": 22}},
    {"item_id": "bare"},
    {"item_id": "sold", "attributes": {"in_stock": False}},
]  # fmt: skip


def test_a_mail_gets_each_items_card_and_nothing_sold_out(tmp_path):
    settings, job = send(tmp_path / "store", [{"user_id": "ann", "item_id": "seen"}], CARDS), Job(include_items=True)
    for suffix in ("parquet", "csv", "xlsx"):
        export(settings, job, tmp_path / f"mail.{suffix}")
    cards = pl.read_parquet(tmp_path / "mail.parquet").drop("user_id", "rank", "score")
    assert cards.columns == ["item_id", "title", "link", "image", "price"]
    assert cards.sort("item_id").rows() == [
        ("bare", None, None, None, None),
        ("mug", "=Mug", "https://a.example/m", "1.jpg", 9),
        ("top", "Top", "https://a.example/t", "s.jpg", 20.5),
    ]
    assert "'=Mug" in pl.read_csv(tmp_path / "mail.csv")["title"]
    assert "=Mug" in fastexcel.read_excel(tmp_path / "mail.xlsx").load_sheet(0).to_polars()["title"]

    export(settings, Job(similar=SimilarKind.ALIKE), tmp_path / "alike.parquet")
    lists = lists_in(tmp_path / "alike.parquet")
    assert "sold" in lists and all(name != "sold" for items in lists.values() for name, _ in items)


def test_a_mail_has_the_price_of_a_variant_that_passes_its_filters(tmp_path):
    send(tmp_path / "store", [{"user_id": "ann", "item_id": "seen"}], CARDS)
    settings = settings_for(tmp_path / "store", scenarios={"dear": {"filters": [{"attribute": "price", "min": 21}]}})
    export(settings, Job(scenario="dear", include_items=True), tmp_path / "mail.parquet")
    assert pl.read_parquet(tmp_path / "mail.parquet").select("item_id", "price").rows() == [("top", 22)]


def test_a_purchase_from_a_mail_is_credited(tmp_path):
    settings = send(tmp_path / "store", [{"user_id": name, "item_id": "seen"} for name in ("ann", "bo")], CARDS)
    export(settings, Job(recommendation_ids=True), tmp_path / "mail.parquet")
    lists = pl.read_parquet(tmp_path / "mail.parquet").select("user_id", "recommendation_id").unique()
    assert lists["user_id"].n_unique() == lists["recommendation_id"].n_unique() == len(lists) == 2

    async def buy(user, recommendation_id):
        async with in_process(settings.store) as api:
            event = {"user_id": user, "item_id": "mug"}
            await api.write_events(events=[event | {"action": "click", "recommendation_id": recommendation_id}])
            await api.write_events(events=[event | {"action": "purchase", "value": 9}])
            return await api.stats()

    assert asyncio.run(buy(*lists.row(0)))["credited_revenue"] == 9


def test_a_stored_scenarios_rules_hold_for_each_seed(tmp_path):
    settings = send(tmp_path / "store", items=numbered(8, shelf=lambda n: n % 2))

    async def store_scenario():
        async with in_process(settings.store) as api:
            same, pair = where("shelf", same_as_seed=True), {"seed_id": "i0", "item_id": "i2"}
            await api.put_scenario(name="shelf", filters=[same], blocked_pairs=[pair], pins=pins(i6=2))

    asyncio.run(store_scenario())
    export(settings, Job("shelf", similar=SimilarKind.ALIKE), tmp_path / "alike.parquet")
    lists = {seed: [name for name, _ in items] for seed, items in lists_in(tmp_path / "alike.parquet").items()}
    assert lists["i0"] == ["i4", "i6"] and lists["i2"][1] == "i6" and sorted(lists["i1"]) == ["i3", "i5", "i7"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"output": "lists.pdf"}, r"\.parquet, \.csv or \.xlsx"),
        ({"output": "nowhere/lists.csv"}, "folder that exists"),
        ({"scenario": "typo"}, "typo"),
        ({"limit": 1001}, "--limit"),
        ({"kind": SimilarKind.ALIKE}, "--similar"),
        ({"users": "ids.csv", "similar": True}, "do not go together"),
        ({"users": "ids.csv"}, "no user_id column"),
        ({"users": "empty.txt"}, "names no user"),
        ({"users": "long.txt"}, "row 2"),
        ({"users": "text.parquet"}, "cannot be read"),
    ],
)
def test_bad_input_is_named(shop, tmp_path, flags, message):
    for name, text in {"ids.csv": "a\n1", "empty.txt": "", "long.txt": "a\n" + "b" * 9999, "text.parquet": "a"}.items():
        (tmp_path / name).write_text(text)
    flags = {"output": "lists.csv"} | flags
    paths = {name: tmp_path / flags[name] for name in ("output", "users") if name in flags}
    with pytest.raises(InvalidArgument, match=message):
        export_command(**flags | paths, store=shop[1].store)


def test_an_empty_store_is_no_empty_file(tmp_path):
    with pytest.raises(FailedPrecondition, match="recascade import"):
        export(settings_for(tmp_path / "store"), Job(), tmp_path / "lists.csv")
    assert not (tmp_path / "lists.csv").exists()
