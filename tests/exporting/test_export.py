import asyncio
import csv

import fastexcel
import polars as pl
import pytest

from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade_app.exporting import output
from recascade_app.exporting.command import export_command
from recascade_app.exporting.job import Job, Kind
from recascade_app.exporting.run import export
from tests.exporting.shop import SECTIONS, assert_same_file, lists_in, trained_shop
from tests.harness import in_process, run, settings_for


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


@pytest.mark.parametrize("kind", Kind)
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


def test_a_failure_leaves_the_old_file_and_nothing_else(shop, tmp_path):
    (file := tmp_path / "lists.csv").write_text("old")
    with pytest.raises(InvalidArgument, match="nonesuch"):
        export(shop[1], Job("broken"), file)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"output": "lists.pdf"}, r"\.parquet, \.csv or \.xlsx"),
        ({"output": "nowhere/lists.csv"}, "folder that exists"),
        ({"scenario": "typo"}, "typo"),
        ({"limit": 1001}, "--limit"),
        ({"kind": Kind.ALIKE}, "--similar"),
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
