"""Machines unlike a developer's: a read-only home, few open files, an old Python, another kernel."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from recascade.contracts import caches
from recascade_gateway.transport.ports import reserve_ports

ROOT = Path(__file__).parents[2]
KERNEL = "from recascade.kernels.jit import kernel\n@kernel\ndef double(x):\n    return 2 * x\nprint(double(21))"


def test_kernels_compile_and_are_kept_when_home_cannot_be_written(tmp_path):
    (tmp_path / "doubling.py").write_text(KERNEL)
    # Not even root can make a folder inside a file.
    variables = {"HOME": os.devnull, "TMPDIR": str(tmp_path), "PATH": os.environ["PATH"]}
    done = subprocess.run([sys.executable, "doubling.py"], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr
    assert list(tmp_path.glob("recascade-cache-*/**/doubling*.nbc")) and not (tmp_path / "__pycache__").exists()


def test_a_temporary_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (planted := tmp_path / f"recascade-cache-{os.getuid()}").mkdir()
    planted.chmod(0o777)
    chosen = caches._private_folder.__wrapped__()
    assert chosen != planted and chosen.stat().st_mode & 0o777 == 0o700


def test_a_server_raises_its_limit_on_open_files():
    script = (
        "from resource import *; from recascade_app.runtime.processes import allow_many_connections;"
        "setrlimit(RLIMIT_NOFILE, (64, 256)); allow_many_connections(); print(getrlimit(RLIMIT_NOFILE))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(256, 256)\n"


def test_on_macos_no_socket_of_ours_stays_bound_beside_the_servers(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with reserve_ports("127.0.0.1", 0, 0) as ports, socket.socket() as exclusive:
        exclusive.bind(("127.0.0.1", ports.http))
        assert exclusive.getsockname()[1] == ports.http


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_with_an_old_python_says_so_and_leaves_no_venv(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    done = subprocess.run(["make", ".venv/created", "PYTHON=false"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "Python 3.11 or later" in done.stderr and not (tmp_path / ".venv").exists()


def test_a_kernel_is_compiled_again_when_an_upgrade_renames_a_class_that_it_was_given(tmp_path):
    (tmp_path / "first.py").write_text("from recascade.kernels.jit import kernel\nfirst = kernel(lambda pair: pair[0])")
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    for name in ("Before", "After"):
        (tmp_path / "pairs.py").write_text(f"import collections\n{name} = collections.namedtuple('{name}', 'a b')")
        script = f"import first, pairs; print(first.first(pairs.{name}(7, 8)))"
        assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=variables) == b"7\n"
