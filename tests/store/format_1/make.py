"""Writes this folder's stores from made-up data. Give it the `recascade` command of the release that has format 1.

python -m tests.store.format_1.make /path/to/recascade
"""

import gzip
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests import harness
from tests.redis_servers import RedisServer

HERE = Path(__file__).parent
SETTINGS = {"storage__partitions": 3, "events__session_idle_days": 20_000, "workers": 1}


def files(folder):
    """Forty readers in two tastes, and three spellings of one address."""
    rows = [
        f"reader-{user},{'ab'[user % 2]}{(user // 2 + step) % 10},view,,2024-01-{1 + step:02}T10:{user:02}:00Z"
        for user in range(40)
        for step in range(6)
    ]
    rows += [
        "Ann@Example.com,a1,view,,2024-02-01T10:00:00Z",
        "ann@example.com,a2,purchase,,2024-02-02T10:00:00Z",
        "ANN@EXAMPLE.COM,a3,,4,2024-02-03T10:00:00Z",
        "Bob@Example.com,b1,view,,2024-02-01T10:00:00Z",
        "Reader-0,b1,view,,2024-02-01T10:00:00Z",
    ]
    tables = {
        "events": ["user_id,item_id,action,rating,timestamp", *rows],
        "items": ["item_id,title,price", *(f"{kind}{n},Book {kind} {n},{n + 1}" for kind in "ab" for n in range(10))],
        "users": ["user_id,country,age", "Ann@Example.com,NO,", "ann@example.com,,31", "reader-1,SE,40"],
    }
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return [argument for name in tables for argument in (f"--{name}", folder / f"{name}.csv")]


def fill(store, folder):
    harness.run("import", *files(folder), "--store", store, **SETTINGS)
    harness.run("train", "--store", store, **SETTINGS)
    with harness.Server(store, **SETTINGS) as server:
        shown = server.get("/v1/recommend", user_id="reader-2")
        click = {"user_id": "reader-2", "item_id": harness.ids(shown)[0], "action": "click"}
        visit = {"session_id": "visit", "item_id": "a1", "event_id": "first", "context": {"country": "NO"}}
        server.post("/v1/events", events=[click | {"recommendation_id": shown["recommendation_id"]}, visit])
        server.call("DELETE", "/v1/users/reader-39")
        server.call("DELETE", "/v1/items/b9")
        server.process.terminate()
        server.process.wait()


if __name__ == "__main__":
    harness.COMMAND = (sys.argv[1],)
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name, "redis")) as redis:
        folder = Path(name)
        fill(folder / "store", folder)
        harness.run("backup", folder / "backup", "--store", folder / "store")
        harness.run("restore", folder / "backup", "--store", redis.url, **SETTINGS)
        redis.client.save()
        shutil.copy(folder / "backup", HERE / "shop.backup")
        (HERE / "dump.rdb.gz").write_bytes(gzip.compress((folder / "redis" / "dump.rdb").read_bytes()))
        with tarfile.open(HERE / "embedded.tar.xz", "w:xz") as archive:
            archive.add(folder / "store", "store")
