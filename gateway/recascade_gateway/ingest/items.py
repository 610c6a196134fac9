"""The routes that read and write the catalogue."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from recascade.catalogue.item import ItemPatch, encode
from recascade.catalogue.public import item_dict
from recascade.catalogue.search import ItemFinder
from recascade.catalogue.validation import check_id
from recascade.contracts.errors import InvalidArgument, NotFound
from recascade.contracts.ids import item_key
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.validation import attributes_of, bad_page_token, check_batch, page_length, time_of
from recascade_gateway.ingest.writer import Writer

_PAGE_TOKEN = re.compile(r"i([0-7][0-9a-f]{15})([0-9a-f]{1,6})")
_SEARCH_LENGTH = 1000
_PAGE_BYTES = 2 * 1024 * 1024
"""A page of large items ends early, to fit the 4 MiB that gRPC clients accept by default."""
_SLICE = 500
"""Items read between two turns of the event loop."""


class ItemHandlers:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalogue = writer, writer.catalogue
        self._finder = ItemFinder(writer.catalogue)

    async def put_items(self, request: pb.PutItemsRequest) -> dict[str, Any]:
        patches = await self._read(request.items)
        await self._writer.change_items(lambda editor: editor.put_items(patches), len(patches))
        return {"accepted": len(patches)}

    async def patch_items(self, request: pb.PatchItemsRequest) -> dict[str, Any]:
        patches = await self._read(request.items)
        not_found = await self._writer.change_items(lambda editor: editor.patch_items(patches), len(patches))
        return {"accepted": len(patches) - len(not_found), "not_found": not_found}

    async def delete_item(self, request: pb.DeleteItemRequest) -> dict[str, Any]:
        """An unknown id is no error, so that a retry is safe."""
        check_id(request.item_id, "item_id")
        await self._writer.change_items(lambda editor: editor.delete_item(request.item_id))
        return {}

    async def get_item(self, request: pb.GetItemRequest) -> dict[str, Any]:
        check_id(request.item_id, "item_id")
        await self._catalogue.refresh()
        row = self._catalogue.row(item_key(request.item_id))
        if row >= 0 and self._catalogue.ids[row] == request.item_id:
            item = self._catalogue.item(row)
            if self._catalogue.facts.holds(item):
                return item_dict(item)
        raise NotFound(f"the item {request.item_id!r} is not in the catalogue")

    async def list_items(self, request: pb.ListItemsRequest) -> dict[str, Any]:
        limit, (last_rank, last_key) = page_length(request.limit), _parse_page_token(request.page_token)
        if len(request.search) > _SEARCH_LENGTH:
            raise InvalidArgument(f"search is longer than {_SEARCH_LENGTH} characters")
        await self._catalogue.refresh()
        if not request.search:
            keys = self._finder.keys_after(last_key, limit + 1)
            return self._page(np.zeros_like(keys), keys, limit) | {"total_size": 0}
        ranks, keys = await self._finder.search(request.search)
        later = np.flatnonzero((ranks > last_rank) | ((ranks == last_rank) & (keys > last_key)))
        if len(later) > limit:
            later = later[ranks[later] <= np.partition(ranks[later], limit)[limit]]
        later = later[np.lexsort((keys[later], ranks[later]))[: limit + 1]]
        return self._page(ranks[later], keys[later], limit) | {"total_size": len(keys)}

    def _page(self, ranks: np.ndarray, keys: np.ndarray, limit: int) -> dict[str, Any]:
        """`keys` goes past the page if there is another."""
        items: list[dict[str, Any]] = []
        size = 0
        for item in map(self._catalogue.item, self._catalogue.table.find(keys).tolist()):
            size += len(encode(item))
            if len(items) == limit or (items and size > _PAGE_BYTES):
                last = len(items) - 1
                return {"items": items, "next_page_token": f"i{keys[last]:016x}{ranks[last]:x}"}
            items.append(item_dict(item))
        return {"items": items, "next_page_token": ""}

    async def _read(self, messages: Sequence[pb.Item]) -> list[ItemPatch]:
        check_batch(messages, "items")
        self._writer.check_room(len(messages))
        patches = []
        for place, message in enumerate(messages):
            patches.append(_patch_of(message, f"items[{place}]"))
            if len(patches) % _SLICE == 0:
                await asyncio.sleep(0)
        return patches


def _parse_page_token(token: str) -> tuple[int, int]:
    """The rank and key of the last page's last item."""
    if not token:
        return 0, 0
    if match := _PAGE_TOKEN.fullmatch(token):
        return int(match[2], 16), int(match[1], 16)
    raise bad_page_token()


def _patch_of(message: pb.Item, path: str) -> ItemPatch:
    """The wire cannot tell an empty list from none, so an empty one counts as not given."""
    given: dict[str, Any] = {}
    for field, value in message.ListFields():
        match field.name:
            case "attributes":
                value = attributes_of(value, f"{path}.attributes")
            case "categories" | "tags":
                value = list(value)
            case "embedding":
                value = np.array(value, "<f4").tobytes()
            case "publish_time" | "expire_time":
                value = time_of(value, f"{path}.{field.name}")
        given[field.name] = value
    return ItemPatch(**{"item_id": "", **given})
