"""Runs several workers on the same ports, and replaces any that dies."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from prometheus_client.multiprocess import mark_process_dead

from recascade.contracts.errors import RecascadeError
from recascade.serving.logs import start_logging
from recascade.serving.telemetry import FOLDER_VARIABLE, log
from recascade_app.runtime.processes import SPAWN, end_with_parent
from recascade_app.runtime.worker import Worker

_POLL_SECONDS = 0.1
_RESTART_SECONDS = 1.0
"""The least time between restarts, so that a worker that cannot start does not spin."""
_CLOSING_SECONDS = 30.0
"""What a worker gets, on top of the drain, to close its node."""


class Supervisor:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._children: list[BaseProcess] = []
        self._starting: list[Connection] = []
        """Each says None when its worker is ready, or else why it failed."""
        self._stopping = False

    def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until SIGTERM or Ctrl-C. A worker that fails before all have been ready fails the whole."""
        signal.signal(signal.SIGTERM, self._stop)
        with tempfile.TemporaryDirectory(prefix="recascade-") as metrics:
            os.environ[FOLDER_VARIABLE] = metrics
            try:
                for _ in range(self._worker.settings.workers):
                    self._spawn(Path(metrics))
                while self._starting and not self._stopping:
                    if failure := self._poll_starting():
                        raise RecascadeError(failure)
                if not self._stopping:
                    on_ready()
                self._replace_dead_workers(Path(metrics))
            finally:
                self._end_children()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _spawn(self, metrics: Path) -> None:
        receiver, sender = SPAWN.Pipe(duplex=False)
        child = SPAWN.Process(target=_work, args=(self._worker, metrics, sender), name="recascade-worker")
        # Ctrl-C goes to the whole process group. Children inherit SIG_IGN, and get a SIGTERM from the supervisor.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        child.start()
        signal.signal(signal.SIGINT, self._stop)
        sender.close()
        self._children.append(child)
        self._starting.append(receiver)

    def _poll_starting(self) -> str | None:
        wait(self._starting, _POLL_SECONDS)
        for receiver in [receiver for receiver in self._starting if receiver.poll()]:
            self._starting.remove(receiver)
            with receiver:
                try:
                    if failure := receiver.recv():
                        return failure
                except EOFError:
                    return None if self._stopping else "a worker died while starting: see the log above"
        return None

    def _replace_dead_workers(self, metrics: Path) -> None:
        next_start = 0.0
        while not self._stopping:
            for child in [child for child in self._children if not child.is_alive()]:
                log.error("Worker %s ended with code %s; starting another", child.pid, child.exitcode)
                self._children.remove(child)
                mark_process_dead(child.pid)
            if len(self._children) < self._worker.settings.workers and time.monotonic() >= next_start:
                self._spawn(metrics)
                next_start = time.monotonic() + _RESTART_SECONDS
            if failure := self._poll_starting():
                log.error("A worker could not start: %s", failure)

    def _end_children(self) -> None:
        for child in self._children:
            child.terminate()
        deadline = time.monotonic() + _grace(self._worker)
        for child in self._children:
            child.join(max(deadline - time.monotonic(), 0))
            child.kill()
            child.join()


def _grace(worker: Worker) -> float:
    return worker.settings.server.drain_seconds + _CLOSING_SECONDS


def _work(worker: Worker, metrics: Path, parent: Connection) -> None:
    end_with_parent(_grace(worker))
    start_logging(worker.settings.logging)
    try:
        worker.run(lambda: parent.send(None))
    except RecascadeError as error:
        parent.send(str(error))
    finally:
        if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
            shutil.rmtree(metrics, ignore_errors=True)
