"""The gateway's end of each hop."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
import numpy as np

from recascade.contracts import errors
from recascade.contracts.cascade import Candidates, CandidateStatus, Neighbours, Query, Ranked, RankQuery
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
_ERRORS = {kind.code: kind for kind in errors.RecascadeError.__subclasses__()}


class _Hop:
    def __init__(self, name: str, addresses: list[str], timeout: float, security: SecurityConfig) -> None:
        self._name, self._timeout, self._metadata = name, timeout, channels.call_metadata(security)
        self.channel = channels.open_channel(addresses, security)
        self._hung_until = 0.0

    async def call(self, method: Callable[..., Awaitable[Any]], request: object) -> Any:
        # Requests that queued behind a call that hung have used up their time, and must not wait again.
        if time.monotonic() < self._hung_until:
            raise errors.Unavailable(f"the {self._name} service is not answering in time")
        try:
            return await method(request, timeout=self._timeout, metadata=self._metadata)
        except grpc.aio.AioRpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                self._hung_until = time.monotonic() + self._timeout / 2
            raise errors.Unavailable(
                f"the {self._name} service failed: {error.code().name}: {error.details()}"
            ) from None


def _checked(result: pb.PackedCandidates | pb.PackedRanking) -> None:
    if result.HasField("failure"):
        raise _ERRORS.get(result.failure.code, errors.Unavailable)(result.failure.message)


def _ratings_request(history: np.ndarray, keys: np.ndarray) -> pb.RatingsRequest:
    return pb.RatingsRequest(request_id=request_id.get(), history=history.tobytes(), keys=keys.tobytes())


class RemoteCandidates:
    """A `CandidateService` in other processes."""

    def __init__(self, config: ServicesConfig, security: SecurityConfig) -> None:
        self.hop = _Hop("candidate", config.candidates, config.timeout_seconds, security)
        self._stub = CandidatesStub(self.hop.channel)
        self._batcher: Batcher[pb.PackedQuery, pb.PackedCandidates] = Batcher(self._send, most=_BATCH, lanes=_LANES)

    async def _send(self, queries: list[pb.PackedQuery]) -> list[pb.PackedCandidates]:
        return (await self.hop.call(self._stub.Retrieve, pb.RetrieveRequest(queries=queries))).results

    async def retrieve(self, query: Query) -> Candidates:
        _checked(result := await self._batcher(packing.pack_query(query)))
        return packing.split_arrays(result.arrays, result.model_version, result.reasons)

    async def neighbours(self, key: int, limit: int) -> Neighbours:
        request = pb.FindNeighboursRequest(request_id=request_id.get(), key=key, limit=limit)
        found = await self.hop.call(self._stub.FindNeighbours, request)
        return Neighbours(keys_of(found.keys), np.frombuffer(found.similarities), np.frombuffer(found.co_users, "i4"))

    async def neighbour_ratings(self, history: np.ndarray, keys: np.ndarray) -> np.ndarray:
        return floats_of((await self.hop.call(self._stub.RateByNeighbours, _ratings_request(history, keys))).ratings)

    async def status(self) -> CandidateStatus:
        told = await self.hop.call(self._stub.GetCandidateStatus, pb.StatusRequest())
        counters = told.saved_writes, told.skipped_updates, told.lag_seconds
        return CandidateStatus(told.model_version, keys_of(told.hot), keys_of(told.head), *counters)


class RemoteRanking:
    """A `RankingService` in other processes."""

    def __init__(self, config: ServicesConfig, security: SecurityConfig) -> None:
        self.hop = _Hop("ranking", config.ranking, config.timeout_seconds, security)
        self._stub = RankingStub(self.hop.channel)
        self._batcher: Batcher[pb.PackedRankQuery, pb.PackedRanking] = Batcher(self._send, most=_BATCH, lanes=_LANES)

    async def _send(self, queries: list[pb.PackedRankQuery]) -> list[pb.PackedRanking]:
        return (await self.hop.call(self._stub.Order, pb.OrderRequest(queries=queries))).results

    async def rank(self, query: RankQuery) -> Ranked:
        _checked(result := await self._batcher(packing.pack_rank_query(query)))
        return packing.unpack_ranking(result)

    async def predict(self, history: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, str]:
        told = await self.hop.call(self._stub.RateByFactors, _ratings_request(history, keys))
        return floats_of(told.ratings), told.model_version

    async def status(self) -> str:
        return (await self.hop.call(self._stub.GetRankingStatus, pb.StatusRequest())).model_version
