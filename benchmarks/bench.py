"""What the rows share: data sets and trained stores, made once and kept in the work folder."""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path

import polars as pl

from benchmarks.processes import DURABLE, Usage, recascade, redis_server
from recascade_app.demo.shop import generate_shop
from recascade_app.loadtest.load import Call

LARGE = {"users": 1_000_000, "items": 200_000, "events": 20_000_000}
ASKED_USERS = 10_000
NO_RETRAINING = {"RECASCADE_TRAINING__BACKGROUND": "false"}
NO_RETRAINING_NOTE = "Background retraining is off, since the row's own writes would set it off."


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def product_page(item: str) -> list[dict[str, dict[str, object]]]:
    seeds = {"item_ids": [item]}
    return [{"similar": seeds}, {"similar": seeds | {"kind": "BOUGHT_TOGETHER"}}, {"recommend": {}}, {"trending": {}}]


@dataclass(frozen=True)
class DataSet:
    name: str
    folder: Path
    work: Path

    @property
    def events(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / "events.parquet")

    @cached_property
    def event_count(self) -> int:
        return self.events.select(pl.len()).collect().item()

    @cached_property
    def users(self) -> list[str]:
        return self.events.select(pl.col("user_id").unique().sort()).collect()["user_id"].to_list()

    @cached_property
    def items(self) -> list[str]:
        return self.events.select(pl.col("item_id").unique().sort()).collect()["item_id"].to_list()

    @cached_property
    def asked_users(self) -> list[str]:
        """The users that both sides of every comparison are asked about, in turn."""
        return random.Random(0).sample(self.users, min(ASKED_USERS, len(self.users)))

    @cached_property
    def asked_items(self) -> list[str]:
        return random.Random(0).sample(self.items, min(ASKED_USERS, len(self.items)))

    @property
    def visits(self) -> list[tuple[str, str]]:
        """Each asked user, on the page of one of the asked items."""
        return list(zip(self.asked_users, cycle(self.asked_items), strict=False))

    def recommend_calls(self, **options: object) -> list[Call]:
        return [Call("Recommend", {"user_id": user, **options}) for user in self.asked_users]

    @cached_property
    def preparation(self) -> dict[str, Usage]:
        """Imports and trains, unless the work folder has that already. What each of the two took."""
        record, store = self.work / "stores" / self.name / "usage.json", self._store
        if not record.exists():
            say(f"Importing and training {self.name}")
            shutil.rmtree(record.parent, ignore_errors=True)
            record.parent.mkdir(parents=True)
            files = {kind: self.folder / f"{kind}.parquet" for kind in ("events", "items", "users")}
            flags = [part for kind, file in files.items() if file.exists() for part in (f"--{kind}", file)]
            usage = {
                "import": recascade("import", "--store", store, *flags),
                "train": recascade("train", "--store", store),
            }
            record.write_text(json.dumps(usage))
        return {step: Usage(*usage) for step, usage in json.loads(record.read_text()).items()}

    @property
    def _store(self) -> Path:
        return self.work / "stores" / self.name / "store"

    def store(self) -> str:
        """The trained embedded store. Rows that write take a `copy`."""
        self.preparation  # noqa: B018
        return str(self._store)

    @contextmanager
    def copy(self, back_end: str = "embedded") -> Iterator[str]:
        """The same store and model, to be thrown away. Redis syncs every write to disk, as the embedded store does."""
        store = self.store()
        if back_end == "embedded":
            with tempfile.TemporaryDirectory(dir=self.work) as folder:
                yield shutil.copytree(store, f"{folder}/store")
            return
        if not (backup := self._store.with_name("backup")).exists():
            recascade("backup", backup, "--store", store)
        with redis_server(self.work, *DURABLE) as url:
            recascade("restore", backup, "--store", url)
            yield url


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    seconds: float
    scale: float
    gorse: str | None

    @property
    def warmup(self) -> float:
        return min(1.0, self.seconds / 2)

    @cached_property
    def small(self) -> DataSet:
        return DataSet("small", self.data / "replay" / "beauty", self.work)

    @cached_property
    def large(self) -> DataSet:
        return self._generated(self.scale)

    @cached_property
    def tenth(self) -> DataSet:
        return self._generated(self.scale / 10)

    def _generated(self, scale: float) -> DataSet:
        name = f"shop-{scale:g}"
        if not (folder := self.work / "data" / name).exists():
            say(f"Generating {name}")
            unfinished = folder.with_name("unfinished")
            generate_shop(**{kind: round(count * scale) for kind, count in LARGE.items()}).write(unfinished)
            unfinished.rename(folder)
        return DataSet(name, folder, self.work)
