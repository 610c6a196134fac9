import asyncio
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from recascade.contracts import limits
from recascade.v1 import recommender_pb2 as pb
from recascade.v1.recommender_pb2_grpc import RecommenderStub
from recascade_gateway.transport.admission import ServerConfig

QUEUE = 20


@pytest.fixture(scope="module")
def small(start_server):
    return start_server(config=ServerConfig(max_queue=QUEUE, max_body_bytes=limits.MESSAGE_BYTES))


async def http_callers(server, callers, each):
    """Closed loops against a handler that works without ever suspending."""

    async def caller(reader, writer):
        statuses = []
        for _ in range(each):
            writer.write(b"GET /v1/recommend?scenario=busy HTTP/1.1\r\nhost: localhost\r\n\r\n")
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            statuses.append(int(head.split()[1]))
        writer.close()
        return statuses

    connections = [await asyncio.open_connection("127.0.0.1", server.ports.http) for _ in range(callers)]
    return Counter(
        status for found in await asyncio.gather(*(caller(*pair) for pair in connections)) for status in found
    )


def grpc_burst(server, channels, each):
    opened = [grpc.insecure_channel(server.target, [("grpc.use_local_subchannel_pool", 1)]) for _ in range(channels)]
    request = pb.RecommendRequest(scenario="busy")
    calls = [RecommenderStub(channel).Recommend.future(request, timeout=30) for channel in opened for _ in range(each)]
    codes = Counter(call.code().name for call in calls)
    for channel in opened:
        channel.close()
    return codes


def grpc_flood(server, callers, answers):
    """Callers keep coming back until enough have been answered, and some refused."""
    codes = []

    def caller(_):
        with grpc.insecure_channel(server.target, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            while len(codes) < 50_000 and (codes.count("OK") < answers or "RESOURCE_EXHAUSTED" not in codes):
                call = RecommenderStub(channel).Recommend.future(pb.RecommendRequest(scenario="busy"), timeout=30)
                codes.append(call.code().name)
                time.sleep(0.1 * (call.code() is not grpc.StatusCode.OK))

    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(caller, range(callers)))
    return Counter(codes)


async def test_http_sheds_a_queue_that_builds_in_the_event_loop_and_recovers(small):
    statuses = await http_callers(small, 5 * QUEUE, 4)
    assert set(statuses) == {200, 429} and statuses[200] >= QUEUE
    assert await http_callers(small, QUEUE, 10) == {200: 10 * QUEUE}


def test_grpc_sheds_a_queue_that_builds_in_its_core_and_recovers(small):
    codes = grpc_flood(small, 5 * QUEUE, 10 * QUEUE)
    # CANCELLED comes from gRPC's core, and only if the callers happen to outrun the refusals.
    assert set(codes) - {"CANCELLED"} == {"OK", "RESOURCE_EXHAUSTED"}
    assert codes["RESOURCE_EXHAUSTED"] <= QUEUE + codes["OK"] / 10, "refusals must not crowd out answers"
    for _ in range(5):
        assert grpc_burst(small, 1, QUEUE // 2) == {"OK": QUEUE // 2}


async def test_a_few_hundred_callers_are_not_shed_by_default(server):
    assert await http_callers(server, 300, 2) == {200: 600}
    assert grpc_burst(server, 1, 300) == {"OK": 300}


def test_suspended_requests_hold_their_places_and_probes_still_answer(start_server):
    server = start_server(config=ServerConfig(max_queue=1))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(server.http.get, "/v1/recommend?scenario=held")
        assert server.handlers.entered.wait(20)
        shed = server.http.get("/v1/recommend")
        assert (shed.json()["error"]["code"], shed.headers["retry-after"]) == ("RESOURCE_EXHAUSTED", "1")
        assert server.http.get("/readyz").status_code == 200
        server.handlers.released.set()
        assert held.result().status_code == 200


def test_large_bodies_share_one_budget_and_give_it_back(small):
    padding = b" " * (limits.MESSAGE_BYTES - 2**20)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(small.http.post, "/v1/recommend", content=b'{"scenario": "held"}' + b" " * 2**20)
        assert small.handlers.entered.wait(20)
        assert small.http.post("/v1/events", content=b"{}" + padding).status_code == 429
        small.handlers.released.set()
        assert held.result().status_code == 200
    with socket.create_connection(("127.0.0.1", small.ports.http), timeout=20) as cut_short:
        cut_short.sendall(b"POST /v1/events HTTP/1.1\r\nhost: localhost\r\ncontent-length: 33000000\r\n\r\n" + padding)
        cut_short.shutdown(socket.SHUT_WR)
        cut_short.recv(4096)
    assert small.http.post("/v1/events", content=b"{}" + padding).status_code == 200
