import os
import socket
import subprocess
import sys

import pytest

from recascade_app.runtime.processes import use_all_threads, use_one_thread
from recascade_gateway.transport.ports import reserve_ports


@pytest.fixture
def recascade(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "recascade_app", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)

    return run


def failure(result):
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def test_version_and_config(recascade):
    assert recascade("--version").stdout.startswith("recascade 0.")
    assert 'store = "elsewhere"' in recascade("config", "--store", "elsewhere").stdout
    assert "cannot read the config file none.toml" in failure(recascade("config", "--config", "none.toml"))


def test_help_loads_nothing_heavy():
    code = "import sys, recascade_app.cli; print({'numpy', 'grpc', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_settings_and_the_store_load_no_compiler():
    code = "import sys, recascade_app.runtime.stores; print({'numba', 'faiss'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("command", ["rollback", "backup shop.backup", "export --output lists.csv"])
def test_a_mistyped_store_is_named_and_not_created(recascade, tmp_path, command):
    assert "no store at typo" in failure(recascade(*command.split(), "--store", "typo"))
    assert not any(tmp_path.iterdir())


def test_a_failed_import_ends_serve_with_one_message(recascade):
    assert ".csv" in failure(recascade("serve", "--http-port", 0, "--grpc-port", 0, "--events", "a.csv", "b.csv"))


def test_a_column_without_a_file_is_refused(recascade):
    assert "--column goes with" in failure(recascade("serve", "--http-port", 0, "--grpc-port", 0, "--column", "a=b"))


def test_sigterm_before_the_demo_is_ready_leaves_nothing_behind(tmp_path):
    command = [sys.executable, "-m", "recascade_app", "demo", "--http-port", "0", "--grpc-port", "0"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment) as demo:
        assert "rows taken" in demo.stdout.readline()
        demo.terminate()
        assert demo.communicate(timeout=30)[1] == ""
    assert demo.returncode == 143 and not list(tmp_path.glob("recascade-demo-*"))


def test_a_taken_port_is_named_before_any_import(recascade, tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as listener:
        port = listener.getsockname()[1]
        message = failure(recascade("serve", "--http-port", 0, "--grpc-port", port, "--events", "none.csv"))
    assert f"port {port} is already in use" in message and "--grpc-port" in message
    assert not list(tmp_path.iterdir())


def test_a_port_is_taken_from_the_moment_another_recascade_starts(recascade):
    with reserve_ports("127.0.0.1", 0, 0) as ports:
        assert "--http-port" in failure(recascade("serve", "--http-port", ports.http, "--grpc-port", 0))


def test_a_trainer_gets_back_the_thread_limits_that_the_operator_set(monkeypatch):
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "4"})
    use_one_thread()
    assert (os.environ["OMP_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"]) == ("4", "1")
    use_all_threads()
    assert os.environ == {"OMP_NUM_THREADS": "4"}
