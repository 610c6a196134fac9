"""What each signal adds: `python -m benchmarks.signals FOLDER...`, for folders laid out like a replay set.

One training's replay gives the questions. The blend is learned from the first two thirds with a signal left out, and
scored on the last third. The candidates stay the same, so this is the signal's worth in ranking alone.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from recascade.interactions.reading import read_logs
from recascade_app.importing.command import import_files
from recascade_app.importing.options import ImportOptions
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.offline.training import fitting
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_ranking.config import BlendTrainingConfig
from recascade_ranking.mlp import ALL_SIGNALS, learned
from recascade_ranking.mlp_training import BlendTrainer, RankingDataset

LEFT_OUT = {
    "nothing": (),
    "neighbours by step and by time": ("neighbours", "recent_neighbours", "sitting_neighbours", "co_users"),
    "strong neighbours": ("strong_neighbours",),
    "forward counts": ("forward",),
    "fresh pairs": ("fresh_pairs",),
    "together": ("together",),
    "hot counts": ("hot_0", "hot_1", "hot_2", "hot_3", "group_hot"),
    "groups": ("group_neighbours", "group_hot"),
    "age and popularity": ("age", "popularity"),
    "towers": ("towers",),
    "content": ("recent_content", "content"),
    "factors": ("factors",),
    "situation": (),
}


def lessons_of(folder: Path) -> RankingDataset:
    with tempfile.TemporaryDirectory() as location, redirect_stdout(sys.stderr):
        settings = Settings(store=location)
        events, items, users = ([*folder.glob(f"{kind}.parquet")] for kind in ("events", "items", "users"))
        import_files(settings, events, items, users, (), ImportOptions())
        with opened(settings) as store, mock.patch.object(fitting, "_blend", wraps=fitting._blend) as blend:
            fitting.fit(read_logs(store, settings.groups)[0], synced_catalogue(store, settings), settings)
    return blend.call_args.args[0].lessons()


def ndcg_without(lessons: RankingDataset, name: str) -> float:
    features, contexts, split = (
        lessons.features.copy(),
        lessons.contexts * (name != "situation"),
        len(lessons.sizes) * 2 // 3,
    )
    for signal in map(ALL_SIGNALS.index, LEFT_OUT[name]):
        features[:, :, 2 * signal : 2 * signal + 2] = 0
    trainer = BlendTrainer(RankingDataset(features, lessons.sizes, contexts), BlendTrainingConfig(epochs=3))
    trainer.fit(np.arange(split), 1, lambda share: None)
    network, gains = trainer.network(), []
    for own, size, context in zip(features[split:], lessons.sizes[split:], contexts[split:], strict=True):
        relevance = learned(network, np.ascontiguousarray(own[:size].T, np.float32), context)
        place = np.count_nonzero(relevance >= relevance[0])
        gains.append((place <= 10) / np.log2(place + 1))
    return float(np.mean(gains))


@threadpool_limits.wrap(1)
def main() -> None:
    print("| Set |", " | ".join(list(LEFT_OUT)[1:]), "|")
    for folder in map(Path, sys.argv[1:]):
        lessons = lessons_of(folder)
        whole, *others = (ndcg_without(lessons, name) for name in LEFT_OUT)
        print(f"| {folder.name} |", " | ".join(f"{other / whole - 1:+.1%}" for other in others), "|", flush=True)


if __name__ == "__main__":
    main()
