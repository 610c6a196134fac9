"""The fixed blend, which serves a task until its log can teach a network."""

import math

import numpy as np

from recascade.contracts.cascade import COLD, DENSE
from recascade.contracts.features import ITEM, USER
from recascade.contracts.tasks import Task
from recascade.kernels.jit import kernel


@kernel
def fixed_blend(
    inputs: np.ndarray, features: np.ndarray, user_features: np.ndarray, task: int, stage: int, doubt: float
) -> np.ndarray:
    """Neighbours weigh c / (c + doubt), for c co-users, and content has the rest."""
    grouped = 0.2 + 0.7 * user_features[USER.group_trust]
    relevance, most_content = np.empty(inputs.shape[1], np.float32), 0.05
    for i in range(len(relevance)):
        most_content = max(most_content, (features[ITEM.recent_content, i] + features[ITEM.content, i]) / 2)
    for i in range(len(relevance)):
        share = inputs[1::2, i]
        hot = (1 - grouped) * (0.4 * share[ITEM.hot_1] + 0.6 * share[ITEM.hot_2]) + grouped * share[ITEM.group_hot]
        content = max(features[ITEM.recent_content, i] + features[ITEM.content, i], 0) / 2 / most_content
        trust = features[ITEM.co_users, i] / (features[ITEM.co_users, i] + doubt)
        towers = math.exp(6 * share[ITEM.encoder]) if features[ITEM.encoder, i] > 0 else 0.0
        linked = 0.5 * share[ITEM.neighbours] + 0.5 * share[ITEM.group_neighbours]
        if task == Task.ALIKE.value:
            score = 0.6 * trust * linked + content + 0.5 * towers + 0.01 * hot
        elif task == Task.TOGETHER.value:
            score = (
                share[ITEM.together] * (0.3 + linked) + 0.1 * trust * linked + 0.02 * (content + towers) + 0.005 * hot
            )
        elif task == Task.TRENDING.value or stage == COLD:
            score = hot
        else:
            linked = 0.7 * linked + 0.15 * share[ITEM.forward] + 0.15 * share[ITEM.fresh_pairs]
            factors = max(1 + share[ITEM.factors] / max(features[ITEM.factors, i] - share[ITEM.factors], 1e-9), 0)
            factors *= features[ITEM.factors, i] > 0
            models = (0.3 if stage == DENSE else 0.2) * towers + 0.1 * factors
            score = trust * linked + (1 - trust) * (0.3 if stage == DENSE else 0.5) * content + models + 0.15 * hot
        relevance[i] = score * score + 1e-9
    return relevance
