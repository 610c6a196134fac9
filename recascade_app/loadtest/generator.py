"""One process's share of a load, in a closed or an open loop.

In an open loop, request k is due at start + k / rate whatever the server does, and its latency counts from then. This
avoids coordinated omission: a stall counts against every request that it delayed, not only those in flight.
"""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from time import perf_counter, process_time

from recascade.contracts.errors import Unavailable
from recascade_app.loadtest.grpc_sender import GrpcSender
from recascade_app.loadtest.http_sender import HttpSender
from recascade_app.loadtest.load import Load
from recascade_app.loadtest.measurements import LATE_SECONDS, GeneratorCounts
from recascade_app.loadtest.senders import ANSWERED, TIMEOUT, EncodedCall, Sender

CONNECT_SECONDS = 10
SWEEP_SECONDS = 0.02
SHORTEST_TICK = 0.0001


async def generate(load: Load, requests: Sequence[EncodedCall], phase: float = 0.0) -> GeneratorCounts:
    """`phase`, from 0 to 1, shifts the open loop's ticks, so that several processes interleave."""
    senders: list[Sender] = [
        (HttpSender if load.protocol == "http" else GrpcSender)(load.server) for _ in range(load.connections)
    ]
    try:
        for sender in senders:
            try:
                await asyncio.wait_for(sender.open(), CONNECT_SECONDS)
            except TimeoutError:
                raise Unavailable(f"cannot connect to {load.server.address} within {CONNECT_SECONDS} s") from None
        return await _Generator(load, requests, senders, phase).run()
    finally:
        for sender in senders:
            await sender.close()


class _Generator:
    def __init__(self, load: Load, requests: Sequence[EncodedCall], senders: list[Sender], phase: float) -> None:
        self._load, self._requests = load, cycle(requests)
        self._counts = GeneratorCounts()
        now = perf_counter()
        self._idle = deque((sender, now) for sender in senders)
        self._busy: dict[Sender, float] = {}
        self._counted_from = now + load.warmup
        self._end = self._counted_from + load.seconds
        self._gap = 1 / load.rate if load.rate else 0.0
        self._due = now + phase * self._gap

    async def run(self) -> GeneratorCounts:
        stopped = threading.Event()
        pacer = threading.Thread(target=self._pace, args=(asyncio.get_running_loop(), stopped), daemon=True)
        if self._gap:
            pacer.start()
        try:
            await self._run_until(self._counted_from)
            used = process_time()
            await self._run_until(self._end)
            self._counts.core_share = (process_time() - used) / self._load.seconds
            while self._busy or (self._gap and self._due < self._end):
                await self._run_until(perf_counter() + SWEEP_SECONDS)
        finally:
            self._end = -math.inf
            stopped.set()
            if self._gap:
                pacer.join()
        return self._counts

    def _pace(self, loop: asyncio.AbstractEventLoop, stopped: threading.Event) -> None:
        """An event loop's timers round to a millisecond, which would be charged to the server. A thread's do not."""
        first, gap = self._due, self._gap
        while not stopped.wait(max(SHORTEST_TICK, gap - (perf_counter() - first) % gap)):
            if self._idle:
                loop.call_soon_threadsafe(self._send_what_is_due)

    async def _run_until(self, moment: float) -> None:
        while (now := perf_counter()) < moment:
            for sender, due in list(self._busy.items()):
                if now - due > self._load.timeout:
                    sender.expire()
            self._send_what_is_due()
            await asyncio.sleep(max(0.001, min(SWEEP_SECONDS, moment - now)))

    def _send_what_is_due(self) -> None:
        now = perf_counter()
        while self._idle:
            due = self._due if self._gap else now
            if due > now or due >= self._end:
                return
            self._due += self._gap
            request = next(self._requests)
            if now - due > self._load.timeout:
                self._count(request.rpc, due, now, TIMEOUT)
                continue
            sender, free_since = self._idle.popleft()
            if due >= self._counted_from and now - max(due, free_since) > LATE_SECONDS:
                self._counts.late += 1
            self._busy[sender] = due
            sender.send(request, partial(self._done, sender, request.rpc))

    def _done(self, sender: Sender, rpc: str, outcome: str) -> None:
        now = perf_counter()
        self._count(rpc, self._busy.pop(sender), now, outcome)
        self._idle.append((sender, now))
        self._send_what_is_due()

    def _count(self, rpc: str, due: float, now: float, outcome: str) -> None:
        route, answered = self._counts.routes[rpc], outcome in ANSWERED
        if answered and self._counted_from <= now < self._end:
            route.in_time += 1
        # A request from the warm-up that holds its connection to the end of the run must not go unreported.
        if due >= self._counted_from or (now >= self._counted_from and not answered):
            route.outcomes[outcome] += 1
            if answered or outcome == TIMEOUT:
                route.record_latency(now - due)
