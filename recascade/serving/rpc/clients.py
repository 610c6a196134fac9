"""The gateway's clients of the internal services."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import numpy as np

from recascade.contracts import errors
from recascade.contracts.cascade import Candidates, CandidateStatus, Neighbours, Query, Ranked, RankQuery
from recascade.serving import caller
from recascade.serving.batching import Batcher
from recascade.serving.rpc import channels, packing
from recascade.serving.rpc.config import ServicesConfig
from recascade.serving.rpc.packing import floats_of, keys_of
from recascade.serving.security import SecurityConfig
from recascade.serving.telemetry import request_id
from recascade.v1 import internal_pb2 as pb
from recascade.v1.internal_pb2_grpc import CandidatesStub, RankingStub

_BATCH, _LANES = 16, 3
"""Several small batches in flight keep all three processes busy at once."""
_RERAISED = {
    kind.code: kind for kind in (errors.InvalidArgument, errors.NotFound, errors.FailedPrecondition, errors.DataLoss)
}


class _Peer:
    """The replicas of one service. Their failures are raised as that service would raise them inside this process."""

    def __init__(self, name: str, addresses: list[str], timeout: float, security: SecurityConfig) -> None:
        self._name, self._timeout, self._metadata = name, timeout, channels.call_metadata(security)
        self.channel = channels.open_channel(addresses, security)

    async def call(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        try:
            return await method(request, timeout=self._timeout_left(), metadata=self._metadata)
        except grpc.aio.AioRpcError as error:
            raise self._failure(error.code().name, error.details() or "") from None

    async def call_in_batch(self, batcher: Batcher[Any, Any], query: object) -> Any:
        """The batch has the service's whole timeout, but each request in it waits only for as long as it has left."""
        try:
            async with asyncio.timeout(self._timeout_left()):
                result = await batcher(query)
        except TimeoutError:
            raise self._failure("DEADLINE_EXCEEDED", "no answer in time") from None
        if result.HasField("failure"):
            raise self._failure(result.failure.code, result.failure.message)
        return result

    def _timeout_left(self) -> float:
        if (left := caller.seconds_left()) <= 0:
            raise errors.Unavailable(f"no time is left to ask the {self._name} service")
        return min(self._timeout, left)

    def _failure(self, code: str, message: str) -> Exception:
        """Only `Unavailable` lets a fallback answer. A bug over there is a bug here too."""
        if code == "INTERNAL":
            return RuntimeError(f"the {self._name} service failed on a bug: {message}")
        if code in _RERAISED:
            return _RERAISED[code](message)
        return errors.Unavailable(f"the {self._name} service failed: {code}: {message}")


def _ratings_request(history: np.ndarray, keys: np.ndarray) -> pb.RatingsRequest:
    return pb.RatingsRequest(request_id=request_id.get(), history=history.tobytes(), keys=keys.tobytes())


class RemoteCandidates:
    """A `CandidateService` in other processes."""

    def __init__(self, config: ServicesConfig, security: SecurityConfig) -> None:
        self.peer = _Peer("candidate", config.candidates, config.timeout_seconds, security)
        self._stub = CandidatesStub(self.peer.channel)
        self._batcher = Batcher(self._send, most=_BATCH, lanes=_LANES, drop_abandoned=True)

    async def _send(self, queries: list[pb.PackedQuery]) -> list[pb.PackedCandidates]:
        return (await self.peer.call(self._stub.Retrieve, pb.RetrieveRequest(queries=queries))).results

    async def retrieve(self, query: Query) -> Candidates:
        result = await self.peer.call_in_batch(self._batcher, packing.pack_query(query))
        return packing.split_arrays(result.arrays, result.model_version, result.reasons)

    async def neighbours(self, key: int, limit: int) -> Neighbours:
        request = pb.FindNeighboursRequest(request_id=request_id.get(), key=key, limit=limit)
        found = await self.peer.call(self._stub.FindNeighbours, request)
        return Neighbours(keys_of(found.keys), np.frombuffer(found.similarities), np.frombuffer(found.co_users, "i4"))

    async def neighbour_ratings(self, history: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return floats_of((await self.peer.call(self._stub.RateByNeighbours, _ratings_request(history, keys))).ratings)

    async def status(self) -> CandidateStatus:
        response = await self.peer.call(self._stub.GetCandidateStatus, pb.StatusRequest())
        counters = response.saved_writes, response.skipped_updates, response.lag_seconds
        return CandidateStatus(response.model_version, keys_of(response.hot), *counters)


class RemoteRanking:
    """A `RankingService` in other processes."""

    def __init__(self, config: ServicesConfig, security: SecurityConfig) -> None:
        self.peer = _Peer("ranking", config.ranking, config.timeout_seconds, security)
        self._stub = RankingStub(self.peer.channel)
        self._batcher = Batcher(self._send, most=_BATCH, lanes=_LANES, drop_abandoned=True)

    async def _send(self, queries: list[pb.PackedRankQuery]) -> list[pb.PackedRanking]:
        return (await self.peer.call(self._stub.Order, pb.OrderRequest(queries=queries))).results

    async def rank(self, query: RankQuery) -> Ranked:
        return packing.unpack_ranking(await self.peer.call_in_batch(self._batcher, packing.pack_rank_query(query)))

    async def predict(self, history: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, str]:
        response = await self.peer.call(self._stub.RateByFactors, _ratings_request(history, keys))
        return floats_of(response.ratings), response.model_version

    async def status(self) -> str:
        return (await self.peer.call(self._stub.GetRankingStatus, pb.StatusRequest())).model_version
