"""A small network that scores each candidate from its features and the visitor's."""

import math
from typing import NamedTuple

import numpy as np

from recascade.contracts.features import COUNT, ITEM_SCALINGS, LOG, USER_FEATURES, USER_SCALINGS
from recascade.kernels.jit import kernel
from recascade.kernels.ordering import largest

CONTEXT = len(USER_FEATURES)


class Network(NamedTuple):
    """logit = output . relu(second . relu(first . inputs + context . user features + bias) + second_bias).

    It has no units until enough events were there to learn it.
    """

    first: np.ndarray
    context: np.ndarray
    bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    bounds: np.ndarray
    """The lowest and highest value in training of each input, and then of each user feature. Others are clipped."""


def no_network() -> Network:
    matrix, vector = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
    return Network(matrix, matrix, vector, matrix, vector, vector, matrix)


@kernel
def inputs_of(features: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Two rows for each chosen feature, as its scaling says, padded to a multiple of four."""
    count = features.shape[1]
    out, shifted = np.zeros(((2 * len(chosen) + 3) // 4 * 4, count), np.float32), np.empty(count, np.float32)
    bits = shifted.view(np.int32)
    for place, feature in enumerate(chosen):
        values = features[feature]
        best = largest(values, -1e30)
        if ITEM_SCALINGS[feature] == COUNT.value:
            inverse = np.float32(1) / (best + np.float32(1e-12))
            for i in range(count):
                shifted[i] = values[i] + np.float32(0.004)
                out[2 * place + 1, i] = values[i] * inverse
            # A float's bits are its base-2 logarithm, near enough, and this loop vectorises where log does not.
            for i in range(count):
                out[2 * place, i] = np.float32(bits[i] - np.int32(127 << 23)) * np.float32(2.0**-23)
        else:
            for i in range(count):
                out[2 * place, i], out[2 * place + 1, i] = values[i], values[i] - best
    return out


@kernel
def context_of(user_features: np.ndarray) -> np.ndarray:
    context = user_features.copy()
    for i in range(CONTEXT):
        if USER_SCALINGS[i] == LOG.value:
            context[i] = math.log1p(np.float64(user_features[i]))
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
def network_scores(network: Network, inputs: np.ndarray, context: np.ndarray) -> np.ndarray:
    """Each candidate's chance of being the next item, relative to the best one's. It clips its arguments."""
    biases, (lows, highs) = network.bias.copy(), network.bounds
    for row in range(len(inputs)):
        low, high = lows[row], highs[row]
        for i in range(inputs.shape[1]):
            inputs[row, i] = min(max(inputs[row, i], low), high)
    for i in range(CONTEXT):
        context[i] = min(max(context[i], lows[len(inputs) + i]), highs[len(inputs) + i])
    for unit in range(len(biases)):
        for i in range(CONTEXT):
            biases[unit] += network.context[unit, i] * context[i]
    hidden = _layer(network.second, network.second_bias, _layer(network.first, biases, inputs))
    logits = np.zeros(inputs.shape[1], np.float32)
    for unit in range(len(hidden)):
        for i in range(len(logits)):
            logits[i] += network.output[unit] * hidden[unit, i]
    best = largest(logits, -1e30)
    for i in range(len(logits)):
        logits[i] = math.exp(max(logits[i] - best, np.float32(-60)))
    return logits
