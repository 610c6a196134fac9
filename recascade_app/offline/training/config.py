"""When and how much to train."""

from pydantic import Field

from recascade.contracts.settings import Section


class TrainingConfig(Section):
    background: bool = True
    """Whether `serve` trains and writes checkpoints by itself. Turn it off where `train --watch` runs instead."""
    growth: float = Field(default=0.05, gt=0)
    """Retrain once the events, or the items, have changed by this share since the last training."""
    least_events: int = Field(default=500, ge=1)
    """...and by at least this many."""
    rest_seconds: float = Field(default=600, ge=0)
    """The least time between two trainings that nobody asked for. It is also at least four times what the last took."""
    stale_hours: float = Field(default=24, gt=0)
    """After this long, any new event or deleted user is reason enough to retrain."""
    upkeep_seconds: float = Field(default=60, gt=0)
    """How often, at most, idle sessions are deleted, a checkpoint is written and the feed is trimmed."""
    sample_events: int = Field(default=8_000_000, ge=1000)
    """Models are fitted on users with about this many events in all, which bounds memory. Counts cover every event."""
    held_out: float = Field(default=0.3, gt=0, le=0.5)
    """The share of the sample's events, the latest, that is replayed to learn the blend and to judge the model."""
    most_questions: int = Field(default=45_000, ge=100)
    """A cap on the lists of that replay."""
    kept_models: int = Field(default=3, ge=1)
    """How many models stay in the store to roll back to, the live one included."""
    tolerance: float = Field(default=0.03, ge=0)
    """A new model is held back if, with 95% confidence, its NDCG is below the live one's by more than this share."""
    top_share_jump: float = Field(default=0.15, ge=0)
    """...or if its share of impressions on the top 1% of items is higher by this much, with no clear gain."""
