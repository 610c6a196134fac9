from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Failure(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class PackedQuery(_message.Message):
    __slots__ = ("request_id", "task", "stage", "history", "known", "groups", "blocked", "limit", "catalogue_version", "filters", "given", "explain", "min_support", "dislikes", "taste", "habits", "schema")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_VERSION_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    DISLIKES_FIELD_NUMBER: _ClassVar[int]
    TASTE_FIELD_NUMBER: _ClassVar[int]
    HABITS_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    task: int
    stage: int
    history: bytes
    known: int
    groups: bytes
    blocked: bytes
    limit: int
    catalogue_version: int
    filters: bytes
    given: bytes
    explain: bool
    min_support: int
    dislikes: bytes
    taste: bytes
    habits: bytes
    schema: int
    def __init__(self, request_id: _Optional[str] = ..., task: _Optional[int] = ..., stage: _Optional[int] = ..., history: _Optional[bytes] = ..., known: _Optional[int] = ..., groups: _Optional[bytes] = ..., blocked: _Optional[bytes] = ..., limit: _Optional[int] = ..., catalogue_version: _Optional[int] = ..., filters: _Optional[bytes] = ..., given: _Optional[bytes] = ..., explain: _Optional[bool] = ..., min_support: _Optional[int] = ..., dislikes: _Optional[bytes] = ..., taste: _Optional[bytes] = ..., habits: _Optional[bytes] = ..., schema: _Optional[int] = ...) -> None: ...

class PackedCandidates(_message.Message):
    __slots__ = ("arrays", "model_version", "reasons", "failure")
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    arrays: bytes
    model_version: str
    reasons: bytes
    failure: Failure
    def __init__(self, arrays: _Optional[bytes] = ..., model_version: _Optional[str] = ..., reasons: _Optional[bytes] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class RetrieveRequest(_message.Message):
    __slots__ = ("queries",)
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    queries: _containers.RepeatedCompositeFieldContainer[PackedQuery]
    def __init__(self, queries: _Optional[_Iterable[_Union[PackedQuery, _Mapping]]] = ...) -> None: ...

class RetrieveResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[PackedCandidates]
    def __init__(self, results: _Optional[_Iterable[_Union[PackedCandidates, _Mapping]]] = ...) -> None: ...

class PackedRankQuery(_message.Message):
    __slots__ = ("request_id", "task", "stage", "history", "arrays", "model_version", "limit", "diversity", "boosts")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    task: int
    stage: int
    history: bytes
    arrays: bytes
    model_version: str
    limit: int
    diversity: float
    boosts: bytes
    def __init__(self, request_id: _Optional[str] = ..., task: _Optional[int] = ..., stage: _Optional[int] = ..., history: _Optional[bytes] = ..., arrays: _Optional[bytes] = ..., model_version: _Optional[str] = ..., limit: _Optional[int] = ..., diversity: _Optional[float] = ..., boosts: _Optional[bytes] = ...) -> None: ...

class PackedRanking(_message.Message):
    __slots__ = ("order", "scores", "failure")
    ORDER_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    order: bytes
    scores: bytes
    failure: Failure
    def __init__(self, order: _Optional[bytes] = ..., scores: _Optional[bytes] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class OrderRequest(_message.Message):
    __slots__ = ("queries",)
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    queries: _containers.RepeatedCompositeFieldContainer[PackedRankQuery]
    def __init__(self, queries: _Optional[_Iterable[_Union[PackedRankQuery, _Mapping]]] = ...) -> None: ...

class OrderResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[PackedRanking]
    def __init__(self, results: _Optional[_Iterable[_Union[PackedRanking, _Mapping]]] = ...) -> None: ...

class FindNeighboursRequest(_message.Message):
    __slots__ = ("request_id", "key", "limit")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    key: int
    limit: int
    def __init__(self, request_id: _Optional[str] = ..., key: _Optional[int] = ..., limit: _Optional[int] = ...) -> None: ...

class FindNeighboursResponse(_message.Message):
    __slots__ = ("keys", "similarities", "co_users")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    SIMILARITIES_FIELD_NUMBER: _ClassVar[int]
    CO_USERS_FIELD_NUMBER: _ClassVar[int]
    keys: bytes
    similarities: bytes
    co_users: bytes
    def __init__(self, keys: _Optional[bytes] = ..., similarities: _Optional[bytes] = ..., co_users: _Optional[bytes] = ...) -> None: ...

class RatingsRequest(_message.Message):
    __slots__ = ("request_id", "history", "keys")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    history: bytes
    keys: bytes
    def __init__(self, request_id: _Optional[str] = ..., history: _Optional[bytes] = ..., keys: _Optional[bytes] = ...) -> None: ...

class RatingsResponse(_message.Message):
    __slots__ = ("ratings", "model_version")
    RATINGS_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    ratings: bytes
    model_version: str
    def __init__(self, ratings: _Optional[bytes] = ..., model_version: _Optional[str] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CandidateStatusResponse(_message.Message):
    __slots__ = ("model_version", "hot", "saved_writes", "skipped_updates", "lag_seconds")
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    HOT_FIELD_NUMBER: _ClassVar[int]
    SAVED_WRITES_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_UPDATES_FIELD_NUMBER: _ClassVar[int]
    LAG_SECONDS_FIELD_NUMBER: _ClassVar[int]
    model_version: str
    hot: bytes
    saved_writes: int
    skipped_updates: int
    lag_seconds: float
    def __init__(self, model_version: _Optional[str] = ..., hot: _Optional[bytes] = ..., saved_writes: _Optional[int] = ..., skipped_updates: _Optional[int] = ..., lag_seconds: _Optional[float] = ...) -> None: ...

class RankingStatusResponse(_message.Message):
    __slots__ = ("model_version",)
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    model_version: str
    def __init__(self, model_version: _Optional[str] = ...) -> None: ...
