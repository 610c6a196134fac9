"""The typed Python client, over gRPC. It loads none of the server's numerical libraries.

with Client("127.0.0.1:50051") as client:
    client.write_events([{"user_id": "ada", "item_id": "tent", "action": "purchase"}])
    print(client.recommend("ada").item_ids)
"""

from recascade.client.arguments import (
    BlockedPair,
    Boost,
    Event,
    ExperimentArm,
    Filter,
    Item,
    ListOptions,
    MaxPer,
    Pin,
    User,
    with_event_ids,
)
from recascade.client.batcher import AsyncEventBatcher, EventBatcher
from recascade.client.clients import AsyncClient, Client

__all__ = [
    "AsyncClient",
    "AsyncEventBatcher",
    "BlockedPair",
    "Boost",
    "Client",
    "Event",
    "EventBatcher",
    "ExperimentArm",
    "Filter",
    "Item",
    "ListOptions",
    "MaxPer",
    "Pin",
    "User",
    "with_event_ids",
]
