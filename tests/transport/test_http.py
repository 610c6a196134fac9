import json
import socket
from urllib.parse import quote

import pytest

from recascade.contracts import limits
from recascade.v1 import recommender_pb2 as pb


def refusal(response, status=400, code="INVALID_ARGUMENT"):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert response.json()["error"]["code"] == code
    return response.json()["error"]["message"]


def test_a_get_takes_scalars_repeats_and_json(server):
    filters = [{"attribute": "size", "any_of": [42, 42.0, 1.5, True, "x"], "min": 3}]
    query = {
        "user_id": "007",
        "limit": 5,
        "diversity": 0,
        "explain": "true",
        "recent_item_ids": ["a,b", "[1]", "é +&"],
        "filters": json.dumps(filters),
        "context": '{"country": "SE"}',
    }
    assert server.http.get("/v1/recommend", params=query).status_code == 200
    assert server.handlers.last == pb.RecommendRequest(
        user_id="007",
        limit=5,
        diversity=0,
        explain=True,
        recent_item_ids=["a,b", "[1]", "é +&"],
        filters=[{"attribute": "size", "any_of": ["42", "42", "1.5", "true", "x"], "min": {"number_value": 3}}],
        context={"country": "SE"},
    )


def test_a_body_needs_no_content_type_and_integer_ids_are_their_digits(server):
    event = {"user_id": 7, "item_id": 2**70, "timestamp": "1969-12-31T22:59:59.5-01:00", "rating": 0, "action": None}
    assert server.http.post("/v1/events", content=json.dumps({"events": [event]})).json()["accepted"] == 1
    timestamp = {"seconds": -1, "nanos": 500_000_000}
    assert server.handlers.last.events[0] == pb.Event(user_id="7", item_id=str(2**70), timestamp=timestamp, rating=0)


def test_presence_survives_for_zero_values_and_null_attributes(server):
    item = {"hidden": False, "publish_time": "1970-01-01T00:00:00Z", "attributes": {"gone": None, "ean": 2**60 + 1}}
    server.http.post("/v1/items", json={"items": [item, {"attributes": {}}]})
    first, second = server.handlers.last.items
    assert first.HasField("hidden") and first.HasField("publish_time") and not first.HasField("title")
    assert dict(first.attributes) == {"gone": None, "ean": str(2**60 + 1)}
    assert second.HasField("attributes")


@pytest.mark.parametrize(
    "item_id", ["a/b", "50%", "%41", "{x}", "a b", "a+b", "🙂", "a:b", "a?b#c", "a\nb", "/", "007"]
)
def test_any_id_survives_a_path(server, item_id):
    assert server.http.get(f"/v1/items/{quote(item_id, safe='')}").json()["item_id"] == item_id
    assert server.http.delete(f"/v1/items/{quote(item_id, safe='')}").json() == {}
    assert server.handlers.last.item_id == item_id


def test_structs_and_times_come_back_as_plain_json(server):
    text = server.http.get("/v1/recommend?include_items=true").text
    assert '"attributes":{"year":1999,"sizes":[1,2.5],"sale":true},"publish_time":"2020-01-02T00:00:00Z"' in text
    assert '"score":1.0' in text


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"events": [{}, {"timestamp": "yesterday"}]}', "events[1].timestamp is not an RFC 3339 time"),
        (b'{"events": [{"timestamp": "2020-01-01T00:00:00"}]}', "events[0].timestamp is not an RFC 3339 time"),
        (b'{"events": [{"timestamp": 1700000000}]}', "events[0].timestamp is not an RFC 3339 time"),
        (b'{"events": [{"timestamp": "0001-01-01T00:00:00+01:00"}]}', "events[0].timestamp is outside"),
        (b'{"events": [{"itemId": "a"}]}', "events[0].itemId is not a known field"),
        (b'{"evens": null}', "evens is not a known field"),
        (b'{"events": [{"item_id": 1.5}]}', "events[0].item_id is not text or an integer"),
        (b'{"events": [{"item_id": true}]}', "events[0].item_id is not text or an integer"),
        (b'{"events": [{"rating": "5"}]}', "events[0].rating is not a number"),
        (b'{"events": [{"rating": NaN}]}', '"rating": NaN'),
        (b'{"events": [{"rating": 1e999}]}', "out of range"),
        (b'{"events": [{"rating": 1' + b"0" * 400 + b"}]}", "out of range"),
        (b'{"events": [{"item_id": "\\ud800"}]}', "not valid JSON"),
        (b'{"events": [{"item_id": "\xff"}]}', "not valid"),
        (b'{"events": [null]}', "events[0] is not an object"),
        (b'{"events": {}}', "events is not a list"),
        (b'{"events": [', "not valid JSON"),
        (b"[]", "the body is not an object"),
        (b"[" * 100_000, "nested more than 16"),
        (b'{"events": [' + b"{}," * 600_000 + b"{}]}", "objects and lists"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_by_name(server, body, message):
    assert message in refusal(server.http.post("/v1/events", content=body))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("limit=ten", "limit is not an integer"),
        ("limit=1.5", "limit is not an integer"),
        ("limit=2147483648", "limit is out of range"),
        ("limit=1&limit=2", "limit is given more than once"),
        ("diversity=nan", "diversity is not a number"),
        ("explain=maybe", "explain is not true or false"),
        ("userid=1", "userid is not a known field"),
        ("user_id=%ff", "user_id is not percent-encoded UTF-8"),
        ("filters=[", "filters is not valid JSON"),
        ("kind=OTHER", "kind is not one of ALIKE, BOUGHT_TOGETHER"),
    ],
)
def test_a_bad_query_is_refused_by_name(server, query, message):
    assert message in refusal(server.http.get(f"/v1/similar?{query}"))


def test_a_post_does_not_ignore_a_query_string(server):
    assert "JSON body" in refusal(server.http.post("/v1/recommend?user_id=1"))
    assert server.http.post("/v1/recommend").status_code == 200


def test_nesting_is_allowed_up_to_the_limit(server):
    def ask(levels):
        lists = levels - 2
        return server.http.post("/v1/recommend", content='{"context": {"a": ' + "[" * lists + "]" * lists + "}}")

    assert ask(limits.NESTING).status_code == 200
    assert "nested" in refusal(ask(limits.NESTING + 1))


def test_brackets_inside_text_are_not_counted_as_values(server):
    assert server.http.post("/v1/items", json={"items": [{"description": '["{' * 300_000}]}).status_code == 200


def test_skip_invalid_also_skips_events_that_cannot_be_read(server):
    events = [{"item_id": "a"}, {"item_id": "b", "rating": "high"}, {}]
    assert server.http.post("/v1/events", json={"events": events, "skip_invalid": True}).json() == {
        "accepted": 1,
        "duplicates": 0,
        "rejected": [{"index": 1, "message": "events[1].rating is not a number"}, {"index": 2, "message": "empty"}],
    }
    assert "other" in refusal(server.http.post("/v1/events", json={"events": [], "skip_invalid": True, "other": 1}))


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    head = f"POST /v1/events HTTP/1.1\r\nhost: localhost\r\ncontent-length: {limits.MESSAGE_BYTES + 1}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.ports.http), timeout=10) as connection:
        connection.sendall(head.encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 400")


def test_a_chunked_body_is_read_up_to_the_limit(server):
    assert server.http.post("/v1/events", content=iter([b'{"events"', b": []}"])).status_code == 200
    chunks = (b" " * 2**20 for _ in range(limits.MESSAGE_BYTES // 2**20 + 1))
    assert "larger than 32 MiB" in refusal(server.http.post("/v1/events", content=chunks))


def test_wrong_turns_get_the_error_shape(server):
    assert "/v1/nothing" in refusal(server.http.get("/v1/nothing"), 404, "NOT_FOUND")
    response = server.http.put("/v1/recommend")
    refusal(response, 405, "UNIMPLEMENTED")
    assert response.headers["allow"] == "GET, POST"
    refusal(server.http.post("/healthz"), 405, "UNIMPLEMENTED")


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [("NotFound", 404, "NOT_FOUND"), ("Unavailable", 503, "UNAVAILABLE"), ("DataLoss", 500, "DATA_LOSS")],
)
def test_a_handlers_error_keeps_its_message(server, error, status, code):
    assert refusal(server.http.get(f"/v1/recommend?scenario={error}&user_id=why"), status, code) == "why"


def test_a_bug_is_logged_and_not_shown(server, caplog):
    assert "private" not in refusal(server.http.get("/v1/recommend?scenario=bug"), 500, "INTERNAL")
    assert "a private detail" in caplog.text


def test_the_request_id_is_echoed_only_if_it_is_plain(server):
    response = server.http.get("/v1/recommend", headers={"x-request-id": "abc-1"})
    assert response.headers["x-request-id"] == response.json()["recommendation_id"] == "abc-1"
    ids = {server.http.get("/v1/recommend", headers={"x-request-id": "<b>"}).headers["x-request-id"] for _ in "12"}
    assert len(ids) == 2 and "<b>" not in ids


def test_probes_before_and_after_warming(start_server):
    server = start_server(warm=False)
    assert server.http.get("/healthz").status_code == 200
    refusal(server.http.get("/readyz"), 503, "UNAVAILABLE")
    refusal(server.http.get("/v1/recommend"), 503, "UNAVAILABLE")
    server.open()
    assert server.http.get("/readyz").json() == {"status": "ready", "services": {"ranking": False}}


def test_pages_carry_a_strict_policy(server):
    response = server.http.get("/")
    assert response.text == "<h1>Dashboard</h1>"
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_the_openapi_document_has_the_protos_routes_and_comments(server):
    document = server.http.get("/openapi.json").json()
    assert set(document["paths"]["/v1/items/{item_id}"]) == {"get", "delete"}
    assert "most likely to want" in document["paths"]["/v1/recommend"]["post"]["summary"]
    assert "Unset means now" in document["components"]["schemas"]["Event"]["properties"]["timestamp"]["description"]
    schemathesis = pytest.importorskip("schemathesis", reason="it checks the document against the OpenAPI schema")
    schemathesis.openapi.from_dict(document).validate()


def test_a_callers_timeout_becomes_the_handlers_deadline(server):
    server.http.get("/v1/recommend")
    assert server.handlers.seconds_left == float("inf")
    server.http.get("/v1/recommend", headers={"x-timeout-ms": "1000000"})
    assert 700 < server.handlers.seconds_left <= 800
    server.stub.Recommend(pb.RecommendRequest(), timeout=100)
    assert 50 < server.handlers.seconds_left < 90
    assert "milliseconds" in refusal(server.http.get("/v1/recommend", headers={"x-timeout-ms": "1s"}))


def test_a_list_request_has_a_size_limit_of_its_own(server):
    most = json.dumps({"exclude_item_ids": [f"product-{n}" for n in range(limits.EXCLUSIONS)]})
    assert server.http.post("/v1/recommend", content=most).status_code == 200
    chunks = iter([b"{}", b" " * limits.LIST_REQUEST_BYTES])
    assert "larger than 2 MiB" in refusal(server.http.post("/v1/recommend", content=chunks))
