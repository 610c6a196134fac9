"""The kinds of list, and the sources that retrieve candidates for each."""

from collections.abc import Mapping
from enum import IntEnum, IntFlag
from typing import NamedTuple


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


class Task(IntEnum):
    RECOMMEND = 0
    ALIKE = 1
    TOGETHER = 2
    TRENDING = 3
    AGAIN = 4


class TaskSpec(NamedTuple):
    sources: Mapping[Source, float | None]
    """In turn, each adds up to its share of the candidates. None takes the share from the visitor's stage."""


_FILLERS = {Source.HOT: 1.0, Source.CATALOGUE: 1.0}
_BY_STAGE = {Source.NEIGHBOURS: None, Source.TOWERS: None, Source.CONTENT: None}

TASKS = {
    Task.RECOMMEND: TaskSpec(_BY_STAGE | _FILLERS),
    Task.ALIKE: TaskSpec({Source.NEIGHBOURS: 0.3, Source.TOWERS: 0.25, Source.CONTENT: 0.35} | _FILLERS),
    Task.TOGETHER: TaskSpec({Source.NEIGHBOURS: 0.7, Source.TOWERS: 0.1, Source.CONTENT: 0.1} | _FILLERS),
    Task.TRENDING: TaskSpec(_FILLERS),
}
