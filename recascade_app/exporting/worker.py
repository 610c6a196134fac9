"""A process that makes lists for an export, spawned here or on Ray. NumPy loads only after `start`."""

import signal
from contextlib import ExitStack
from typing import TYPE_CHECKING

from recascade_app.exporting.job import Job
from recascade_app.runtime.processes import end_with_parent, use_one_thread

if TYPE_CHECKING:
    from recascade_app.exporting.lister import Lister, Lists
    from recascade_app.offline.distributed.cluster import Access

_listers: dict[str, "Lister"] = {}
_stores = ExitStack()


def start() -> None:
    use_one_thread()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent ends the pool.
    end_with_parent(1)


def make_lists(export_id: str, access: "Access", job: Job, owners: list[str]) -> "Lists":
    """The model is loaded for an export's first batch and kept for the others."""
    from recascade_app.exporting.lister import Lister

    if export_id not in _listers:
        _listers.clear()
        _stores.close()
        _listers[export_id] = Lister(_stores.enter_context(access.opened()), access.settings, job)
    return _listers[export_id].lists(owners)
