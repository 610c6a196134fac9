import json
from contextlib import closing

import pytest
import typer

from recascade.contracts.errors import FailedPrecondition, InvalidArgument, RecascadeError, Unavailable
from recascade.contracts.ids import partition_of
from recascade.store import open_store
from recascade.store.protocol import Commit, UserRecord
from recascade_app.loadtest.command import loadtest_command
from recascade_app.loadtest.local_server import free_ports


@pytest.fixture
def loadtest(capsys, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("recascade_app.loadtest.workload.MOST_EVENTS", 500)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # pytest keeps its own handling of signals.
    app = typer.Typer()
    app.command()(loadtest_command)

    def run(options, protocol="http"):
        target = f"--protocol {protocol} --address {server.addresses[protocol]} --key {server.key}"
        app(f"{target} --seconds 0.2 --warmup 0 --connections 2 --timeout 20 {options}".split(), standalone_mode=False)
        return capsys.readouterr().out

    return run


def test_a_mix_of_every_route(loadtest, server, protocol, tmp_path):
    mix = "recommend,similar=2,trending,rank,events"
    output = loadtest(f"--users 5 --skew 0 --mix {mix} --rate 1000 --allow-writes --json --plot p.png", protocol)
    (run,) = json.loads(output)["runs"]
    assert set(run["routes"]) == {"Recommend", "Similar", "Trending", "Rank", "WriteEvents"}
    assert (run["total"]["errors"], run["total"]["short"]) == ({}, 0)
    assert run["routes"]["WriteEvents"]["requests"] == len(server.events)
    assert server.seeds & {"a/b", "50%", "a b", "🎒"} and len(server.seeds) > 2
    assert server.key not in output
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_stored_users_are_read_but_never_written_to(loadtest, server, tmp_path):
    with closing(open_store(str(tmp_path / "store"))) as store:
        for name in ("u:ada", "s:visitor"):
            store.commit([Commit(partition_of(name, store.partitions), [UserRecord(name, 0, b"x", b"")], b"", 0)])
    table = loadtest("--store store --mix recommend,events --rate 200 --allow-writes")
    assert set(server.asked) == {"ada"}
    assert {event.user_id for event in server.events} == {"loadtest-ada"}
    assert all(word in table for word in ("Recommend", "WriteEvents", "all", "p99.9", "degraded"))


def test_a_search_reports_its_steps(loadtest, tmp_path):
    table = loadtest("--users 5 --p99-ms 0 --seconds 0.1 --plot p.svg")
    assert "closed loop" in table and "none of those tried" in table
    assert "<svg" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ("--users 5 --mix events", FailedPrecondition, "--scratch .* --allow-writes"),
        ("", FailedPrecondition, "no store at"),
        ("--users 5 --key wrong", FailedPrecondition, "401: .* LOADTEST_KEY"),
        ("--users 5 --tls", Unavailable, "--tls or --ca-file matches"),
        ("--mix recomend", InvalidArgument, "the routes are"),
        ("--mix recommend=lots", InvalidArgument, "weight"),
        ("--mix recommend=nan", InvalidArgument, "above 0"),
        ("--seconds inf", InvalidArgument, "--seconds must be from"),
        ("--rate 0", InvalidArgument, "--rate must be from"),
        ("--batch 10001", InvalidArgument, "--batch must be from"),
        ("--processes 3", InvalidArgument, "--connections must be at least"),
        ("--rate 5 --p99-ms 5", InvalidArgument, "no --rate"),
        ("--scratch", InvalidArgument, "no --address"),
        ("--address 127.0.0.1", InvalidArgument, "HOST:PORT"),
        ("--plot absent/p.png", InvalidArgument, "--plot"),
    ],
)
def test_refusals_come_before_any_load(loadtest, server, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        loadtest(options)
    assert not (server.asked or server.events or list(tmp_path.iterdir()))


def test_no_server_is_named(loadtest, protocol):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(Unavailable, match=address):
        loadtest(f"--users 5 --address {address}", protocol)


def test_the_other_port_is_named(loadtest, server, protocol):
    address = server.addresses["grpc" if protocol == "http" else "http"]
    with pytest.raises(RecascadeError):
        loadtest(f"--users 5 --address {address}", protocol)
