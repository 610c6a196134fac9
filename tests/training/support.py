"""Comparing counts that were made in different ways."""

import numpy as np

from recascade_candidates.cooccurrence.layout import HORIZONS, IN_GROUP


def sampling(settings, events=1000):
    return settings.model_copy(update={"training": settings.training.model_copy(update={"sample_events": events})})


def assert_same(ours, theirs):
    """Every item's totals and pairs, in orders too. Decayed counts and groups' rows depend on the users' order."""
    items = theirs.rows.items[: len(theirs.table)]
    keys = theirs.table.keys[: len(items)][items["grouped"] != IN_GROUP]
    mine, expected = (counts.rows.items[counts.table.find(keys)] for counts in (ours, theirs))
    assert expected["length"].any()
    for field in ("count", "users", "length"):
        assert np.array_equal(mine[field], expected[field]), field
    assert np.allclose(mine["hot"][:, -1], expected["hot"][:, -1], rtol=1e-3)
    assert ours.popularity.clock["tick"] == theirs.popularity.clock["tick"]
    hottest = [set(counts.table.keys[counts.popularity.lists["row"][HORIZONS - 1, :10]]) for counts in (ours, theirs)]
    assert hottest[0] == hottest[1]
    found, wanted = _cells_of(ours, mine), _cells_of(theirs, expected)
    assert np.array_equal(found[0], wanted[0])
    for field in set(wanted[1].dtype.names) - {"fresh"}:
        assert np.array_equal(found[1][field], wanted[1][field]), field


def _cells_of(counts, items):
    places = [np.arange(item["start"], item["start"] + item["length"]) for item in items]
    places = np.concatenate([own[np.argsort(counts.table.keys[counts.rows.columns[own]])] for own in places])
    return counts.table.keys[counts.rows.columns[places]], counts.rows.cells[places]
