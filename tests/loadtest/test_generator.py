import socketserver
import threading
from collections import Counter

import pytest

from recascade.client.connection import Connection
from recascade.contracts.errors import Unavailable
from recascade_app.loadtest.http_sender import route_of
from recascade_app.loadtest.load import Call, Load
from recascade_app.loadtest.local_server import free_ports
from recascade_app.loadtest.measurements import Figures, GeneratorCounts, Measurement
from recascade_app.loadtest.run import encode, highest_rate, run_load, search
from recascade_app.loadtest.workload import Workload


def run(server, protocol, users, **options):
    options = {"seconds": 0.3, "warmup": 0, "connections": 4, "timeout": 20} | options
    load = Load(Connection(server.addresses[protocol], server.key), protocol, **options)
    return run_load(load, encode(load, [Call("Recommend", {"user_id": user}) for user in users])).total


def test_every_answer_is_counted_as_what_it_was(server, protocol):
    total = run(server, protocol, ["fine", "short", "degraded", "missing"])
    assert total.requests == server.asked.total() >= 4
    assert (total.short, total.degraded) == (server.asked["short"], server.asked["degraded"])
    assert total.errors == {"HTTP 404" if protocol == "http" else "NOT_FOUND": server.asked["missing"]}


def test_an_open_loop_sends_its_rate_and_leaves_out_the_warm_up(server, protocol):
    total = run(server, protocol, ["u"], rate=100, warmup=0.105, seconds=0.3)
    assert (total.requests, server.asked["u"], total.errors) == (30, 41, {})


def test_an_open_loop_charges_the_wait_for_a_connection(server, protocol):
    # Twenty requests are due within 0.2 s and take 20 ms each in turn: the last ends at 0.4 s, 0.21 s after it was due.
    server.delay = 0.02
    total = run(server, protocol, ["u"], rate=100, seconds=0.195, connections=1)
    assert total.requests == 20
    assert total.latency_ms[100] > 190
    assert total.per_second < 60


def test_a_stuck_server_gives_timeouts_and_the_run_ends(server, protocol):
    total = run(server, protocol, ["stuck"], rate=100, seconds=0.195, connections=2, timeout=0.05)
    assert total.errors == {"TIMEOUT": 20}
    assert total.latency_ms[0] >= 49


def test_processes_share_the_rate_and_their_tallies_merge(server):
    total = run(server, "http", ["a", "b"], rate=100, seconds=0.295, processes=2, connections=3)
    assert (total.requests, server.asked) == (30, {"a": 15, "b": 15})
    assert 0 < total.latency_ms[50] <= total.latency_ms[100]


@pytest.mark.parametrize(
    ("answer", "errors"),
    [
        (b"", {"CONNECTION": 5}),
        (b"what?\r\n\r\n", {"NOT_HTTP": 5}),
        (b"HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n", {}),
    ],
)
def test_a_server_that_hangs_up_is_called_again(answer, errors):
    class HangUp(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(answer)

    with socketserver.TCPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        load = Load(Connection(f"127.0.0.1:{server.server_address[1]}"), "http", 0.09, 0, 1, rate=50, timeout=20)
        try:
            total = run_load(load, encode(load, [Call("Stats", {})])).total
        finally:
            server.shutdown()
    assert (total.requests, total.errors) == (5, errors)


def test_no_server_is_an_error():
    load = Load(Connection(f"127.0.0.1:{free_ports(1)[0]}"))
    with pytest.raises(Unavailable, match="cannot connect"):
        run_load(load, encode(load, [Call("Stats", {})]))


def test_routes_come_from_the_protos():
    assert route_of(Call("DeleteItem", {"item_id": "a/b"})) == ("DELETE", "/v1/items/a%2Fb", b"")
    assert route_of(Call("Rank", {"item_ids": ["a"]})) == ("POST", "/v1/rank", b'{"item_ids":["a"]}')
    similar = Call("Similar", {"item_ids": ["a b", "c"], "explain": True, "context": {}})
    assert route_of(similar)[1] == "/v1/similar?item_ids=a%20b&item_ids=c&explain=true&context=%7B%7D"


@pytest.mark.parametrize(
    "fault", [{"latency_ms": {99: 11}}, {"errors": {"HTTP 429": 1}}, {"degraded": 1}, {"per_second": 1}]
)
def test_the_search_closes_in_on_the_knee(fault):
    def measure(rate):
        figures = {"per_second": rate or 6400, "errors": {}, "degraded": 0, "latency_ms": {99: 10}}
        return Measurement(rate, Figures(1, short=0, **figures | (fault if rate and rate > 2150 else {})), {}, 0, False)

    assert highest_rate(list(search(measure, p99_ms=10)), 10) == 2100


@pytest.mark.parametrize(("core_share", "late", "limit"), [(0.5, 5, False), (0.95, 0, True), (0.5, 20, True)])
def test_a_busy_or_late_generator_says_so(core_share, late, limit):
    counts = GeneratorCounts(late=late, core_share=core_share)
    counts.routes["Recommend"].outcomes["ok"] = 100
    assert Measurement.of([counts, GeneratorCounts()], 100, 1).generator_is_the_limit is limit


def test_calls_follow_the_mix_and_the_skew():
    calls = Workload({"recommend": 3, "events": 1}, batch=2).draw(list("abcd"), ["x"], most=8000)
    users = Counter(call.fields["user_id"] for call in calls if call.rpc == "Recommend")
    assert users.total() == pytest.approx(6000, rel=0.03)
    assert users["a"] / users["d"] == pytest.approx(4, rel=0.15)
    assert {len(call.fields["events"]) for call in calls if call.rpc == "WriteEvents"} == {2}
