"""Turns a replay into the blend's lessons, and keeps its last questions for judging."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import COLD, SPARSE, RankQuery
from recascade_app.offline.training.replay import Question, Replay
from recascade_app.runtime.settings import Settings
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_ranking.mlp import CONTEXT, INPUTS
from recascade_ranking.mlp_training import RankingDataset
from recascade_ranking.ranker import Ranker

_LEAST_STAGE_SHARE = 0.04
_MOST_TRIALS = 3000


class Champion(NamedTuple):
    """The live model."""

    embeddings: EmbeddingStore
    ranker: Ranker
    latest_event: int


class ValidationExample(NamedTuple):
    question: Question
    query: RankQuery
    rival_list: np.ndarray | None
    """The live model's list, if the event is new to it too."""


class DatasetBuilder:
    """Follows a replay, whose future events have these `times`."""

    def __init__(self, replay: Replay, times: np.ndarray, settings: Settings, rival: Champion | None) -> None:
        self._replay, self._times, self._rival = replay, times, rival
        most, held = settings.training.most_questions, len(times)
        self._wanted = np.random.default_rng(0).random(held) * held < most
        self._first_trial = held - min(held // 6, _MOST_TRIALS * held // min(most, held))
        room, candidates = 2 * int(self._wanted.sum()), max(settings.retrieval.candidates, 30)
        features = np.zeros((room, candidates, INPUTS), np.float16)
        self._lessons = RankingDataset(features, np.zeros(room, np.int32), np.zeros((room, CONTEXT), np.float32))
        self._size, self._asked = 0, [0, 0, 0]
        self.taught = 0
        """The lessons before this one came before every trial."""
        self.trials: list[ValidationExample] = []

    def lessons(self) -> RankingDataset:
        return RankingDataset(*(part[: self._size] for part in self._lessons))

    def follow(self, end: int, embeddings: EmbeddingStore, ranker: Ranker, advance: Callable[[float], None]) -> None:
        """Go on to the future event `end`, with these models."""
        replay, asked, rival = self._replay, self._asked, self._rival
        for question in replay.questions(self._wanted[:end], advance):
            visitor = question.visitor
            self._note(query := replay.ask(visitor, embeddings), question.answer, ranker)
            asked[query.stage] += 1
            # A log of regulars has few newcomers, so some regulars are asked about again as if they were new.
            for stage, items in ((COLD, 0), (SPARSE, 1 + question.event % 3)):
                if asked[stage] < _LEAST_STAGE_SHARE * sum(asked) and visitor.known > items:
                    newcomer = visitor._replace(history=visitor.history[:items], known=items)
                    self._note(replay.ask(newcomer, embeddings), question.answer, ranker)
                    asked[stage] += 1
            if question.place < self._first_trial:
                self.taught = self._size
                continue
            rival_list = None
            if rival and self._times[question.place] > rival.latest_event:
                theirs = replay.ask(visitor, rival.embeddings)
                rival_list = theirs.candidates.keys[rival.ranker.rank(theirs).order]
            self.trials.append(ValidationExample(question, query, rival_list))

    def _note(self, query: RankQuery, answer: int, ranker: Ranker) -> None:
        (found,) = np.nonzero(query.candidates.keys == answer)
        if len(found) and self._size < len(self._lessons.sizes):
            features, self._lessons.contexts[self._size] = ranker.features(query)
            features[:, [0, found[0]]] = features[:, [found[0], 0]]
            self._lessons.features[self._size, : features.shape[1]] = features.T
            self._lessons.sizes[self._size] = features.shape[1]
            self._size += 1
