import gc
import random
import time
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from recascade.catalogue.edits import Editor
from recascade.catalogue.item import Standing
from recascade.contracts.errors import InvalidArgument, Unavailable
from recascade.contracts.ids import short_hash
from recascade.interactions.groups import GroupsConfig, groups_of
from recascade.interactions.repository import UserRepository
from recascade_app.importing import spill, tables

HEADER = "user_id,item_id,action,timestamp\n"


def random_rows(seed, number):
    """In order of time, with many identical rows."""
    dice = random.Random(seed)
    rows = [
        (dice.randrange(9), dice.randrange(3), dice.choice(["view", "cart"]), 1_700_000_000 + dice.randrange(6))
        for _ in range(number)
    ]
    return sorted(rows, key=lambda row: row[3])


def as_file(rows):
    return HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows)


def stored_rows(shop):
    logs = shop.logs("item", "action", "time")
    return Counter((int(user[2:]), int(item), how, at // 1000) for user in logs for item, how, at in logs[user])


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 900)
    monkeypatch.setattr(spill, "CHUNK_EVENTS", 40)


@pytest.mark.parametrize("together", [True, False])
def test_overlapping_exports_count_once_and_identical_rows_apart(shop, small_chunks, together):
    rows = random_rows(1, 300)
    early = as_file(row for row in rows if row[3] <= 1_700_000_003)
    late = as_file(row for row in reversed(rows) if row[3] >= 1_700_000_002)
    for files in [[early, late]] if together else [[early], [late], [early]]:
        shop.load(files)
    assert stored_rows(shop) == Counter(rows)


def test_an_import_that_was_cut_off_is_completed_by_running_it_again(shop, small_chunks, monkeypatch):
    rows, real, calls = random_rows(2, 200), UserRepository.import_events, []

    def failing(*arguments, **options):
        calls.append(1)
        if len(calls) == 2:
            raise Unavailable("the disk is full")
        return real(*arguments, **options)

    monkeypatch.setattr(UserRepository, "import_events", failing)
    with pytest.raises(Unavailable):
        shop.load(as_file(rows))
    assert 0 < stored_rows(shop).total() < 200
    shop.load(as_file(rows))
    assert stored_rows(shop) == Counter(rows)


def test_a_vocabulary_gives_back_each_text_by_its_number():
    vocabulary, dice = spill.Vocabulary(), random.Random(3)
    for _ in range(3):
        texts = [str(dice.randrange(60_000)) for _ in range(40_000)]
        codes, _ = vocabulary.encode(pl.concat([pl.Series(texts[:9_000]), pl.Series(texts[9_000:])]))
        assert [vocabulary.texts[code] for code in codes] == texts
        gc.collect()


def test_derived_ids_never_change(shop):
    """Stores hold these, so another hash would count every old export again."""
    shop.load(HEADER + "1,a,view,1700000000\n" * 2)
    assert shop.logs("event_id") == {"u:1": [405848202, 2248059330]}


def test_a_given_event_id_is_the_one_that_the_api_would_store(shop):
    assert "1 were there already" in shop.load("user_id,item_id,event_id\n1,a,e1\n1,a,e1\n1,b,e1\n")
    assert shop.logs("item", "event_id") == {"u:1": [("a", short_hash("e1")), ("b", short_hash("e1"))]}


def test_events_without_times_keep_row_order_and_end_now(shop):
    events, before = "user_id,item_id\n1,c\n2,x\n1,a\n1,c\n", time.time() * 1000 - 1
    shop.load(events)
    shop.load(events)
    log = shop.logs("item", "time")["u:1"]
    end = log[-1][1]
    assert log == [("c", end - 3), ("a", end - 1), ("c", end)]
    assert before <= end <= time.time() * 1000


def test_a_row_without_a_time_keeps_its_place_among_those_with_one(shop):
    assert "taken in row order: 1 row" in shop.load(HEADER + "1,a,,1300000000\n1,b,,\n1,c,,1300000009\n")
    assert shop.logs("item") == {"u:1": ["a", "b", "c"]}


def test_awkward_ids_stay_as_they_are(shop):
    names = ["0", "007", "7", "a/b", "a:b", "{x}", "a b", "50%", "😀", "1e3"]
    shop.load("user_id,item_id\n" + "".join(f"{name},{name}\n" for name in names))
    assert shop.logs("item") == {f"u:{name}": [name] for name in names}


def test_actions_sessions_and_ratings(shop):
    shop.load("user_id,session_id,item_id,action,rating\n1,s,a,CART,\n1,,b,,4\nNULL,s,c,,\n1,,d,purchase,5\n")
    assert shop.logs("item", "action", "rating") == {
        "u:1": [("a", "cart", None), ("b", "rating", 4), ("d", "purchase", 5)],
        "s:s": [("c", "view", None)],
    }


def test_an_action_must_be_declared(shop):
    events = "user_id,item_id,action\n1,a,Bookmark\n1,b,\n"
    with pytest.raises(InvalidArgument, match=r"line 2, column 'action': 'Bookmark' is not a known action"):
        shop.load(events)
    shop.config = {"events": {"actions": {"bookmark": 2}}}
    shop.load(events, action="like")
    assert shop.logs("action") == {"u:1": ["bookmark", "like"]}


def test_zero_can_mean_unrated(shop):
    assert "Rating scale: 1 to 10" in shop.load("UserID;ISBN;BookRating\n1;03X;0\n1;04X;7\n", zero_is_unrated=True)
    assert shop.logs("action", "rating") == {"u:1": [("view", None), ("rating", 7)]}


def test_the_rating_scale_only_widens(shop):
    for rating, scale in [(4, (1, 5)), (8, (1, 10)), (3, (1, 10)), (0, (0, 10))]:
        shop.load(f"user_id,item_id,rating\n1,a,{rating}\n")
        assert shop.facts.rating_scale == scale


def test_a_scale_in_the_config_is_enforced_and_not_inferred(shop):
    shop.config = {"events": {"rating_scale": (1, 5)}}
    with pytest.raises(InvalidArgument, match="'8' is outside 0 to 5"):
        shop.load("user_id,item_id,rating\n1,a,8\n")
    assert "Rating scale" not in shop.load("user_id,item_id,rating\n1,a,4\n")


def test_context_comes_from_an_object_or_from_columns(shop):
    shop.load(shop.file('{"user_id":1,"item_id":"a","context":{"device":"phone","age":34}}\n', "e.jsonl"))
    shop.load("user_id,item_id,context.age,Kind\n2,a,34,phone\n3,a,,\n", columns=["context.device=Kind"])
    groups = [*groups_of({"device": "phone", "age": 34}, GroupsConfig()), 0]
    assert shop.logs("context") == {"u:1": [groups], "u:2": [groups], "u:3": [[0, 0, 0]]}


def test_items_known_only_from_events_are_counted_and_deleted_ones_stay_deleted(shop):
    events = "user_id,item_id\n1,a\n1,b\n1,c\n"
    assert "Known only" not in shop.load(events)
    assert not shop.facts.catalogue_imported
    assert "not listed: 2 items" in shop.load(items="item_id\na\n")
    assert shop.facts.catalogue_imported
    with shop.open() as store:
        Editor(store).delete_item("b")
    assert "not listed: 1 item" in shop.load(events)
    assert shop.items["b"].standing == Standing.DELETED


def test_a_dry_run_creates_no_store_and_changes_none(shop):
    assert "Events: 1," in shop.load("user_id,item_id\n1,a\n", dry_run=True)
    assert not Path(shop.location).exists()
    shop.load(items="item_id\na\n")
    shop.load("user_id,item_id\n1,a\n", items="item_id\nb\n", dry_run=True)
    assert (list(shop.items), shop.records()) == (["a"], {})


def test_a_header_alone_is_an_export_of_a_quiet_day(shop):
    assert "0 rows taken" in shop.load(HEADER, items="item_id,title,price\n", users="user_id,age\n")
    assert not shop.facts.catalogue_imported


def test_users_attributes(shop):
    shop.load(users="UserID;Location;Age;Zip\n2;porto, portugal;18;01234\n4;;NULL;98765\n")
    assert shop.attributes() == {
        "u:2": {"Location": "porto, portugal", "Age": 18, "Zip": "01234"},
        "u:4": {"Zip": "98765"},
    }


def test_in_a_log_an_order_number_lends_no_row_anothers_user(shop):
    shop.load("user_id,session_id,item_id,action,order_id\n1,s,a,view,0\n,t,b,view,0\n")
    assert shop.logs("item") == {"u:1": ["a"], "s:t": ["b"]}
