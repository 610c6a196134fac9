"""Explains, for the dashboard, why an item is unavailable."""

from recascade.catalogue.config import CatalogueConfig
from recascade.catalogue.item import Facts, Hider, Standing, StoredItem, now_ms
from recascade.catalogue.values import datetime_of

_HIDDEN = {
    Hider.PERSON: "It is hidden.",
    Hider.SYNC: "It is hidden, since an import with --sync lacked it.",
    Hider.UNPUBLISHED: "It is hidden, since the shop's export has it as unpublished.",
}


def why_unavailable(item: StoredItem, facts: Facts, config: CatalogueConfig) -> str:
    """Empty if the item is available in itself."""
    now = now_ms()
    if item.standing == Standing.DELETED:
        return "It is deleted."
    if not facts.holds(item):
        return "It is known only from events, and is not in the imported catalogue."
    if item.hidden:
        return _HIDDEN[item.hider]
    if item.publish_time is not None and now < item.publish_time:
        return f"It is not published until {datetime_of(item.publish_time):%Y-%m-%d %H:%M} UTC."
    if (expiry := config.expiry(item)) <= now:
        return f"It expired on {datetime_of(expiry):%Y-%m-%d at %H:%M} UTC."
    return "It is sold out: its in_stock is false." if item.sold_out else ""
