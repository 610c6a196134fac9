"""A small trained shop, shared by the tests of export and of Ray."""

import polars as pl
from polars.testing import assert_frame_equal

from recascade_app.demo.shop import generate_shop
from recascade_app.importing.command import import_files
from recascade_app.offline.training.run import train
from recascade_app.runtime.stores import opened
from tests.harness import settings_for

SECTIONS = {
    "towers": {"epochs": 1},
    "groups": {"min_users": 10},
    "scenarios": {
        "mail": {
            "limit": 6,
            "exclude_item_ids": ["unknown"],
            "seen_actions": ["purchase"],
            "filters": [{"attribute": "price", "min": 15}],
            "boosts": [{"filter": {"attribute": "categories", "any_of": ["Yoga"]}, "factor": 5}],
            "max_per": [{"attribute": "brand", "count": 2}],
        },
        "typo": {"filters": [{"attribute": "nonesuch", "min": 1}]},
        "nothing": {"filters": [{"attribute": "price", "max": -1}]},
    },
}


def trained_shop(folder, **sections):
    shop, settings = generate_shop(300, 120, 5000), settings_for(folder / "store", **SECTIONS | sections)
    import_files(settings, *([file] for file in shop.write(folder)))
    with opened(settings) as store:
        train(store, settings)
    return shop, settings


def assert_same_file(ours, theirs):
    """Scores may differ in their last bit between a process that compiled the kernels and one that loaded them."""
    assert_frame_equal(pl.read_parquet(ours), pl.read_parquet(theirs))


def lists_in(file):
    """Each owner's (item, score) pairs, after checking the ranks."""
    lists = {}
    for owner, rank, item_id, score in pl.read_parquet(file).iter_rows():
        lists.setdefault(owner, []).append((item_id, score))
        assert rank == len(lists[owner])
    return lists
