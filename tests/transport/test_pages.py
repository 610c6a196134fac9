"""Anybody may hold a page key, so nothing done with one may harm other callers."""

import selectors
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

from recascade.contracts import limits
from recascade.contracts.errors import PermissionDenied
from recascade.serving.caller import check_page_visitor
from recascade.serving.security import SecurityConfig
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.transport import gate
from recascade_gateway.transport.admission import ServerConfig

KEYS = {"page_keys": ["page-0123456789abcdef"], "events_keys": ["events-0123456789abcdef"]}
PAGE, BACK_END = ({"authorization": f"Bearer {key}"} for (key,) in KEYS.values())


def write(server, key, events=1, forwarded=()):
    headers = [*key.items(), *(("x-forwarded-for", value) for value in forwarded)]
    return server.http.post("/v1/events", json={"events": [{"item_id": "a"}] * events}, headers=headers).status_code


def stall(server, length):
    connection = socket.create_connection(("127.0.0.1", server.ports.http), timeout=30)
    head = f"POST /v1/events HTTP/1.1\r\nhost: localhost\r\nauthorization: {PAGE['authorization']}\r\n"
    connection.sendall(f"{head}content-length: {length}\r\n\r\n".encode())
    return connection


def test_a_page_may_send_only_small_requests(start_server):
    server = start_server(security=SecurityConfig(**KEYS))
    with stall(server, limits.PAGE_REQUEST_BYTES + 1) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 400")
    large = pb.WriteEventsRequest(events=[{"item_id": "a" * 100}] * 1000)
    assert "64 KiB" in server.stub.WriteEvents.future(large, metadata=list(PAGE.items())).details()
    assert server.stub.WriteEvents(large, metadata=list(BACK_END.items())).accepted == 1000


def test_stalled_uploads_keep_out_neither_back_ends_nor_other_pages(start_server, monkeypatch):
    monkeypatch.setattr(gate, "PAGE_UPLOAD_SECONDS", 600)
    server = start_server(security=SecurityConfig(**KEYS), config=ServerConfig(max_queue=5))
    with ExitStack() as stack:
        stalled = [stack.enter_context(stall(server, limits.PAGE_REQUEST_BYTES)) for _ in range(100)]
        with selectors.DefaultSelector() as waiting:
            for connection in stalled:
                waiting.register(connection, selectors.EVENT_READ)
            while len(waiting.get_map()) > 10:
                for found, _ in waiting.select():
                    assert found.fileobj.recv(4096).startswith(b"HTTP/1.1 429")
                    waiting.unregister(found.fileobj)
        assert (write(server, BACK_END), write(server, PAGE)) == (200, 200)


def test_a_stalled_upload_is_given_up(start_server, monkeypatch):
    monkeypatch.setattr(gate, "PAGE_UPLOAD_SECONDS", 0.05)
    with stall(start_server(security=SecurityConfig(**KEYS)), 10) as connection:
        assert b"seconds to arrive" in connection.makefile("rb").read()


def test_pages_that_fill_their_queue_leave_that_of_back_ends_empty(start_server):
    server = start_server(security=SecurityConfig(**KEYS), config=ServerConfig(max_queue=1))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(server.http.get, "/v1/recommend?scenario=held", headers=PAGE)
        assert server.handlers.entered.wait(20)
        assert (write(server, PAGE), write(server, BACK_END)) == (429, 200)
        server.handlers.released.set()
        assert held.result().status_code == 200


def test_an_address_has_one_rate_on_both_ports_and_cannot_pose_as_another(start_server):
    server = start_server(security=SecurityConfig(**KEYS, page_events_per_minute=10))
    assert [write(server, PAGE, 4, [f"192.0.2.{n}"]) for n in range(3)] == [200, 200, 429]
    over = server.stub.WriteEvents.future(pb.WriteEventsRequest(events=[{}] * 3), metadata=list(PAGE.items()))
    assert over.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
    assert write(server, BACK_END, 100) == 200
    assert server.http.get("/v1/recommend", headers=PAGE).status_code == 200


def test_behind_trusted_proxies_each_visitor_has_their_own_address_and_rate(start_server):
    security = SecurityConfig(**KEYS, page_events_per_minute=10, trusted_proxies=["127.0.0.1", "10.0.0.0/8"])
    server = start_server(security=security)
    for forwarded, address in [
        (["192.0.2.1"], "192.0.2.1"),
        (["198.51.100.9, 192.0.2.2:5000, 10.1.2.3"], "192.0.2.2"),
        (["198.51.100.9", "192.0.2.3"], "192.0.2.3"),
        (["::ffff:192.0.2.4"], "192.0.2.4"),
        (["[2001:db8::1]:443"], "2001:db8::/64"),
        (["198.51.100.9, unknown"], "127.0.0.1"),
    ]:
        assert (write(server, PAGE, 10, forwarded), server.handlers.address) == (200, address)
    assert write(server, PAGE, 1, ["2001:db8::2"]) == write(server, PAGE, 1, ["203.0.113.7, 192.0.2.1"]) == 429


def test_a_page_may_name_only_a_session_that_nobody_could_guess():
    for session_id in ("", "0123456789abcdef" * 2, "123E4567-E89B-12D3-A456-426614174000"):
        check_page_visitor("", session_id)
    for visitor in (("7", ""), ("", "order:1001"), ("", "a" * 31), ("", "-" * 40), ("", "a" * 32 + "\n")):
        with pytest.raises(PermissionDenied):
            check_page_visitor(*visitor)
