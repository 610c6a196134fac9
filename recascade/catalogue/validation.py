"""Holds ids, attributes and items to the stated limits. Each check raises `InvalidArgument`, naming the field."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from recascade.catalogue.item import ItemPatch, StoredItem
from recascade.catalogue.values import EARLIEST_MS, LATEST_MS
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument


def _longer(text: str, most_bytes: int) -> bool:
    return len(text) > most_bytes // 4 and len(text.encode()) > most_bytes


def check_id(text: str, path: str) -> None:
    if not text:
        raise InvalidArgument(f"{path} is empty")
    if _longer(text, limits.ID_BYTES):
        raise InvalidArgument(f"{path} is longer than {limits.ID_BYTES} bytes")


def _fault(value: object, in_list: bool = False) -> str | None:
    if isinstance(value, str):
        return f"is longer than {limits.TEXT_BYTES} bytes" if _longer(value, limits.TEXT_BYTES) else None
    if isinstance(value, float):
        return None if math.isfinite(value) else "is not a finite number"
    if isinstance(value, int):
        return None if -(2**63) <= value < 2**63 else "is too large a whole number; send it as text"
    if not isinstance(value, list) or in_list:
        return "must be text, a number, a boolean or a list of these"
    if len(value) > limits.ATTRIBUTE_VALUES:
        return f"has more than {limits.ATTRIBUTE_VALUES} values"
    for entry in value:
        if fault := _fault(entry, in_list=True):
            return fault
    return None


def check_attributes(attributes: Mapping[str, Any], path: str) -> None:
    """For items, users and contexts. None passes: it stands for no value."""
    if len(attributes) > limits.ATTRIBUTES:
        raise InvalidArgument(f"{path} has more than {limits.ATTRIBUTES} attributes")
    for name, value in attributes.items():
        if not 0 < len(name) <= limits.ID_BYTES // 4:
            check_id(name, f"a name in {path}")
        if value is not None and (fault := _fault(value)):
            raise InvalidArgument(f"{path}.{name} {fault}")


def check_item(item: StoredItem | ItemPatch, path: str) -> None:
    """All that can be known without the rest of the catalogue."""
    check_id(item.item_id, f"{path}.item_id")
    for name in ("title", "description", "categories", "tags"):
        if (value := getattr(item, name)) and (fault := _fault(value)):
            raise InvalidArgument(f"{path}.{name} {fault}")
    if item.attributes:
        check_attributes(item.attributes, f"{path}.attributes")
    if item.parent_id:
        check_id(item.parent_id, f"{path}.parent_id")
    for name in ("publish_time", "expire_time"):
        if (value := getattr(item, name)) and not EARLIEST_MS <= value <= LATEST_MS:
            raise InvalidArgument(f"{path}.{name} is outside the years 1 to 9999")
    if item.embedding:
        if len(item.embedding) > 4 * limits.EMBEDDING_WIDTH:
            raise InvalidArgument(f"{path}.embedding is wider than {limits.EMBEDDING_WIDTH}")
        if not np.isfinite(np.frombuffer(item.embedding, "<f4")).all():
            raise InvalidArgument(f"{path}.embedding holds NaN or a number too large for 32 bits")
