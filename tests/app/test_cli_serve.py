"""`serve` as a real process, around a node that starts at once. Run as a script, this file is that process."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from recascade.contracts.errors import FailedPrecondition, RecascadeError


class Handlers:
    def __init__(self, folder):
        self.folder = folder

    async def recommend(self, request):
        if request.scenario == "slow":
            (self.folder / "entered").touch()
            await asyncio.sleep(0.5)
        return {"model_version": str(os.getpid())}


def compile_for_a_minute(folder):
    import numba

    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        numba.njit(lambda: 1)()
        (folder / "compiling").touch()


@asynccontextmanager
async def small_node(settings, role):
    folder = Path(settings.store)
    if not folder.exists():
        raise FailedPrecondition("the store is broken")
    (folder / f"{os.getpid()}.opened").touch()
    if (folder / "never warm").exists():
        await asyncio.to_thread(compile_for_a_minute, folder)
    yield SimpleNamespace(handlers=[Handlers(folder)], internal=[], health=dict)
    (folder / f"{os.getpid()}.closed").touch()


@pytest.fixture
def launch(tmp_path):
    started = []

    def launch(workers, store=tmp_path):
        command = [sys.executable, __file__, str(store), str(workers)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, **pipes, start_new_session=True))
        return started[-1]

    yield launch
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def url_of(process):
    greeting = ""
    while "Try: curl" not in greeting:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        greeting += line
    return re.search(r"http://\S+", greeting)[0]


def get(url):
    return httpx.get(url, trust_env=False, verify=False, timeout=20)


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def pids(folder, state):
    return {int(file.stem) for file in folder.glob(f"*.{state}")}


@pytest.mark.parametrize(("workers", "stop"), [(1, signal.SIGTERM), (1, signal.SIGINT), (2, signal.SIGINT)])
def test_a_stop_finishes_the_request_then_closes_the_node_quietly(launch, tmp_path, workers, stop):
    process = launch(workers)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(get, f"{url_of(process)}/v1/recommend?scenario=slow")
        until((tmp_path / "entered").exists)
        os.killpg(process.pid, stop)
        assert answer.result().status_code == 200
    assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == 0 and len(pids(tmp_path, "closed")) == workers


def test_a_stop_does_not_wait_for_warming(launch, tmp_path):
    (tmp_path / "never warm").touch()
    process = launch(1)
    until((tmp_path / "compiling").exists)
    process.terminate()
    assert process.communicate(timeout=30) == ("", "") and process.returncode == 0


def test_workers_share_the_port_and_the_metrics_are_replaced_and_follow_their_parent(launch, tmp_path):
    process = launch(2)
    url, answers = url_of(process), []

    def answered_by(count):
        answers.append(int(get(f"{url}/v1/recommend").json()["model_version"]))
        return len(set(answers)) == count

    def counted():
        return f'{{code="OK",method="Recommend",transport="http"}} {len(answers)}.0' in get(f"{url}/metrics").text

    until(lambda: answered_by(2))
    until(lambda: all(counted() for _ in range(10)))
    os.kill(answers[0], signal.SIGKILL)
    until(lambda: len(pids(tmp_path, "opened")) == 3)
    until(lambda: answered_by(3))
    until(counted)
    process.kill()
    _, log = process.communicate(timeout=30)  # The pipes end only when the last worker has gone.
    assert pids(tmp_path, "closed") == set(answers) - {answers[0]}
    assert f"Worker {answers[0]} ended" in log


def test_workers_that_cannot_start_give_one_message(launch, tmp_path):
    process = launch(2, tmp_path / "missing")
    assert process.communicate(timeout=30) == ("", "the store is broken\n") and process.returncode == 1


if __name__ == "__main__":
    from recascade_app.runtime.serve import serve
    from recascade_app.runtime.settings import Settings

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs inherit it ignored.
    try:
        serve(Settings(store=sys.argv[1], workers=sys.argv[2], http_port=0, grpc_port=0), open_node=small_node)
    except RecascadeError as error:
        sys.exit(str(error))
