"""Blends the signals into one relevance per candidate: by a small learned network, or by fixed weights."""

import math
from typing import NamedTuple

import numpy as np

from recascade.contracts.cascade import (
    CO_USERS,
    COLD,
    CONFIDENCE,
    CONTENT,
    DENSE,
    FORWARD,
    FRESH_PAIRS,
    GROUP_HOT,
    GROUP_NEIGHBOURS,
    GROUP_TRUST,
    HOT_1,
    HOT_2,
    NEIGHBOURS,
    RECENT_CONTENT,
    SIGNAL_COUNT,
    SIGNALS,
    SITUATION,
    SPARSE,
    TOGETHER,
    TOWERS,
    Task,
)
from recascade.kernels.jit import kernel

ALL_SIGNALS = (*SIGNALS, "factors")
"""The candidate service's signals, and then the ranker's own, from matrix factorisation."""
FACTORS = SIGNAL_COUNT
FEATURES = (2 * len(ALL_SIGNALS) + 3) // 4 * 4
"""Each signal raw and relative to the request's best, padded to a multiple of four."""
CONTEXT = SITUATION + 2


class Network(NamedTuple):
    """logit = output . relu(second . relu(first . features + context . situation + bias) + second_bias).

    It has no units until enough events were there to learn it.
    """

    first: np.ndarray
    context: np.ndarray
    bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray


def no_network() -> Network:
    matrix, vector = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
    return Network(matrix, matrix, vector, matrix, vector, vector)


@kernel
def features_of(signals: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Shape (FEATURES, candidates). A count gives its log and its ratio to the best; a score, itself and its gap."""
    count = signals.shape[1]
    out, shifted = np.zeros((FEATURES, count), np.float32), np.empty(count, np.float32)
    bits = shifted.view(np.int32)
    for signal in range(SIGNAL_COUNT + 1):
        values = signals[signal] if signal < SIGNAL_COUNT else factors
        best = np.float32(-1e30)
        for i in range(count):
            best = values[i] if values[i] > best else best
        if signal < TOWERS:
            inverse = np.float32(1) / (best + np.float32(1e-12))
            for i in range(count):
                shifted[i] = values[i] + np.float32(0.004)
                out[2 * signal + 1, i] = values[i] * inverse
            # A float's bits are its base-2 logarithm, near enough, and this loop vectorises where log does not.
            for i in range(count):
                out[2 * signal, i] = np.float32(bits[i] - np.int32(127 << 23)) * np.float32(2.0**-23)
        else:
            for i in range(count):
                out[2 * signal, i], out[2 * signal + 1, i] = values[i], values[i] - best
    return out


@kernel
def context_of(user_features: np.ndarray, stage: int) -> np.ndarray:
    context = np.empty(CONTEXT, np.float32)
    for i in range(SITUATION):
        context[i] = user_features[i]
    context[CONFIDENCE] = math.log1p(user_features[CONFIDENCE])
    context[SITUATION], context[SITUATION + 1] = stage == SPARSE, stage == DENSE
    return context


@kernel
def _layer(weights: np.ndarray, biases: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """relu(weights @ inputs + biases), for an even number of units and inputs in fours, which fit the registers."""
    count = inputs.shape[1]
    out = np.empty((len(weights), count), np.float32)
    for unit in range(0, len(weights), 2):
        upper, lower = out[unit], out[unit + 1]
        for i in range(count):
            upper[i], lower[i] = biases[unit], biases[unit + 1]
        for f in range(0, len(inputs), 4):
            a, b, c, d = weights[unit, f], weights[unit, f + 1], weights[unit, f + 2], weights[unit, f + 3]
            e, g, h, k = (
                weights[unit + 1, f],
                weights[unit + 1, f + 1],
                weights[unit + 1, f + 2],
                weights[unit + 1, f + 3],
            )
            for i in range(count):
                w, x, y, z = inputs[f, i], inputs[f + 1, i], inputs[f + 2, i], inputs[f + 3, i]
                upper[i] += a * w + b * x + c * y + d * z
                lower[i] += e * w + g * x + h * y + k * z
        for i in range(count):
            upper[i], lower[i] = max(upper[i], np.float32(0)), max(lower[i], np.float32(0))
    return out


@kernel
def learned(network: Network, features: np.ndarray, context: np.ndarray) -> np.ndarray:
    """Each candidate's chance of being the next item, relative to the best one's."""
    biases = network.bias.copy()
    for unit in range(len(biases)):
        for i in range(CONTEXT):
            biases[unit] += network.context[unit, i] * context[i]
    hidden = _layer(network.second, network.second_bias, _layer(network.first, biases, features))
    logits, best = np.zeros(features.shape[1], np.float32), np.float32(-1e30)
    for unit in range(len(hidden)):
        for i in range(len(logits)):
            logits[i] += network.output[unit] * hidden[unit, i]
    for logit in logits:
        best = max(best, logit)
    for i in range(len(logits)):
        logits[i] = math.exp(max(logits[i] - best, np.float32(-60)))
    return logits


@kernel
def fixed(
    features: np.ndarray, signals: np.ndarray, user_features: np.ndarray, mode: int, stage: int, doubt: float
) -> np.ndarray:
    """The confidence-weighted blend. Neighbours weigh c / (c + doubt), for c co-users, and content has the rest.

    It serves until a network has been learned, and always for similar and trending items.
    """
    grouped = 0.2 + 0.7 * user_features[GROUP_TRUST]
    relevance, most_content = np.empty(features.shape[1], np.float32), 0.05
    for i in range(len(relevance)):
        most_content = max(most_content, (signals[RECENT_CONTENT, i] + signals[CONTENT, i]) / 2)
    for i in range(len(relevance)):
        share = features[1::2, i]
        hot = (1 - grouped) * (0.4 * share[HOT_1] + 0.6 * share[HOT_2]) + grouped * share[GROUP_HOT]
        content = max(signals[RECENT_CONTENT, i] + signals[CONTENT, i], 0) / 2 / most_content
        trust = signals[CO_USERS, i] / (signals[CO_USERS, i] + doubt)
        towers = math.exp(6 * share[TOWERS]) if signals[TOWERS, i] > 0 else 0.0
        linked = 0.5 * share[NEIGHBOURS] + 0.5 * share[GROUP_NEIGHBOURS]
        if mode == Task.ALIKE.value:
            score = 0.6 * trust * linked + content + 0.5 * towers + 0.01 * hot
        elif mode == Task.TOGETHER.value:
            score = share[TOGETHER] * (0.3 + linked) + 0.1 * trust * linked + 0.02 * (content + towers) + 0.005 * hot
        elif mode == Task.TRENDING.value or stage == COLD:
            score = hot
        else:
            linked = 0.7 * linked + 0.15 * share[FORWARD] + 0.15 * share[FRESH_PAIRS]
            factors = max(1 + share[FACTORS] / max(features[2 * FACTORS, i] - share[FACTORS], 1e-9), 0)
            factors *= features[2 * FACTORS, i] > 0
            models = (0.3 if stage == DENSE else 0.2) * towers + 0.1 * factors
            score = trust * linked + (1 - trust) * (0.3 if stage == DENSE else 0.5) * content + models + 0.15 * hot
        relevance[i] = score * score + 1e-9
    return relevance
