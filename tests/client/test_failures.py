import shutil
import subprocess
import threading

import grpc
import pytest

from recascade.client import Client, with_event_ids
from recascade.contracts import errors

DOWN = ("UNAVAILABLE", "the store is out of reach")


@pytest.mark.parametrize("kind", [errors.InvalidArgument, errors.NotFound, errors.Unauthenticated, errors.DataLoss])
def test_refusals_keep_their_class_and_message_and_are_not_retried(client, server, kind):
    server.failures = [(kind.code, "the cause")]
    with pytest.raises(kind, match=r"^the cause$"):
        client.get_item("a")
    assert len(server.requests["GetItem"]) == 1


def test_a_write_whose_answer_was_lost_counts_once(client, server):
    server.failures = [DOWN, ("RESOURCE_EXHAUSTED", "busy"), ("CANCELLED", "")]
    written = client.write_events([{"user_id": "u", "item_id": "a"}] * 2 + [{"item_id": "b", "event_id": 0}])
    assert len(server.requests["WriteEvents"]) == 4
    assert len(server.stored) == written.accepted + written.duplicates == 3
    assert "0" in server.stored


def test_the_caller_can_resend_too(client, server):
    events = with_event_ids([{"user_id": "u", "item_id": "a"}, {"user_id": "u", "item_id": "a", "event_id": 0}])
    assert (client.write_events(events).accepted, client.write_events(events).duplicates) == (2, 2)
    assert events[1]["event_id"] == 0


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("delete_events", {"user_id": "u", "item_id": "a"}),
        ("delete_item", {"item_id": "a"}),
        ("delete_user", {"user_id": "u"}),
        ("merge_users", {"from_user_id": "a", "to_user_id": "b"}),
    ],
)
def test_calls_that_are_unsafe_to_repeat_are_tried_once(client, server, method, fields):
    server.failures = [DOWN]
    with pytest.raises(errors.Unavailable, match=DOWN[1]):
        getattr(client, method)(**fields)
    assert sum(map(len, server.requests.values())) == 1


def test_retries_run_out(connect, server):
    server.failures = [DOWN] * 5
    with pytest.raises(errors.Unavailable):
        connect(server.address, retries=1).stats()
    assert len(server.requests["Stats"]) == 2


def test_the_timeout_bounds_retries(connect, server):
    server.failures = [DOWN] * 100
    with pytest.raises(errors.Unavailable):
        connect(server.address, retries=99, timeout=0.2).stats()
    assert len(server.requests["Stats"]) <= 3


def test_a_slow_answer_is_given_up(client, server):
    released = threading.Event()
    server.answers["Stats"] = lambda _: released.wait(10) and {}
    with pytest.raises(errors.Unavailable, match=r"within the timeout of 0\.05 s"):
        client.with_timeout(0.05).stats()
    released.set()
    assert client.stats().users == 0


def test_a_restarted_server_is_found_again(connect, server, start_server):
    client = connect(server.address)
    server.server.stop(None).wait()
    with pytest.raises(errors.Unavailable, match=server.address):
        client.delete_item("a")
    again = start_server(port=server.port)
    client.stats()
    assert len(again.requests["Stats"]) == 1


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(errors.FailedPrecondition, match="closed"):
        client.stats()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"address": "http://127.0.0.1:8080"}, "HOST:PORT"),
        ({"key": "secret\n"}, "line break"),
        ({"timeout": 0}, "timeout"),
        ({"retries": -1}, "retries"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(errors.InvalidArgument, match=message) as refusal:
        Client(**options)
    assert "secret" not in str(refusal.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command to make a certificate")
def test_the_key_travels_over_tls_only_to_a_trusted_server(connect, start_server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    server = start_server(credentials=grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())]))
    with pytest.raises(errors.Unavailable):
        connect(server.address, key="secret", tls=True, retries=0).stats()
    with pytest.raises(errors.InvalidArgument, match="cannot read the certificate"):
        connect(server.address, ca_file=tmp_path / "absent.pem").stats()
    assert not server.requests
    connect(server.address, key="secret", ca_file=certificate).stats()
    assert server.metadata["authorization"] == "Bearer secret"
