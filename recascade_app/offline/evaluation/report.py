"""An evaluation's results. `--json` prints them under these names."""

import msgspec

from recascade_app.offline.evaluation.intervals import Estimate


class Scores(msgspec.Struct):
    """The metrics of one system's lists. One that could not be measured is None."""

    ndcg: Estimate | None
    recall: Estimate | None
    coverage: Estimate | None
    top_1_percent_share: Estimate | None
    diversity: Estimate | None
    content_diversity: Estimate | None


class Slice(msgspec.Struct):
    questions: int
    ndcg: dict[str, Estimate | None]
    recall: dict[str, Estimate | None]


class TaskScores(msgspec.Struct):
    questions: int
    learned: bool
    ndcg: dict[str, Estimate | None]
    """Of the cascade, and of plain counting."""


class Ratings(msgspec.Struct):
    ratings: int
    rmse: dict[str, Estimate]


class Report(msgspec.Struct):
    past_events: int
    future_events: int
    unlisted_events: int
    questions: int
    users: int
    limit: int
    default_diversity: float
    systems: dict[str, Scores]
    tasks: dict[str, TaskScores]
    slices: dict[str, Slice]
    diversities: dict[float, Scores]
    ratings: Ratings | None
    format: int = 1
