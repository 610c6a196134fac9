import datetime

from google.api import annotations_pb2 as _annotations_pb2
from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Stage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STAGE_UNSPECIFIED: _ClassVar[Stage]
    COLD: _ClassVar[Stage]
    SPARSE: _ClassVar[Stage]
    DENSE: _ClassVar[Stage]
STAGE_UNSPECIFIED: Stage
COLD: Stage
SPARSE: Stage
DENSE: Stage

class Event(_message.Message):
    __slots__ = ("user_id", "session_id", "item_id", "action", "rating", "timestamp", "context", "event_id", "recommendation_id", "value", "progress")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    RATING_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    item_id: str
    action: str
    rating: float
    timestamp: _timestamp_pb2.Timestamp
    context: _struct_pb2.Struct
    event_id: str
    recommendation_id: str
    value: float
    progress: float
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., item_id: _Optional[str] = ..., action: _Optional[str] = ..., rating: _Optional[float] = ..., timestamp: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., event_id: _Optional[str] = ..., recommendation_id: _Optional[str] = ..., value: _Optional[float] = ..., progress: _Optional[float] = ...) -> None: ...

class Item(_message.Message):
    __slots__ = ("item_id", "title", "description", "categories", "tags", "attributes", "embedding", "parent_id", "hidden", "publish_time", "expire_time")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    PUBLISH_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    title: str
    description: str
    categories: _containers.RepeatedScalarFieldContainer[str]
    tags: _containers.RepeatedScalarFieldContainer[str]
    attributes: _struct_pb2.Struct
    embedding: _containers.RepeatedScalarFieldContainer[float]
    parent_id: str
    hidden: bool
    publish_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    def __init__(self, item_id: _Optional[str] = ..., title: _Optional[str] = ..., description: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., tags: _Optional[_Iterable[str]] = ..., attributes: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., embedding: _Optional[_Iterable[float]] = ..., parent_id: _Optional[str] = ..., hidden: _Optional[bool] = ..., publish_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class User(_message.Message):
    __slots__ = ("user_id", "attributes")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    attributes: _struct_pb2.Struct
    def __init__(self, user_id: _Optional[str] = ..., attributes: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ("attribute", "any_of", "none_of", "min", "max", "same_as_seed", "different_from_seed", "min_seed_ratio", "max_seed_ratio")
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    ANY_OF_FIELD_NUMBER: _ClassVar[int]
    NONE_OF_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    SAME_AS_SEED_FIELD_NUMBER: _ClassVar[int]
    DIFFERENT_FROM_SEED_FIELD_NUMBER: _ClassVar[int]
    MIN_SEED_RATIO_FIELD_NUMBER: _ClassVar[int]
    MAX_SEED_RATIO_FIELD_NUMBER: _ClassVar[int]
    attribute: str
    any_of: _containers.RepeatedScalarFieldContainer[str]
    none_of: _containers.RepeatedScalarFieldContainer[str]
    min: _struct_pb2.Value
    max: _struct_pb2.Value
    same_as_seed: bool
    different_from_seed: bool
    min_seed_ratio: float
    max_seed_ratio: float
    def __init__(self, attribute: _Optional[str] = ..., any_of: _Optional[_Iterable[str]] = ..., none_of: _Optional[_Iterable[str]] = ..., min: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., max: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., same_as_seed: _Optional[bool] = ..., different_from_seed: _Optional[bool] = ..., min_seed_ratio: _Optional[float] = ..., max_seed_ratio: _Optional[float] = ...) -> None: ...

class Pin(_message.Message):
    __slots__ = ("item_id", "position")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    position: int
    def __init__(self, item_id: _Optional[str] = ..., position: _Optional[int] = ...) -> None: ...

class BlockedPair(_message.Message):
    __slots__ = ("seed_id", "item_id")
    SEED_ID_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    seed_id: str
    item_id: str
    def __init__(self, seed_id: _Optional[str] = ..., item_id: _Optional[str] = ...) -> None: ...

class Boost(_message.Message):
    __slots__ = ("filter", "factor")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    factor: float
    def __init__(self, filter: _Optional[_Union[Filter, _Mapping]] = ..., factor: _Optional[float] = ...) -> None: ...

class MaxPer(_message.Message):
    __slots__ = ("attribute", "count")
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    attribute: str
    count: int
    def __init__(self, attribute: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("sources", "because_item_ids")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    BECAUSE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedScalarFieldContainer[str]
    because_item_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sources: _Optional[_Iterable[str]] = ..., because_item_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ScoredItem(_message.Message):
    __slots__ = ("item_id", "score", "explanation", "item")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    score: float
    explanation: Explanation
    item: Item
    def __init__(self, item_id: _Optional[str] = ..., score: _Optional[float] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ..., item: _Optional[_Union[Item, _Mapping]] = ...) -> None: ...

class WriteEventsRequest(_message.Message):
    __slots__ = ("events", "skip_invalid")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    SKIP_INVALID_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[Event]
    skip_invalid: bool
    def __init__(self, events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., skip_invalid: _Optional[bool] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ("index", "message")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    index: int
    message: str
    def __init__(self, index: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class WriteEventsResponse(_message.Message):
    __slots__ = ("accepted", "duplicates", "rejected")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    DUPLICATES_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    duplicates: int
    rejected: _containers.RepeatedCompositeFieldContainer[Rejection]
    def __init__(self, accepted: _Optional[int] = ..., duplicates: _Optional[int] = ..., rejected: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ...) -> None: ...

class DeleteEventsRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "item_id", "action")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    item_id: str
    action: str
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., item_id: _Optional[str] = ..., action: _Optional[str] = ...) -> None: ...

class DeleteEventsResponse(_message.Message):
    __slots__ = ("deleted",)
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: int
    def __init__(self, deleted: _Optional[int] = ...) -> None: ...

class RecommendRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "recent_item_ids", "context", "limit", "exclude_item_ids", "include_seen", "seen_actions", "seen_within_days", "filters", "boosts", "max_per", "diversity", "scenario", "explain", "include_items", "page_token", "include_out_of_stock", "max_age_hours", "pins", "blocked_pairs")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    SEEN_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SEEN_WITHIN_DAYS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PER_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OUT_OF_STOCK_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    PINS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    context: _struct_pb2.Struct
    limit: int
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    include_seen: bool
    seen_actions: _containers.RepeatedScalarFieldContainer[str]
    seen_within_days: float
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    boosts: _containers.RepeatedCompositeFieldContainer[Boost]
    max_per: _containers.RepeatedCompositeFieldContainer[MaxPer]
    diversity: float
    scenario: str
    explain: bool
    include_items: bool
    page_token: str
    include_out_of_stock: bool
    max_age_hours: float
    pins: _containers.RepeatedCompositeFieldContainer[Pin]
    blocked_pairs: _containers.RepeatedCompositeFieldContainer[BlockedPair]
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., limit: _Optional[int] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., include_seen: _Optional[bool] = ..., seen_actions: _Optional[_Iterable[str]] = ..., seen_within_days: _Optional[float] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., boosts: _Optional[_Iterable[_Union[Boost, _Mapping]]] = ..., max_per: _Optional[_Iterable[_Union[MaxPer, _Mapping]]] = ..., diversity: _Optional[float] = ..., scenario: _Optional[str] = ..., explain: _Optional[bool] = ..., include_items: _Optional[bool] = ..., page_token: _Optional[str] = ..., include_out_of_stock: _Optional[bool] = ..., max_age_hours: _Optional[float] = ..., pins: _Optional[_Iterable[_Union[Pin, _Mapping]]] = ..., blocked_pairs: _Optional[_Iterable[_Union[BlockedPair, _Mapping]]] = ...) -> None: ...

class RecommendResponse(_message.Message):
    __slots__ = ("items", "recommendation_id", "next_page_token", "model_version", "degraded", "experiment", "arm", "stage")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str
    stage: Stage
    def __init__(self, items: _Optional[_Iterable[_Union[ScoredItem, _Mapping]]] = ..., recommendation_id: _Optional[str] = ..., next_page_token: _Optional[str] = ..., model_version: _Optional[str] = ..., degraded: _Optional[bool] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ..., stage: _Optional[_Union[Stage, str]] = ...) -> None: ...

class SimilarRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "recent_item_ids", "context", "limit", "exclude_item_ids", "include_seen", "seen_actions", "seen_within_days", "filters", "boosts", "max_per", "diversity", "scenario", "explain", "include_items", "page_token", "include_out_of_stock", "max_age_hours", "pins", "blocked_pairs", "item_ids", "kind", "min_support")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[SimilarRequest.Kind]
        ALIKE: _ClassVar[SimilarRequest.Kind]
        BOUGHT_TOGETHER: _ClassVar[SimilarRequest.Kind]
    KIND_UNSPECIFIED: SimilarRequest.Kind
    ALIKE: SimilarRequest.Kind
    BOUGHT_TOGETHER: SimilarRequest.Kind
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    SEEN_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SEEN_WITHIN_DAYS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PER_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OUT_OF_STOCK_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    PINS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    context: _struct_pb2.Struct
    limit: int
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    include_seen: bool
    seen_actions: _containers.RepeatedScalarFieldContainer[str]
    seen_within_days: float
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    boosts: _containers.RepeatedCompositeFieldContainer[Boost]
    max_per: _containers.RepeatedCompositeFieldContainer[MaxPer]
    diversity: float
    scenario: str
    explain: bool
    include_items: bool
    page_token: str
    include_out_of_stock: bool
    max_age_hours: float
    pins: _containers.RepeatedCompositeFieldContainer[Pin]
    blocked_pairs: _containers.RepeatedCompositeFieldContainer[BlockedPair]
    item_ids: _containers.RepeatedScalarFieldContainer[str]
    kind: SimilarRequest.Kind
    min_support: int
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., limit: _Optional[int] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., include_seen: _Optional[bool] = ..., seen_actions: _Optional[_Iterable[str]] = ..., seen_within_days: _Optional[float] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., boosts: _Optional[_Iterable[_Union[Boost, _Mapping]]] = ..., max_per: _Optional[_Iterable[_Union[MaxPer, _Mapping]]] = ..., diversity: _Optional[float] = ..., scenario: _Optional[str] = ..., explain: _Optional[bool] = ..., include_items: _Optional[bool] = ..., page_token: _Optional[str] = ..., include_out_of_stock: _Optional[bool] = ..., max_age_hours: _Optional[float] = ..., pins: _Optional[_Iterable[_Union[Pin, _Mapping]]] = ..., blocked_pairs: _Optional[_Iterable[_Union[BlockedPair, _Mapping]]] = ..., item_ids: _Optional[_Iterable[str]] = ..., kind: _Optional[_Union[SimilarRequest.Kind, str]] = ..., min_support: _Optional[int] = ...) -> None: ...

class SimilarResponse(_message.Message):
    __slots__ = ("items", "recommendation_id", "next_page_token", "model_version", "degraded", "experiment", "arm")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str
    def __init__(self, items: _Optional[_Iterable[_Union[ScoredItem, _Mapping]]] = ..., recommendation_id: _Optional[str] = ..., next_page_token: _Optional[str] = ..., model_version: _Optional[str] = ..., degraded: _Optional[bool] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ...) -> None: ...

class TrendingRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "recent_item_ids", "context", "limit", "exclude_item_ids", "include_seen", "seen_actions", "seen_within_days", "filters", "boosts", "max_per", "diversity", "scenario", "explain", "include_items", "page_token", "include_out_of_stock", "max_age_hours", "pins", "blocked_pairs")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    SEEN_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SEEN_WITHIN_DAYS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PER_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OUT_OF_STOCK_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    PINS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    context: _struct_pb2.Struct
    limit: int
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    include_seen: bool
    seen_actions: _containers.RepeatedScalarFieldContainer[str]
    seen_within_days: float
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    boosts: _containers.RepeatedCompositeFieldContainer[Boost]
    max_per: _containers.RepeatedCompositeFieldContainer[MaxPer]
    diversity: float
    scenario: str
    explain: bool
    include_items: bool
    page_token: str
    include_out_of_stock: bool
    max_age_hours: float
    pins: _containers.RepeatedCompositeFieldContainer[Pin]
    blocked_pairs: _containers.RepeatedCompositeFieldContainer[BlockedPair]
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., limit: _Optional[int] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., include_seen: _Optional[bool] = ..., seen_actions: _Optional[_Iterable[str]] = ..., seen_within_days: _Optional[float] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., boosts: _Optional[_Iterable[_Union[Boost, _Mapping]]] = ..., max_per: _Optional[_Iterable[_Union[MaxPer, _Mapping]]] = ..., diversity: _Optional[float] = ..., scenario: _Optional[str] = ..., explain: _Optional[bool] = ..., include_items: _Optional[bool] = ..., page_token: _Optional[str] = ..., include_out_of_stock: _Optional[bool] = ..., max_age_hours: _Optional[float] = ..., pins: _Optional[_Iterable[_Union[Pin, _Mapping]]] = ..., blocked_pairs: _Optional[_Iterable[_Union[BlockedPair, _Mapping]]] = ...) -> None: ...

class TrendingResponse(_message.Message):
    __slots__ = ("items", "recommendation_id", "next_page_token", "model_version", "degraded", "experiment", "arm")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str
    def __init__(self, items: _Optional[_Iterable[_Union[ScoredItem, _Mapping]]] = ..., recommendation_id: _Optional[str] = ..., next_page_token: _Optional[str] = ..., model_version: _Optional[str] = ..., degraded: _Optional[bool] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ...) -> None: ...

class RankRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "recent_item_ids", "context", "limit", "exclude_item_ids", "include_seen", "seen_actions", "seen_within_days", "filters", "boosts", "max_per", "diversity", "scenario", "explain", "include_items", "page_token", "include_out_of_stock", "max_age_hours", "pins", "blocked_pairs", "item_ids", "keep_order")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    SEEN_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SEEN_WITHIN_DAYS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PER_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OUT_OF_STOCK_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    PINS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    KEEP_ORDER_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    context: _struct_pb2.Struct
    limit: int
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    include_seen: bool
    seen_actions: _containers.RepeatedScalarFieldContainer[str]
    seen_within_days: float
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    boosts: _containers.RepeatedCompositeFieldContainer[Boost]
    max_per: _containers.RepeatedCompositeFieldContainer[MaxPer]
    diversity: float
    scenario: str
    explain: bool
    include_items: bool
    page_token: str
    include_out_of_stock: bool
    max_age_hours: float
    pins: _containers.RepeatedCompositeFieldContainer[Pin]
    blocked_pairs: _containers.RepeatedCompositeFieldContainer[BlockedPair]
    item_ids: _containers.RepeatedScalarFieldContainer[str]
    keep_order: float
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., limit: _Optional[int] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., include_seen: _Optional[bool] = ..., seen_actions: _Optional[_Iterable[str]] = ..., seen_within_days: _Optional[float] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., boosts: _Optional[_Iterable[_Union[Boost, _Mapping]]] = ..., max_per: _Optional[_Iterable[_Union[MaxPer, _Mapping]]] = ..., diversity: _Optional[float] = ..., scenario: _Optional[str] = ..., explain: _Optional[bool] = ..., include_items: _Optional[bool] = ..., page_token: _Optional[str] = ..., include_out_of_stock: _Optional[bool] = ..., max_age_hours: _Optional[float] = ..., pins: _Optional[_Iterable[_Union[Pin, _Mapping]]] = ..., blocked_pairs: _Optional[_Iterable[_Union[BlockedPair, _Mapping]]] = ..., item_ids: _Optional[_Iterable[str]] = ..., keep_order: _Optional[float] = ...) -> None: ...

class RankResponse(_message.Message):
    __slots__ = ("items", "recommendation_id", "next_page_token", "model_version", "degraded", "experiment", "arm", "omitted")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str
    omitted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, items: _Optional[_Iterable[_Union[ScoredItem, _Mapping]]] = ..., recommendation_id: _Optional[str] = ..., next_page_token: _Optional[str] = ..., model_version: _Optional[str] = ..., degraded: _Optional[bool] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ..., omitted: _Optional[_Iterable[str]] = ...) -> None: ...

class HistoryRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "recent_item_ids", "context", "limit", "exclude_item_ids", "include_seen", "seen_actions", "seen_within_days", "filters", "boosts", "max_per", "diversity", "scenario", "explain", "include_items", "page_token", "include_out_of_stock", "max_age_hours", "pins", "blocked_pairs", "actions")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    SEEN_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SEEN_WITHIN_DAYS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PER_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OUT_OF_STOCK_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    PINS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    context: _struct_pb2.Struct
    limit: int
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    include_seen: bool
    seen_actions: _containers.RepeatedScalarFieldContainer[str]
    seen_within_days: float
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    boosts: _containers.RepeatedCompositeFieldContainer[Boost]
    max_per: _containers.RepeatedCompositeFieldContainer[MaxPer]
    diversity: float
    scenario: str
    explain: bool
    include_items: bool
    page_token: str
    include_out_of_stock: bool
    max_age_hours: float
    pins: _containers.RepeatedCompositeFieldContainer[Pin]
    blocked_pairs: _containers.RepeatedCompositeFieldContainer[BlockedPair]
    actions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., limit: _Optional[int] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., include_seen: _Optional[bool] = ..., seen_actions: _Optional[_Iterable[str]] = ..., seen_within_days: _Optional[float] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., boosts: _Optional[_Iterable[_Union[Boost, _Mapping]]] = ..., max_per: _Optional[_Iterable[_Union[MaxPer, _Mapping]]] = ..., diversity: _Optional[float] = ..., scenario: _Optional[str] = ..., explain: _Optional[bool] = ..., include_items: _Optional[bool] = ..., page_token: _Optional[str] = ..., include_out_of_stock: _Optional[bool] = ..., max_age_hours: _Optional[float] = ..., pins: _Optional[_Iterable[_Union[Pin, _Mapping]]] = ..., blocked_pairs: _Optional[_Iterable[_Union[BlockedPair, _Mapping]]] = ..., actions: _Optional[_Iterable[str]] = ...) -> None: ...

class HistoryResponse(_message.Message):
    __slots__ = ("items", "recommendation_id", "next_page_token", "model_version", "degraded", "experiment", "arm")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str
    def __init__(self, items: _Optional[_Iterable[_Union[ScoredItem, _Mapping]]] = ..., recommendation_id: _Optional[str] = ..., next_page_token: _Optional[str] = ..., model_version: _Optional[str] = ..., degraded: _Optional[bool] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ...) -> None: ...

class ListQuery(_message.Message):
    __slots__ = ("recommend", "similar", "trending", "history", "rank")
    RECOMMEND_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_FIELD_NUMBER: _ClassVar[int]
    TRENDING_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    recommend: RecommendRequest
    similar: SimilarRequest
    trending: TrendingRequest
    history: HistoryRequest
    rank: RankRequest
    def __init__(self, recommend: _Optional[_Union[RecommendRequest, _Mapping]] = ..., similar: _Optional[_Union[SimilarRequest, _Mapping]] = ..., trending: _Optional[_Union[TrendingRequest, _Mapping]] = ..., history: _Optional[_Union[HistoryRequest, _Mapping]] = ..., rank: _Optional[_Union[RankRequest, _Mapping]] = ...) -> None: ...

class ListsRequest(_message.Message):
    __slots__ = ("user_id", "session_id", "recent_item_ids", "context", "lists")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LISTS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    session_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    context: _struct_pb2.Struct
    lists: _containers.RepeatedCompositeFieldContainer[ListQuery]
    def __init__(self, user_id: _Optional[str] = ..., session_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., context: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., lists: _Optional[_Iterable[_Union[ListQuery, _Mapping]]] = ...) -> None: ...

class ListResult(_message.Message):
    __slots__ = ("items", "recommendation_id", "next_page_token", "model_version", "degraded", "experiment", "arm", "stage", "omitted")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_ID_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENT_FIELD_NUMBER: _ClassVar[int]
    ARM_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[ScoredItem]
    recommendation_id: str
    next_page_token: str
    model_version: str
    degraded: bool
    experiment: str
    arm: str
    stage: Stage
    omitted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, items: _Optional[_Iterable[_Union[ScoredItem, _Mapping]]] = ..., recommendation_id: _Optional[str] = ..., next_page_token: _Optional[str] = ..., model_version: _Optional[str] = ..., degraded: _Optional[bool] = ..., experiment: _Optional[str] = ..., arm: _Optional[str] = ..., stage: _Optional[_Union[Stage, str]] = ..., omitted: _Optional[_Iterable[str]] = ...) -> None: ...

class ListsResponse(_message.Message):
    __slots__ = ("lists",)
    LISTS_FIELD_NUMBER: _ClassVar[int]
    lists: _containers.RepeatedCompositeFieldContainer[ListResult]
    def __init__(self, lists: _Optional[_Iterable[_Union[ListResult, _Mapping]]] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("user_id", "item_ids")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    item_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, user_id: _Optional[str] = ..., item_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class Prediction(_message.Message):
    __slots__ = ("item_id", "rating", "neighbour_rating")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    RATING_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOUR_RATING_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    rating: float
    neighbour_rating: float
    def __init__(self, item_id: _Optional[str] = ..., rating: _Optional[float] = ..., neighbour_rating: _Optional[float] = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("predictions", "model_version")
    PREDICTIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    predictions: _containers.RepeatedCompositeFieldContainer[Prediction]
    model_version: str
    def __init__(self, predictions: _Optional[_Iterable[_Union[Prediction, _Mapping]]] = ..., model_version: _Optional[str] = ...) -> None: ...

class NeighboursRequest(_message.Message):
    __slots__ = ("item_id", "limit")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    limit: int
    def __init__(self, item_id: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class Neighbour(_message.Message):
    __slots__ = ("item_id", "similarity", "co_users")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    CO_USERS_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    similarity: float
    co_users: int
    def __init__(self, item_id: _Optional[str] = ..., similarity: _Optional[float] = ..., co_users: _Optional[int] = ...) -> None: ...

class NeighboursResponse(_message.Message):
    __slots__ = ("neighbours",)
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    neighbours: _containers.RepeatedCompositeFieldContainer[Neighbour]
    def __init__(self, neighbours: _Optional[_Iterable[_Union[Neighbour, _Mapping]]] = ...) -> None: ...

class PutItemsRequest(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Item]
    def __init__(self, items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ...) -> None: ...

class PutItemsResponse(_message.Message):
    __slots__ = ("accepted",)
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    def __init__(self, accepted: _Optional[int] = ...) -> None: ...

class PatchItemsRequest(_message.Message):
    __slots__ = ("items",)
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Item]
    def __init__(self, items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ...) -> None: ...

class PatchItemsResponse(_message.Message):
    __slots__ = ("accepted", "not_found")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    NOT_FOUND_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    not_found: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, accepted: _Optional[int] = ..., not_found: _Optional[_Iterable[str]] = ...) -> None: ...

class ListItemsRequest(_message.Message):
    __slots__ = ("limit", "page_token", "search")
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    limit: int
    page_token: str
    search: str
    def __init__(self, limit: _Optional[int] = ..., page_token: _Optional[str] = ..., search: _Optional[str] = ...) -> None: ...

class ListItemsResponse(_message.Message):
    __slots__ = ("items", "next_page_token", "total_size")
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_SIZE_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Item]
    next_page_token: str
    total_size: int
    def __init__(self, items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total_size: _Optional[int] = ...) -> None: ...

class GetItemRequest(_message.Message):
    __slots__ = ("item_id",)
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    def __init__(self, item_id: _Optional[str] = ...) -> None: ...

class DeleteItemRequest(_message.Message):
    __slots__ = ("item_id",)
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    def __init__(self, item_id: _Optional[str] = ...) -> None: ...

class DeleteItemResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PutUsersRequest(_message.Message):
    __slots__ = ("users",)
    USERS_FIELD_NUMBER: _ClassVar[int]
    users: _containers.RepeatedCompositeFieldContainer[User]
    def __init__(self, users: _Optional[_Iterable[_Union[User, _Mapping]]] = ...) -> None: ...

class PutUsersResponse(_message.Message):
    __slots__ = ("accepted",)
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    accepted: int
    def __init__(self, accepted: _Optional[int] = ...) -> None: ...

class GetUserRequest(_message.Message):
    __slots__ = ("user_id", "limit", "page_token")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    limit: int
    page_token: str
    def __init__(self, user_id: _Optional[str] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class StoredEvent(_message.Message):
    __slots__ = ("item_id", "action", "rating", "timestamp", "value", "progress")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    RATING_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    action: str
    rating: float
    timestamp: _timestamp_pb2.Timestamp
    value: float
    progress: float
    def __init__(self, item_id: _Optional[str] = ..., action: _Optional[str] = ..., rating: _Optional[float] = ..., timestamp: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., value: _Optional[float] = ..., progress: _Optional[float] = ...) -> None: ...

class GetUserResponse(_message.Message):
    __slots__ = ("user_id", "attributes", "events", "next_page_token")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    attributes: _struct_pb2.Struct
    events: _containers.RepeatedCompositeFieldContainer[StoredEvent]
    next_page_token: str
    def __init__(self, user_id: _Optional[str] = ..., attributes: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., events: _Optional[_Iterable[_Union[StoredEvent, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteUserRequest(_message.Message):
    __slots__ = ("user_id",)
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    def __init__(self, user_id: _Optional[str] = ...) -> None: ...

class DeleteUserResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetSessionRequest(_message.Message):
    __slots__ = ("session_id", "limit", "page_token")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    limit: int
    page_token: str
    def __init__(self, session_id: _Optional[str] = ..., limit: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetSessionResponse(_message.Message):
    __slots__ = ("session_id", "attributes", "events", "next_page_token")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    attributes: _struct_pb2.Struct
    events: _containers.RepeatedCompositeFieldContainer[StoredEvent]
    next_page_token: str
    def __init__(self, session_id: _Optional[str] = ..., attributes: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., events: _Optional[_Iterable[_Union[StoredEvent, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteSessionRequest(_message.Message):
    __slots__ = ("session_id",)
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    def __init__(self, session_id: _Optional[str] = ...) -> None: ...

class DeleteSessionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class MergeUsersRequest(_message.Message):
    __slots__ = ("from_user_id", "from_session_id", "to_user_id")
    FROM_USER_ID_FIELD_NUMBER: _ClassVar[int]
    FROM_SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TO_USER_ID_FIELD_NUMBER: _ClassVar[int]
    from_user_id: str
    from_session_id: str
    to_user_id: str
    def __init__(self, from_user_id: _Optional[str] = ..., from_session_id: _Optional[str] = ..., to_user_id: _Optional[str] = ...) -> None: ...

class MergeUsersResponse(_message.Message):
    __slots__ = ("moved",)
    MOVED_FIELD_NUMBER: _ClassVar[int]
    moved: int
    def __init__(self, moved: _Optional[int] = ...) -> None: ...

class Scenario(_message.Message):
    __slots__ = ("name", "etag", "read_only", "warnings", "limit", "exclude_item_ids", "include_seen", "seen_actions", "seen_within_days", "filters", "boosts", "max_per", "diversity", "explain", "include_items", "include_out_of_stock", "max_age_hours", "pins", "blocked_pairs", "min_support", "keep_order", "actions")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ETAG_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_SEEN_FIELD_NUMBER: _ClassVar[int]
    SEEN_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SEEN_WITHIN_DAYS_FIELD_NUMBER: _ClassVar[int]
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    BOOSTS_FIELD_NUMBER: _ClassVar[int]
    MAX_PER_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OUT_OF_STOCK_FIELD_NUMBER: _ClassVar[int]
    MAX_AGE_HOURS_FIELD_NUMBER: _ClassVar[int]
    PINS_FIELD_NUMBER: _ClassVar[int]
    BLOCKED_PAIRS_FIELD_NUMBER: _ClassVar[int]
    MIN_SUPPORT_FIELD_NUMBER: _ClassVar[int]
    KEEP_ORDER_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    etag: str
    read_only: bool
    warnings: _containers.RepeatedScalarFieldContainer[str]
    limit: int
    exclude_item_ids: _containers.RepeatedScalarFieldContainer[str]
    include_seen: bool
    seen_actions: _containers.RepeatedScalarFieldContainer[str]
    seen_within_days: float
    filters: _containers.RepeatedCompositeFieldContainer[Filter]
    boosts: _containers.RepeatedCompositeFieldContainer[Boost]
    max_per: _containers.RepeatedCompositeFieldContainer[MaxPer]
    diversity: float
    explain: bool
    include_items: bool
    include_out_of_stock: bool
    max_age_hours: float
    pins: _containers.RepeatedCompositeFieldContainer[Pin]
    blocked_pairs: _containers.RepeatedCompositeFieldContainer[BlockedPair]
    min_support: int
    keep_order: float
    actions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., etag: _Optional[str] = ..., read_only: _Optional[bool] = ..., warnings: _Optional[_Iterable[str]] = ..., limit: _Optional[int] = ..., exclude_item_ids: _Optional[_Iterable[str]] = ..., include_seen: _Optional[bool] = ..., seen_actions: _Optional[_Iterable[str]] = ..., seen_within_days: _Optional[float] = ..., filters: _Optional[_Iterable[_Union[Filter, _Mapping]]] = ..., boosts: _Optional[_Iterable[_Union[Boost, _Mapping]]] = ..., max_per: _Optional[_Iterable[_Union[MaxPer, _Mapping]]] = ..., diversity: _Optional[float] = ..., explain: _Optional[bool] = ..., include_items: _Optional[bool] = ..., include_out_of_stock: _Optional[bool] = ..., max_age_hours: _Optional[float] = ..., pins: _Optional[_Iterable[_Union[Pin, _Mapping]]] = ..., blocked_pairs: _Optional[_Iterable[_Union[BlockedPair, _Mapping]]] = ..., min_support: _Optional[int] = ..., keep_order: _Optional[float] = ..., actions: _Optional[_Iterable[str]] = ...) -> None: ...

class Arm(_message.Message):
    __slots__ = ("name", "scenario", "weight", "external")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    scenario: str
    weight: float
    external: bool
    def __init__(self, name: _Optional[str] = ..., scenario: _Optional[str] = ..., weight: _Optional[float] = ..., external: _Optional[bool] = ...) -> None: ...

class Experiment(_message.Message):
    __slots__ = ("name", "etag", "read_only", "scenario", "arms", "warnings")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ETAG_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    etag: str
    read_only: bool
    scenario: str
    arms: _containers.RepeatedCompositeFieldContainer[Arm]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., etag: _Optional[str] = ..., read_only: _Optional[bool] = ..., scenario: _Optional[str] = ..., arms: _Optional[_Iterable[_Union[Arm, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ListScenariosRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListScenariosResponse(_message.Message):
    __slots__ = ("scenarios", "experiments")
    SCENARIOS_FIELD_NUMBER: _ClassVar[int]
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    scenarios: _containers.RepeatedCompositeFieldContainer[Scenario]
    experiments: _containers.RepeatedCompositeFieldContainer[Experiment]
    def __init__(self, scenarios: _Optional[_Iterable[_Union[Scenario, _Mapping]]] = ..., experiments: _Optional[_Iterable[_Union[Experiment, _Mapping]]] = ...) -> None: ...

class DeleteRuleRequest(_message.Message):
    __slots__ = ("name", "etag")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ETAG_FIELD_NUMBER: _ClassVar[int]
    name: str
    etag: str
    def __init__(self, name: _Optional[str] = ..., etag: _Optional[str] = ...) -> None: ...

class DeleteRuleResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StatsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StatsResponse(_message.Message):
    __slots__ = ("users", "sessions", "items", "available_items", "events", "model_version", "coverage", "top_1_percent_share", "combiner_saved_writes", "pruning_skipped_updates", "credited_purchases", "credited_revenue")
    USERS_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    AVAILABLE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    TOP_1_PERCENT_SHARE_FIELD_NUMBER: _ClassVar[int]
    COMBINER_SAVED_WRITES_FIELD_NUMBER: _ClassVar[int]
    PRUNING_SKIPPED_UPDATES_FIELD_NUMBER: _ClassVar[int]
    CREDITED_PURCHASES_FIELD_NUMBER: _ClassVar[int]
    CREDITED_REVENUE_FIELD_NUMBER: _ClassVar[int]
    users: int
    sessions: int
    items: int
    available_items: int
    events: int
    model_version: str
    coverage: float
    top_1_percent_share: float
    combiner_saved_writes: int
    pruning_skipped_updates: int
    credited_purchases: int
    credited_revenue: float
    def __init__(self, users: _Optional[int] = ..., sessions: _Optional[int] = ..., items: _Optional[int] = ..., available_items: _Optional[int] = ..., events: _Optional[int] = ..., model_version: _Optional[str] = ..., coverage: _Optional[float] = ..., top_1_percent_share: _Optional[float] = ..., combiner_saved_writes: _Optional[int] = ..., pruning_skipped_updates: _Optional[int] = ..., credited_purchases: _Optional[int] = ..., credited_revenue: _Optional[float] = ...) -> None: ...
