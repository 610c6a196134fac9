"""`train`: a model's way from the store's events to going live."""

import secrets
import time
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from recascade.catalogue.edits import Editor
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.errors import DataLoss, FailedPrecondition, NotFound
from recascade.interactions.actions import infer_scale
from recascade.interactions.logs import Logs
from recascade.interactions.reading import read_logs
from recascade.interactions.repository import ERASURES
from recascade.registry import array_file
from recascade.registry.array_file import ArrayFile
from recascade.registry.models import DOCUMENT, REMEMBERED, TRAINING_LEASE, ModelRecord, Models, file_name, read_models
from recascade.serving.background import at_once
from recascade.store.documents import Lease, read_stamp, update_json
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.maintenance.upkeep import drop_old_events
from recascade_app.offline.training.fitting import Fitted, fit
from recascade_app.offline.training.lessons import Champion
from recascade_app.runtime.settings import Settings
from recascade_candidates.cooccurrence.checkpoints import Checkpoints, CountsSnapshot, next_generation
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_ranking.ranker import Ranker

_SCALE_RATINGS, _SCALE_RATERS = 20, 5
"""It takes so many ratings, from so many users, to tell a scale."""


class TrainingReport(NamedTuple):
    record: ModelRecord

    def summary(self) -> str:
        record = self.record
        outcome = "is live" if record.promoted else "is held back"
        lines = [
            f"Model {record.version} {outcome}{record.reason and f': {record.reason}'}.",
            f"Trained on {record.events:,} events and {record.items:,} items in {record.seconds:.0f} s.",
            "Blend: learned from the latest events."
            if record.learned_blend
            else "Blend: fixed, until more events come.",
        ]
        if not record.ordered:
            lines.append("The order of a user's events tells nothing here, so it is ignored.")
        if verdict := record.verdict:
            lines.append(
                f"On {verdict.questions:,} held-out events: NDCG@10 {verdict.ndcg:.4f}, "
                f"coverage {verdict.coverage:.1%}, top-1% share {verdict.top_1_percent_share:.1%}."
            )
        if record.rmse is not None:
            lines.append(f"On held-out ratings: RMSE {record.rmse:.3f}; biases alone {record.biases_rmse:.3f}.")
        return "\n".join(lines)


def train(store: Store, settings: Settings, ray: str | None = None) -> TrainingReport:
    """Rebuild the counts, fit a model, and make it live unless the judge objects. One training runs at a time."""
    with Lease(store, TRAINING_LEASE) as lease:
        with step("Waiting for another training to end"):
            while not lease.acquire():
                time.sleep(0.2)
        return train_under(lease, store, settings, ray)


def train_under(lease: Lease, store: Store, settings: Settings, ray: str | None = None) -> TrainingReport:
    drop_old_events(store, settings)
    started, erasures = time.time(), read_stamp(store, ERASURES)
    generation = next_generation(store)
    with step("Reading the events"):
        logs, offsets = read_logs(store, settings.groups)
        _settle_rating_scale(store, settings, logs)
        catalogue = synced_catalogue(store, settings)
    if not len(logs.events) and not catalogue.count:
        raise FailedPrecondition("the store is empty; run `recascade import` first, or name another with --store")
    live = (models := read_models(store)).record(models.live)
    rival = _rival(store, live, catalogue, settings) if live else None
    if ray:
        from recascade_app.offline.distributed.counting import count_logs_on_ray, count_on_ray

        cut, event_weights = (
            count_on_ray(ray, store, settings),
            settings.rules.event_weights(catalogue),
        )
        fitted = fit(
            logs,
            catalogue,
            settings,
            rival,
            lambda split: count_logs_on_ray(ray, split.past(), event_weights, settings),
        )
    else:
        fitted = fit(logs, catalogue, settings, rival)
        cut = CountsSnapshot(fitted.counts, offsets, generation)
    bundle = fitted.embeddings.bundle()
    bundle.arrays.update(fitted.ranker.bundle())

    record = _record(fitted, logs, catalogue, offsets, started, erasures)
    if record.reason and live and live.erasures != erasures:
        record.promoted, record.reason = True, f"a deleted user had to be forgotten, although {record.reason}"
    if not lease.held:
        raise FailedPrecondition("another training took over while the store was out of reach; its model will count")
    with step("Saving the model"):
        Checkpoints(store, settings.neighbours, settings.rules).publish(cut)
        _publish(store, record, bundle, settings.training.kept_models)
    return TrainingReport(record)


def _settle_rating_scale(store: Store, settings: Settings, logs: Logs) -> None:
    """Ratings that came through the API have had no import to infer their scale, or to widen it down to 0.

    A stored scale refuses what lies outside it, so none is stored on the word of a handful.
    """
    rated = np.flatnonzero(~np.isnan(logs.events["rating"]))
    if settings.events.rating_scale or len(rated) < _SCALE_RATINGS:
        return
    if np.count_nonzero(np.diff(np.searchsorted(rated, logs.bounds))) < _SCALE_RATERS:
        return
    editor, ratings = Editor(store, settings.catalogue), logs.events["rating"][rated]
    ends = (float(ratings.min()), float(ratings.max()), *(editor.update_facts().rating_scale or ()))
    editor.update_facts(rating_scale=infer_scale(min(ends), max(ends)))


def _rival(store: Store, live: ModelRecord, catalogue: Catalogue, settings: Settings) -> Champion | None:
    try:
        model = array_file.load(store, file_name(live.version))
        embeddings = EmbeddingStore.load(live.version, model, settings.retrieval.exact_up_to)
        ranker = Ranker.load(model, settings.blend)
    except (DataLoss, NotFound, FailedPrecondition):
        return None
    at_once(embeddings.following(catalogue, 4096))
    return Champion(embeddings, ranker, live.latest_event)


def _record(
    fitted: Fitted, logs: Logs, catalogue: Catalogue, offsets: list[int], started: float, erasures: str
) -> ModelRecord:
    verdict, rival, rejection_reason = fitted.judgement
    return ModelRecord(
        version=time.strftime("%Y%m%d-%H%M%S-", time.gmtime(started)) + secrets.token_hex(2),
        created=started,
        seconds=time.time() - started,
        events=len(logs.events),
        items=catalogue.count,
        feed_length=sum(offsets),
        catalogue_version=catalogue.version,
        latest_event=int(logs.events["time"].max(initial=0)),
        erasures=erasures,
        learned_blend=len(fitted.ranker.weights.network.first) > 0,
        ordered=fitted.ordered,
        verdict=verdict,
        rival=rival,
        rmse=fitted.ratings.rmse,
        biases_rmse=fitted.ratings.biases_rmse,
        promoted=not rejection_reason,
        reason=rejection_reason,
    )


def _publish(store: Store, record: ModelRecord, bundle: ArrayFile, kept_models: int) -> None:
    record.kept = record.promoted
    if record.promoted:
        array_file.save(store, file_name(record.version), bundle)

    def enter(models: Models | None) -> Models:
        models = models or Models()
        if record.promoted:
            # Models that were rolled back from must not be where the next rollback lands.
            for newer in takewhile(lambda other: other.version != models.live, reversed(models.records)):
                newer.kept = False
            models.switch_to(record.version)
        models.records.append(record)
        models.requested, models.failure = 0, ""
        for old in [other for other in models.records if other.kept][:-kept_models]:
            old.kept = old.version == models.live
        models.records = [
            other for i, other in enumerate(models.records) if other.kept or i >= len(models.records) - REMEMBERED
        ]
        return models

    models = update_json(store, DOCUMENT, Models, enter) or Models()
    kept = {file_name(other.version) for other in models.records if other.kept}
    for name in store.list_files():
        if name.startswith(file_name("")) and name not in kept:
            store.delete_file(name)
