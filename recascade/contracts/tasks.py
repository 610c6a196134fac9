"""The kinds of list: where each gets its candidates, what it learns from, and what it must beat."""

from collections.abc import Mapping
from enum import IntEnum, IntFlag
from typing import NamedTuple

from recascade.interactions.questions import NextInVisit, NextItem, NextStretch, NextVisit, Questions, RestOfOrder


class Source(IntFlag):
    """Where a candidate came from. Each `recommendation_id` holds these bits, so one is never renumbered."""

    NEIGHBOURS = 1
    TOWERS = 2
    CONTENT = 4
    HOT = 8
    GROUP = 16
    CATALOGUE = 32
    """Makes up the number, or was given by the caller."""
    EXPLORATION = 64
    HABIT = 128
    PINNED = 256
    HISTORY = 512
    ORDERS = 1024


class Task(IntEnum):
    RECOMMEND = 0
    ALIKE = 1
    TOGETHER = 2
    TRENDING = 3
    AGAIN = 4


class TaskSpec(NamedTuple):
    """A task is measured by the NDCG of its lists for its questions."""

    sources: Mapping[Source, float | None]
    """In turn, each adds up to its share of the candidates. None takes the share from the visitor's stage."""
    questions: Questions
    share: float
    """It gets this share of `training.most_questions`, and needs this share of `blend_training.least_questions`."""
    baseline: tuple[str, ...]
    """Plain counting ranks the same candidates by the sum of these features."""
    seeded: bool = False
    """Whether lists start from given items. Bestsellers beside everything help nobody, so they are held back."""


_FILLERS = {Source.HOT: 1.0, Source.CATALOGUE: 1.0}

TASKS = {
    Task.RECOMMEND: TaskSpec(
        {Source.NEIGHBOURS: None, Source.TOWERS: None, Source.CONTENT: None} | _FILLERS, NextItem(), 1, ("neighbours",)
    ),
    Task.ALIKE: TaskSpec(
        {Source.NEIGHBOURS: 0.45, Source.TOWERS: 0.22, Source.CONTENT: 0.2} | _FILLERS,
        NextInVisit(), 0.3, ("forward", "backward"), seeded=True,
    ),
    Task.TOGETHER: TaskSpec(
        {Source.ORDERS: 0.6, Source.NEIGHBOURS: 0.15, Source.TOWERS: 0.05, Source.CONTENT: 0.08} | _FILLERS,
        RestOfOrder(), 0.1, ("order_pairs",), seeded=True,
    ),
    Task.TRENDING: TaskSpec(_FILLERS, NextStretch(), 0.03, ("hot_2",)),
    Task.AGAIN: TaskSpec(
        {Source.HABIT: 0.7, Source.NEIGHBOURS: 0.15, Source.TOWERS: 0.05, Source.CONTENT: 0} | _FILLERS,
        NextVisit(), 0.1, ("habit_slow",),
    ),
}  # fmt: skip
