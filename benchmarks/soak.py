"""A soak: ever-new sessions and a turning catalogue under short lifetimes. Memory and the store must level off.

python -m benchmarks.soak --minutes 20
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.processes import recascade
from recascade_app.loadtest.local_server import LocalServer, local_server

STEPS_PER_SECOND = 30
"""A step is one write and one list."""
STEPS_PER_SESSION, STEPS_PER_ITEM, STEPS_PER_NAMED_EVENT = 5, 6, 150
NAMED_USERS, FIRST_ITEMS = 5, 200
SAMPLE_SECONDS = 5
LEVEL = 1.1
"""The last third of the run may exceed the middle third by this factor. Steady growth from nothing gives 1.67."""
LOG_MB = 64
WORDS = ("amber", "boot", "cedar", "desk", "ember", "flask", "grain", "hinge", "ivory", "jacket", "kettle", "lamp")


class SoakSample(NamedTuple):
    minute: float
    memory_mb: float
    """Resident, of the serving process. Training and upkeep run in processes that end."""
    store_mb: float
    log_mb: float
    """SQLite's write-ahead log, which is counted apart: it fills to a fixed size and is then used again."""
    sessions: int
    items: int
    events: int


def lifetimes(seconds: float) -> dict[str, str]:
    """Settings under which everything turns over several times within a third of the run."""
    life = seconds / 20
    settings = {
        "EVENTS__SESSION_IDLE_DAYS": life / 86_400,
        "CATALOGUE__DEFAULT_LIFETIME_DAYS": life / 86_400,
        "CATALOGUE__FORGET_AFTER_DAYS": life / 2 / 86_400,
        "TRAINING__UPKEEP_SECONDS": life / 3,
        "TRAINING__REST_SECONDS": life,
    }
    return {f"RECASCADE_{name}": str(value) for name, value in settings.items()}


class SoakTraffic:
    def __init__(self, http: httpx.Client) -> None:
        self._http, self._random, self._items = http, random.Random(0), FIRST_ITEMS
        self.outcomes: Counter[str] = Counter(answered=0, degraded=0, failed=0)
        self.named_events: Counter[str] = Counter()
        self.models: set[str] = set()

    def step(self, number: int) -> None:
        session = {"session_id": f"session-{number // STEPS_PER_SESSION}"}
        if number % STEPS_PER_ITEM == 0:
            title = " ".join(self._random.sample(WORDS, 3))
            item = {"item_id": f"item-{self._items}", "title": f"{title} model{self._items}", "tags": [f"t{number}"]}
            self._items += self._post("/v1/items", items=[item]) is not None
        self._post("/v1/events", events=[session | self._event()])
        if number % STEPS_PER_NAMED_EVENT == 0:
            user = f"user-{self._random.randrange(NAMED_USERS)}"
            if self._post("/v1/events", events=[{"user_id": user} | self._event()]):
                self.named_events[user] += 1
        if answer := self._post("/v1/recommend", **session):
            self.models.add(answer["model_version"])

    def _event(self) -> dict[str, str]:
        return {"item_id": f"item-{self._items - 1 - int(FIRST_ITEMS * self._random.random() ** 2)}"}

    def _post(self, path: str, **body: Any) -> dict[str, Any] | None:
        try:
            answer = self._http.post(path, json=body).raise_for_status().json()
        except httpx.HTTPError as error:
            print(f"{path} failed: {error!r}", file=sys.stderr)
            self.outcomes["failed"] += 1
            return None
        self.outcomes["degraded" if answer.get("degraded") else "answered"] += 1
        return answer

    def lost(self) -> int:
        """Named users' answered events that the store lacks."""
        held = {user: self._http.get(f"/v1/users/{user}", params={"limit": 1000}).json() for user in self.named_events}
        return sum(max(count - len(held[user].get("events", ())), 0) for user, count in self.named_events.items())


def megabytes(folder: Path) -> list[float]:
    """Of the store, and of its write-ahead log."""
    sizes = [0.0, 0.0]
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            sizes[path.name.endswith("-wal")] += path.stat().st_size / 1e6
    return sizes


def soak(server: LocalServer, store: Path, seconds: float) -> tuple[list[SoakSample], Counter[str]]:
    samples: list[SoakSample] = []
    with httpx.Client(base_url=f"http://{server.http}", timeout=30, trust_env=False) as http:
        traffic, started, number = SoakTraffic(http), time.monotonic(), 0
        while (elapsed := time.monotonic() - started) < seconds:
            time.sleep(max(number / STEPS_PER_SECOND - elapsed, 0))
            traffic.step(number)
            number += 1
            if elapsed >= SAMPLE_SECONDS * len(samples):
                stats, memory = http.get("/v1/stats").json(), psutil.Process(server.pid).memory_info().rss / 1e6
                counts = (int(stats[name]) for name in ("sessions", "items", "events"))
                samples.append(SoakSample(elapsed / 60, memory, *megabytes(store), *counts))
                if len(samples) % 12 == 1:
                    print("".join(f"{value:>11,.1f}" for value in samples[-1]), flush=True)
        traffic.outcomes.update(lost=traffic.lost())
    print(f"{number // STEPS_PER_SESSION:,} sessions and {number // STEPS_PER_ITEM:,} items came;", end=" ")
    print(f"{len(traffic.models - {''})} models served; named users sent {traffic.named_events.total():,} events.")
    return samples, traffic.outcomes


def levels_off(samples: list[SoakSample]) -> bool:
    third, verdicts = len(samples) // 3, []
    for name in ("memory_mb", "store_mb"):
        values = [getattr(sample, name) for sample in samples]
        middle, last = statistics.mean(values[third:-third]), statistics.mean(values[-third:])
        verdicts.append(last <= LEVEL * middle)
        print(
            f"{name}: {middle:,.1f} in the middle third, {last:,.1f} in the last:", "level" if verdicts[-1] else "GROWS"
        )
    longest = max(sample.log_mb for sample in samples)
    print(f"log_mb: at most {longest:,.1f}")
    return all(verdicts) and longest <= LOG_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, choices=range(1, 241), default=20, metavar="1..240")
    seconds = 60 * parser.parse_args().minutes
    with tempfile.TemporaryDirectory(prefix="recascade-soak-") as folder:
        store, catalogue = Path(folder, "store"), Path(folder, "items.csv")
        # The ids of deleted items are dropped only from a store whose catalogue came from a file.
        rows = (f"item-{number},{WORDS[number % len(WORDS)]}\n" for number in range(FIRST_ITEMS))
        catalogue.write_text("item_id,title\n" + "".join(rows))
        recascade("import", "--store", store, "--items", catalogue)
        with local_server(str(store), variables=lifetimes(seconds)) as server:
            print("".join(f"{name:>11}" for name in SoakSample._fields))
            samples, outcomes = soak(server, store, seconds)
    print(", ".join(f"{count:,} {name}" for name, count in outcomes.items()))
    sys.exit(0 if levels_off(samples) and outcomes.total() == outcomes["answered"] else 1)


if __name__ == "__main__":
    main()
