"""The ranking service's part of a model: matrix factorisation, then the blend, then diversification."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recascade.contracts.cascade import DENSE, SPARSE, Ranked, RankQuery, Task
from recascade.contracts.features import ITEM, USER
from recascade.kernels.box import boxed
from recascade.kernels.jit import i64, kernel, request_kernel
from recascade.kernels.key_table import KeyTable, row_of
from recascade.registry.array_file import ArrayFile, prefixed
from recascade_ranking.als import Factors, fold_in
from recascade_ranking.config import BlendConfig
from recascade_ranking.heuristic import fixed_blend
from recascade_ranking.mlp import Network, context_of, inputs_of, learned, no_network
from recascade_ranking.mmr import diversify, weight_of

_RECOMMEND = Task.RECOMMEND.value
_RANKING_ITEMS, _RANKING_STEPS = 48, 2
"""For ranking, a user is folded in from their latest items and only roughly."""


@dataclass
class Weights:
    slots: np.ndarray
    implicit: Factors
    network: Network
    explicit: Factors


def no_factors() -> Factors:
    matrix = np.zeros((0, 0), np.float32)
    return Factors(matrix, matrix, np.zeros(0, np.float32), np.zeros(3, np.float32))


@kernel
def _factor_scores(
    model: Factors, slots: np.ndarray, history: np.ndarray, keys: np.ndarray, steps: int, out: np.ndarray
) -> None:
    """b_u + b_i + q_i . p_u for these items. One that the model lacks has b_i = 0 and q_i = 0."""
    table, rated = model.items, len(model.gram) == 0
    if not len(table):
        return
    own, values, size = np.empty(len(history), np.int32), np.empty(len(history), np.float32), 0
    for item in history:
        own[size], values[size] = row_of(slots, item.key), item.rating if rated else item.weight
        size += (own[size] >= 0) & (not np.isnan(values[size]))
    user = fold_in(model, own[:size], values[:size], steps)
    rows = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        rows[i] = row_of(slots, keys[i])
    for i in range(len(rows)):
        score = user[-2] if rows[i] < 0 else np.float32(0)
        for d in range(len(user) if rows[i] >= 0 else 0):
            score += user[d] * table[np.uint32(rows[i]), d]
        out[i] = score


@kernel
def _features(
    slots: np.ndarray, model: Factors, history: np.ndarray, keys: np.ndarray, signals: np.ndarray
) -> np.ndarray:
    _factor_scores(model, slots, history[:_RANKING_ITEMS], keys, i64(_RANKING_STEPS), signals[ITEM.factors])
    return inputs_of(signals)


@kernel
def _relevance(
    box: Weights,
    history: np.ndarray,
    keys: np.ndarray,
    signals: np.ndarray,
    user_features: np.ndarray,
    mode: int,
    stage: int,
    doubt: float,
) -> np.ndarray:
    slots, model, network = box.slots, box.implicit, box.network
    user_features[USER.sparse], user_features[USER.dense] = stage == SPARSE, stage == DENSE
    features = _features(slots, model, history[: len(history) * (mode == _RECOMMEND)], keys, signals)
    if mode == _RECOMMEND and len(network.first):
        return learned(network, features, context_of(user_features))
    return fixed_blend(features, signals, user_features, mode, stage, doubt)


@request_kernel
def _ranked(
    box: Weights,
    history: np.ndarray,
    keys: np.ndarray,
    signals: np.ndarray,
    user_features: np.ndarray,
    diversity_embeddings: np.ndarray,
    boosts: np.ndarray,
    mode: int,
    stage: int,
    doubt: float,
    weight: float,
    limit: int,
) -> tuple[np.ndarray, np.ndarray]:
    relevance = _relevance(box, history, keys, signals, user_features, mode, stage, doubt)
    # An item with no events has next to no relevance, which no factor could lift.
    floor = np.float32(0)
    for i in range(len(boosts)):
        floor = max(floor, np.float32(0.01) * relevance[i])
    for i in range(len(boosts)):
        relevance[i] = (relevance[i] + floor) * boosts[i]
    return diversify(relevance, diversity_embeddings, weight, limit)


class Ranker:
    """Read-only, so any thread may use it."""

    def __init__(
        self,
        keys: np.ndarray,
        implicit: Factors,
        explicit: Factors,
        network: Network,
        config: BlendConfig,
        variety_scale: float = 1.0,
    ) -> None:
        """`variety_scale` makes a step of the diversity dial mean about as much on any data."""
        self._keys, self._table, self._config, self.variety_scale = keys, KeyTable(keys), config, variety_scale
        self.weights = Weights(self._table.slots, implicit, network, explicit)
        self._box = boxed(self.weights)

    @classmethod
    def untrained(cls, config: BlendConfig) -> Self:
        return cls(np.zeros(0, np.int64), no_factors(), no_factors(), no_network(), config)

    @classmethod
    def load(cls, model: ArrayFile, config: BlendConfig) -> Self:
        implicit, explicit = Factors(**model.part("implicit")), Factors(**model.part("explicit"))
        network, variety_scale = Network(**model.part("network")), float(model.arrays["variety_scale"][0])
        return cls(model.arrays["keys"], implicit, explicit, network, config, variety_scale)

    def bundle(self) -> dict[str, np.ndarray]:
        arrays = {"keys": self._keys, "variety_scale": np.array([self.variety_scale])}
        for name in ("implicit", "explicit", "network"):
            arrays |= prefixed(name, getattr(self.weights, name)._asdict())
        return arrays

    def with_network(self, network: Network, variety_scale: float = 1.0) -> Self:
        return type(self)(
            self._keys, self.weights.implicit, self.weights.explicit, network, self._config, variety_scale
        )

    def features(self, query: RankQuery) -> tuple[np.ndarray, np.ndarray]:
        """What the blend reads: the candidates' features and the request's context."""
        candidates = query.candidates
        features = _features(
            self.weights.slots, self.weights.implicit, query.history, candidates.keys, candidates.features
        )
        candidates.user_features[[USER.sparse, USER.dense]] = query.stage == SPARSE, query.stage == DENSE
        return features, context_of(candidates.user_features)

    def relevance(self, query: RankQuery) -> np.ndarray:
        keys, _, signals, user_features = query.candidates[:4]
        doubt = self._config.doubt
        return _relevance(self._box, query.history, keys, signals, user_features, int(query.mode), query.stage, doubt)

    def rank(self, query: RankQuery) -> Ranked:
        (
            mode,
            stage,
            history,
            (keys, _, signals, user_features, diversity_embeddings, _, _),
            limit,
            diversity,
            boosts,
        ) = query
        weight = weight_of(diversity) * (self.variety_scale if mode == _RECOMMEND else 1)
        doubt = self._config.doubt
        return Ranked(
            *_ranked(
                self._box,
                history,
                keys,
                signals,
                user_features,
                diversity_embeddings,
                boosts,
                int(mode),
                stage,
                doubt,
                weight,
                limit,
            )
        )

    def predict(self, history: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Ratings in the order of `keys`, not clipped; NaN if the model has seen none."""
        model, ratings = self.weights.explicit, np.full(len(keys), np.nan, np.float32)
        _factor_scores(model, self.weights.slots, history, keys, model.items.shape[1], ratings)
        return model.terms[0] + model.terms[1] * ratings
