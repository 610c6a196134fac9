"""Replays the held-out events, and before each chosen event asks the cascade and its baselines for a list."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import RankQuery, Task
from recascade.contracts.measures import ndcg
from recascade.interactions.questions import Question
from recascade_app.cli.progress import step
from recascade_app.offline.evaluation.training_set import TrainingSet
from recascade_app.offline.training.fitting import Fitted
from recascade_app.offline.training.judging import counted_list
from recascade_app.offline.training.replay import Replay, System, TimeSplit, listed_keys
from recascade_app.runtime.settings import Settings
from recascade_candidates.config import Quotas

CASCADE, COUNTING, POPULARITY, TRENDING = "cascade", "counting", "popularity", "trending"
_DIVERSITIES = (0.0, 0.1, 0.2, 0.4, 0.6, 0.8)


class ReplayedLists(NamedTuple):
    """For the task `recommend`, one entry for each question. A list is a row of keys, padded with 0."""

    users: np.ndarray
    truths: np.ndarray
    stages: np.ndarray
    by_system: dict[str, np.ndarray]
    by_diversity: dict[float, np.ndarray]
    """The cascade's lists."""
    by_task: dict[Task, np.ndarray]
    """For every task, a row for each question: its user, the cascade's NDCG, and plain counting's."""


def _with_one_source(source: str, settings: Settings) -> Settings:
    quotas = Quotas(**{name: float(name == source) for name in Quotas.model_fields})
    retrieval = settings.retrieval.model_copy(update={"sparse": quotas, "dense": quotas})
    return settings.model_copy(update={"retrieval": retrieval})


class Systems:
    """The cascade and its baselines, which all read the same live counts."""

    def __init__(
        self, split: TimeSplit, past: TrainingSet, fitted: Fitted, catalogue: Catalogue, settings: Settings, limit: int
    ) -> None:
        self._catalogue, self._ranker, self._limit = catalogue, fitted.ranker, limit
        self._default_diversity = settings.lists.diversity
        self._replay = replay = Replay(split, fitted.counts, catalogue, settings)
        self._cascade = System(replay, fitted.embeddings, fitted.ranker, settings)
        self._diversities = sorted({*_DIVERSITIES, self._default_diversity})
        self._popular = past.popular[np.isin(past.popular, catalogue.table.keys[replay.catalogue.rows])]
        self._sources = {
            f"{source} alone": System(replay, fitted.embeddings, None, _with_one_source(source, settings))
            for source in Quotas.model_fields
            if source != "content" or fitted.embeddings.items.content.any()
        }

    def answer(self, questions: int) -> ReplayedLists:
        """Ask up to so many questions of each task."""
        replay, names, limit = self._replay, (POPULARITY, TRENDING, *self._sources), self._limit
        wanted, held = {task: replay.draw(task, questions, liked=True) for task in Task}, len(replay.future.indexes)
        lists = np.zeros((len(self._diversities) + len(names), int(wanted[Task.RECOMMEND].sum()), limit), np.int64)
        asked: list[tuple[int, int, int]] = []
        by_task: dict[Task, list[tuple[float, ...]]] = defaultdict(list)
        with step("Replaying the held-out events", held) as advance:
            for task, place, question in replay.questions(wanted, held, advance):
                if not question.judges or (answer := self._cascade.ask(task, question, limit)).query.task != task:
                    continue
                user, both = replay.future.users[place], (answer.keys, counted_list(answer.query))
                by_task[task].append((user, *(ndcg(keys, question.answers, question.gains, limit) for keys in both)))
                if task == Task.RECOMMEND:
                    for system, keys in enumerate(self._lists(answer.query, question)):
                        lists[system, len(asked), : len(keys)] = keys
                    asked.append((user, question.answers[0], answer.query.stage))
        users, truths, stages = np.array(asked, np.int64).reshape(-1, 3).T
        ours, others = np.split(lists[:, : len(asked)], [len(self._diversities)])
        by_diversity = dict(zip(self._diversities, ours, strict=True))
        by_system = {CASCADE: by_diversity[self._default_diversity]} | dict(zip(names, others, strict=True))
        ndcgs = {task: np.array(by_task[task]) for task in sorted(by_task)}
        return ReplayedLists(users, truths, stages, by_system, by_diversity, ndcgs)

    def _lists(self, query: RankQuery, question: Question) -> Iterator[np.ndarray]:
        limit, seen = self._limit, listed_keys(self._catalogue, question.past["key"])
        for diversity in self._diversities:
            yield query.candidates.keys[self._ranker.rank(query._replace(diversity=diversity)).order]
        popular = self._popular[: limit + len(seen)]
        yield popular[~np.isin(popular, seen)][:limit]
        yield self._cascade.ask(Task.TRENDING, question, limit).keys
        for source in self._sources.values():
            # Candidates come best first, and hot items make up for what the source lacks.
            yield source.ask(Task.RECOMMEND, question, limit).keys
