"""`train`: a model's way from the store's events to going live."""

import secrets
import time
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import DataLoss, FailedPrecondition, NotFound, Unavailable
from recascade.interactions.actions import infer_scale
from recascade.interactions.logs import Logs
from recascade.interactions.repository import ERASURES
from recascade.interactions.rules import are_counts
from recascade.registry import array_file
from recascade.registry.models import TRAINING_LEASE, ModelRecord, TaskResult, file_name, read_models
from recascade.serving.background import at_once
from recascade.store.documents import Lease, read_stamp
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.maintenance.upkeep import drop_old_events
from recascade_app.offline.distributed.cluster import WorkerLost
from recascade_app.offline.distributed.counting import read_on_ray
from recascade_app.offline.training.datasets import Champion
from recascade_app.offline.training.fitting import Fitted, fit
from recascade_app.offline.training.publishing import publish_model
from recascade_app.offline.training.sampling import TrainingLog, read_here
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import Checkpoints, CountsSnapshot, next_generation
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_ranking.ranker import Ranker

_SCALE_RATINGS, _SCALE_RATERS = 20, 5
"""It takes so many ratings, from so many users, to tell a scale."""
_RETRIES_ON_RAY = 2


class TrainingReport(NamedTuple):
    record: ModelRecord

    def summary(self) -> str:
        record = self.record
        outcome = "is live" if record.promoted else "is held back"
        lines = [
            f"Model {record.version} {outcome}{record.reason and f': {record.reason}'}.",
            f"Trained on {record.events:,} events and {record.items:,} items in {record.seconds:.0f} s.",
        ]
        if record.sampled_events < record.events:
            lines.append(f"All were counted, and the models were fitted on a sample of {record.sampled_events:,}.")
        if not record.ordered:
            lines.append("The order of a user's events tells nothing here, so it is ignored.")
        lines += [_task_line(task, result) for task, result in record.tasks.items()]
        if record.rmse is not None:
            lines.append(f"On held-out ratings: RMSE {record.rmse:.3f}; biases alone {record.biases_rmse:.3f}.")
        return "\n".join(lines)


def _task_line(task: str, result: TaskResult) -> str:
    line = f"Ranker for {task}: {'learned from the latest events' if result.learned else 'fixed'}."
    if metrics := result.metrics:
        counting = "" if result.baseline_ndcg is None else f" (plain counting {result.baseline_ndcg:.4f})"
        line += (
            f" On {metrics.questions:,} held-out questions: NDCG@10 {metrics.ndcg:.4f}{counting}, "
            f"coverage {metrics.coverage:.1%}, top-1% share {metrics.top_1_percent_share:.1%}."
        )
    return line


def train(store: Store, settings: Settings, ray: str | None = None) -> TrainingReport:
    """Rebuild the counts, fit a model, and make it live unless it is judged worse. One training runs at a time."""
    with Lease(store, TRAINING_LEASE) as lease:
        with step("Waiting for another training to end"):
            lease.wait()
        for _ in range(_RETRIES_ON_RAY):
            with suppress(WorkerLost):
                return train_under(lease, store, settings, ray)
        return train_under(lease, store, settings, ray)


def train_after_import(store: Store, settings: Settings, events_before: int) -> str:
    """For a server that imports its files at each start, which must not undo a rollback. Returns what to print."""
    models, events = read_models(store), store.totals().events
    if models.live and not models.requested:
        last = models.records[-1]
        unchanged = (events, store.catalogue_version()) == (last.events, last.catalogue_version)
        if unchanged or (models.switches[-1].rollback and events <= events_before):
            return f"The files bring no new events, so model {models.live} stays live."
    return train(store, settings).summary()


def train_under(lease: Lease, store: Store, settings: Settings, ray: str | None = None) -> TrainingReport:
    drop_old_events(store, settings)
    started, erasures, generation = time.monotonic(), read_stamp(store, ERASURES), next_generation(store)
    with read_on_ray(ray, store, settings) if ray else read_here(store, settings) as log:
        _settle_rating_scale(store, settings, log.sample)
        catalogue = synced_catalogue(store, settings)
        if not log.events and not catalogue.count:
            raise FailedPrecondition("the store is empty; run `recascade import` first, or name another with --store")
        live = (models := read_models(store)).record(models.live)
        fitted = _fit(log, catalogue, settings, _champion(store, live, catalogue, settings) if live else None)
    record = _record(fitted, log, catalogue, time.monotonic() - started, erasures)
    if record.reason and live and live.erasures != erasures:
        record.promoted, record.reason = True, f"a deleted user had to be forgotten, although {record.reason}"
    if not lease.held:
        raise FailedPrecondition("another training took over while the store was out of reach; its model will count")
    with step("Saving the model"):
        snapshot = CountsSnapshot(fitted.counts, log.offsets, generation)
        Checkpoints(store, settings.neighbours, settings.rules).publish(snapshot)
        publish_model(store, record, fitted.bundle(), settings.training.kept_models)
        with suppress(Unavailable):  # It only makes the next start quicker.
            catalogue.save_snapshot()
    return TrainingReport(record)


def _fit(log: TrainingLog, catalogue: Catalogue, settings: Settings, champion: Champion | None) -> Fitted:
    event_weights = settings.rules.event_weights(catalogue)
    config = settings.training.model_copy(update={"held_out": min(settings.training.held_out, log.replayable_share())})
    settings = settings.model_copy(update={"training": config})
    return fit(log.sample, catalogue, settings, champion, lambda split: log.counts_with(split.past, event_weights))


def _settle_rating_scale(store: Store, settings: Settings, logs: Logs) -> None:
    """Ratings that came through the API have had no import to infer their scale, or to widen it down to 0.

    A stored scale refuses what lies outside it, so none is stored on the word of a handful.
    """
    rated = np.flatnonzero(~np.isnan(logs.events["rating"]))
    if len(rated) < _SCALE_RATINGS:
        return
    if np.count_nonzero(np.diff(np.searchsorted(rated, logs.bounds))) < _SCALE_RATERS:
        return
    editor, ratings = Editor(store, settings.catalogue), logs.events["rating"][rated]
    ends = (float(ratings.min()), float(ratings.max()), *(editor.update_facts().rating_scale or ()))
    scale = settings.events.rating_scale or infer_scale(min(ends), max(ends))
    editor.update_facts(
        ratings_are_counts=are_counts(ratings, scale),
        **({} if settings.events.rating_scale else {"rating_scale": scale}),
    )


def _champion(store: Store, live: ModelRecord, catalogue: Catalogue, settings: Settings) -> Champion | None:
    try:
        model = array_file.load(store, file_name(live.version))
        embeddings = EmbeddingStore.load(live.version, model, settings.retrieval.exact_up_to)
        ranker = Ranker.load(model, settings.blend)
    except (DataLoss, NotFound, FailedPrecondition):
        return None
    at_once(embeddings.following(catalogue, 4096))
    return Champion(embeddings, ranker, live.latest_event)


def _record(fitted: Fitted, log: TrainingLog, catalogue: Catalogue, seconds: float, erasures: str) -> ModelRecord:
    created = time.time() - seconds
    return ModelRecord(
        version=time.strftime("%Y%m%d-%H%M%S-", time.gmtime(created)) + secrets.token_hex(2),
        created=created,
        seconds=seconds,
        events=log.events,
        sampled_events=len(log.sample.events),
        items=catalogue.count,
        feed_length=sum(log.offsets),
        catalogue_version=catalogue.version,
        latest_event=int(log.sample.events["time"].max(initial=0)),
        erasures=erasures,
        tasks=fitted.tasks,
        ordered=fitted.embeddings.ordered,
        rmse=fitted.ratings.rmse,
        biases_rmse=fitted.ratings.biases_rmse,
        promoted=not fitted.rejection_reason,
        reason=fitted.rejection_reason,
    )
