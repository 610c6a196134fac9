"""An item as it is stored, and what the store knows about its data as a whole."""

from enum import IntEnum

import msgspec

Scalar = str | int | float | bool
Attributes = dict[str, Scalar | list[Scalar]]


class Standing(IntEnum):
    CATALOGUED = 0
    EVENTS_ONLY = 1
    """Known only because an event named it."""
    DELETED = 2


class Item(msgspec.Struct, omit_defaults=True, gc=False):
    """Times are Unix milliseconds."""

    item_id: str
    title: str = ""
    description: str = ""
    categories: list[str] = []
    tags: list[str] = []
    attributes: Attributes = {}
    embedding: bytes = b""
    """Little-endian float32."""
    parent_id: str = ""
    hidden: bool = False
    publish_time: int | None = None
    expire_time: int | None = None
    standing: Standing = Standing.CATALOGUED
    since: int = 0
    """When it took this standing, by the wall clock."""


class Facts(msgspec.Struct, omit_defaults=True, frozen=True):
    """Kept under key 0 of the catalogue, so that every process learns of a change with the next request."""

    catalogue_imported: bool = False
    """Once true, items known only from events are not listed."""
    rating_scale: tuple[float, float] | None = None
    embedding_width: int = 0
