"""Wires the services into a process: all three together, or one of them with gRPC in between."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import CandidateService, RankingService
from recascade.contracts.errors import Unavailable
from recascade.serving.rpc.channels import Mount
from recascade.serving.rpc.clients import RemoteCandidates, RemoteRanking
from recascade.serving.rpc.servers import candidates_mount, ranking_mount
from recascade.store.protocol import Store
from recascade_app.cli.progress import step
from recascade_app.importing.following import follow_sources
from recascade_app.maintenance.rebuild import synced_catalogue
from recascade_app.maintenance.scheduler import Scheduler
from recascade_app.runtime.settings import Settings
from recascade_app.runtime.stores import opened
from recascade_app.runtime.warming import warm_up
from recascade_candidates.config import CandidateConfig
from recascade_candidates.service import CandidateReplica
from recascade_gateway.service import Gateway
from recascade_ranking.service import RankingReplica


@dataclass
class Node:
    handlers: list[object] = field(default_factory=list)
    """Objects with the public routes' methods."""
    internal: list[Mount] = field(default_factory=list)
    health: Callable[[], dict[str, bool]] = dict


def candidate_replica(store: Store, catalogue: Catalogue, settings: Settings) -> CandidateReplica:
    config = CandidateConfig(settings.rules, settings.neighbours, settings.retrieval, settings.content)
    return CandidateReplica(store, catalogue, config)


@asynccontextmanager
async def open_node(settings: Settings, role: str) -> AsyncIterator[Node]:
    """`role` is all, gateway, candidates or ranking. Yields once the node is warm."""
    async with AsyncExitStack() as stack:
        # On a thread, so that probes are answered during a long migration.
        store = await asyncio.to_thread(stack.enter_context, opened(settings))
        with step("Compiling (only the first start does)"):
            await asyncio.to_thread(warm_up)
        with step("Loading"):
            node, duties = await _wire(store, settings, role, stack)
        if node.handlers:
            if settings.training.background:
                duties.append(Scheduler(store, settings).run())
            duties.append(follow_sources(store, settings))
        for duty in duties:
            stack.push_async_callback(_cancel, asyncio.create_task(duty))
        yield node


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def _wire(
    store: Store, settings: Settings, role: str, stack: AsyncExitStack
) -> tuple[Node, list[Coroutine[Any, Any, None]]]:
    if role == "ranking":
        ranker = await asyncio.to_thread(RankingReplica, store, settings.blend)
        return Node(internal=[ranking_mount(ranker, settings.security)]), ranker.duties()
    catalogue = await asyncio.to_thread(synced_catalogue, store, settings)
    replica = None if role == "gateway" else await asyncio.to_thread(candidate_replica, store, catalogue, settings)
    if replica and role == "candidates":
        return Node(internal=[candidates_mount(replica, replica.retrieve_many, settings.security)]), replica.duties()

    async def applied() -> None:
        """In one process, an answered write is also counted. It is durable either way, so this must not fail it."""
        if replica:
            with suppress(Unavailable):
                await replica.follow_feed()
                await replica.follow_items()

    candidates: CandidateService
    ranking: RankingService
    if replica:
        candidates, ranking = replica, (ranker := await asyncio.to_thread(RankingReplica, store, settings.blend))
        local: list[Any] = [replica, ranker]
    else:
        remotes = (
            RemoteCandidates(settings.services, settings.security),
            RemoteRanking(settings.services, settings.security),
        )
        (candidates, ranking), local = remotes, []
        for remote in remotes:
            stack.push_async_callback(remote.peer.channel.close, None)
    gateway = Gateway(store, catalogue, candidates, ranking, settings.gateway, applied)
    stack.push_async_callback(gateway.close)
    await gateway.check_services()
    return Node(gateway.handlers, health=gateway.health), [duty for part in (*local, gateway) for duty in part.duties()]
