"""The fixed blends, which serve a task until its log can teach a network."""

import math

import numpy as np

from recascade.contracts.cascade import COLD, DENSE
from recascade.contracts.features import ITEM, STALE, USER
from recascade.contracts.tasks import Task
from recascade.kernels.jit import kernel
from recascade.kernels.ordering import largest

_TELLING_EVENTS, _MOST_LIFT = 20, 3
_TELLING_ORDERS = 3
"""One shared order is mostly chance, so n of them count n / (n + this), relative to the most that any item has."""


@kernel
def _shares(features: np.ndarray) -> np.ndarray:
    """Each feature over its largest value among the candidates, and 0 for a negative one."""
    shares = np.empty_like(features)
    for row in range(len(features)):
        best = largest(features[row], 1e-12)
        for i in range(features.shape[1]):
            shares[row, i] = max(features[row, i], np.float32(0)) / best
    return shares


@kernel
def _evidence(hot: np.ndarray) -> float:
    """How far a short horizon is trusted over a longer one, by the events of its hottest item."""
    most = float(largest(hot, 0.0))
    return most / (most + _TELLING_EVENTS)


@kernel
def _for_you(own: np.ndarray, share: np.ndarray, content: float, hot: float, dense: bool, doubt: float) -> float:
    """Neighbours weigh c / (c + doubt), for c co-users, and content has the rest."""
    trust = own[ITEM.co_users] / (own[ITEM.co_users] + doubt)
    linked = 0.35 * (share[ITEM.neighbours] + share[ITEM.group_neighbours])
    linked += 0.15 * (share[ITEM.forward] + share[ITEM.fresh_pairs])
    models = (0.3 if dense else 0.2) * share[ITEM.encoder] ** 5 + 0.1 * share[ITEM.factors]
    return trust * linked + (1 - trust) * (0.3 if dense else 0.5) * content + models + 0.15 * hot


@kernel
def _alike(own: np.ndarray, share: np.ndarray, content: float, hot: float, trust: float, ordered: float) -> float:
    """`trust` grows with the seeds' users, so content leads only where co-use is thin.

    `ordered` is the share of those users who bought. Their other items are complements, unless they look alike too.
    """
    users = own[ITEM.co_users] / (own[ITEM.co_users] + 1)
    linked = 0.4 * share[ITEM.forward] + 0.25 * share[ITEM.backward] + 0.35 * users * share[ITEM.neighbours]
    linked = trust * (linked + 0.15 * share[ITEM.fresh_pairs]) + 0.3 * share[ITEM.cosine] ** 4
    return linked * (content + 1 - 0.9 * ordered) + (1.05 - trust + 0.4 * ordered) * content + 0.02 * hot


@kernel
def _together(own: np.ndarray, share: np.ndarray, hot: float, most_orders: float) -> float:
    """Shared orders lead, and then the orders of lookalikes, the same visits, and what is hot."""
    ordered = 0.5 * share[ITEM.order_pairs] + 0.4 * share[ITEM.order_cosine] + 0.2 * share[ITEM.fresh_orders]
    ordered *= share[ITEM.shared_orders] * (most_orders + _TELLING_ORDERS) / (own[ITEM.shared_orders] + _TELLING_ORDERS)
    met = share[ITEM.together] * (0.3 + share[ITEM.neighbours]) + 0.2 * share[ITEM.neighbours]
    return ordered + 0.15 * share[ITEM.lookalike_orders] + 0.08 * met + 0.01 * hot


@kernel
def _again(own: np.ndarray) -> float:
    """About the chance that the next visit holds one of the visitor's own items."""
    often = 0.6 * own[ITEM.habit_slow] + 0.4 * own[ITEM.habit_medium] + 0.05 * own[ITEM.habit_share]
    if own[ITEM.habit_days] > 1:
        return often * min(0.5 + own[ITEM.habit_due], 1) * (1 + 0.2 * min(own[ITEM.repeat_rate], 1))
    return often * min(0.05 + own[ITEM.repeat_rate], 0.8)


@kernel
def fixed_blend(features: np.ndarray, user_features: np.ndarray, task: int, stage: int, doubt: float) -> np.ndarray:
    shares, relevance = _shares(features), np.empty(features.shape[1], np.float32)
    quickest, quick = (_evidence(features[ITEM.hot_0]), _evidence(features[ITEM.hot_1]))
    most_orders = float(largest(features[ITEM.shared_orders], 0.0)) if task == Task.TOGETHER.value else 0.0
    grouped, most_content = 0.05 + 0.85 * user_features[USER.group_trust], 0.1
    seed_trust = user_features[USER.confidence] / (user_features[USER.confidence] + 2 * doubt)
    ordered = min(user_features[USER.seed_orders] / (user_features[USER.confidence] + 1), 1)
    for i in range(len(relevance)):
        most_content = max(most_content, features[ITEM.recent_content, i] + features[ITEM.content, i])
    for i in range(len(relevance)):
        own, share = features[:, i], shares[:, i]
        hot = quickest * share[ITEM.hot_0] + (1 - quickest) * (
            quick * share[ITEM.hot_1] + (1 - quick) * share[ITEM.hot_2]
        )
        lift = min((own[ITEM.group_hot] + 1e-6) / (own[ITEM.hot_3] + 1e-6), _MOST_LIFT)
        hot = (1 - grouped) * hot * lift + grouped * share[ITEM.group_hot]
        content = max(own[ITEM.recent_content] + own[ITEM.content], 0) / most_content
        if task == Task.ALIKE.value:
            score = _alike(own, share, content, hot, seed_trust, ordered)
        elif task == Task.TOGETHER.value:
            score = _together(own, share, hot, most_orders)
        elif task == Task.TRENDING.value or stage == COLD:
            score = hot
        else:
            score = _for_you(own, share, content, hot, stage == DENSE, doubt)
        if task == Task.AGAIN.value:
            score = (
                math.sqrt(_again(own) * (1 + 0.5 * math.sqrt(share[ITEM.hot_2])))
                if own[ITEM.habit_days]
                else 0.1 * min(score, 1)
            )
        score /= 1 + (own[ITEM.staleness] / STALE) ** 2
        # Among items with nothing else for them, the newest come first.
        relevance[i] = score * score + 1e-9 / (1 + i * (own[ITEM.published_hours] < 1e5)) ** 2
    return relevance
