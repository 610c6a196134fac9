"""The peers' servers. `python -m benchmarks.peers.services NAME PORT ARGUMENT...` runs one."""

import sys
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

import grpc
import msgspec
import numpy as np
import redis
import uvicorn
import uvloop
from fastapi import FastAPI, Response
from granian.server.embed.asyncio import Server
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.peers.als import Model
from recascade.contracts.ids import USER, item_keys
from recascade.interactions.profiles import parse_profile
from recascade.store import open_store
from recascade.v1 import recommender_pb2 as pb
from recascade.v1 import recommender_pb2_grpc as pb_grpc


class Recommender:
    """Folds a history into the model and returns the best unseen items as JSON."""

    def __init__(self, model_file: str) -> None:
        model = Model.load(model_file)
        self.item_ids, self._als = model.item_ids.tolist(), model.als()
        threadpool_limits(1)

    def __call__(self, rows: Sequence[int], limit: int) -> bytes:
        history = csr_matrix((np.ones(len(rows), np.float32), rows, [0, len(rows)]), (1, len(self.item_ids)))
        return self._json(*self._als.recommend(0, history, N=limit, recalculate_user=True))

    def similar(self, row: int, limit: int) -> bytes:
        best, scores = self._als.similar_items(row, N=limit + 1)
        return self._json(best[1:], scores[1:])  # The first is the item itself.

    def _json(self, best: np.ndarray, scores: np.ndarray) -> bytes:
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return msgspec.json.encode({"items": [{"item_id": self.item_ids[row], "score": score} for row, score in pairs]})


def baseline(port: int, model_file: str, redis_url: str) -> None:
    """FastAPI on Uvicorn, with the history in a Redis list."""
    app, recommender = FastAPI(), Recommender(model_file)
    rows = {item_id.encode(): row for row, item_id in enumerate(recommender.item_ids)}
    # On loopback, a blocking read costs less than the asyncio client or FastAPI's thread pool would.
    histories: Any = redis.Redis.from_url(redis_url)

    @app.get("/v1/recommend")
    async def recommend(user_id: str, limit: int = 10) -> Response:
        history = [rows[item_id] for item_id in histories.lrange(f"history:{user_id}", 0, -1)]
        return Response(recommender(history, limit), media_type="application/json")

    @app.get("/v1/similar")
    async def similar(item_ids: str, limit: int = 10) -> Response:
        return Response(recommender.similar(rows[item_ids.encode()], limit), media_type="application/json")

    _run(app, port)


class PostedEvent(BaseModel):
    session_id: str
    item_id: str


class PostedEvents(BaseModel):
    events: list[PostedEvent]


def event_collector(port: int, redis_url: str) -> None:
    """FastAPI with one Redis write for each event. They run concurrently, so Redis can sync many at once."""
    app, histories = FastAPI(), redis.asyncio.Redis.from_url(redis_url, max_connections=1024)

    @app.post("/v1/events")
    async def write(body: PostedEvents) -> Response:
        (event,) = body.events
        await histories.rpush(f"history:{event.session_id}", event.item_id)
        return Response(b'{"accepted":1}', media_type="application/json")

    _run(app, port)


def _run(app: FastAPI, port: int) -> None:
    uvicorn.run(app, host="127.0.0.1", port=port, loop="uvloop", http="httptools", access_log=False)


def moved_baseline(port: int, model_file: str, store_location: str) -> None:
    """The same model on Recascade's HTTP server and store."""
    recommender, store = Recommender(model_file), open_store(store_location)
    rows = {key: row for row, key in enumerate(item_keys(recommender.item_ids))}

    async def app(scope: Any, protocol: Any) -> None:
        query = dict(parse_qsl(scope.query_string))
        (profile,), _ = store.read_profiles([USER + query["user_id"]])
        keys = parse_profile(profile).interactions["key"].tolist() if profile else []
        body = recommender([rows[key] for key in set(keys)], int(query.get("limit", 10)))
        protocol.write_bytes(200, [("content-type", "application/json")], body)

    async def serve() -> None:
        await Server(app, address="127.0.0.1", port=port, websockets=False, log_enabled=False).serve()

    uvloop.run(serve())


def empty_grpc(port: int) -> None:
    class Empty(pb_grpc.RecommenderServicer):
        async def Recommend(self, request: pb.RecommendRequest, context: Any) -> pb.RecommendResponse:
            return pb.RecommendResponse()

    async def serve() -> None:
        server = grpc.aio.server()
        pb_grpc.add_RecommenderServicer_to_server(Empty(), server)
        server.add_insecure_port(f"127.0.0.1:{port}")
        await server.start()
        await server.wait_for_termination()

    uvloop.run(serve())


if __name__ == "__main__":
    name, port, *arguments = sys.argv[1:]
    globals()[name](int(port), *arguments)
