import asyncio

import grpc
import pytest

from recascade.contracts.errors import InvalidArgument, NotFound, Unavailable
from recascade.serving import caller, telemetry
from recascade.serving.batching import Batcher
from recascade.serving.rpc import channels
from recascade.serving.rpc.clients import RemoteRanking
from recascade.serving.rpc.config import ServicesConfig
from recascade.serving.rpc.servers import ranking_mount
from recascade.serving.security import SecurityConfig

KEYLESS = SecurityConfig()


def replica(start_server, name, security=KEYLESS):
    async def who(request):
        if request == b"missing":
            raise NotFound("no such model")
        if request == b"not " + name:
            raise Unavailable("ask another")
        return name + request

    methods = {"Who": grpc.unary_unary_rpc_method_handler(channels.guarded(who, security))}
    handlers = [grpc.method_handlers_generic_handler("test.Replica", methods)]
    return start_server(security=security, internal=[("test.Replica", lambda s: s.add_generic_rpc_handlers(handlers))])


async def until_both_answer(who):
    heard = set()
    async with asyncio.timeout(20):
        while heard != {b"a", b"b"}:
            heard.add(await who(b""))


async def test_calls_take_turns_and_none_fails_when_a_replica_goes(start_server):
    first, second = replica(start_server, b"a"), replica(start_server, b"b")
    async with channels.open_channel([f"localhost:{first.ports.grpc}", second.target], KEYLESS) as channel:
        who = channel.unary_unary("/test.Replica/Who")
        await until_both_answer(who)
        assert {await who(b"not a") for _ in range(6)} == {b"bnot a"}
        assert len(await who(bytes(5 * 2**20))) == 5 * 2**20 + 1
        leaving = asyncio.create_task(asyncio.to_thread(first.drain))
        while not leaving.done():
            assert await who(b"") in (b"a", b"b")
        assert {await who(b"") for _ in range(6)} == {b"b"}


async def test_the_internal_key_and_tls_guard_a_service(start_server, tls):
    security = SecurityConfig(internal_key="internal-0123456789", read_keys=["read-0123456789abcdef"], **tls)
    server = replica(start_server, b"a", security)
    for addresses in ([f"localhost:{server.ports.grpc}"], [server.target, server.target]):
        async with channels.open_channel(addresses, security) as channel:
            who = channel.unary_unary("/test.Replica/Who")
            assert await who(b"", metadata=channels.call_metadata(security)) == b"a"
            assert (await who(b"missing", metadata=channels.call_metadata(security)).code()).name == "NOT_FOUND"
            assert (await who(b"").code()).name == "UNAUTHENTICATED"
            as_reader = who(b"", metadata=[("authorization", "Bearer read-0123456789abcdef")])
            assert (await as_reader.code()).name == "PERMISSION_DENIED"


async def test_an_address_without_a_port_is_named():
    with pytest.raises(InvalidArgument, match="'localhost'"):
        channels.open_channel(["localhost", "127.0.0.1:1"], KEYLESS)


class Ranking:
    """A ranking service whose every call does as `does` says."""

    async def status(self):
        return await self.does()


@pytest.mark.parametrize(("error", "raised", "bugs"), [(ValueError, RuntimeError, 1), (Unavailable, Unavailable, 0)])
async def test_a_peers_bug_is_a_bug_and_only_an_outage_falls_back(start_server, error, raised, bugs):
    async def fail():
        raise error("a private detail")

    service, counted = Ranking(), telemetry.counters["internal_errors"].value
    service.does = fail
    server = start_server(internal=[ranking_mount(service, KEYLESS)])
    remote = RemoteRanking(ServicesConfig(ranking=[server.target], timeout_seconds=30), KEYLESS)
    with pytest.raises(raised, match="the ranking service failed"):
        await remote.status()
    assert telemetry.counters["internal_errors"].value == counted + bugs
    await remote.peer.channel.close()


async def test_a_call_waits_only_for_what_is_left_of_the_deadline(start_server):
    service = Ranking()
    service.does = lambda: asyncio.sleep(3600)
    server = start_server(internal=[ranking_mount(service, KEYLESS)])
    remote = RemoteRanking(ServicesConfig(ranking=[server.target], timeout_seconds=3600), KEYLESS)
    hung = Batcher(lambda _: asyncio.sleep(3600), most=1)
    for call in (remote.status, lambda: remote.peer.call_in_batch(hung, None)):
        caller.will_wait(0.1)
        with pytest.raises(Unavailable):
            await call()
    caller.will_wait(0)
    with pytest.raises(Unavailable, match="no time is left"):
        await remote.status()
    await remote.peer.channel.close()
