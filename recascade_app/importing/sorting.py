"""Tells an export's sorting from the order in which things happened, where no time settles it."""

import numpy as np
import polars as pl

_LEAST_REPEATS, _MOST_REVERSED, _MOST_FORESEEN = 50, 0.02, 0.5


def is_sorted_by_item(users: np.ndarray, times: np.ndarray, items: np.ndarray) -> bool:
    """Whether the rows that share a user and a time follow one order of the items: by id, by name or any other.

    Then two items never come both ways round. Nor do the lessons of a course, but there an item foretells the next.
    """
    item, before = pl.col("item"), pl.col("before")
    steps = (
        pl.DataFrame({"user": users, "time": times, "item": items})
        .select(item, before=item.shift().over("user", "time"))
        .filter(item != before)
        .with_columns(low=pl.min_horizontal(item, before), high=pl.max_horizontal(item, before))
        .select(reversed=item != item.shift().over("low", "high"), foreseen=item == item.shift().over(before))
    )
    reversals, foreseen = (column.drop_nulls().to_numpy() for column in steps)
    return bool(
        len(reversals) >= _LEAST_REPEATS and reversals.mean() <= _MOST_REVERSED and foreseen.mean() <= _MOST_FORESEEN
    )
