"""Replays the future, and before each chosen event asks the cascade and its rivals for a list."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import RankQuery, Task
from recascade_app.cli.progress import step
from recascade_app.offline.evaluation.past import Past
from recascade_app.offline.training.fitting import Fitted
from recascade_app.offline.training.replay import Replay, Split
from recascade_app.runtime.settings import Settings
from recascade_candidates.config import Quotas
from recascade_gateway.hydration.visitor import Visitor

CASCADE, POPULARITY, TRENDING = "cascade", "popularity", "trending"
_DIVERSITIES = (0.0, 0.1, 0.2, 0.4, 0.6, 0.8)


class Answers(NamedTuple):
    """One entry for each question. A list is a row of keys, padded with 0."""

    users: np.ndarray
    truths: np.ndarray
    stages: np.ndarray
    by_system: dict[str, np.ndarray]
    by_diversity: dict[float, np.ndarray]
    """The cascade's lists."""


def _only(source: str, settings: Settings) -> Settings:
    quotas = Quotas(**{name: float(name == source) for name in Quotas.model_fields})
    retrieval = settings.retrieval.model_copy(update={"sparse": quotas, "dense": quotas})
    return settings.model_copy(update={"retrieval": retrieval})


class Panel:
    """All the systems read the same live counts."""

    def __init__(
        self, split: Split, past: Past, fitted: Fitted, catalogue: Catalogue, settings: Settings, limit: int
    ) -> None:
        self._past, self._embeddings, self._ranker, self._limit = past, fitted.embeddings, fitted.ranker, limit
        self._replay, self._default = Replay(split, fitted.counts, catalogue, settings), settings.lists.diversity
        self._diversities = sorted({*_DIVERSITIES, self._default})
        self._popular = past.popular[~np.isin(past.popular, past.late_keys)]
        has_content = fitted.embeddings.items.content.any()
        self._sources = {
            f"{source} alone": Replay(split, fitted.counts, catalogue, _only(source, settings))
            for source in Quotas.model_fields
            if source != "content" or has_content
        }

    def answer(self, wanted: np.ndarray) -> Answers:
        shape, names = (int(wanted.sum()), self._limit), (POPULARITY, TRENDING, *self._sources)
        lists = np.zeros((len(self._diversities) + len(names), *shape), np.int64)
        asked: list[tuple[int, int, int]] = []
        with step("Replaying the held-out events", len(wanted)) as advance:
            for question in self._replay.questions(wanted, advance):
                blocked = np.concatenate((question.visitor.blocked, self._past.unborn(question.place)))
                visitor = question.visitor._replace(blocked=blocked)
                query = self._replay.ask(visitor, self._embeddings, self._limit)
                for system, keys in enumerate(self._lists(query, visitor, question.visitor.blocked)):
                    lists[system, len(asked), : len(keys)] = keys
                asked.append((question.user, question.answer, query.stage))
        users, truths, stages = np.array(asked, np.int64).reshape(-1, 3).T
        ours, rivals = np.split(lists[:, : len(asked)], [len(self._diversities)])
        by_diversity = dict(zip(self._diversities, ours, strict=True))
        by_system = {CASCADE: by_diversity[self._default]} | dict(zip(names, rivals, strict=True))
        return Answers(users, truths, stages, by_system, by_diversity)

    def _lists(self, query: RankQuery, visitor: Visitor, seen: np.ndarray) -> Iterator[np.ndarray]:
        limit = self._limit
        for diversity in self._diversities:
            yield self._ranked(query._replace(diversity=diversity))
        popular = self._popular[: limit + len(seen)]
        yield popular[~np.isin(popular, seen)][:limit]
        passer_by = visitor._replace(history=visitor.history[:0], known=0)
        yield self._ranked(self._replay.ask(passer_by, self._embeddings, limit, Task.TRENDING))
        for source in self._sources.values():
            # Candidates come best first, and hot items make up for what the source lacks.
            yield source.ask(visitor, self._embeddings, limit).candidates.keys[:limit]

    def _ranked(self, query: RankQuery) -> np.ndarray:
        return query.candidates.keys[self._ranker.rank(query).order]
