"""Learns a task's network from questions with known answers, by a listwise softmax loss and Adam."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from recascade_ranking.config import BlendTrainingConfig
from recascade_ranking.mlp import CONTEXT, Network

_BATCH = 48


class RankingDataset(NamedTuple):
    """Questions that had an answer among their candidates."""

    inputs: np.ndarray
    """Shape (questions, candidates, inputs)."""
    labels: np.ndarray
    """Shape (questions, candidates): each candidate's weight in the loss, which is 0 unless it is an answer."""
    sizes: np.ndarray
    """How many candidates each question has. The rest is padding."""
    contexts: np.ndarray


class _Scaling(NamedTuple):
    mean: np.ndarray
    inverse: np.ndarray


def _scaling(values: np.ndarray) -> _Scaling:
    """An input that never varied gets no weight, so a value that it takes later cannot upset the network."""
    spread = values.std(axis=0, dtype=np.float64)
    return _Scaling(
        values.mean(axis=0, dtype=np.float64).astype(np.float32), ((spread > 1e-5) / (spread + 1e-5)).astype(np.float32)
    )


def _gradients(
    weights: Network, features: np.ndarray, labels: np.ndarray, absent: np.ndarray, contexts: np.ndarray
) -> Network:
    questions, count, _ = features.shape
    inputs = features.reshape(questions * count, -1)
    first = inputs @ weights.first.T
    first.reshape(questions, count, -1)[:] += (contexts @ weights.context.T + weights.bias)[:, None]
    np.maximum(first, 0, out=first)
    second = first @ weights.second.T
    second += weights.second_bias
    np.maximum(second, 0, out=second)
    logits = (second @ weights.output).reshape(questions, count)
    logits[absent] = -np.inf
    error = np.exp(logits - logits.max(axis=1, keepdims=True))
    error *= labels.sum(axis=1, keepdims=True) / error.sum(axis=1, keepdims=True)
    error -= labels
    error = (error * (np.abs(error) > 1e-8)).reshape(-1) / np.float32(questions)
    to_second = (second > 0) * weights.output * error[:, None]
    to_first = to_second @ weights.second
    to_first *= first > 0
    ones = np.ones(count, np.float32)
    to_bias = ones @ to_first.reshape(questions, count, -1)
    to_second_bias = (ones @ to_second.reshape(questions, count, -1)).sum(axis=0)
    return Network(
        to_first.T @ inputs,
        to_bias.T @ contexts,
        to_bias.sum(axis=0),
        to_second.T @ first,
        to_second_bias,
        error @ second,
        weights.bounds,
    )


class NetworkTrainer:
    """Holds the weights, so that training can go on when the questions kept for judging are let in."""

    def __init__(self, dataset: RankingDataset, config: BlendTrainingConfig) -> None:
        self._dataset, self._config, self._random = dataset, config, np.random.default_rng(0)
        self._absent = np.arange(dataset.inputs.shape[1]) >= dataset.sizes[:, None]
        sample = slice(None, None, len(dataset.sizes) // 1000 + 1)
        inputs = dataset.inputs[sample][~self._absent[sample]]
        self._features = _scaling(inputs)
        bounds = [np.r_[end(inputs, axis=0), end(dataset.contexts, axis=0)] for end in (np.min, np.max)]
        self._contexts = _scaling(dataset.contexts)
        units, half = config.units, config.units // 2

        def noise(*shape: int) -> np.ndarray:
            return self._random.standard_normal(shape, np.float32) * np.float32(0.7 / math.sqrt(shape[-1]))

        biases = np.full(units, 0.1, np.float32)
        self._weights = Network(
            noise(units, dataset.inputs.shape[2]),
            noise(units, CONTEXT) / 2,
            biases,
            noise(half, units),
            biases[:half].copy(),
            noise(half),
            np.array(bounds, np.float32),
        )
        self._moments = [(np.zeros_like(part), np.zeros_like(part)) for part in self._weights[:-1]]
        self._steps = 0

    def fit(self, questions: np.ndarray, share: float, advance: Callable[[float], None]) -> None:
        """Train on these questions for a share of the configured passes, at that share of the learning rate or more."""
        config, dataset = self._config, self._dataset
        steps = max(int(share * max(config.epochs * len(questions) / _BATCH, 300)), 1)
        passes = -(-steps * _BATCH // len(questions))
        order = np.concatenate([self._random.permutation(questions) for _ in range(passes)])
        for step, batch in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH)):
            features = dataset.inputs[batch].astype(np.float32)
            features -= self._features.mean
            features *= self._features.inverse
            contexts = (dataset.contexts[batch] - self._contexts.mean) * self._contexts.inverse
            rate = config.learning_rate * math.sqrt(share) * min((step + 1) / 20, 1 - step / steps)
            self._adam(_gradients(self._weights, features, dataset.labels[batch], self._absent[batch], contexts), rate)
            advance(1 / steps)

    def _adam(self, gradients: Network, rate: float) -> None:
        self._steps += 1
        size = rate * math.sqrt(1 - 0.99**self._steps) / (1 - 0.9**self._steps)
        for weights, gradient, (mean, square) in zip(self._weights[:-1], gradients[:-1], self._moments, strict=True):
            mean += 0.1 * (gradient - mean + 1e-20)
            square += 0.01 * (gradient * gradient - square + 1e-20)
            weights *= 1 - rate * self._config.weight_decay
            weights -= size * mean / (np.sqrt(square) + 1e-6)

    def network(self) -> Network:
        """The weights, with the inputs' scaling folded in."""
        weights = self._weights
        first, context = weights.first * self._features.inverse, weights.context * self._contexts.inverse
        bias = weights.bias - first @ self._features.mean - context @ self._contexts.mean
        return Network(first, context, bias, *(part.copy() for part in weights[3:]))
