"""An item as it is stored, and what the store knows about its data as a whole."""

import time
from enum import IntEnum

import msgspec
from msgspec import UNSET, UnsetType

from recascade.catalogue.words import IN_STOCK, word
from recascade.contracts.errors import DataLoss

FACTS_KEY = 0

Scalar = str | int | float | bool
Attributes = dict[str, Scalar | list[Scalar]]


class Standing(IntEnum):
    """How the catalogue knows of an item."""

    CATALOGUED = 0
    EVENTS_ONLY = 1
    """Known only because an event named it."""
    DELETED = 2
    STAND_IN = 3
    """Known only because a variant names it as its parent. It shows that variant's fields."""


class Hider(IntEnum):
    """Who or what hid an item. An import never undoes or takes over what a person decided."""

    PERSON = 0
    """Through the API, or by a `hidden` column."""
    SYNC = 1
    """A whole catalogue lacked it."""
    UNPUBLISHED = 2


class StoredItem(msgspec.Struct, omit_defaults=True, gc=False):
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
    hider: Hider = Hider.PERSON
    appeared: int | None = None
    """When it was first there to be listed: None if it came with the initial catalogue, and 0 while it is a draft."""

    @property
    def published(self) -> int | None:
        """`publish_time`, or else its default, which gives the item an age but never keeps it out of a list."""
        return (self.appeared or None) if self.publish_time is None else self.publish_time

    @property
    def sold_out(self) -> bool:
        said = self.attributes.get("in_stock", True)
        return not (said if isinstance(said, bool) else IN_STOCK.get(word(str(said)), True))


class ItemPatch(msgspec.Struct, gc=False):
    """The fields of an item that a write gives. A time or an attribute that is None is removed."""

    item_id: str
    title: str | UnsetType = UNSET
    description: str | UnsetType = UNSET
    categories: list[str] | UnsetType = UNSET
    tags: list[str] | UnsetType = UNSET
    attributes: dict[str, Scalar | list[Scalar] | None] = {}
    embedding: bytes | UnsetType = UNSET
    parent_id: str | UnsetType = UNSET
    hidden: bool | UnsetType = UNSET
    publish_time: int | UnsetType | None = UNSET
    expire_time: int | UnsetType | None = UNSET
    hider: Hider = Hider.PERSON
    """Who gives `hidden`."""


class Facts(msgspec.Struct, omit_defaults=True, frozen=True):
    """Kept under key 0 of the catalogue, so that every process learns of a change with the next request."""

    catalogue_imported: bool = False
    """Once true, items known only from events are not listed."""
    rating_scale: tuple[float, float] | None = None
    embedding_width: int = 0
    purged_through: int = 0
    """Records of a `PURGEABLE` standing up to this catalogue version count as absent, and leave the store."""
    ratings_are_counts: bool = False
    """Whether the log's ratings are counts, of plays say, so that a low one is no dislike."""
    former_attributes: tuple[str, ...] = ()
    """The names that some item has lost, which filters may still name."""

    @property
    def absent_standings(self) -> tuple[Standing, ...]:
        return (Standing.DELETED, Standing.EVENTS_ONLY) if self.catalogue_imported else (Standing.DELETED,)

    def holds(self, item: StoredItem) -> bool:
        """Whether the item is in the catalogue, as far as reading and patching it go."""
        return item.standing not in self.absent_standings


PURGEABLE = (Standing.DELETED, Standing.STAND_IN)

encode = msgspec.msgpack.Encoder(order="deterministic").encode
"""Equal records give equal bytes, which is how a write that changes nothing is noticed."""
_ITEM, _FACTS = msgspec.msgpack.Decoder(StoredItem), msgspec.msgpack.Decoder(Facts)


def decode_item(data: bytes) -> StoredItem:
    try:
        return _ITEM.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DataLoss("a stored item is corrupt; restore a backup") from error


def decode_facts(data: bytes) -> Facts:
    try:
        return _FACTS.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DataLoss("the catalogue's stored facts are corrupt; restore a backup") from error


def now_ms() -> int:
    return int(time.time() * 1000)
