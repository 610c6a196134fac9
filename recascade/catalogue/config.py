"""How long items live."""

from pydantic import Field

from recascade.catalogue.item import Standing, StoredItem
from recascade.contracts.settings import Section

DAY_MS = 24 * 3600 * 1000
NEVER = 2**62
LONG_AGO = -NEVER
"""Later, and earlier, than any time."""


class CatalogueConfig(Section):
    default_lifetime_days: float | None = Field(default=None, gt=0, le=100_000)
    """An item with no expire_time is listed this long after its publish_time, or else after it was added."""
    forget_after_days: float | None = Field(default=None, gt=0, le=100_000)
    """Items are deleted this long after they expire, and deleted items' ids are dropped this long after that.

    Ids are dropped only once a catalogue file has been imported. Unset, every item and id is kept for ever.
    """

    def expiry(self, item: StoredItem) -> int:
        """The first moment at which the item is too old to list."""
        if item.expire_time is not None:
            return item.expire_time
        if not self.default_lifetime_days or (item.publish_time is None and item.standing == Standing.STAND_IN):
            return NEVER
        start = item.since if item.publish_time is None else item.publish_time
        return start + round(self.default_lifetime_days * DAY_MS)
