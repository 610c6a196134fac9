"""The real server, through both of its ports."""

import re
from urllib.parse import quote

import grpc
import msgspec
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

from recascade.client import Client
from recascade.v1 import recommender_pb2 as pb
from recascade.v1.recommender_pb2_grpc import RecommenderStub
from recascade_gateway.transport.endpoints import PUBLIC_SERVICES, bindings
from tests.harness import Server, ids, in_process
from tests.lists.support import events, moment

METHODS = PUBLIC_SERVICES[0].methods_by_name
ODD_IDS = ["0", "7", "007", "a/b", "a:b", "{x}", "a b", "50%", "🧦", "a+b", "a&b=c", "a,b", "%2F"]


class Ports:
    def __init__(self, server, stub):
        self.server, self._stub = server, stub

    def grpc(self, name, /, **fields):
        return getattr(self._stub, name)(ParseDict(fields, getattr(pb, METHODS[name].input_type.name)()), timeout=60)

    def http(self, name, /, **fields):
        *_, (verb, path, has_body) = bindings(METHODS[name])
        in_path = {key: quote(fields.pop(key), safe="") for key in list(fields) if f"{{{key}}}" in path}
        return self.server.call(verb, path.format(**in_path), **{"json" if has_body else "params": fields})


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("store")) as server, grpc.insecure_channel(server.address) as channel:
        yield Ports(server, RecommenderStub(channel))


def test_the_worked_example(ports):
    ports.http("WriteEvents", events=events("A", [1, 2]) + events("B", [1, 2]))
    ports.grpc("WriteEvents", events=events("C", ["1", "3"]) + events("D", ["3"]))
    for item_id, expected in {"1": {"2": 0.816, "3": 0.408}, "2": {"1": 0.816}, "3": {"1": 0.408}}.items():
        by_http, by_grpc = ports.http("Neighbours", item_id=item_id), ports.grpc("Neighbours", item_id=item_id)
        assert {each["item_id"]: round(each["similarity"], 3) for each in by_http["neighbours"]} == expected
        assert {each.item_id: round(each.similarity, 3) for each in by_grpc.neighbours} == expected


def assert_written_out(answer, message):
    for field in message.DESCRIPTOR.fields:
        assert field.name in answer or field.has_presence, f"{field.full_name} is not written out"
        if field.name in answer and field.message_type and field.message_type.file is pb.DESCRIPTOR:
            value = getattr(message, field.name)
            for pair in (
                zip(answer[field.name], value, strict=True) if field.is_repeated else [(answer[field.name], value)]
            ):
                assert_written_out(*pair)


def test_every_route_gives_the_same_fields_on_both_ports(ports):
    item = {
        **{"item_id": "full", "title": "Tea", "description": "Green", "categories": ["a"], "tags": ["b"]},
        **{"attributes": {"n": 3, "x": 0.5, "ok": True, "list": ["a", 1]}, "embedding": [0.5, 1]},
        **{"publish_time": "2020-01-01T00:00:00.250Z", "expire_time": "2999-01-01T00:00:00Z"},
    }
    rated = events("me", ["full"], rating=4.5, event_id="e") + events("you", ["full", "bare"], rating=3)
    shown = {"user_id": "me", "explain": True, "include_items": True, "include_seen": True, "limit": 2}
    requests = {
        "PutItems": {"items": [item, {"item_id": "bare"}, {"item_id": "third"}]},
        "PatchItems": {"items": [{"item_id": "bare", "hidden": False}, {"item_id": "none"}]},
        "PutUsers": {"users": [{"user_id": "me", "attributes": {"age": 30}}]},
        "WriteEvents": {"events": [*rated, {"user_id": "me"}], "skip_invalid": True},
        "DeleteEvents": {"user_id": "me", "item_id": "none"},
        "MergeUsers": {"from_session_id": "none", "to_user_id": "me"},
        "DeleteItem": {"item_id": "gone"},
        "DeleteUser": {"user_id": "gone"},
        "GetItem": {"item_id": "full"},
        "ListItems": {"limit": 2},
        "GetUser": {"user_id": "me"},
        "Recommend": shown,
        "Trending": shown,
        "Similar": shown | {"item_ids": ["bare"], "kind": "BOUGHT_TOGETHER"},
        "Rank": shown | {"item_ids": ["full", "gone", "none", "bare"]},
        "Predict": {"user_id": "me", "item_ids": ["bare", "none"]},
        "Neighbours": {"item_id": "full"},
        "History": shown,
        "Lists": {
            "user_id": "me",
            "lists": [{"recommend": {"explain": True}}, {"rank": {"item_ids": ["full", "gone"]}}],
        },
        "GetSession": {"session_id": "guest"},
        "DeleteSession": {"session_id": "gone"},
        "PutScenario": {"name": "home", "limit": 3, "pins": [{"item_id": "full", "position": 1}]},
        "PutExperiment": {"name": "test", "scenario": "home", "arms": [{"name": "a"}, {"name": "b", "external": True}]},
        "ListScenarios": {},
        "DeleteExperiment": {"name": "test"},
        "DeleteScenario": {"name": "home"},
        "Stats": {},
    }
    assert requests.keys() == set(METHODS)
    ports.http("WriteEvents", events=[{"session_id": "guest", "item_id": "full"}])
    for name, request in requests.items():
        by_grpc, by_http = ports.grpc(name, **request), ports.http(name, **request)
        assert_written_out(by_http, by_grpc)
        there, here = MessageToDict(by_grpc), MessageToDict(ParseDict(by_http, type(by_grpc)()))
        for varying in (
            "recommendationId",
            "coverage",
            "top1PercentShare",
            "accepted" * (name == "WriteEvents"),
            "duplicates",
        ):
            there.pop(varying, None), here.pop(varying, None)
        for found in (*there.get("lists", ()), *here.get("lists", ())):
            del found["recommendationId"]
        assert here == there, name


def test_a_list_with_no_options_counts_as_one_of_a_pages(ports):
    lists = [{"trending": {}}, {"history": {}}]
    assert len(ports.http("Lists", lists=lists)["lists"]) == len(ports.grpc("Lists", lists=lists).lists) == 2


def test_odd_ids_in_bodies_paths_and_queries(ports):
    server = ports.server
    server.post("/v1/items", items=[{"item_id": name, "tags": ["odd"]} for name in ODD_IDS])
    server.post("/v1/events", events=[{"user_id": name, "item_id": name} for name in ODD_IDS])
    odd = '[{"attribute": "tags", "any_of": ["odd"]}]'
    for name in ODD_IDS:
        assert ports.http("GetItem", item_id=name)["item_id"] == name
        assert [event["item_id"] for event in ports.http("GetUser", user_id=name)["events"]] == [name]
        for path, field in (("recommend", "user_id"), ("similar", "item_ids"), ("trending", "exclude_item_ids")):
            assert set(ids(server.get(f"/v1/{path}", filters=odd, limit=99, **{field: name}))) == set(ODD_IDS) - {name}
    ports.http("DeleteItem", item_id="007")
    assert server.post("/v1/rank", item_ids=[7, "007"])["omitted"] == ["007"]


async def test_odd_ids_stay_apart_in_lists_on_both_stores(store_location):
    async with in_process(store_location) as api:
        await api.write_events(events=[{"user_id": name, "item_id": name} for name in ODD_IDS])
        for name in ODD_IDS:
            assert set(ids(await api.recommend(user_id=name, limit=99))) == set(ODD_IDS) - {name}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"user_id": "u", "item_id": ""}', "events[1].item_id is empty"),
        ('{"user_id": "u", "item_id": "i", "rating": NaN}', "not valid JSON"),
        ('{"user_id": "u", "item_id": "i", "rating": "NaN"}', "events[1].rating"),
        ('{"user_id": "u", "item_id": "i", "action": "sniff"}', "events[1].action 'sniff'"),
        ('{"user_id": "u", "item_id": "i", "timestamp": "2999-01-01T00:00:00Z"}', "more than a day ahead"),
        ('{"user_id": "u", "item": "i"}', "events[1].item"),
        ('{"user_id": ', "not valid JSON"),
    ],
)
def test_a_refused_batch_names_the_cause_and_stores_nothing(ports, second, message):
    body = f'{{"events": [{{"user_id": "refused", "item_id": "refused", "timestamp": "{moment()}"}}, {second}]}}'
    answer = ports.server.http.post("/v1/events", content=body)
    assert answer.status_code == 400 and answer.json()["error"]["code"] == "INVALID_ARGUMENT"
    assert message in answer.json()["error"]["message"]
    assert {ports.server.http.get(f"/v1/{kind}/refused").status_code for kind in ("users", "items")} == {404}


def test_a_body_saved_with_a_byte_order_mark_is_read(ports):
    body = '{"item_ids": ["unknown"]}'.encode("utf-8-sig")
    assert ids(ports.server.call("POST", "/v1/rank", content=body)) == ["unknown"]


def test_the_client_skips_a_malformed_event_as_http_does(ports):
    given = events("skipper", ["skipped"], timestamp="2024-05-01T12:00:00") + events("skipper", ["written"])
    over_http = ports.server.post("/v1/events", events=given, skip_invalid=True)
    with Client(ports.server.address) as client:
        written = client.write_events(given, skip_invalid=True)
    assert written.accepted == over_http["accepted"] == 1
    for (rejection,) in (over_http["rejected"], msgspec.to_builtins(written.rejected)):
        assert rejection["index"] == 0 and re.match(r"events\[0\]\.timestamp .*no time zone", rejection["message"])


def test_a_long_integer_from_the_client_keeps_its_digits(ports):
    seller = 2**60 + 1
    with Client(ports.server.address) as client:
        client.put_items([{"item_id": "sold", "attributes": {"seller": seller}}])
        assert client.trending(filters=[{"attribute": "seller", "any_of": [seller]}]).item_ids == ["sold"]
