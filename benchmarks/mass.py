"""What the caps and pruning lose, and what groups add: `python -m benchmarks.mass FOLDER...`.

A folder holds events.parquet and perhaps users.parquet. These are figures of accuracy, so the machine need not be idle.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.features import ITEM
from recascade.contracts.measures import ndcg
from recascade.contracts.tasks import Task
from recascade.interactions.changes import changes_between
from recascade.interactions.groups import GroupsConfig
from recascade.interactions.logs import Logs, bounds_of, in_pieces, owners_of
from recascade.interactions.reading import read_logs
from recascade.interactions.rules import EventWeights
from recascade_app.importing.command import import_files
from recascade_app.importing.options import ImportOptions
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.training.replay import Replay, System, TimeSplit, split_latest
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_candidates.config import NeighboursConfig
from recascade_candidates.cooccurrence.checkpoints import counts_of
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore

TOP, BATCH, QUESTIONS = 20, 100, 10_000
EXACT = NeighboursConfig(row_cap=1 << 24, memory_mb=1 << 14, pruning_delta=0)


def batches(logs: Logs) -> Iterator[tuple[Logs, Logs]]:
    """The log in time order: for each batch of events, its users before and after it."""
    events, bounds, groups = logs
    owners, ends = owners_of(bounds), bounds[:-1].copy()

    def so_far(users: np.ndarray) -> Logs:
        own = [events[bounds[user] : ends[user]].view(np.uint8) for user in users]
        return Logs(np.concatenate(own).view(events.dtype), bounds_of(ends[users] - bounds[users]), groups[users])

    order = np.argsort(events["time"], kind="stable")
    for start in range(0, len(order), BATCH):
        users, gained = np.unique(owners[order[start : start + BATCH]], return_counts=True)
        before = so_far(users)
        ends[users] += gained
        yield before, so_far(users)


def streamed(logs: Logs, event_weights: EventWeights, settings: Settings) -> Counts:
    counts = Counts(settings.neighbours, settings.rules)
    for before, after in batches(logs):
        counts.apply(changes_between(before, after, event_weights, settings.links)[0])
    return counts


def mass_kept(counts: Counts, exact: Counts, keys: np.ndarray) -> float:
    """The exact similarities of each item's top list in `counts`, as a share of those of its exact top list."""
    kept = whole = 0.0
    for key in keys.tolist():
        others, similarities, _ = exact.neighbours(key)
        kept += similarities[np.isin(others, counts.neighbours(key)[0][:TOP])].sum()
        whole += similarities[:TOP].sum()
    return kept / whole


def group_signal_ndcg(split: TimeSplit, catalogue: Catalogue, settings: Settings) -> np.ndarray:
    """NDCG@10 for each next item of a user with a history, when candidates are ranked by group neighbours alone."""
    event_weights = settings.rules.event_weights(catalogue)
    replay = Replay(
        split, counts_of(split.past, event_weights, settings.neighbours, settings.rules), catalogue, settings
    )
    embeddings, gains = EmbeddingStore.untrained(catalogue, "", settings.retrieval.exact_up_to), []
    system, task = System(replay, embeddings, None, settings), Task.RECOMMEND
    for _, _, question in replay.questions({task: replay.draw(task, QUESTIONS)}, len(split.future), lambda share: None):
        if question.judges and len(question.past):
            found = system.ask(task, question).query.candidates
            best = np.argsort(-found.features[ITEM.group_neighbours], kind="stable")[:10]
            gains.append(ndcg(found.keys[best], question.answers, question.gains, 10))
    return np.array(gains)


def report_mass(logs: Logs, catalogue: Catalogue, settings: Settings) -> None:
    event_weights, keys = (
        settings.rules.event_weights(catalogue),
        np.unique(logs.events["key"]),
    )
    exact, rebuilt = (
        counts_of(lambda: in_pieces(logs), event_weights, config, settings.rules)
        for config in (EXACT, settings.neighbours)
    )
    for name, counts in ((f"streamed by {BATCH}", streamed(logs, event_weights, settings)), ("rebuilt", rebuilt)):
        totals, cells = counts.totals[0], counts.rows.items["length"].sum() / exact.rows.items["length"].sum()
        print(
            f"  {name}: {mass_kept(counts, exact, keys):.2%} of the top-{TOP} mass in {cells:.0%} of the cells; "
            f"{totals['saved']:,} writes saved, {totals['pruned']:,} pairs pruned, "
            f"{totals['skipped']:,} updates skipped"
        )


def report_groups(logs: Logs, catalogue: Catalogue, settings: Settings) -> None:
    split = split_latest(logs, len(logs.events) // 10)
    grouped = group_signal_ndcg(split, catalogue, settings)
    alone = split._replace(logs=logs._replace(groups=np.zeros_like(logs.groups)))
    plain = group_signal_ndcg(alone, catalogue, settings.model_copy(update={"groups": GroupsConfig(by=[])}))
    margin = 1.96 * (grouped - plain).std() / np.sqrt(len(plain))
    print(
        f"  NDCG@10 of neighbours on {len(plain):,} events: {grouped.mean():.4f} with groups, "
        f"{plain.mean():.4f} without (difference ±{margin:.4f} at 95%)"
    )


def main(folders: list[Path]) -> None:
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            settings = Settings(store=scratch)
            with redirect_stdout(sys.stderr):
                users = list(folder.glob("users.parquet"))
                import_files(settings, [folder / "events.parquet"], [], users, (), ImportOptions())
            with opened(settings) as store:
                logs, catalogue = read_logs(store, settings.groups)[0], synced_catalogue(store, settings)
        print(f"{folder.name}: {len(logs.events):,} events")
        report_mass(logs, catalogue, settings)
        if logs.groups.any():
            report_groups(logs, catalogue, settings)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or sys.exit(__doc__))
