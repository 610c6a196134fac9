"""An item in the shape of the public API."""

from typing import Any

import numpy as np

from recascade.catalogue.item import Item
from recascade.catalogue.values import datetime_of


def item_dict(item: Item) -> dict[str, Any]:
    """The fields of `recascade.v1.Item`. Times are left out when unset."""
    fields = {
        "item_id": item.item_id,
        "title": item.title,
        "description": item.description,
        "categories": item.categories,
        "tags": item.tags,
        "attributes": item.attributes,
        "embedding": np.frombuffer(item.embedding, "<f4").tolist() if item.embedding else [],
        "parent_id": item.parent_id,
        "hidden": item.hidden,
    }
    if item.publish_time is not None:
        fields["publish_time"] = datetime_of(item.publish_time)
    if item.expire_time is not None:
        fields["expire_time"] = datetime_of(item.expire_time)
    return fields
