"""Process-wide settings: threads, memory, open files and orphan handling. Nothing here loads NumPy."""

import ctypes
import multiprocessing
import os
import platform
import resource
import signal
import sys
import threading
import time
from contextlib import suppress

SPAWN = multiprocessing.get_context("spawn")
"""gRPC's threads do not survive a fork."""

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_SET_BY_US = "_RECASCADE_ONE_THREAD"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def use_one_thread() -> None:
    """Call it before NumPy or FAISS loads. A request's arrays are too small to share out, and idle pools spin."""
    unset = [name for name in _THREAD_VARIABLES if name not in os.environ]
    if unset:
        os.environ.update(dict.fromkeys(unset, "1"), **{_SET_BY_US: " ".join(unset)})


def use_all_threads() -> None:
    """Undo an inherited `use_one_thread`, in a child that trains and has not loaded NumPy yet."""
    for name in os.environ.pop(_SET_BY_US, "").split():
        del os.environ[name]


def fix_malloc_thresholds() -> None:
    """Make glibc return large blocks to the system. By default it raises both thresholds whenever a larger block is
    freed, and each thread that has loaded a model then keeps a model's worth of free memory."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 4 * 2**20)


def shorten_switch_interval() -> None:
    """After each system call, the event loop may wait a whole interval, 5 ms by default, to get the GIL back."""
    sys.setswitchinterval(0.0005)


def allow_many_connections() -> None:
    """Raise the soft limit on open files, often 1,024 or less, which a few idle visitors' connections would reach."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def end_with_parent(grace_seconds: float) -> None:
    """In a spawned child: once the parent is gone, however it went, take a SIGTERM and then exit regardless."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(grace_seconds)
        os._exit(1)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
