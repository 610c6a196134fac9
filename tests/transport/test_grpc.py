from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from recascade.contracts import limits
from recascade.v1 import recommender_pb2 as pb


def failure(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request, timeout=20)
    return caught.value.code().name, caught.value.details()


def test_the_handlers_dict_becomes_the_response(server):
    request = pb.RecommendRequest(include_items=True)
    response, call = server.stub.Recommend.with_call(request, metadata=[("x-request-id", "abc")])
    assert response.stage == pb.COLD and response.items[0].item.attributes["year"] == 1999
    assert response.items[0].item.publish_time.ToJsonString() == "2020-01-02T00:00:00Z"
    assert response.recommendation_id == dict(call.trailing_metadata())["x-request-id"] == "abc"


def test_errors_become_statuses_and_bugs_stay_private(server, caplog):
    assert failure(server.stub.Recommend, pb.RecommendRequest(scenario="NotFound", user_id="é")) == ("NOT_FOUND", "é")
    assert (
        failure(server.stub.Recommend, pb.RecommendRequest(scenario="NotFound", user_id="é" * 9000))[0] == "NOT_FOUND"
    )
    code, details = failure(server.stub.Recommend, pb.RecommendRequest(scenario="bug"))
    assert code == "INTERNAL" and "private" not in details and "a private detail" in caplog.text


def test_bytes_that_are_not_a_request_are_refused(server):
    assert failure(server.channel.unary_unary("/recascade.v1.Recommender/Recommend"), b"\xff")[0] == "INVALID_ARGUMENT"


def test_the_message_limit_is_ours_and_not_grpcs(server):
    assert server.stub.PutItems(pb.PutItemsRequest(items=[{"title": "x" * 5 * 2**20}])).accepted == 1
    too_big = pb.PutItemsRequest(items=[{"title": "x" * limits.MESSAGE_BYTES}])
    assert failure(server.stub.PutItems, too_big)[0] == "RESOURCE_EXHAUSTED"


def test_health_and_reflection(server):
    check = health_pb2_grpc.HealthStub(server.channel).Check
    for service in ("", "recascade.v1.Recommender"):
        assert check(health_pb2.HealthCheckRequest(service=service)).status == health_pb2.HealthCheckResponse.SERVING
    database = ProtoReflectionDescriptorDatabase(server.channel)
    assert "recascade.v1.Recommender" in database.get_services()
    assert database.FindFileContainingSymbol("recascade.v1.Recommender").name == "recascade/v1/recommender.proto"


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_a_drain_lets_a_request_in_flight_finish(start_server, transport):
    server = start_server()
    statuses = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest(), timeout=20)
    assert next(statuses).status == health_pb2.HealthCheckResponse.SERVING
    ask = {
        "http": lambda: server.http.get("/v1/recommend?scenario=held").json()["items"],
        "grpc": lambda: server.stub.Recommend(pb.RecommendRequest(scenario="held")).items,
    }[transport]
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(ask)
        assert server.handlers.entered.wait(20)
        drained = pool.submit(server.drain)
        assert next(statuses).status == health_pb2.HealthCheckResponse.NOT_SERVING
        with pytest.raises(TimeoutError):
            drained.result(0.7)
        server.handlers.released.set()
        assert len(answer.result()) == 1
        statuses.cancel()
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{server.url}/readyz", trust_env=False)


def test_millions_of_empty_entries_are_refused_before_they_are_parsed(server):
    """The last byte is no protobuf, so a refusal that came after parsing would say that instead."""
    filters = pb.RecommendRequest(filters=[{}]).SerializeToString() * 1_100_000 + b"\xff"
    assert "larger than 2 MiB" in failure(server.channel.unary_unary("/recascade.v1.Recommender/Recommend"), filters)[1]
    events = pb.WriteEventsRequest(events=[{}]).SerializeToString() * 1_100_000 + b"\xff"
    assert "10,000 entries" in failure(server.channel.unary_unary("/recascade.v1.Recommender/WriteEvents"), events)[1]
    full = pb.WriteEventsRequest(events=[{"item_id": "x" * 300}] * limits.BATCH_LENGTH, skip_invalid=True)
    assert server.stub.WriteEvents(full).accepted == limits.BATCH_LENGTH


def test_a_filters_plain_bounds_become_values(server):
    (condition,) = server.stub.PutScenario(pb.Scenario(name="home")).filters
    assert (condition.min.number_value, condition.max.string_value) == (3, "2020-01-01T00:00:00Z")
