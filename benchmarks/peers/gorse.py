"""Loads a data set into a running Gorse through its REST API.

Its configuration needs `purchase` among `positive_feedback_types`, an item-to-item recommender, collaborative
filtering, and a `fit_period` short enough for it to notice the data within the wait.
"""

import http.client
import json
import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any
from urllib.parse import quote

import polars as pl

from benchmarks.bench import DataSet, say
from benchmarks.generators import LIST_LENGTH
from benchmarks.results import Invalid

FEEDBACK_TYPE = "purchase"
BATCH = 2000
WAIT_SECONDS, POLL_SECONDS = 1800, 5
READY_SHARE = 0.9


def target(route: str, name: str) -> str:
    return f"/api/{route.format(quote(name, safe=''))}?n={LIST_LENGTH}"


class Gorse:
    def __init__(self, address: str) -> None:
        self._address = address

    def _call(self, verb: str, path: str, body: Any = None) -> Any:
        with closing(http.client.HTTPConnection(self._address, timeout=300)) as link:
            link.request(verb, path, body and json.dumps(body), {"Content-Type": "application/json"})
            response = link.getresponse()
            text = response.read()
        if response.status != 200:
            raise Invalid(f"Gorse answered {response.status} to {verb} {path}: {text[:300]!r}")
        return json.loads(text)

    def load(self, data: DataSet) -> None:
        items = pl.read_parquet(data.folder / "items.parquet").select(
            ItemId="item_id", Comment=pl.col("title").fill_null(""), Labels=pl.col("tags").fill_null("").str.split("|")
        )
        feedback = data.events.select(
            FeedbackType=pl.lit(FEEDBACK_TYPE),
            UserId="user_id",
            ItemId="item_id",
            Timestamp=pl.from_epoch("timestamp").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        for verb, path, frame in (("POST", "/api/items", items), ("PUT", "/api/feedback", feedback.collect())):
            for part in frame.iter_slices(BATCH):
                self._call(verb, path, part.to_dicts())

    def with_full_lists(self, route: str, names: Iterable[str]) -> list[str]:
        return [name for name in names if len(self._call("GET", target(route, name)) or ()) >= LIST_LENGTH]

    def wait_for(self, route: str, names: list[str]) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while (ready := len(self.with_full_lists(route, names))) < READY_SHARE * len(names):
            if time.monotonic() > deadline:
                raise Invalid(f"after {WAIT_SECONDS} s Gorse has only {ready} of {len(names)} lists on {route}")
            say(f"Gorse has {ready} of {len(names)} lists on {route}")
            time.sleep(POLL_SECONDS)
