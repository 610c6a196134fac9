"""The ranking service's part of a model: matrix factorisation, then each task's scorer, then diversification."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from recascade.contracts.cascade import DENSE, SPARSE, Ranked, RankQuery
from recascade.contracts.features import (
    EMBEDDING_WIDTH,
    INPUT_FEATURES,
    ITEM,
    ITEM_SCALINGS,
    NEW_USERS,
    OFFSET,
    STALE,
    USER,
    check_model_schema,
)
from recascade.contracts.tasks import TASKS, Task
from recascade.kernels.box import boxed
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import KeyTable
from recascade.kernels.ordering import largest
from recascade.registry.array_file import ArrayFile, prefixed
from recascade_ranking.als import Factors, no_factors, score_items
from recascade_ranking.config import BlendConfig
from recascade_ranking.heuristic import fixed_blend
from recascade_ranking.mlp import Network, context_of, inputs_of, network_scores, no_network
from recascade_ranking.mmr import USUAL_DIAL, diversify, weight_at

_RANKING_ITEMS, _RANKING_STEPS = 48, 2
"""For ranking, a user is folded in from their latest items and only roughly."""
_BOOST_FLOOR = 1e-5
"""Beside boosts and fatigue every item has this share of the best one's relevance, so that they can lift any. With
much more, stale and unrelated items would look as good as the last of a list."""
_SETTLING_EVENTS = 50
"""The bound on an item with few users doubles once so many events by anyone have followed its first."""
_UNLIKELY = 0.01
"""A stale item is outdated for a visitor if it has under this share of the best one's relevance."""
_FIXED_SHARE = 0.1
"""The fixed blend keeps this share of the relevance, and all of it for seeds with no other users. It covers what the
few questions of the lesser tasks may never have shown, such as a surge or an unknown seed."""
_MOST_CREDITED = 64
_NARROW_VARIETY = 0.4
"""Lists beside seeds and of habits are narrow by intent, so there diversification has this share of its weight."""
_CONTENT_BONUS, _ENOUGH_CONTENT = 3, 0.2
"""The bonus for likeness is the encoder's cosine plus so many times the content's. That counts only up to about what
shared categories give, so that a title's words cannot beat evidence."""
_OFFSETS = np.flatnonzero(ITEM_SCALINGS == OFFSET)


class Scorer(NamedTuple):
    """What training learned for one task."""

    network: Network = no_network()
    dial: np.ndarray = USUAL_DIAL
    bestseller_penalty: float = 0.0
    """Taken from the logarithm of a bestseller's relevance beside one seed."""
    cart_penalty: float = 0.0
    """Likewise beside several."""
    knows_new_items: bool = False
    """Whether enough of the network's answers were newly published items for it to judge those."""
    favours_likeness: bool = False
    """What visitors open next includes whatever is popular. So alike adds a bonus, unless that predicts worse."""

    @property
    def learned(self) -> bool:
        return len(self.network.first) > 0


@dataclass
class _TaskModel:
    task: int
    seeded: bool
    doubt: float
    slots: np.ndarray
    implicit: Factors
    explicit: Factors
    inputs: np.ndarray
    scorer: Scorer


@request_kernel
def _complete(
    model: _TaskModel,
    stage: int,
    history: np.ndarray,
    keys: np.ndarray,
    features: np.ndarray,
    user_features: np.ndarray,
) -> None:
    """Fill in the features that this service computes."""
    user_features[USER.sparse], user_features[USER.dense] = stage == SPARSE, stage == DENSE
    if model.task != Task.TRENDING.value:
        latest = history[:_RANKING_ITEMS]
        score_items(model.implicit, model.slots, latest, keys, i64(_RANKING_STEPS), features[ITEM.factors])
        score_items(model.explicit, model.slots, latest, keys, i64(_RANKING_STEPS), features[ITEM.rating])


@kernel
def _credit_new_items(relevance: np.ndarray, is_new: np.ndarray, embeddings: np.ndarray) -> None:
    """A new item's counts are unknown, not zero, so it scores at least as its established lookalikes do on average."""
    for i in np.flatnonzero(is_new)[:_MOST_CREDITED]:
        credit, total = 0.0, 0.3**4
        for j in range(len(relevance)):
            dot = np.int32(0)
            for d in range(EMBEDDING_WIDTH):
                dot = np.int32(dot + np.int32(embeddings[i, d]) * np.int32(embeddings[j, d]))
            weight = max(dot / 127**2, 0) ** 4 * (1 - is_new[j])
            credit, total = credit + weight * relevance[j], total + weight
        relevance[i] = max(relevance[i], credit / total)


@kernel
def _doubt_first_users(relevance: np.ndarray, features: np.ndarray) -> None:
    """To a network, users within moments of publication mean a hit, but the first few may be the editors.

    So a new item with n users gets at most (n / NEW_USERS)^2 of the best established item's relevance, at first.
    """
    is_new, best = features[ITEM.new], np.float32(0)
    for i in range(len(relevance)):
        best = max(best, relevance[i] * (1 - is_new[i]))
    for i in range(len(relevance) if best else 0):
        if is_new[i] and features[ITEM.popularity, i]:
            share = (features[ITEM.popularity, i] / NEW_USERS) ** 2 * (1 + features[ITEM.age, i] / _SETTLING_EVENTS)
            relevance[i] = min(relevance[i], share * best)


@request_kernel
def _relevance(
    model: _TaskModel, stage: int, history: np.ndarray, keys: np.ndarray, features: np.ndarray,
    user_features: np.ndarray, embeddings: np.ndarray,
) -> np.ndarray:  # fmt: skip
    _complete(model, stage, history, keys, features, user_features)
    network, _, single_penalty, cart_penalty, knows_new_items, favours_likeness = model.scorer
    penalty = cart_penalty if len(history) > 1 else single_penalty
    if not len(network.first):
        relevance = fixed_blend(features, user_features, model.task, stage, model.doubt)
    else:
        relevance = network_scores(network, inputs_of(features, model.inputs), context_of(user_features))
        _doubt_first_users(relevance, features)
        if model.task != Task.RECOMMEND.value and len(keys):
            fixed = fixed_blend(features, user_features, model.task, stage, model.doubt)
            share = _FIXED_SHARE + (model.seeded / (1 + user_features[USER.confidence]) ** 2) * (1 - _FIXED_SHARE)
            learned_part, fixed_part = (1 - share) / relevance.sum(), share / fixed.sum()
            for i in range(len(keys)):
                relevance[i] = learned_part * relevance[i] + fixed_part * fixed[i]
    if len(history) and not knows_new_items:
        _credit_new_items(relevance, features[ITEM.new], embeddings)
    for i in range(len(keys)):
        offset = -penalty * features[ITEM.bestseller, i]
        if favours_likeness:
            offset += features[ITEM.cosine, i] + _CONTENT_BONUS * min(features[ITEM.content, i], _ENOUGH_CONTENT)
        for feature in _OFFSETS:
            offset += features[feature, i]
        if offset:
            relevance[i] *= math.exp(offset)
    return relevance


@kernel
def _hold_back_outdated(relevance: np.ndarray, staleness: np.ndarray, weight: float) -> None:
    """Old news differs from all of today's, so variety would favour it. It pays as if half like every earlier pick.

    `weight` is the part of diversification's that is beyond a diversity of 0.2, which is too little to bring any.
    """
    bar, factor = _UNLIKELY * largest(relevance, 0.0), math.exp(-weight / 2)
    for i in range(len(relevance)):
        if staleness[i] > STALE and relevance[i] < bar:
            relevance[i] *= factor


@request_kernel
def _ranked(
    model: _TaskModel, stage: int, history: np.ndarray, keys: np.ndarray, features: np.ndarray,
    user_features: np.ndarray, embeddings: np.ndarray, boosts: np.ndarray, diversity: float, limit: int,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    relevance = _relevance(model, stage, history, keys, features, user_features, embeddings)
    if len(boosts):
        floor = np.float32(_BOOST_FLOOR) * largest(relevance, 0.0)
        for i in range(len(boosts)):
            relevance[i] = (relevance[i] + floor) * boosts[i]
    narrow = model.seeded or model.task == Task.AGAIN.value
    weight = weight_at(model.scorer.dial, diversity) * (_NARROW_VARIETY if narrow else 1)
    if weight > model.scorer.dial[1]:
        _hold_back_outdated(relevance, features[ITEM.staleness], weight - model.scorer.dial[1])
    return diversify(relevance, embeddings, weight, limit)


class Ranker:
    """Read-only, so any thread may use it."""

    def __init__(
        self, keys: np.ndarray, implicit: Factors, explicit: Factors, config: BlendConfig,
        scorers: Mapping[Task, Scorer] | None = None,
    ) -> None:  # fmt: skip
        """A task without a scorer has its fixed blend."""
        self._keys, self._table, self._config = keys, KeyTable(keys), config
        self._implicit, self._explicit = implicit, explicit
        self.scorers = {task: (scorers or {}).get(task, Scorer()) for task in Task}
        self._models = [
            boxed(
                _TaskModel(
                    int(task),
                    TASKS[task].seeded,
                    config.doubt,
                    self._table.slots,
                    implicit,
                    explicit,
                    INPUT_FEATURES[task],
                    scorer,
                )
            )
            for task, scorer in self.scorers.items()
        ]

    @classmethod
    def untrained(cls, config: BlendConfig) -> Self:
        return cls(np.zeros(0, np.int64), no_factors(), no_factors(), config)

    @classmethod
    def load(cls, model: ArrayFile, config: BlendConfig) -> Self:
        check_model_schema(model.facts)
        scorers = {
            task: Scorer(Network(**model.part(task.name)), model.arrays[f"dial.{task.name}"], *model.facts[task.name])
            for task in Task
        }
        implicit, explicit = Factors(**model.part("implicit")), Factors(**model.part("explicit"))
        return cls(model.arrays["keys"], implicit, explicit, config, scorers)

    def bundle(self) -> ArrayFile:
        arrays = prefixed("implicit", self._implicit._asdict()) | prefixed("explicit", self._explicit._asdict())
        for task, scorer in self.scorers.items():
            arrays |= prefixed(task.name, scorer.network._asdict()) | {f"dial.{task.name}": scorer.dial}
        return ArrayFile(
            {task.name: scorer[2:] for task, scorer in self.scorers.items()}, arrays | {"keys": self._keys}
        )

    def with_scorers(self, scorers: Mapping[Task, Scorer]) -> Self:
        return type(self)(self._keys, self._implicit, self._explicit, self._config, self.scorers | dict(scorers))

    def inputs(self, query: RankQuery) -> tuple[np.ndarray, np.ndarray]:
        """What the task's network reads of the candidates and of the visitor."""
        keys, _, features, user_features = query.candidates[:4]
        _complete(self._models[query.task], query.stage, query.history, keys, features, user_features)
        return inputs_of(features, INPUT_FEATURES[Task(query.task)]), context_of(user_features)

    def relevance(self, query: RankQuery) -> np.ndarray:
        keys, _, features, user_features, embeddings = query.candidates[:5]
        return _relevance(
            self._models[query.task], query.stage, query.history, keys, features, user_features, embeddings
        )

    def rank(self, query: RankQuery) -> Ranked:
        task, stage, history, (keys, _, features, user_features, embeddings, _, _), limit, diversity, boosts = query
        return Ranked(
            *_ranked(
                self._models[task],
                stage,
                history,
                keys,
                features,
                user_features,
                embeddings,
                boosts,
                float(diversity),
                limit,
            )
        )

    def predict(self, history: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Ratings in the order of `keys`, not clipped; NaN if the model has seen none."""
        model, ratings = self._explicit, np.full(len(keys), np.nan, np.float32)
        score_items(model, self._table.slots, history, keys, model.items.shape[1], ratings)
        return model.terms[0] + model.terms[1] * ratings
