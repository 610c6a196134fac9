"""The services' end of each hop: it decodes, calls and encodes."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

import grpc

from recascade import rpc, telemetry
from recascade.cascade import CandidateService, RankingService
from recascade.hops import packing
from recascade.hops.packing import array_of, keys_of
from recascade.security import SecurityConfig
from recascade.telemetry import request_id
from recascade.users.tally import TALLY
from recascade.v1 import internal_pb2 as pb
from recascade.v1 import internal_pb2_grpc as stubs

Mount = tuple[str, Callable[[grpc.aio.Server], None]]
"""A service's full name, and how to add it to a server."""


async def _answer_each(
    queries: Iterable[Any], results: Any, answer: Callable[[Any], Awaitable[dict[str, Any]]]
) -> None:
    """One bad request must not fail those that shared its hop."""
    for query in queries:
        request_id.set(query.request_id)
        try:
            results.add(**await answer(query))
        except Exception as error:
            told = telemetry.reportable(error)
            results.add(failure=pb.Failure(code=told.code, message=str(told)))
        telemetry.access_log.debug("request in a batch")


def _mount(name: str, security: SecurityConfig, **handlers: Callable[[Any], Awaitable[Any]]) -> Mount:
    servicer = SimpleNamespace(**{method: rpc.guarded(handler, security) for method, handler in handlers.items()})
    return f"recascade.v1.{name}", partial(getattr(stubs, f"add_{name}Servicer_to_server"), servicer)


def candidates_mount(service: CandidateService, security: SecurityConfig) -> Mount:
    async def one(query: pb.PackedQuery) -> dict[str, Any]:
        found = await service.retrieve(packing.unpack_query(query))
        return {
            "arrays": packing.join_arrays(found),
            "model_version": found.model_version,
            "reasons": found.reasons.tobytes(),
        }

    async def retrieve(request: pb.RetrieveRequest) -> pb.RetrieveResponse:
        response = pb.RetrieveResponse()
        await _answer_each(request.queries, response.results, one)
        return response

    async def find_neighbours(request: pb.FindNeighboursRequest) -> pb.FindNeighboursResponse:
        request_id.set(request.request_id)
        keys, similarities, co_users = (part.tobytes() for part in await service.neighbours(request.key, request.limit))
        return pb.FindNeighboursResponse(keys=keys, similarities=similarities, co_users=co_users)

    async def rate_by_neighbours(request: pb.RatingsRequest) -> pb.RatingsResponse:
        request_id.set(request.request_id)
        ratings = await service.neighbour_ratings(array_of(request.history, TALLY), keys_of(request.keys))
        return pb.RatingsResponse(ratings=ratings.tobytes())

    async def status(request: pb.StatusRequest) -> pb.CandidateStatusResponse:
        told = await service.status()
        fields: dict[str, Any] = told._asdict() | {"hot": told.hot.tobytes(), "head": told.head.tobytes()}
        return pb.CandidateStatusResponse(**fields)

    return _mount(
        "Candidates", security,
        Retrieve=retrieve, FindNeighbours=find_neighbours, RateByNeighbours=rate_by_neighbours,
        GetCandidateStatus=status,
    )  # fmt: skip


def ranking_mount(service: RankingService, security: SecurityConfig) -> Mount:
    async def one(query: pb.PackedRankQuery) -> dict[str, Any]:
        ranked = await service.rank(packing.unpack_rank_query(query))
        return {"order": ranked.order.tobytes(), "scores": ranked.scores.tobytes()}

    async def order(request: pb.OrderRequest) -> pb.OrderResponse:
        response = pb.OrderResponse()
        await _answer_each(request.queries, response.results, one)
        return response

    async def rate_by_factors(request: pb.RatingsRequest) -> pb.RatingsResponse:
        request_id.set(request.request_id)
        ratings, version = await service.predict(array_of(request.history, TALLY), keys_of(request.keys))
        return pb.RatingsResponse(ratings=ratings.tobytes(), model_version=version)

    async def status(request: pb.StatusRequest) -> pb.RankingStatusResponse:
        return pb.RankingStatusResponse(model_version=await service.status())

    return _mount("Ranking", security, Order=order, RateByFactors=rate_by_factors, GetRankingStatus=status)
