"""Standard input, URLs and databases, once and followed."""

import asyncio
import base64
import gzip
import os
import pwd
import shutil
import sqlite3
import subprocess
import tempfile
import threading
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg
import pytest
from pydantic import ValidationError

from recascade.source_status import read_source_statuses
from recascade_app.importing import following, inputs
from recascade_app.runtime.settings import Settings
from tests.harness import Server, ids
from tests.redis_servers import free_ports, wait_until

PASSWORD = "s3cret-word"
ITEMS = b"id,title\n" + b"".join(b"%d,Thing\n" % n for n in range(10))


class Site(BaseHTTPRequestHandler):
    """Answers a GET with the bytes in `server.answer`, once those in `server.first` are used up."""

    def do_GET(self):
        self.server.requests.append(self.headers)
        self.wfile.write(self.server.first.pop() if self.server.first else self.server.answer)

    def log_message(self, *_):
        pass


def answer(body, status="200 OK", length=None):
    return f"HTTP/1.1 {status}\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body


def redirect(location):
    return answer(b"", f"302 Found\r\nLocation: {location}")


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.answer, server.first, server.requests = answer(ITEMS), [], []
        server.url = f"http://ann:{PASSWORD}@127.0.0.1:{server.server_port}/feed?token={PASSWORD}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def postgres():
    programs = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not (initdb := next(filter(None, programs), None)):
        pytest.skip("PostgreSQL is not installed")
    user = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else None  # It will not run as root.
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, user or -1, -1)
        Path(folder, "password").write_text(PASSWORD)
        (port,), data, pg_ctl = free_ports(1), f"{folder}/data", Path(initdb).resolve().with_name("pg_ctl")

        def run(*words):
            subprocess.run(words, user=user, cwd=folder, check=True, capture_output=True)

        run(initdb, "-D", data, "-U", "shop", "-A", "password", "-E", "UTF8", "--no-locale", "--pwfile=password", "-N")
        run(pg_ctl, "-D", data, "-l", "log", "-w", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            yield f"postgres://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run(pg_ctl, "-D", data, "-m", "immediate", "stop")


def execute(url, sql):
    with psycopg.connect(url) as connection:
        connection.execute(sql)


@pytest.mark.parametrize("content", [b"user,item\n1,a\n", gzip.compress(b'{"user":1,"item":"a"}')], ids=["csv", "json"])
def test_standard_input(shop, content):
    assert "standard input: 1 row taken" in shop.run("--events", "-", stdin=content)
    assert shop.logs("item") == {"u:1": ["a"]}


def test_a_url_is_imported_with_its_credentials_and_shown_without(shop, site):
    site.answer = answer(gzip.compress(ITEMS))
    report = shop.run("--items", site.url)
    assert len(shop.items) == 10 and "/feed: 10 rows taken" in report and PASSWORD not in report
    assert base64.b64decode(site.requests[0]["Authorization"].split()[1]) == f"ann:{PASSWORD}".encode()


@pytest.mark.parametrize(("host", "signed_in"), [("127.0.0.1", True), ("localhost", False)])
def test_credentials_follow_a_redirect_only_on_their_own_host(shop, site, host, signed_in):
    site.first = [redirect(f"http://{host}:{site.server_port}/feed/")]
    shop.run("--items", site.url.replace("feed", "all crêpes"))
    assert len(shop.items) == 10
    assert ["Authorization" in request for request in site.requests] == [True, signed_in]


def test_a_mistyped_url_is_shown_without_its_password(shop):
    assert "***@127.0.0.1/feed is not a file" in shop.run("--items", f"http:/ann:{PASSWORD}@127.0.0.1/feed")


@pytest.mark.parametrize("body", [b"id\na\n", gzip.compress(b"id\na"), b'{"id": "a"}', b'[{"id": "a"}]'], ids=len)
def test_a_whole_download_needs_no_stated_length(shop, site, body):
    site.answer = b"HTTP/1.0 200 OK\r\n\r\n" + body
    shop.run("--items", site.url)
    assert list(shop.items) == ["a"]


CUT = ITEMS.replace(b"Thing", b"Other")[:-8]


@pytest.mark.parametrize(
    "broken",
    [
        answer(CUT, length=len(ITEMS)),
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(CUT), CUT),
        b"HTTP/1.0 200 OK\r\n\r\n" + CUT + b"9,Oth",
        b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(CUT)[:-4],
        answer(CUT, "206 Partial Content"),
        answer(CUT, "500 Internal Server Error"),
        answer(b"<!DOCTYPE html><html><p>Back soon"),
        b"",
        b'HTTP/1.0 200 OK\r\n\r\n{"id": 1}\n{"id": 2, "ti',
        redirect(f"shop://feed?token={PASSWORD}"),
        redirect("http://[feed"),
    ],
    ids=["short", "chunked", "unsized", "gzip", "part", "error", "html", "closed", "json", "scheme", "location"],
)
def test_a_download_that_fails_changes_nothing(shop, site, broken):
    shop.load(items=ITEMS)
    before, site.answer = shop.items, broken
    error = shop.run("--items", site.url, "--sync", "--force", "--skip-bad-rows")
    assert error.startswith("Error") and PASSWORD not in error
    assert shop.items == before


def test_postgresql_with_its_own_types(shop, postgres):
    report = shop.run(
        *("--database", postgres, "--timezone", "Asia/Tokyo"),
        "--items-query",
        "select 7 as id, 'Hat' as title, array['a', 'b'] as tags, 1.250::numeric as price, false as in_stock, "
        """'{"fit": "slim"}'::jsonb as attributes, null as colour""",
        "--events-query",
        "select '00000000-0000-0000-0000-000000000001'::uuid as user_id, 7 as item_id, 2 as quantity, "
        "1.5 as price, timestamptz '2023-11-14 22:13:20+00' as created_at where '10:30' like '1%'",
        *("--users-query", "select 1 as id, 30 as age where false"),
    )
    hat = shop.items["7"]
    assert (hat.tags, hat.attributes) == (["a", "b"], {"price": 1.25, "in_stock": False, "fit": "slim"}), report
    assert list(shop.logs("action", "time", "value").values()) == [[("purchase", 1_700_000_000_000, 3)]]


@pytest.mark.parametrize(
    ("change", "sql", "message"),
    [
        ((PASSWORD, f"{PASSWORD}2"), "select 1 as id", "password authentication failed"),
        ((PASSWORD, f"a@{PASSWORD}"), "select 1 as id", "as %40"),
        (("://", ":"), "select 1 as id", "must be a URL"),
        (("postgres:", "nosuch:"), "select 1 as id", "nosuch"),
        (("", ""), "select id from nowhere", '"nowhere" does not exist'),
        (("", ""), "select n as id, 1 / (20000 - n) as x from generate_series(1, 20000) n", "division by zero"),
        (("", ""), "select oid as id from pg_class for update", "read-only"),
    ],
)
def test_a_query_that_fails_names_the_cause_and_no_password(shop, postgres, change, sql, message):
    error = shop.run("--database", postgres.replace(*change), "--items-query", sql)
    assert message in error and PASSWORD not in error
    assert not Path(shop.location).exists()


def test_a_query_is_read_a_little_at_a_time(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "_RECORDS_HELD", 100)
    sql = "select repeat('x', 2000) as a, (select count(*) from pg_cursors) as cursors from generate_series(1, 5000)"
    inputs.query(postgres, "select 1", "", datetime.now(UTC), tmp_path)
    tracemalloc.start()
    path = inputs.query(postgres, sql, "", datetime.now(UTC), tmp_path).path
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4 and path.read_bytes().endswith(b'"cursors":1}\n')


def test_another_database(shop):
    with closing(sqlite3.connect(shop.folder / "shop.db")) as database:
        database.executescript("create table t (user, item); insert into t values (1, 'a');")
    shop.run("--database", f"sqlite:///{shop.folder}/shop.db", "--events-query", "select * from t")
    assert shop.logs("item") == {"u:1": ["a"]}
    assert "readonly" in shop.run("--database", f"sqlite:///{shop.folder}/shop.db", "--events-query", "drop table t")
    assert "unable to open" in shop.run("--database", f"sqlite:///{shop.folder}/typo.db", "--events-query", "select 1")
    assert not (shop.folder / "typo.db").exists()


def test_a_followed_query_asks_only_for_recent_rows_and_needs_no_rebuild(shop, postgres, rebuilds, caplog):
    execute(postgres, "create table seen (user_id int, item_id text, ts timestamptz)")
    source = {"database": postgres, "events_query": "select * from seen where ts >= :since"}
    settings = Settings(store=shop.location, sources={"log": source})
    caplog.set_level("INFO")
    for rows, summary in [
        ("(1, 'a', '2024-01-01'), (1, 'b', '2024-02-01')", "Stored 2 new events."),
        ("(1, 'c', '2024-02-01'), (1, 'd', '2024-01-31 23:00')", "Stored 2 new events; 1 were there already."),
    ]:
        execute(postgres, f"insert into seen values {rows}")
        following.import_source(settings, "log")
        with shop.open() as store:
            assert read_source_statuses(store)[0].summary == summary
    assert shop.logs("item") == {"u:1": ["a", "d", "b", "c"]}
    assert not rebuilds and "source log" in caplog.text and PASSWORD not in caplog.text


def test_a_followed_file_is_read_only_when_it_changes_and_brings_back_nothing_too_old(shop):
    file = shop.file(f"user,item,date\n1,a,2001-01-01\n1,b,{datetime.now(UTC):%F}\n")
    settings = Settings(store=shop.location, sources={"log": {"events": str(file)}}, events={"retention_days": 30})
    for summary in ("Stored 1 new event.", "Nothing has changed."):
        following.import_source(settings, "log")
        with shop.open() as store:
            assert read_source_statuses(store)[0].summary == summary


async def test_of_several_followers_one_imports_and_a_crash_is_recorded(shop, monkeypatch):
    started, finish = [], asyncio.Event()

    async def crash(*arguments, **_):
        started.append(arguments)
        await finish.wait()
        return -9

    monkeypatch.setattr(following, "run_in_child", crash)
    monkeypatch.setattr(following, "CHECK_SECONDS", 0.01)
    settings = Settings(store=shop.location, sources={"feed": {"items": "feed.csv"}})
    with shop.open() as store:
        followers = [asyncio.create_task(following.follow_sources(store, settings)) for _ in range(3)]
        await asyncio.to_thread(wait_until, lambda: started, "an import")
        finish.set()
        await asyncio.to_thread(wait_until, lambda: read_source_statuses(store), "the status")
        for follower in followers:
            follower.cancel()
        await asyncio.wait(followers)
        assert len(started) == 1 and "status -9" in read_source_statuses(store)[0].error


@pytest.mark.parametrize(
    "source", [{}, {"items": "-"}, {"events": "a.csv", "sync": True}, {"items": "a", "dry_run": True}]
)
def test_a_source_that_cannot_be_followed_is_refused_at_the_start(source):
    with pytest.raises(ValidationError):
        Settings(sources={"one": source})


def test_a_server_follows_a_feed_and_keeps_the_old_data_when_it_fails(tmp_path, site):
    def listed():
        return ids(server.get("/v1/trending"))

    def metric():
        return [
            line[-3:]
            for line in server.http.get("/metrics").text.splitlines()
            if line.startswith("recascade_sources_failing")
        ]

    (log := tmp_path / "log.csv").write_text("user,item\n1,b\n2,b\n")
    site.answer = answer(b"id,in_stock\na,yes\nb,yes\n")
    config = f'[sources.shop]\nitems = "{site.url}"\nevents = "{log}"\nevery_minutes = 0.001\n'
    (tmp_path / "config.toml").write_text(config)
    with Server(tmp_path / "store", "--config", tmp_path / "config.toml") as server:
        wait_until(lambda: listed() == ["b", "a"], "the first import", 90)
        site.answer = answer(b"id,in_stock\na,no\n", length=99)
        wait_until(lambda: metric() == ["1.0"], "the failure", 90)
        assert listed() == ["b", "a"]
        assert "cut short" in server.output() and PASSWORD not in server.output()
