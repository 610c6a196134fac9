from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from recascade.contracts.errors import InvalidArgument
from recascade_app.demo.shop import generate_shop


@pytest.fixture(scope="module")
def shop():
    return generate_shop()


def rows(ids):
    return ids.str.split("-").list.last().cast(int).to_numpy() - 1


@pytest.mark.parametrize("sizes", [(1, 1, 1), (5, 3, 7), (300, 13, 40), (50, 1001, 3000)])
def test_sizes_are_exact_and_events_name_known_users_and_items(sizes):
    shop = generate_shop(*sizes)
    assert (len(shop.users), len(shop.items), len(shop.events)) == sizes
    assert set(shop.events["user_id"]) <= set(shop.users["user_id"])
    assert set(shop.events["item_id"]) <= set(shop.items["item_id"])


def test_an_empty_shop_is_refused():
    with pytest.raises(InvalidArgument, match="at least one"):
        generate_shop(events=0)


def test_events_are_in_time_order_and_end_within_the_last_day(shop):
    times = shop.events["timestamp"]
    assert times.is_sorted()
    assert timedelta(0) <= datetime.now(UTC) - times.max() < timedelta(days=1, hours=1)


def test_a_seed_gives_one_shop(shop):
    time_of_day = pl.col("timestamp").dt.time()
    assert generate_shop().events.with_columns(time_of_day).equals(shop.events.with_columns(time_of_day))
    assert not generate_shop(seed=1).items.equals(shop.items)


def test_users_keep_to_their_taste_and_a_few_items_dominate(shop):
    items = rows(shop.events["item_id"])
    assert 0.7 < np.mean(shop.user_tastes[rows(shop.events["user_id"])] == shop.item_tastes[items]) < 0.85
    assert np.sort(np.bincount(items))[-60:].sum() > 0.4 * len(items)


def test_complements_are_bought_together(shop):
    bought = shop.events.filter(action="purchase").with_columns(then=pl.col("item_id").shift(-1).over("user_id"))
    bought = bought.drop_nulls()
    assert np.mean(shop.complements[rows(bought["item_id"])] == rows(bought["then"])) > 0.4


def test_files_read_back(shop, tmp_path):
    files = shop.write(tmp_path / "shop")
    assert pl.read_parquet(files.events).equals(shop.events)
    assert pl.read_parquet(files.items).columns == ["item_id", "title", "description", "categories", "brand", "price"]
    assert pl.read_parquet(files.users).columns == ["user_id", "country", "age"]
