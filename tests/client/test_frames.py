from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

from recascade.client import with_event_ids
from recascade.errors import InvalidArgument
from recascade.v1 import recommender_pb2 as pb

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)
frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])


@frames
def test_gaps_are_unset_and_leave_integer_ids_whole(client, server, frame):
    columns = {"user_id": [7, None], "session_id": [None, "s"], "item_id": [1, 2], "event_id": ["a", "b"]}
    client.write_events(frame(columns | {"rating": [4.5, float("nan")], "timestamp": [NOON, None]}))
    assert list(server.requests["WriteEvents"][0].events) == [
        pb.Event(user_id="7", item_id="1", event_id="a", rating=4.5, timestamp=NOON),
        pb.Event(session_id="s", item_id="2", event_id="b"),
    ]


@frames
def test_an_items_other_columns_are_its_attributes(client, server, frame):
    columns = {"item_id": ["a", "b"], "tags": [["x", "y"], None], "price": [2.5, None], "in_stock": [True, False]}
    client.patch_items(frame(columns))
    assert list(server.requests["PatchItems"][0].items) == [
        pb.Item(item_id="a", tags=["x", "y"], attributes={"price": 2.5, "in_stock": True}),
        pb.Item(item_id="b", attributes={"in_stock": False}),
    ]


def test_a_named_index_is_a_column(client, server):
    client.put_users(pd.DataFrame({"user_id": [1], "country": ["SE"]}).set_index("user_id"))
    assert server.requests["PutUsers"][0].users[0] == pb.User(user_id="1", attributes={"country": "SE"})


@frames
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"qty": [1]}, r"events\[0\].qty is not a field"),
        ({"timestamp": [datetime(2024, 5, 1)]}, "no time zone"),
        ({"user_id": [2.0**60]}, "must be text or a whole number"),
    ],
)
def test_what_could_be_misread_is_refused(client, server, frame, columns, message):
    with pytest.raises(InvalidArgument, match=message):
        client.write_events(frame({"item_id": ["a"]} | columns))
    assert not server.requests


def test_a_column_is_a_list_of_ids_and_a_whole_frame_is_not(client, server):
    frame = pd.DataFrame({"item_id": [1, 2]})
    client.rank(frame["item_id"])
    assert server.requests["Rank"][0].item_ids == ["1", "2"]
    with pytest.raises(InvalidArgument, match="must be a list, not DataFrame"):
        client.rank(frame)
    assert [len(event["event_id"]) for event in with_event_ids(frame)] == [16, 16]
