"""gRPC with requests serialised beforehand."""

import asyncio
from collections.abc import Callable
from typing import Any

import grpc

from recascade.client.connection import Connection
from recascade.client.messages import SERVICE, to_request
from recascade.v1 import recommender_pb2 as pb
from recascade_app.loadtest.load import Call
from recascade_app.loadtest.senders import DEGRADED, OK, RECONNECT_SECONDS, SHORT, TIMEOUT, EncodedCall


def encode(call: Call, server: Connection) -> EncodedCall:
    return EncodedCall(call.rpc, to_request(call.rpc, call.fields).SerializeToString(), call.wanted)


class GrpcSender:
    def __init__(self, server: Connection) -> None:
        self._channel = server.channel(grpc.aio)
        self._metadata = server.metadata or None
        self._methods = {
            method.name: self._channel.unary_unary(
                f"/{SERVICE.full_name}/{method.name}",
                response_deserializer=getattr(pb, method.output_type.name).FromString,
            )
            for method in SERVICE.methods
        }
        self._task: asyncio.Task[None] | None = None
        self._call: Any = None

    async def open(self) -> None:
        await self._channel.channel_ready()

    def send(self, request: EncodedCall, done: Callable[[str], None]) -> None:
        self._call = self._methods[request.rpc](request.payload, metadata=self._metadata)
        self._task = asyncio.create_task(self._await_answer(request, done))

    async def _await_answer(self, request: EncodedCall, done: Callable[[str], None]) -> None:
        try:
            answer = await self._call
        except grpc.RpcError as failure:
            outcome = failure.code().name
            if self._channel.get_state() is not grpc.ChannelConnectivity.READY:
                await asyncio.sleep(RECONNECT_SECONDS)
        except asyncio.CancelledError:
            if self._task is None:
                raise
            outcome = TIMEOUT
        else:
            short = request.wanted and len(answer.items) < request.wanted
            outcome = DEGRADED if getattr(answer, "degraded", False) else SHORT if short else OK
        done(outcome)

    def expire(self) -> None:
        self._call.cancel()

    async def close(self) -> None:
        task, self._task = self._task, None
        if task:
            task.cancel()
        await self._channel.close()
