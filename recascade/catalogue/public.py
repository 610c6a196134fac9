"""An item in the shape of the public API."""

from collections.abc import Container
from typing import Any

import numpy as np

from recascade.catalogue.item import StoredItem
from recascade.catalogue.values import datetime_of

_RESTRICTABLE = ("title", "description", "categories", "tags", "embedding", "publish_time", "expire_time")


def item_dict(item: StoredItem, public: Container[str] | None = None) -> dict[str, Any]:
    """The fields of `recascade.v1.Item`, less unset times. With `public`, other fields and attributes are empty."""
    if public is not None:
        item = _restricted(item, public)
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
    if item.published is not None:
        fields["publish_time"] = datetime_of(item.published)
    if item.expire_time is not None:
        fields["expire_time"] = datetime_of(item.expire_time)
    return fields


def _restricted(item: StoredItem, public: Container[str]) -> StoredItem:
    return StoredItem(
        item.item_id,
        attributes={name: value for name, value in item.attributes.items() if name in public},
        parent_id=item.parent_id,
        appeared=item.appeared if "publish_time" in public else None,
        **{name: getattr(item, name) for name in _RESTRICTABLE if name in public},
    )
