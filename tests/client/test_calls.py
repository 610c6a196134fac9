import inspect
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest

from recascade import errors
from recascade.catalogue.values import text_of
from recascade.client import AsyncClient, Client, arguments, results
from recascade.client.messages import SERVICE
from recascade.contracts import limits
from recascade.v1 import recommender_pb2 as pb

NOON = datetime(2024, 5, 1, 12, 0, 0, 250_000, tzinfo=UTC)


def test_importing_the_client_loads_no_heavy_library():
    code = "import sys, recascade.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "grpc" in loaded
    assert not loaded & {"numpy", "numba", "faiss", "pydantic", "polars"}


@pytest.mark.parametrize("method", list(SERVICE.methods), ids=lambda rpc: rpc.name)
def test_every_rpc_has_a_method_that_takes_all_its_fields(method):
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", method.name).lower()
    assert getattr(Client, name).__doc__ and getattr(AsyncClient, name).__doc__
    taken = set(inspect.signature(getattr(Client, name)).parameters)
    if "options" in taken:
        taken |= set(arguments.ListOptions.__annotations__)
    assert "fields" in taken or taken >= set(method.input_type.fields_by_name)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        *(
            (getattr(arguments, name), getattr(pb, name))
            for name in ["Event", "Item", "User", "Filter", "Boost", "MaxPer", "Pin", "BlockedPair"]
        ),
        (arguments.ExperimentArm, pb.Arm),
        (results.Item, pb.Item),
        (results.Explanation, pb.Explanation),
        (results.ScoredItem, pb.ScoredItem),
        (results.ItemList, pb.SimilarResponse),
        (results.ItemList, pb.TrendingResponse),
        (results.Recommendations, pb.RecommendResponse),
        (results.Ranking, pb.RankResponse),
        (results.Prediction, pb.Prediction),
        (results.Predictions, pb.PredictResponse),
        (results.Neighbour, pb.Neighbour),
        (results.WrittenEvents, pb.WriteEventsResponse),
        (results.PatchedItems, pb.PatchItemsResponse),
        (results.ItemPage, pb.ListItemsResponse),
        (results.StoredEvent, pb.StoredEvent),
        (results.UserPage, pb.GetUserResponse),
        (results.SessionPage, pb.GetSessionResponse),
        (results.ListResult, pb.ListResult),
        (results.ItemList, pb.HistoryResponse),
        (results.Stats, pb.StatsResponse),
    ],
)
def test_types_keep_up_with_the_protos(kind, message):
    assert set(getattr(kind, "__struct_fields__", kind.__annotations__)) == set(message.DESCRIPTOR.fields_by_name)


def test_list_options_keep_up_with_the_protos():
    assert {"user_id", *arguments.ListOptions.__annotations__} == set(pb.RecommendRequest.DESCRIPTOR.fields_by_name)


def test_plain_arguments_become_the_request(client, server):
    client.recommend(
        7,
        exclude_item_ids={"007"},
        recent_item_ids=np.array([1, 2]),
        context={"country": "DE", "age": 30},
        diversity=0,
        include_seen=None,
        filters=[{"attribute": "size", "any_of": [42, 4.5, True, "M"], "min": Decimal("1.5"), "max": NOON}],
        boosts=[{"filter": {"attribute": "price", "min": 0}, "factor": 2}],
    )
    bounds = {"min": {"number_value": 1.5}, "max": {"string_value": "2024-05-01T12:00:00.250000+00:00"}}
    assert server.requests["Recommend"] == [
        pb.RecommendRequest(
            user_id="7",
            exclude_item_ids=["007"],
            recent_item_ids=["1", "2"],
            context={"country": "DE", "age": 30},
            diversity=0,
            filters=[pb.Filter(attribute="size", any_of=["42", "4.5", "true", "M"], **bounds)],
            boosts=[{"filter": {"attribute": "price", "min": {"number_value": 0}}, "factor": 2}],
        )
    ]


def test_values_from_numpy_and_floats_are_spelt_as_the_server_spells_them(client, server):
    values = [1e-7, 1e21, -0.0, np.float64(19.9), np.float32(2.5), np.True_, Decimal("19.90")]
    client.trending(filters=[{"attribute": "a", "any_of": values}], context={"member": np.True_}, explain=1.0)
    (request,) = server.requests["Trending"]
    assert request.filters[0].any_of == [*map(text_of, (1e-7, 1e21, -0.0)), "19.9", "2.5", "true", "19.9"]
    assert request.context["member"] is request.explain is True


def test_an_item_survives_the_round_trip(client, server):
    server.answers["PutItems"] = lambda request: {"accepted": len(request.items)}
    server.answers["GetItem"] = lambda _: {f.name: v for f, v in server.requests["PutItems"][0].items[0].ListFields()}
    fields = {
        "item_id": "a/b 🎒",
        "title": "",
        "tags": ["x"],
        "attributes": {"sizes": [1, "M"], "new": True, "x": None},
    }
    in_tokyo = NOON.astimezone(timezone(timedelta(hours=9)))
    extras = {"embedding": np.array([0.5, 2], "f4"), "publish_time": in_tokyo, "expire_time": NOON.isoformat()}
    assert client.put_items([fields | extras]) == 1
    expected = results.Item(**fields, categories=[], embedding=[0.5, 2], publish_time=NOON, expire_time=NOON)
    assert client.get_item("a/b 🎒") == expected


def test_answers_are_typed(client, server):
    scored = {"item_id": "a", "score": 0.5, "explanation": {"sources": ["hot"]}}
    server.answers |= {
        "Recommend": lambda _: {"items": [scored, {"item_id": "b"}], "stage": "DENSE"},
        "Rank": lambda request: {"omitted": request.item_ids},
        "Predict": lambda _: {"predictions": [{"item_id": "a", "rating": 4}]},
        "Neighbours": lambda _: {"neighbours": [{"item_id": "b", "similarity": 0.5, "co_users": 2}]},
        "PatchItems": lambda _: {"accepted": 1, "not_found": ["z"]},
        "PutUsers": lambda _: {"accepted": 1},
        "GetUser": lambda _: {"user_id": "u", "events": [{"item_id": "a", "rating": 0, "timestamp": NOON}]},
        "DeleteEvents": lambda _: {"deleted": 2},
        "MergeUsers": lambda _: {"moved": 3},
        "Stats": lambda _: {"events": 2**40},
    }
    answer = client.recommend("u")
    assert (answer.item_ids, answer.stage, answer.degraded) == (["a", "b"], "DENSE", False)
    assert [item.explanation for item in answer.items] == [results.Explanation(["hot"], []), None]
    assert client.similar(["a"], kind="BOUGHT_TOGETHER").items == client.trending().items == []
    assert server.requests["Similar"][0].kind == pb.SimilarRequest.BOUGHT_TOGETHER
    assert client.rank(["z"]).omitted == ["z"]
    assert client.predict("u", ["a"]).predictions == [results.Prediction("a", 4.0, None)]
    assert client.neighbours("a") == [results.Neighbour("b", 0.5, 2)]
    assert client.patch_items([{"item_id": "z"}]) == results.PatchedItems(1, ["z"])
    assert client.put_users([{"user_id": "u"}]) == 1
    assert client.get_user("u").events == [results.StoredEvent("a", "", NOON, 0.0)]
    assert client.delete_events(user_id="u", item_id="a") == 2
    assert client.merge_users(from_session_id="s", to_user_id="u") == 3
    assert client.delete_item("a") is client.delete_user("u") is None
    assert client.stats().events == 2**40


@pytest.mark.parametrize(
    ("method", "argument", "options", "message"),
    [
        ("similar", "tent", {}, "item_ids must be a list, not str"),
        ("similar", ["a"], {"kind": "NEAR"}, "NEAR"),
        ("recommend", 1.0, {}, "user_id must be text or a whole number"),
        ("recommend", "u", {"limt": 3}, "limt is not a field"),
        ("recommend", "u", {"limit": 2**40}, "limit must be a whole number"),
        ("recommend", "u", {"context": ["DE"]}, "context cannot be sent"),
        ("recommend", "u", {"filters": [{"attribute": "a", "any_of": "red"}]}, "filters[0].any_of must be a list"),
        ("write_events", {"item_id": "a"}, {}, "events must be a list"),
        ("write_events", [{"item_id": "a"}, "b"], {}, "events[1] must be a dict"),
        ("write_events", [{"item_id": "\ud800"}], {}, "events[0] cannot be sent"),
        ("write_events", [{"timestamp": datetime(2024, 1, 1)}], {}, "events[0].timestamp has no time zone"),
        ("write_events", [{"timestamp": "today"}], {}, "events[0].timestamp must be a datetime"),
        ("put_items", [{"hidden": "false"}], {}, "items[0].hidden must be True or False"),
        ("put_items", [{"embedding": [1, "x"]}], {}, "items[0].embedding[1] must be a number"),
        ("put_items", [{"title": "x" * limits.MESSAGE_BYTES}], {}, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named_and_nothing_is_sent(client, server, method, argument, options, message):
    with pytest.raises(errors.InvalidArgument, match=re.escape(message)):
        getattr(client, method)(argument, **options)
    assert not server.requests


def test_long_lists_go_in_parts_and_indexes_count_from_the_whole(client, server):
    events = [{"user_id": "u", "item_id": index} for index in range(limits.BATCH_LENGTH + 5)]
    events[-1]["action"] = "juggle"
    written = client.write_events(iter(events), skip_invalid=True)
    assert [len(request.events) for request in server.requests["WriteEvents"]] == [limits.BATCH_LENGTH, 5]
    last = len(events) - 1
    assert written == results.WrittenEvents(last, 0, [results.Rejection(last, f"events[{last}].action is unknown")])
    assert "event_id" not in events[0]


def test_heavy_lists_go_in_parts_and_a_failure_says_what_was_written(client, server):
    server.failures = [None, ("INVALID_ARGUMENT", "items[1].title is too long")]
    with pytest.raises(errors.InvalidArgument, match=r"items\[9\].title is too long \(the first 8 items were written"):
        client.put_items({"item_id": index, "title": "x" * 1_000_000} for index in range(12))


def paged(request):
    page = int(request.page_token or 0)
    return {"items": [{"item_id": f"{request.search}{page}"}], "next_page_token": str(page + 1) if page < 2 else ""}


def test_pages(server):
    server.answers["ListItems"] = paged
    with Client(server.address) as client:
        assert [page.items[0].item_id for page in client.pages(client.list_items, search="t")] == ["t0", "t1", "t2"]


async def test_async_pages(server):
    server.answers["ListItems"] = paged
    async with AsyncClient(server.address) as client:
        found = [page.items[0].item_id async for page in client.pages(client.list_items, search="t")]
    assert found == ["t0", "t1", "t2"]
