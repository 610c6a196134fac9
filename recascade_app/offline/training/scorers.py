"""Learns one task's scorer from its data, and judges it."""

from bisect import bisect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from recascade.contracts.errors import FailedPrecondition
from recascade.contracts.tasks import TASKS, Task
from recascade.registry.models import TaskResult
from recascade_app.offline.training.datasets import TaskData, ValidationExample
from recascade_app.offline.training.judging import counted_list, gain_interval, ranked_by, rejection_reason, scored
from recascade_app.runtime.settings import Settings
from recascade_ranking.mlp_training import NetworkTrainer
from recascade_ranking.mmr import dial_for
from recascade_ranking.ranker import Ranker, Scorer

_LEAST_EXAMPLES, _DIAL_EXAMPLES = 30, 100
_LEAST_NEW_ANSWERS = 100
_BESTSELLER_RATIOS, _BESTSELLER_SLACK = {Task.ALIKE: 1.35, Task.TOGETHER: 1.1}, 0.03
"""Beside seeds, bestsellers may have so many times their share of the right answers, and this much more. Complements
allow less, since a bestseller shares orders with everything by chance."""
_PENALTIES = [step**2 / 75 for step in range(16)]


class Judged(NamedTuple):
    scorer: Scorer
    result: TaskResult
    """How it did before it had seen the validation examples."""
    rejection_reason: str = ""


def check_finite(*arrays: np.ndarray) -> None:
    """Call it before anything searches or ranks with them."""
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        raise FailedPrecondition(
            "training ended in non-finite numbers, so the old model stays; lower the learning rates"
        )


def learn_scorer(
    task: Task, data: TaskData, plain: Ranker, bestsellers: np.ndarray, items: int, settings: Settings,
    advance: Callable[[float], None],
) -> Judged:  # fmt: skip
    """`plain` has only fixed blends. `items` is how many could be listed, and `advance` gets the share done."""
    examples, config, scorer, trainer = data.examples, settings.blend_training, Scorer(), None
    if not examples:
        return Judged(scorer, TaskResult())
    if data.training_size >= config.least_questions * max(TASKS[task].share, 0.5):
        trainer = NetworkTrainer(data.dataset(), config)
        trainer.fit(np.arange(data.training_size), 1, lambda share: advance(0.8 * share))
        check_finite(*trainer.network())
        learned = Scorer(trainer.network(), knows_new_items=data.new_answers >= _LEAST_NEW_ANSWERS)
        trials = [learned, learned._replace(favours_likeness=True)] if task == Task.ALIKE else [learned]
        results = [(one, ranked_by(plain.with_scorers({task: one}), examples)) for one in trials]
        learned, lists = max(results, key=lambda result: result[1].ndcgs.mean())
        if gain_interval(lists, ranked_by(plain, examples))[1] >= 0:
            scorer = learned
    scorer = _calibrated(task, scorer, plain, examples, bestsellers)
    judged = _judged(task, plain.with_scorers({task: scorer}), examples, items, settings)
    if trainer and scorer.learned:
        trainer.fit(
            np.arange(data.training_size // 2, len(data.dataset().sizes)), 0.25, lambda share: advance(0.2 * share)
        )
        check_finite(*trainer.network())
        return judged._replace(
            scorer=_calibrated(task, scorer._replace(network=trainer.network()), plain, examples, bestsellers)
        )
    return judged


def _calibrated(
    task: Task, scorer: Scorer, plain: Ranker, examples: Sequence[ValidationExample], bestsellers: np.ndarray
) -> Scorer:
    """Set the diversity dial for this data and, beside seeds, the least penalty that keeps bestsellers in bounds."""
    if len(examples) < _LEAST_EXAMPLES:
        return scorer
    if scorer.learned:  # Only a network's relevance is a chance, in which the cost of variety can be told.
        ranker = plain.with_scorers({task: scorer})
        queries = [example.query for example in examples[:: len(examples) // _DIAL_EXAMPLES + 1]]
        lists = [
            (ranker.relevance(one), one.candidates.diversity_embeddings) for one in queries if len(one.candidates.keys)
        ]
        scorer = scorer._replace(dial=dial_for(lists))
    if task not in _BESTSELLER_RATIOS or not len(bestsellers):
        return scorer

    def least_penalty(own: list[ValidationExample]) -> float:
        due = sum(np.isin(example.question.answers, bestsellers).mean() for example in own) / max(len(own), 1)

        def is_enough(penalty: float) -> bool:
            ranker = plain.with_scorers({task: scorer._replace(bestseller_penalty=penalty, cart_penalty=penalty)})
            shown = np.concatenate([one.query.candidates.keys[ranker.rank(one.query).order] for one in own])
            return bool(np.isin(shown, bestsellers).mean() <= _BESTSELLER_RATIOS[task] * due + _BESTSELLER_SLACK)

        return _PENALTIES[bisect(_PENALTIES[:-1], False, key=is_enough)] if len(own) >= _LEAST_EXAMPLES else 0.0

    single, carts = ([one for one in examples if (len(one.question.seeds) > 1) == cart] for cart in (False, True))
    return scorer._replace(bestseller_penalty=least_penalty(single), cart_penalty=least_penalty(carts))


def _judged(
    task: Task, ranker: Ranker, examples: Sequence[ValidationExample], items: int, settings: Settings
) -> Judged:
    scorer, champion_lists = (
        ranker.scorers[task],
        [one.champion_list for one in examples if one.champion_list is not None],
    )
    examples = [example for example in examples if example.champion_list is not None] or examples
    ours, counted = ranked_by(ranker, examples), scored([counted_list(example.query) for example in examples], examples)
    result = TaskResult(ours.metrics(items), baseline_ndcg=float(counted.ndcgs.mean()), learned=scorer.learned)
    if not champion_lists:
        return Judged(scorer, result)
    theirs = scored(champion_lists, examples)
    result.champion = theirs.metrics(items)
    return Judged(scorer, result, rejection_reason(task, ours, theirs, items, settings.training))
