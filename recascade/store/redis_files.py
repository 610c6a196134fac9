"""Large files as chunks in Redis, with a copy on each machine that reads them."""

import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import platformdirs
from xxhash import xxh3_128, xxh3_128_hexdigest

from recascade.contracts.caches import writable_cache
from recascade.contracts.errors import DataLoss, Unavailable
from recascade.store import redis_scripts as scripts
from recascade.store.config import StoreConfig
from recascade.store.folder import Folder, disk_errors, no_such_file, taking_turns
from recascade.store.redis_layout import Tag
from recascade.store.redis_link import RedisLink

CHUNK_BYTES = 512 * 1024
"""Small enough that requests hardly wait behind one."""
UPLOAD_SECONDS = 600
"""Redis drops an upload that has had no chunk for this long."""


class _Description(msgspec.Struct):
    chunks: int
    digest: str
    """Names the local copy, so that one is never stale."""


class RedisFiles:
    def __init__(self, link: RedisLink, tag: Tag, config: StoreConfig) -> None:
        self._link = link
        self._tag = tag
        root = config.cache_directory or writable_cache(platformdirs.user_cache_path("recascade"))
        self._directory = root / "files" / xxh3_128_hexdigest(f"{link.where} {config.prefix}".encode())
        self._copies = Folder(self._directory)

    def put(self, name: str, source: Path) -> None:
        upload = f"upload:{secrets.token_hex(8)}"
        try:
            self._upload(name, source, upload)
        except Unavailable:
            with suppress(Unavailable):  # It expires by itself, but a Redis that it has filled needs the room now.
                self._link.one(self._tag.command("UNLINK", upload))
            raise

    def _upload(self, name: str, source: Path, upload: str) -> None:
        digest, chunks = xxh3_128(), 0
        with source.open("rb") as file:
            for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                self._link.one(self._tag.script(scripts.UPLOAD_CHUNK, [upload], (UPLOAD_SECONDS, chunks, chunk)))
                digest.update(chunk)
                chunks += 1
        description = msgspec.json.encode(_Description(chunks, digest.hexdigest()))
        publish = self._tag.script(scripts.PUBLISH_FILE, ["files", f"file:{name}", upload], (name, description, chunks))
        if not self._link.one(publish):
            raise Unavailable(f"{self._link.where} dropped part of the file {name!r} during its upload; try again")

    def get(self, name: str) -> Path:
        description = self._describe_and_prune().get(name)
        if description is None:
            raise no_such_file(name)
        path = self._copies.path(description.digest)
        if not path.exists():
            # Workers that start together download once, and then map the same pages.
            with disk_errors(f"use the store's cache_directory, {self._directory}"), taking_turns(self._directory):
                if not path.exists():
                    self._download(name, description)
        return path

    def delete(self, name: str) -> None:
        self._link.one(self._tag.script(scripts.DELETE_FILE, ["files", f"file:{name}"], [name]))
        self._describe_and_prune()

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._link.one(self._tag.command("HKEYS", "files")))

    def _describe_and_prune(self) -> dict[str, _Description]:
        # Copies are listed first: one that arrives later may be of a file newer than the list from Redis.
        copies = set(self._copies.names())
        fields = self._link.one(self._tag.command("HGETALL", "files"))
        files = {
            name.decode(): msgspec.json.decode(description, type=_Description)
            for name, description in zip(fields[::2], fields[1::2], strict=True)
        }
        for digest in copies - {description.digest for description in files.values()}:
            self._copies.delete(digest)
        return files

    def _download(self, name: str, description: _Description) -> None:
        digest = xxh3_128()
        with self._copies.writing(description.digest) as file:
            for number in range(description.chunks):
                chunk = self._link.one((self._tag.slot, ("HGET", f"{self._tag.start}file:{name}", number)))
                if chunk is None:
                    break
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != description.digest:
                if name not in self.names():
                    raise no_such_file(name)
                raise DataLoss(f"the file {name!r} in {self._link.where} is cut short or corrupt")
