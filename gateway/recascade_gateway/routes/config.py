"""The settings of lists, and the scenarios that preset their options."""

from datetime import datetime

from pydantic import ConfigDict, Field

from recascade.contracts import limits
from recascade.contracts.settings import Section


class ListsConfig(Section):
    diversity: float = Field(default=0.2, ge=0, le=1)
    """For requests that give none: 0 keeps the order of relevance, and 1 cares only about variety."""
    exploration: float = Field(default=0.1, ge=0, le=1)
    """The share of a recommend or trending list that goes to newly published items which have hardly been shown."""
    exploration_hours: float = Field(default=48, gt=0)
    """An item is new for this long after its publish_time."""
    exploration_impressions: int = Field(default=100, ge=1)
    """Each gateway process explores an item this many times."""
    exploration_users: int = Field(default=5, ge=1)
    """An item that this many users have had needs no exploring."""
    deadline_seconds: float = Field(default=1, gt=0)
    """A list is answered within this time, by a fallback if the store or a service is too slow."""


class FilterPreset(Section):
    attribute: str
    any_of: list[str | bool | int | float] = Field(default_factory=list)
    none_of: list[str | bool | int | float] = Field(default_factory=list)
    min: float | datetime | None = None
    max: float | datetime | None = None
    same_as_seed: bool = False
    different_from_seed: bool = False
    min_seed_ratio: float | None = None
    max_seed_ratio: float | None = None


class BoostPreset(Section):
    filter: FilterPreset
    factor: float = Field(gt=0)


class MaxPerPreset(Section):
    attribute: str
    count: int = Field(ge=1)


class PinPreset(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    item_id: str
    position: int = Field(ge=1, le=limits.PAGED_ITEMS)


class BlockedPairPreset(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    seed_id: str
    item_id: str


class Scenario(Section):
    """List options under a name. A request's own values win, and its lists of rules are added."""

    limit: int | None = Field(default=None, ge=1, le=limits.LIST_LENGTH)
    exclude_item_ids: list[str] = Field(default_factory=list)
    include_seen: bool | None = None
    seen_actions: list[str] = Field(default_factory=list)
    seen_within_days: float | None = Field(default=None, gt=0)
    filters: list[FilterPreset] = Field(default_factory=list)
    boosts: list[BoostPreset] = Field(default_factory=list)
    max_per: list[MaxPerPreset] = Field(default_factory=list)
    diversity: float | None = Field(default=None, ge=0, le=1)
    explain: bool | None = None
    include_items: bool | None = None
    include_out_of_stock: bool | None = None
    max_age_hours: float | None = Field(default=None, gt=0)
    pins: list[PinPreset] = Field(default_factory=list)
    blocked_pairs: list[BlockedPairPreset] = Field(default_factory=list)
    min_support: int | None = Field(default=None, ge=0)
    keep_order: float | None = Field(default=None, ge=0, le=1)
    actions: list[str] = Field(default_factory=list)


class StagingConfig(Section):
    dense_items: int = Field(default=10, ge=1)
    """A visitor with no items is COLD, with fewer than this SPARSE, and with more DENSE."""
    dense_confidence: float = Field(default=10, ge=0)
    """...unless fewer other users than this, in all, had their latest items. Then they stay SPARSE."""
