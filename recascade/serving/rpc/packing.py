"""The cascade's messages as the internal protos carry them."""

import msgspec
import numpy as np

from recascade.catalogue.filters import ItemFilter
from recascade.contracts.cascade import HABIT, NO_HABITS, NO_HISTORY, NO_KEYS, Candidates, Query, Ranked, RankQuery
from recascade.contracts.errors import Unavailable
from recascade.contracts.features import EMBEDDING_WIDTH, ITEM_FEATURES, SCHEMA_HASH, USER_FEATURES
from recascade.interactions.history import HISTORY_ITEM
from recascade.serving.telemetry import request_id
from recascade.v1 import internal_pb2 as pb

_FILTERS = msgspec.msgpack.Decoder(tuple[tuple[ItemFilter, ...], tuple[ItemFilter, ...]])
_CANDIDATE_BYTES = 8 + 4 * len(ITEM_FEATURES) + EMBEDDING_WIDTH + 2
_KEY, _FLOAT, _GROUP, _INDEX = (np.dtype(kind) for kind in ("i8", "f4", "u4", "i4"))
_NO_FLOATS = np.zeros(0, np.float32)


def array_of(data: bytes, dtype: np.dtype) -> np.ndarray:
    """A writable copy, since Numba would compile every kernel again for a read-only array."""
    return np.frombuffer(bytearray(data), dtype)


def keys_of(data: bytes) -> np.ndarray:
    return array_of(data, _KEY) if data else NO_KEYS


def floats_of(data: bytes) -> np.ndarray:
    return array_of(data, _FLOAT) if data else _NO_FLOATS


def pack_query(query: Query) -> pb.PackedQuery:
    packed = pb.PackedQuery(
        request_id=request_id.get(),
        task=query.task,
        stage=query.stage,
        history=query.history.tobytes(),
        known=query.known,
        groups=query.groups.tobytes(),
        blocked=query.blocked.tobytes(),
        limit=query.limit,
        catalogue_version=query.catalogue_version,
        schema=SCHEMA_HASH,
    )
    if query.filters or query.boosted:
        packed.filters = msgspec.msgpack.encode((query.filters, query.boosted))
    if query.explain or len(query.given):
        packed.given, packed.explain = query.given.tobytes(), query.explain
    if query.min_support or len(query.dislikes) or len(query.taste) or len(query.habits):
        packed.min_support, packed.dislikes = query.min_support, query.dislikes.tobytes()
        packed.taste, packed.habits = query.taste.tobytes(), query.habits.tobytes()
    return packed


def _check_schema(schema: int) -> None:
    if schema != SCHEMA_HASH:
        raise Unavailable("another service has other features than this one; run the same release in all of them")


def unpack_query(packed: pb.PackedQuery) -> Query:
    _check_schema(packed.schema)
    filters, boosted = _FILTERS.decode(data) if (data := packed.filters) else ((), ())
    history, dislikes, taste = (
        array_of(data, HISTORY_ITEM) if data else NO_HISTORY for data in (packed.history, packed.dislikes, packed.taste)
    )
    return Query(
        packed.task, packed.stage, history, packed.known, array_of(packed.groups, _GROUP), keys_of(packed.blocked),
        packed.limit, packed.catalogue_version, filters, boosted, keys_of(packed.given), packed.explain,
        packed.min_support, dislikes, taste, array_of(data, HABIT) if (data := packed.habits) else NO_HABITS,
    )  # fmt: skip


def join_arrays(candidates: Candidates) -> bytes:
    """Widest entries first, so that each array stays aligned."""
    keys, sources, features, user_features, diversity_embeddings = candidates[:5]
    return b"".join((SCHEMA_HASH.to_bytes(8), keys, features, user_features, diversity_embeddings, sources))  # type: ignore[arg-type]


def split_arrays(arrays: bytes, model_version: str, reasons: bytes = b"") -> Candidates:
    _check_schema(int.from_bytes(arrays[:8]))
    data, count = bytearray(arrays), (len(arrays) - 8 - 4 * len(USER_FEATURES)) // _CANDIDATE_BYTES
    user_features = 8 + count * (8 + 4 * len(ITEM_FEATURES))
    return Candidates(
        np.ndarray(count, _KEY, data, 8),
        np.ndarray(count, np.uint16, data, len(data) - 2 * count),
        np.ndarray((len(ITEM_FEATURES), count), _FLOAT, data, 8 + 8 * count),
        np.ndarray(len(USER_FEATURES), _FLOAT, data, user_features),
        np.ndarray((count, EMBEDDING_WIDTH), np.int8, data, user_features + 4 * len(USER_FEATURES)),
        model_version,
        keys_of(reasons).reshape(count, -1) if reasons else NO_KEYS,
    )


def pack_rank_query(query: RankQuery) -> pb.PackedRankQuery:
    return pb.PackedRankQuery(
        request_id=request_id.get(),
        task=query.task,
        stage=query.stage,
        history=query.history.tobytes(),
        arrays=join_arrays(query.candidates),
        model_version=query.candidates.model_version,
        limit=query.limit,
        diversity=query.diversity,
        boosts=query.boosts.tobytes(),
    )


def unpack_rank_query(packed: pb.PackedRankQuery) -> RankQuery:
    history, candidates = array_of(packed.history, HISTORY_ITEM), split_arrays(packed.arrays, packed.model_version)
    return RankQuery(
        packed.task, packed.stage, history, candidates, packed.limit, packed.diversity, floats_of(packed.boosts)
    )


def unpack_ranking(packed: pb.PackedRanking) -> Ranked:
    return Ranked(np.frombuffer(packed.order, _INDEX), np.frombuffer(packed.scores, _FLOAT))
