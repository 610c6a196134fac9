"""The file format of models and checkpoints: named arrays and a JSON header, mapped into memory on reading.

magic (8 bytes), format (4), header length (4), checksum of all that follows (8), header, arrays at 64-byte bounds
"""

import hashlib
import mmap
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from xxhash import xxh3_64

from recascade.contracts.errors import DataLoss
from recascade.store.folder import disk_errors, no_such_file
from recascade.store.protocol import Store

FORMAT = 1
_MAGIC = b"RCASCADE"
_PREAMBLE = struct.Struct("<8sIIQ")


class ArrayFile(NamedTuple):
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def part(self, prefix: str) -> dict[str, np.ndarray]:
        """The arrays named `prefix.something`, by the second part of their names."""
        start = len(prefix) + 1
        return {name[start:]: array for name, array in self.arrays.items() if name[:start] == f"{prefix}."}


class _Stored(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        raise DataLoss(f"the file lacks {name!r}, so another release wrote it")


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _padded(size: int) -> int:
    return -(-size // 64) * 64


def write(path: Path, content: ArrayFile) -> None:
    layout = {name: (dtype_to_descr(array.dtype), array.shape) for name, array in content.arrays.items()}
    header = msgspec.json.encode({"facts": content.facts, "arrays": layout})
    checksum = xxh3_64()
    with path.open("wb") as file:
        file.seek(_PREAMBLE.size)
        blocks = (array.reshape(-1).view(np.uint8).data for array in content.arrays.values())
        for block in (memoryview(header), *blocks):
            for piece in (block, memoryview(bytes(-(file.tell() + len(block)) % 64))):
                file.write(piece)
                checksum.update(piece)
        file.seek(0)
        file.write(_PREAMBLE.pack(_MAGIC, FORMAT, len(header), checksum.intdigest()))


def read(path: Path) -> ArrayFile:
    """Processes share the arrays' pages until they write to them. Raises `DataLoss` for a file that cannot be used."""
    with path.open("rb") as file:
        magic, version, length, expected = _PREAMBLE.unpack(file.read(_PREAMBLE.size).ljust(_PREAMBLE.size))
        if magic == _MAGIC and version != FORMAT:
            raise DataLoss(f"{path.name} has format {version}, and this release reads format {FORMAT}")
        if magic != _MAGIC or int.from_bytes(hashlib.file_digest(file, xxh3_64).digest()) != expected:
            raise DataLoss(f"{path.name} is cut short or corrupt")
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    try:
        header = msgspec.json.decode(memory[_PREAMBLE.size : _PREAMBLE.size + length])
    except (msgspec.DecodeError, UnicodeDecodeError):  # The checksum does not cover the header's length.
        raise DataLoss(f"{path.name} is corrupt") from None
    arrays, start = {}, _padded(_PREAMBLE.size + length)
    for name, (description, shape) in header["arrays"].items():
        fields: Any = description if isinstance(description, str) else [tuple(field) for field in description]
        arrays[name] = np.ndarray(shape, descr_to_dtype(fields), memory, start)
        start += _padded(arrays[name].nbytes)
    return ArrayFile(_Stored(header["facts"]), _Stored(arrays))


def save(store: Store, name: str, content: ArrayFile) -> None:
    with (
        disk_errors(f"write {name} in the temporary folder (TMPDIR names another)"),
        tempfile.TemporaryDirectory(prefix="recascade-") as folder,
    ):
        path = Path(folder) / name
        write(path, content)
        store.put_file(name, path)


def load(store: Store, name: str) -> ArrayFile:
    try:
        return read(store.get_file(name))
    except FileNotFoundError:  # It was retired just now.
        raise no_such_file(name) from None
