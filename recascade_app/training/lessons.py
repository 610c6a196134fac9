"""Turns a replay into the blend's lessons, and keeps its last questions for judging."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from candidate_service.vectors.space import Space
from ranking_service.blend import CONTEXT, FEATURES
from ranking_service.blend_training import Lessons
from ranking_service.ranker import Ranker
from recascade.cascade import COLD, SPARSE, RankQuery
from recascade_app.training.replay import Question, Replay

_LEAST_STAGE_SHARE = 0.04
_MOST_TRIALS = 3000


class Rival(NamedTuple):
    """The live model."""

    space: Space
    ranker: Ranker
    latest_event: int


class Trial(NamedTuple):
    question: Question
    query: RankQuery
    rival_list: np.ndarray | None
    """The live model's list, if the event is new to it too."""


class Course(NamedTuple):
    lessons: Lessons
    taught: int
    """The lessons before this one came before every trial."""
    trials: list[Trial]


class _Notebook:
    def __init__(self, questions: int, candidates: int, ranker: Ranker) -> None:
        self._ranker, self.size = ranker, 0
        features = np.zeros((questions, candidates, FEATURES), np.float16)
        self._lessons = Lessons(features, np.zeros(questions, np.int32), np.zeros((questions, CONTEXT), np.float32))

    def note(self, query: RankQuery, answer: int) -> None:
        (found,) = np.nonzero(query.candidates.keys == answer)
        if len(found) and self.size < len(self._lessons.sizes):
            features, self._lessons.contexts[self.size] = self._ranker.features(query)
            features[:, [0, found[0]]] = features[:, [found[0], 0]]
            self._lessons.features[self.size, : features.shape[1]] = features.T
            self._lessons.sizes[self.size] = features.shape[1]
            self.size += 1

    def lessons(self) -> Lessons:
        return Lessons(*(part[: self.size] for part in self._lessons))


def take_course(
    replay: Replay, times: np.ndarray, most: int, candidates: int, space: Space, ranker: Ranker, rival: Rival | None,
    advance: Callable[[float], None],
) -> Course:  # fmt: skip
    """Replay the future events, whose `times` are given, with up to `most` questions."""
    wanted = np.random.default_rng(0).random(len(times)) * len(times) < most
    first_trial = len(times) - min(len(times) // 6, _MOST_TRIALS * max(len(times) // most, 1))
    notebook, trials, taught = _Notebook(2 * int(wanted.sum()), max(candidates, 30), ranker), [], 0
    asked = [0, 0, 0]
    for question in replay.questions(wanted, advance):
        visitor = question.visitor
        query = replay.ask(visitor, space)
        notebook.note(query, question.answer)
        asked[query.stage] += 1
        # A log of regulars has few newcomers, so some regulars are asked about again as if they were new.
        for stage, items in ((COLD, 0), (SPARSE, 1 + question.event % 3)):
            if asked[stage] < _LEAST_STAGE_SHARE * sum(asked) and visitor.known > items:
                notebook.note(
                    replay.ask(visitor._replace(history=visitor.history[:items], known=items), space), question.answer
                )
                asked[stage] += 1
        if question.place < first_trial:
            taught = notebook.size
            continue
        rival_list = None
        if rival and times[question.place] > rival.latest_event:
            theirs = replay.ask(visitor, rival.space)
            rival_list = theirs.candidates.keys[rival.ranker.rank(theirs).order]
        trials.append(Trial(question, query, rival_list))
    return Course(notebook.lessons(), taught, trials)
