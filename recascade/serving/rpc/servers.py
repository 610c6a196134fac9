"""The internal services' gRPC methods. Each decodes, calls and encodes."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any

from recascade.contracts.cascade import Candidates, CandidateService, Query, Ranked, RankingService
from recascade.interactions.history import HISTORY_ITEM
from recascade.serving import telemetry
from recascade.serving.rpc import channels, packing
from recascade.serving.rpc.channels import Mount
from recascade.serving.rpc.packing import array_of, keys_of
from recascade.serving.security import SecurityConfig
from recascade.serving.telemetry import request_id
from recascade.v1 import internal_pb2 as pb
from recascade.v1 import internal_pb2_grpc as stubs


def _add_results(
    queries: Iterable[Any], answers: Iterable[Any], results: Any, pack: Callable[[Any], dict[str, Any]]
) -> None:
    """One bad request must not fail those that shared its batch."""
    for query, answer in zip(queries, answers, strict=True):
        request_id.set(query.request_id)
        if isinstance(answer, Exception):
            reported = telemetry.reportable(answer)
            results.add(failure=pb.Failure(code=reported.code, message=str(reported)))
        else:
            results.add(**pack(answer))
        telemetry.access_log.debug("request in a batch")


def _mount(name: str, security: SecurityConfig, **handlers: Callable[[Any], Awaitable[Any]]) -> Mount:
    servicer = SimpleNamespace(**{method: channels.guarded(handler, security) for method, handler in handlers.items()})
    return f"recascade.v1.{name}", partial(getattr(stubs, f"add_{name}Servicer_to_server"), servicer)


def candidates_mount(
    service: CandidateService,
    retrieve_many: Callable[[list[Query]], Awaitable[list[Candidates]]],
    security: SecurityConfig,
) -> Mount:
    def packed(found: Candidates) -> dict[str, Any]:
        arrays, reasons = packing.join_arrays(found), found.reasons.tobytes()
        return {"arrays": arrays, "model_version": found.model_version, "reasons": reasons}

    async def retrieve(request: pb.RetrieveRequest) -> pb.RetrieveResponse:
        response, queries = pb.RetrieveResponse(), list(request.queries)
        _add_results(queries, await retrieve_many(list(map(packing.unpack_query, queries))), response.results, packed)
        return response

    async def find_neighbours(request: pb.FindNeighboursRequest) -> pb.FindNeighboursResponse:
        request_id.set(request.request_id)
        keys, similarities, co_users = (part.tobytes() for part in await service.neighbours(request.key, request.limit))
        return pb.FindNeighboursResponse(keys=keys, similarities=similarities, co_users=co_users)

    async def rate_by_neighbours(request: pb.RatingsRequest) -> pb.RatingsResponse:
        request_id.set(request.request_id)
        ratings = await service.neighbour_ratings(array_of(request.history, HISTORY_ITEM), keys_of(request.keys))
        return pb.RatingsResponse(ratings=ratings.tobytes())

    async def status(request: pb.StatusRequest) -> pb.CandidateStatusResponse:
        current = await service.status()
        fields: dict[str, Any] = current._asdict() | {"hot": current.hot.tobytes()}
        return pb.CandidateStatusResponse(**fields)

    return _mount(
        "Candidates", security,
        Retrieve=retrieve, FindNeighbours=find_neighbours, RateByNeighbours=rate_by_neighbours,
        GetCandidateStatus=status,
    )  # fmt: skip


def ranking_mount(service: RankingService, security: SecurityConfig) -> Mount:
    async def one(query: pb.PackedRankQuery) -> Ranked | Exception:
        try:
            return await service.rank(packing.unpack_rank_query(query))
        except Exception as error:
            return error

    def packed(ranked: Ranked) -> dict[str, Any]:
        return {"order": ranked.order.tobytes(), "scores": ranked.scores.tobytes()}

    async def order(request: pb.OrderRequest) -> pb.OrderResponse:
        response, queries = pb.OrderResponse(), list(request.queries)
        _add_results(queries, [await one(query) for query in queries], response.results, packed)
        return response

    async def rate_by_factors(request: pb.RatingsRequest) -> pb.RatingsResponse:
        request_id.set(request.request_id)
        ratings, version = await service.predict(array_of(request.history, HISTORY_ITEM), keys_of(request.keys))
        return pb.RatingsResponse(ratings=ratings.tobytes(), model_version=version)

    async def status(request: pb.StatusRequest) -> pb.RankingStatusResponse:
        return pb.RankingStatusResponse(model_version=await service.status())

    return _mount("Ranking", security, Order=order, RateByFactors=rate_by_factors, GetRankingStatus=status)
