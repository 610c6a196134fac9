"""Where a store's keys lie in Redis, and creating or checking them."""

import logging
import secrets
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import msgspec
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from recascade.contracts.errors import FailedPrecondition
from recascade.store.common import check_format
from recascade.store.config import StoreConfig
from recascade.store.protocol import FORMAT, STAMP_BITS
from recascade.store.redis_link import Call, RedisLink, StoreGone
from recascade.store.redis_scripts import COMMAND, RAISE_FORMAT

OLDEST_REDIS = (6, 2)
REVISION_KEYS = ("catalogue-version", "catalogue-revision", "catalogue-revisions")

log = logging.getLogger(__name__)


class Tag:
    """The keys under one hash tag, which a script may use together.

    Each tag holds a copy of the store's manifest, and every operation checks it. So a Redis or a shard that comes back
    empty, or holds a new store, is never mistaken for one whose users have no events.
    """

    def __init__(self, prefix: str, name: str, manifest: bytes = b"") -> None:
        self.start = f"{prefix}:{{{name}}}:"
        self.slot = key_slot(name.encode())
        self.manifest_key = self.start + "manifest"
        self.manifest = manifest

    def script(self, sha: str, keys: Sequence[str], arguments: Iterable[Any] = ()) -> Call:
        full_keys = [self.start + key for key in keys]
        return self.slot, ("EVALSHA", sha, len(keys) + 1, self.manifest_key, *full_keys, self.manifest, *arguments)

    def command(self, name: str, key: str, *arguments: Any) -> Call:
        return self.script(COMMAND, [key], (name, *arguments))


class StoreKeys(NamedTuple):
    shared: Tag
    """The catalogue, documents and files."""
    partitions: list[Tag]
    format: int


class _Format(msgspec.Struct):
    format: int


class _Manifest(_Format):
    partitions: int
    id: str


def partition_tags(partitions: int) -> list[str]:
    """For each of that many equal runs of slots, the first number that hashes into it. It must never change."""
    tags: dict[int, str] = {}
    numbers = map(str, count())
    while len(tags) < partitions:
        tag = next(numbers)
        tags.setdefault(key_slot(tag.encode()) * partitions // REDIS_CLUSTER_HASH_SLOTS, tag)
    return [tags[partition] for partition in range(partitions)]


def open_layout(link: RedisLink, config: StoreConfig) -> StoreKeys:
    for host, port in link.masters():
        _check_server(f"Redis at {host}:{port}", link.info((host, port)))
    shared = Tag(config.prefix, "shared")
    created_key = shared.start + "created"
    manifest, created = link.get([(shared.slot, [shared.manifest_key, created_key])])
    if manifest is None:
        proposal = msgspec.json.encode(_Manifest(FORMAT, config.partitions, secrets.token_hex(8)))
        link.one((shared.slot, ("SET", shared.manifest_key, proposal, "NX")))
        (manifest,) = link.get([(shared.slot, [shared.manifest_key])])
    shared.manifest = manifest
    found = _decoded(manifest, f"the store under the prefix {config.prefix!r} in {link.where}")
    tags = [Tag(config.prefix, name, manifest) for name in partition_tags(found.partitions)]
    if not created:  # Any process may finish what another began.
        link.run([(tag.slot, ("SET", tag.manifest_key, manifest, "NX")) for tag in tags])
        link.one((shared.slot, ("SET", created_key, 1)))
    _spread_manifest(link, tags)
    return StoreKeys(shared, tags, found.format)


def raise_format(link: RedisLink, shared: Tag, tags: Sequence[Tag]) -> None:
    """An older process finds that the manifest has changed, and stops reading and writing."""
    manifest = _in_format(shared.manifest, FORMAT)
    if manifest != shared.manifest:
        link.one(shared.script(RAISE_FORMAT, REVISION_KEYS, (manifest, 1 << STAMP_BITS)))
    for tag in (shared, *tags):
        tag.manifest = manifest
    _spread_manifest(link, tags)


def _in_format(manifest: bytes, number: int) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(msgspec.json.decode(manifest, type=_Manifest), format=number))


def _spread_manifest(link: RedisLink, tags: Sequence[Tag]) -> None:
    """Check each partition's copy. One in an earlier format was not reached by a migration, which this finishes."""
    manifest = tags[0].manifest
    earlier = [_in_format(manifest, number) for number in range(1, msgspec.json.decode(manifest, type=_Format).format)]
    for tag, held in zip(tags, link.get([(tag.slot, [tag.manifest_key]) for tag in tags]), strict=True):
        if held in earlier:
            link.one((tag.slot, ("SET", tag.manifest_key, manifest)))
        elif held != manifest:
            raise StoreGone(link.where)


def _decoded(manifest: bytes, what: str) -> _Manifest:
    try:
        check_format(msgspec.json.decode(manifest, type=_Format).format, what)
        return msgspec.json.decode(manifest, type=_Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FailedPrecondition(f"{what} is corrupt or not Recascade's; choose another prefix") from error


def _check_server(where: str, info: dict[str, str]) -> None:
    """From INFO, since managed servers often forbid CONFIG."""
    version = info["redis_version"]
    if "maxmemory_policy" not in info:
        log.warning("%s does not show its eviction policy in INFO; make sure that it is not an allkeys one", where)
    if tuple(map(int, version.split(".")[:2])) < OLDEST_REDIS:
        raise FailedPrecondition(f"{where} is version {version}; use {'.'.join(map(str, OLDEST_REDIS))} or later")
    # The volatile policies are safe: only uploads and snapshots in progress have a lifetime, and they notice a loss.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise FailedPrecondition(
            f"{where} has the eviction policy {policy}, which would silently drop users and items; "
            "set maxmemory-policy to noeviction"
        )
    if info.get("aof_enabled") == "0":
        log.warning(
            "%s has appendonly off: a crash loses every write since its last snapshot, or all if it takes none. "
            "Set appendonly yes and appendfsync always",
            where,
        )
