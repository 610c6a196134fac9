"""Turns a replay into each task's training data, and keeps its last questions for validation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import RankQuery
from recascade.contracts.features import ITEM
from recascade.contracts.measures import ideal_dcg
from recascade.contracts.tasks import TASKS
from recascade.interactions.questions import Question
from recascade_app.offline.training.replay import Replay, System
from recascade_app.runtime.settings import Settings
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_ranking.mlp_training import RankingDataset
from recascade_ranking.ranker import Ranker

_VALIDATION_SHARE = 6
"""The last of so many parts of the replay validates."""
_MOST_EXAMPLES, _LEAST_EXAMPLES = 3000, 1500
"""A task with all the questions keeps up to the first number of them for validation, and any other up to the second."""


class Champion(NamedTuple):
    """The live model."""

    embeddings: EmbeddingStore
    ranker: Ranker
    latest_event: int


class ValidationExample(NamedTuple):
    question: Question
    query: RankQuery
    champion_list: np.ndarray | None
    """The live model's list, if the event is new to it too."""


class TaskData:
    def __init__(self, room: int, candidates: int, first_example: int) -> None:
        """`first_example` is the place in the replay from which questions validate."""
        self._room, self._candidates, self._size, self.first_example = room, candidates, 0, first_example
        self._dataset: RankingDataset | None = None
        self.training_size = 0
        """So many of the dataset's questions came before every validation example."""
        self.new_answers = 0
        """How many answers were newly published items."""
        self.examples: list[ValidationExample] = []

    def dataset(self) -> RankingDataset:
        assert self._dataset
        return RankingDataset(*(part[: self._size] for part in self._dataset))

    def add(self, place: int, question: Question, query: RankQuery, ranker: Ranker) -> None:
        keys = query.candidates.keys
        labels = (keys[:, None] == question.answers) @ question.gains
        if labels.any() and self._size < self._room:
            inputs, context = ranker.inputs(query)
            if not self._dataset:
                # Pages that are never written take no memory.
                shape = self._room, self._candidates
                self._dataset = RankingDataset(
                    np.zeros((*shape, len(inputs)), np.float16), np.zeros(shape, np.float32),
                    np.zeros(self._room, np.int32), np.zeros((self._room, len(context)), np.float32),
                )  # fmt: skip
            dataset, row = self._dataset, self._size
            dataset.inputs[row, : len(keys)], dataset.sizes[row], dataset.contexts[row] = inputs.T, len(keys), context
            dataset.labels[row, : len(keys)] = labels / (
                max(ideal_dcg(question.gains, 10), 1) if len(question.gains) > 1 else 1
            )
            self.new_answers += bool(labels @ query.candidates.features[ITEM.new])
            self._size += 1
        if place < self.first_example:
            self.training_size = self._size


class DatasetBuilder:
    def __init__(self, replay: Replay, settings: Settings, champion: Champion | None) -> None:
        self._replay, self._settings, held = replay, settings, len(replay.future.indexes)
        self._champion = System(replay, champion.embeddings, champion.ranker, settings) if champion else None
        times = replay.future.logs.events["time"][replay.future.indexes]
        self._new_to_champion = times > (champion.latest_event if champion else np.inf)
        self._wanted, self.tasks = {}, {}
        for task, spec in TASKS.items():
            self._wanted[task] = replay.draw(task, int(spec.share * settings.training.most_questions))
            places, most = np.flatnonzero(self._wanted[task]), _MOST_EXAMPLES if spec.share == 1 else _LEAST_EXAMPLES
            first = max(held - held // _VALIDATION_SHARE, places[-most] if len(places) > most else 0)
            self.tasks[task] = TaskData(2 * len(places), max(settings.retrieval.candidates, 30), first)

    def follow(self, end: int, embeddings: EmbeddingStore, ranker: Ranker, advance: Callable[[float], None]) -> None:
        """Go on to the place `end`, with these models."""
        system = System(self._replay, embeddings, None, self._settings)
        for task, place, question in self._replay.questions(self._wanted, end, advance):
            query, data = system.ask(task, question).query, self.tasks[task]
            if query.task != task:  # The visitor has nothing to come back to.
                continue
            data.add(place, question, query, ranker)
            if place >= data.first_example and question.judges:
                contested = self._champion and self._new_to_champion[place]
                theirs = self._champion.ask(task, question).keys if self._champion and contested else None
                data.examples.append(ValidationExample(question, query, theirs))
