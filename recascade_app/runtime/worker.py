"""One serving process: a node behind both ports, on one event loop."""

import asyncio
import contextlib
import gc
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

import uvloop

from recascade.serving import telemetry
from recascade.serving.background import every
from recascade_app.runtime.processes import allow_many_connections, fix_malloc_thresholds, shorten_switch_interval
from recascade_app.runtime.settings import Settings
from recascade_gateway.transport.ports import Ports

_PUBLISH_SECONDS = 1

NodeOpener = Callable[[Settings, str], AbstractAsyncContextManager[Any]]


def wired_node(settings: Settings, role: str) -> AbstractAsyncContextManager[Any]:
    """`wiring.open_node`, imported late: a parent that only watches its workers has no use for the models' code."""
    from recascade_app.runtime.wiring import open_node

    return open_node(settings, role)


def _stop_compiling() -> None:
    """The process waits for its threads, so the one that warms must give up at its next kernel."""
    from numba.core import event

    class CancelOnCompile(event.Listener):
        def on_start(self, _: event.Event) -> None:
            raise asyncio.CancelledError

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", CancelOnCompile())


@dataclass(frozen=True)
class Worker:
    settings: Settings
    role: str
    ports: Ports
    open_node: NodeOpener

    def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until SIGTERM or Ctrl-C, then drain."""
        fix_malloc_thresholds()
        allow_many_connections()
        shorten_switch_interval()
        uvloop.run(self._run(on_ready))

    async def _run(self, on_ready: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        warm, stopping = asyncio.Event(), asyncio.Event()
        serving = asyncio.create_task(self._serve(on_ready, warm, stopping))

        def stop() -> None:
            if not warm.is_set() and not stopping.is_set():
                serving.cancel()
                _stop_compiling()
            stopping.set()

        def interrupt() -> None:
            stop()
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.

        loop.add_signal_handler(signal.SIGTERM, stop)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            loop.add_signal_handler(signal.SIGINT, interrupt)
        with contextlib.suppress(asyncio.CancelledError):
            await serving

    async def _serve(self, on_ready: Callable[[], None], warm: asyncio.Event, stopping: asyncio.Event) -> None:
        from recascade_gateway.dashboard import pages
        from recascade_gateway.transport.listeners import Listeners

        async def publish_metrics() -> None:
            telemetry.publish()

        settings = self.settings
        async with Listeners(self.ports, settings.server, settings.security) as listeners:
            # A cold worker that shared the port would take requests away from the warm ones.
            if settings.workers == 1:
                await listeners.answer_probes()
            async with self.open_node(settings, self.role) as node:
                warm.set()
                publishing = asyncio.create_task(every(_PUBLISH_SECONDS, publish_metrics))
                try:
                    gc.freeze()  # What exists by now lives as long as the process, so collections need not walk it.
                    await listeners.open(node.handlers, node.internal, node.health, pages() if node.handlers else {})
                    on_ready()
                    await stopping.wait()
                finally:
                    await listeners.drain()
                    publishing.cancel()
