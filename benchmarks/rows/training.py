"""Matrix factorisation against the libraries, the memory of a long log's training, and counting on Ray."""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
import surprise
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.bench import LARGE, Bench, say
from benchmarks.peers.als import FACTORS, rows_of
from benchmarks.processes import recascade
from benchmarks.results import Result
from recascade.contracts.ids import item_keys, user_name
from recascade.interactions.records import blank_records
from recascade.interactions.repository import UserRepository
from recascade_app.demo.shop import FUNNEL, Shop, generate_shop
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.distributed.counting import read_on_ray
from recascade_app.offline.training.sampling import read_here
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_ranking.als import Feedback, Fit, fit_explicit, fit_implicit
from recascade_ranking.config import FactorsConfig
from tests.distributed.cluster import loopback_cluster

T = TypeVar("T")
RECALL_AT = 20
LIBRARY_ITERATIONS = 15
COHORT_EVENTS, EVENTS_PER_USER = 3_000_000, 20


class TimeSplit(NamedTuple):
    train: Feedback
    heldout: Feedback
    shape: tuple[int, int]

    @classmethod
    def read(cls, folder: Path) -> "TimeSplit":
        frames = [pl.read_parquet(folder / f"{name}.parquet") for name in ("events", "heldout")]
        users, items = (sorted({name for frame in frames for name in frame[ids]}) for ids in ("user_id", "item_id"))

        def feedback(frame: pl.DataFrame) -> Feedback:
            frame = frame.unique(["user_id", "item_id"], keep="last", maintain_order=True)
            values = frame["rating"].to_numpy() if "rating" in frame else np.ones(len(frame))
            return Feedback(rows_of(frame["user_id"], users), rows_of(frame["item_id"], items), values.astype("f4"))

        return cls(feedback(frames[0]), feedback(frames[1]), (len(users), len(items)))

    def matrix(self, feedback: Feedback) -> csr_matrix:
        return csr_matrix((feedback.values, (feedback.users, feedback.items)), self.shape)

    def ours(self, fit: Callable[..., Fit], config: FactorsConfig) -> tuple[Fit, float]:
        """Compiled code is loaded first. A user with no training events gets the vector of a new one."""
        fit(Feedback(*(part[:100] for part in self.train)), config)
        model, seconds = _timed(partial(fit, self.train, config, self.shape[1]))
        new = np.tile(np.eye(config.factors, dtype="f4")[-1], (self.shape[0] - len(model.users), 1))
        return model._replace(users=np.vstack([model.users, new])), seconds

    def recall(self, users: np.ndarray, items: np.ndarray) -> float:
        """The mean over users of the share of their held-out items among their best unseen ones."""
        seen, wanted, shares = self.matrix(self.train), self.matrix(self.heldout), []
        asked = np.unique(self.heldout.users)
        for rows in np.array_split(asked, len(asked) // 1000 + 1):
            scores = users[rows] @ items.T
            scores[seen[rows].nonzero()] = -np.inf
            best = np.argpartition(scores, -RECALL_AT)[:, -RECALL_AT:]
            hits = wanted[rows[:, None], best].getnnz(axis=1)
            shares.append(hits / wanted[rows].getnnz(axis=1))
        return np.concatenate(shares).mean().item()


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def mf_implicit(bench: Bench) -> Iterator[Result]:
    """MF on holdout/gowalla against implicit's ALS."""
    split, config = TimeSplit.read(bench.data / "holdout" / "gowalla"), FactorsConfig(factors=FACTORS)
    fit, seconds = split.ours(fit_implicit, config)
    recall, matrix = split.recall(fit.users, fit.factors.items), split.matrix(split.train)
    method = f"{FACTORS} factors and all cores on both sides, with our penalty and confidence."
    for iterations, whose in ((LIBRARY_ITERATIONS, "its default"), (config.iterations, "our")):
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(
                FACTORS, config.penalty, alpha=1 + config.confidence, iterations=iterations, random_state=0
            )
            _, theirs = _timed(partial(als.fit, matrix, show_progress=False))
        against, judged = f"implicit ALS, {whose} {iterations} iterations", iterations == LIBRARY_ITERATIONS
        rates = matrix.nnz / seconds, matrix.nnz / theirs
        yield Result("MF, gowalla", "events/s", *rates, against, 2 if judged else None, method=method * judged)
        their_recall = split.recall(als.user_factors, als.item_factors)
        yield Result(f"its recall@{RECALL_AT}", "%", 100 * recall, 100 * their_recall, against, 1 if judged else None)


def mf_explicit(bench: Bench) -> Iterator[Result]:
    """MF on each set under ratings/ against Surprise's SVD."""
    for folder in sorted((bench.data / "ratings").iterdir()):
        train, heldout, _ = split = TimeSplit.read(folder)
        scale = train.values.min().item(), train.values.max().item()
        fit, seconds = split.ours(fit_explicit, FactorsConfig())
        cells = [(*cell, None) for cell in zip(*(part.tolist() for part in train), strict=True)]
        trainset = surprise.Dataset(surprise.Reader(rating_scale=scale)).construct_trainset(cells)
        svd, theirs = _timed(partial(surprise.SVD(random_state=0).fit, trainset))
        predictions = (
            fit.predict(heldout.users, heldout.items).clip(*scale),
            [svd.predict(*pair).est for pair in zip(heldout.users.tolist(), heldout.items.tolist(), strict=True)],
        )
        ours_rmse, their_rmse = (np.sqrt(np.mean((heldout.values - one) ** 2)).item() for one in predictions)
        rates, method = (len(cells) / seconds, len(cells) / theirs), "One fit, each side with its default settings."
        yield Result(f"MF, ratings/{folder.name}", "ratings/s", *rates, "Surprise SVD", 3, method=method)
        yield Result("its RMSE", "stars", ours_rmse, their_rmse, "Surprise SVD", at_most=1)


def _stored_log(bench: Bench, events: int) -> Settings:
    """A store with large's catalogue and so many events, times the scale. It is made once, and has no counts."""
    events, items = round(events * bench.scale), round(LARGE["items"] * bench.scale)
    if not (folder := bench.work / "stores" / f"log-{events}").exists():
        say(f"Generating and storing {events:,} events")
        shutil.rmtree(unfinished := folder.with_name("unfinished"), ignore_errors=True)
        recascade(
            "import",
            "--store",
            unfinished,
            "--items",
            generate_shop(1, items, 1).write(bench.work / "data" / "items").items,
        )
        with opened(settings := Settings(store=str(unfinished))) as store:
            repository = UserRepository(store, synced_catalogue(store, settings), settings.rules)
            for start in range(0, events, COHORT_EVENTS):
                size = min(COHORT_EVENTS, events - start)
                _store_cohort(
                    repository, generate_shop(size // EVENTS_PER_USER, items, size, start), str(start), settings
                )
        unfinished.rename(folder)
    return Settings(store=str(folder))


def _store_cohort(repository: UserRepository, shop: Shop, prefix: str, settings: Settings) -> None:
    """As an import stores them, without its parsing and its rebuild."""
    keys = pl.DataFrame({"item_id": shop.items["item_id"], "key": item_keys(shop.items["item_id"])})
    log = shop.events.join(keys, "item_id").sort("user_id", "timestamp")
    events, users = blank_records(len(log)), log["user_id"].rle().struct.unnest()
    events["key"], events["time"] = log["key"], log["timestamp"].dt.epoch("ms")
    events["action"] = log["action"].replace_strict({name: settings.events.code_of(name) for name in FUNNEL})
    attributes = {user_name(prefix + user.pop("user_id")): user for user in shop.users.iter_rows(named=True)}
    repository.import_attributes(attributes)
    names = [user_name(prefix + user) for user in users["value"]]
    repository.import_events(names, users["len"].to_numpy().astype(np.int64), events)


def long_log(bench: Bench) -> Iterator[Result]:
    """The memory and time of training on 60 million events."""
    usage = recascade("train", "--store", _stored_log(bench, 60_000_000).store)
    method = f"`recascade train` on large's catalogue, with {EVENTS_PER_USER} events and two attributes a user."
    yield Result("peak memory of training, 60 million events", "MB", usage.peak_mb, at_most=4000, method=method)
    yield Result("its time", "s", usage.seconds)


def ray_counting(bench: Bench) -> Iterator[Result]:
    """Reading and counting 9 million events in one process, and on Ray with one worker and with two."""
    settings = _stored_log(bench, 9_000_000)
    with opened(settings) as store:
        # The driver gets the share of the users that it would get of 60 million events.
        training = settings.training.model_copy(update={"sample_events": store.totals().events * 8 // 60})
        settings = settings.model_copy(update={"training": training})
        event_weights = settings.rules.event_weights(synced_catalogue(store, settings))

        def seconds(read: Callable) -> tuple[float, float]:
            started = time.perf_counter()
            with read(store, settings) as log:
                return time.perf_counter() - started, _timed(
                    partial(log.counts_with, lambda: [log.sample], event_weights)
                )[1]

        times = [seconds(read_here)]
        for workers in (1, 2):
            with loopback_cluster(workers, 2 << 30, {}) as cluster:
                times.append(seconds(partial(read_on_ray, cluster.address)))
    method = "Each worker is a node of one core on this machine. Reading includes the workers' start."
    for work, (here, one, two) in zip(("reading", "counting"), zip(*times, strict=True), strict=True):
        yield Result(f"{work} on Ray, one worker", "s", one, here, "no Ray", method=method * (work == "reading"))
        yield Result(f"{work} on Ray, two workers", "s", two, one, "one worker")
