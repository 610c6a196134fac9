from datetime import datetime

import polars as pl
import pytest

from recascade.contracts.errors import InvalidArgument
from recascade_app.importing import tables
from recascade_app.importing.options import DateOrder, ImportOptions
from recascade_app.importing.times import Clock


def read(*cells, **options):
    column = pl.Series(cells)
    return Clock(ImportOptions(**options), lambda: [column]).read(column).to_list()


def ms(text):
    return round(datetime.fromisoformat(f"{text}Z").timestamp() * 1000)


@pytest.mark.parametrize(
    "cell",
    [
        1706711400,
        "1706711400.0",
        1706711400_000,
        1706711400_000_000,
        1706711400_000_000_000,
        45322 + 14.5 / 24,
        "20240131143000",
        "20240131T143000Z",
        datetime(2024, 1, 31, 14, 30),
        "2024-01-31T14:30:00Z",
        "2024-01-31 14:30",
        "2024-01-31T16:00:00.000+01:30",
        "2024-01-31 09:30:00 -0500",
        "2024-01-31 14:30:00+00",
        "2024-01-31 14:30:00 UTC",
        "2024/1/31 14:30",
        "31/01/2024 14:30",
        "31.01.24, 14:30:00",
        "31-01-24 14:30:00",
        "1/31/2024 2:30 PM",
        "31-Jan-2024 14:30",
        "January 31st, 2024 at 2:30 p.m.",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "2024年1月31日 14:30",
    ],
)
def test_spellings_of_one_moment(cell):
    assert read(cell) == [ms("2024-01-31T14:30")]


def test_dates_midnight_and_fractions():
    assert read("20240131") == read("31 January 2024") == read("1/31/24 12:00 AM") == [ms("2024-01-31T00:00")]
    assert read("2024-01-31T14:30:00.25Z") == read("31/1/2024 14:30:00,25") == [ms("2024-01-31T14:30:00.250")]


@pytest.mark.parametrize(
    "cell",
    ["soon", "2024-13-01", "31/31/2024", "2024-01-31 25:00", "2024-01-31 14:30 EST", "inf", "1e30", "1 foo 2024"],
)
def test_what_is_no_time_is_not_guessed(cell):
    assert read(cell) == [None]


def test_the_time_zone_applies_only_where_none_is_named():
    # Berlin's clocks skip 02:30 on 31 March and repeat it on 27 October.
    cells = "2024-07-01 12:00:00", "2024-07-01T12:00:00Z", "2024-03-31 02:30", "2024-10-27 02:30"
    expected = "2024-07-01T10:00", "2024-07-01T12:00", "2024-03-31T01:30", "2024-10-27T00:30"
    assert read(*cells, timezone="Europe/Berlin") == [*map(ms, expected)]


def test_an_ambiguous_date_needs_the_option_or_a_later_row(shop, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 5)
    events = "user_id,item_id,date\n1,a,01/02/2024\n"
    with pytest.raises(InvalidArgument, match=r"line 2, column 'date': '01/02/2024'.*--date-order"):
        shop.load(events)
    shop.load(events.replace("1,a", "2,a") + "3,a,13/02/2024\n")
    shop.load(events, date_order=DateOrder.MDY)
    times = shop.logs("time")
    assert (times["u:1"], times["u:2"]) == ([ms("2024-01-02T00:00")], [ms("2024-02-01T00:00")])


def test_a_date_and_a_time_may_have_a_column_each(shop):
    shop.load("User,Item,Date,Time\n1,a,2024-01-31,14:30\n")
    assert shop.logs("time") == {"u:1": [ms("2024-01-31T14:30")]}


@pytest.mark.parametrize(
    "cells",
    [["2019"], ["2019", "2020"], ["201903"], ["2019", "2024-01-31"], ["2019", "20240131"], ["2019", "45322"]]
    + [[small, real] for small in ("0", "7", "20240131") for real in ("1706711400", "1706711400000")],
    ids=" ".join,
)
def test_a_number_that_is_no_events_time_stops_the_import(shop, cells):
    with pytest.raises(InvalidArgument, match=f"line 2, column 'date': '{cells[0]}' is not a time"):
        shop.load("user,item,date\n" + "".join(f"1,a,{cell}\n" for cell in cells))


def test_a_year_is_no_time_for_an_item_either_but_an_early_time_is(shop):
    with pytest.raises(InvalidArgument, match="'2030' is not a time"):
        shop.load(items="id,expires at\na,2030\n")
    shop.load(items="id,published at\na,50000000\nb,1706711400\n")
    assert shop.items["a"].publish_time == 50_000_000_000


def test_made_up_times_give_the_order_and_are_pointed_out(shop):
    assert "taken as made up" in shop.load("user,item,timestamp\n1,c,2019\n1,a,0\n1,b,2\n")
    assert shop.logs("item") == {"u:1": ["a", "b", "c"]}
