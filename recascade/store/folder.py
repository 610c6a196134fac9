"""Files that appear whole or not at all, and a directory of them."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote

from recascade.contracts.errors import NotFound, Unavailable


@contextmanager
def disk_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"cannot {doing}: {error.strerror or error}") from error


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """An owner-only file that durably takes the place of `path` if the block ends well."""
    _drop_abandoned(path.parent)
    descriptor, name = tempfile.mkstemp(".part", ".recascade-", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(descriptor)
            Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def _drop_abandoned(directory: Path) -> None:
    """A writer locks its file before the first byte, so one that has bytes and no lock was left by a killed process."""
    for path in directory.glob(".recascade-*.part"):
        with suppress(OSError), path.open("rb") as file:
            if file.read(1):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


@contextmanager
def taking_turns(directory: Path) -> Iterator[None]:
    """Create an owner-only directory, and hold it against this machine's other threads and processes."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def no_such_file(name: str) -> NotFound:
    return NotFound(f"the store has no file named {name!r}")


class Folder:
    """Named files in one directory. Names are escaped, so none can lead outside it."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def path(self, name: str) -> Path:
        return self._directory / f"{quote(name, safe='')}.bin"

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        with disk_errors(f"write the file {name!r} in {self._directory}"):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with written_whole(self.path(name)) as file:
                yield file

    def put(self, name: str, source: Path) -> None:
        with source.open("rb") as original, self.writing(name) as file:
            shutil.copyfileobj(original, file, 1 << 20)

    def delete(self, name: str) -> None:
        with disk_errors(f"delete the file {name!r} in {self._directory}"):
            self.path(name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        return sorted(unquote(path.name.removesuffix(".bin")) for path in self._directory.glob("*.bin"))
