"""The backup file: a signature and a version, then gzip holding length-prefixed MessagePack frames.

The last frame is a digest of all before it.
"""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Annotated

import msgspec
from xxhash import xxh3_128

from recascade.contracts.errors import DataLoss, InvalidArgument
from recascade.store.common import check_format
from recascade.store.protocol import ItemRecord, UserRecord

SIGNATURE = b"Recascade backup\n"
LENGTH_BYTES = 4
PIECE_BYTES = 1 << 20


class UsersFrame(msgspec.Struct, tag="Users", array_like=True):
    records: list[UserRecord]
    again: bool = False
    """These were written while the backup ran, and replace any earlier records of the same users.

    Only release 0.1.0 reads this flag, when it restores a migration's backup.
    """


class ItemsFrame(msgspec.Struct, tag="Items", array_like=True):
    """Distinct items in order of version. The catalogue reaches version `through` with them."""

    records: list[ItemRecord]
    through: Annotated[int, msgspec.Meta(ge=0)]


class DocumentFrame(msgspec.Struct, tag="Document", array_like=True):
    name: str
    value: bytes


class FileFrame(msgspec.Struct, tag="FilePiece", array_like=True):
    """An empty piece ends the file."""

    name: str
    data: bytes


class FeedFrame(msgspec.Struct, tag="Feed", array_like=True):
    """This and `CountsFrame` are in backups of format 1, and are skipped: the counts are rebuilt from the users."""


class CountsFrame(msgspec.Struct, tag="Counts", array_like=True):
    pass


class EndFrame(msgspec.Struct, tag="End", array_like=True):
    digest: bytes


Frame = UsersFrame | ItemsFrame | DocumentFrame | FileFrame | FeedFrame | CountsFrame | EndFrame
_DECODER = msgspec.msgpack.Decoder(Frame)


def pieces_of(name: str, file: IO[bytes]) -> Iterator[FileFrame]:
    yield from (FileFrame(name, data) for data in iter(partial(file.read, PIECE_BYTES), b""))
    yield FileFrame(name, b"")


def write_frames(file: IO[bytes], frames: Iterable[Frame], format: int) -> None:
    file.write(SIGNATURE + format.to_bytes(LENGTH_BYTES))
    file.flush()  # If this process is killed, the next backup removes the file only if it has bytes.
    digest = xxh3_128()
    with gzip.GzipFile(filename="", mode="wb", compresslevel=1, fileobj=file) as stream:

        def write(frame: Frame) -> None:
            body = msgspec.msgpack.encode(frame)
            digest.update(body)
            stream.write(len(body).to_bytes(LENGTH_BYTES))
            stream.write(body)

        for frame in frames:
            write(frame)
        write(EndFrame(digest.digest()))


def read_format(file: IO[bytes], name: str) -> int:
    file.seek(0)
    if file.read(len(SIGNATURE)) != SIGNATURE:
        raise InvalidArgument(f"{name} is not a Recascade backup; give a file that `recascade backup` wrote")
    check_format(found := int.from_bytes(file.read(LENGTH_BYTES)), f"the backup {name}")
    return found


def read_frames(file: IO[bytes], name: str) -> Iterator[Frame]:
    """Every frame, `EndFrame` last. Only getting that far shows the earlier ones to be sound."""
    read_format(file, name)
    digest = xxh3_128()
    try:
        with gzip.GzipFile(mode="rb", fileobj=file) as stream:
            while not isinstance(frame := _DECODER.decode(body := _read_body(stream)), EndFrame):
                digest.update(body)
                yield frame
            if frame.digest != digest.digest() or stream.read(1):
                raise ValueError("its checksum is wrong")
    except (EOFError, ValueError, RecursionError, gzip.BadGzipFile, zlib.error, msgspec.DecodeError) as error:
        raise DataLoss(f"the backup {name} is cut short or corrupt ({error}); use another copy") from error
    yield frame


def _read_body(stream: gzip.GzipFile) -> bytearray:
    return _read(stream, int.from_bytes(_read(stream, LENGTH_BYTES)))


def _read(stream: gzip.GzipFile, length: int) -> bytearray:
    """In pieces, so that a corrupt length takes no more memory than the file has bytes to fill."""
    data = bytearray()
    while len(data) < length:
        if not (piece := stream.read(min(length - len(data), PIECE_BYTES))):
            raise EOFError("it ends inside a frame")
        data += piece
    return data
