"""Where files that can be made again are kept."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def writable_cache(folder: Path) -> Path:
    """`folder`, created. If it cannot be written, as under a read-only home, one of that name in the temporary area."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    spare = _private_folder() / folder.name
    spare.mkdir(exist_ok=True)
    return spare


@cache
def _private_folder() -> Path:
    """Compiled code is loaded from here, so it must be a folder that no other user could have filled."""
    folder = Path(tempfile.gettempdir(), f"recascade-cache-{os.getuid()}")
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        if (status := folder.lstat()).st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    folder = Path(tempfile.mkdtemp(prefix="recascade-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
