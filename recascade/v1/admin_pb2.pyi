import datetime

from google.api import annotations_pb2 as _annotations_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from recascade.v1 import analytics_pb2 as _analytics_pb2
from recascade.v1 import recommender_pb2 as _recommender_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union
from recascade.v1.analytics_pb2 import Funnel as Funnel
from recascade.v1.analytics_pb2 import Period as Period
from recascade.v1.analytics_pb2 import ModelChange as ModelChange
from recascade.v1.analytics_pb2 import ServiceHealth as ServiceHealth
from recascade.v1.analytics_pb2 import OverviewRequest as OverviewRequest
from recascade.v1.analytics_pb2 import OverviewResponse as OverviewResponse
from recascade.v1.analytics_pb2 import Difference as Difference
from recascade.v1.analytics_pb2 import ArmResult as ArmResult
from recascade.v1.analytics_pb2 import ExperimentResult as ExperimentResult
from recascade.v1.analytics_pb2 import ListExperimentsRequest as ListExperimentsRequest
from recascade.v1.analytics_pb2 import ListExperimentsResponse as ListExperimentsResponse

DESCRIPTOR: _descriptor.FileDescriptor

class FollowedSource(_message.Message):
    __slots__ = ("name", "last_success_time", "summary", "error", "overdue")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LAST_SUCCESS_TIME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    OVERDUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    last_success_time: _timestamp_pb2.Timestamp
    summary: str
    error: str
    overdue: bool
    def __init__(self, name: _Optional[str] = ..., last_success_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., summary: _Optional[str] = ..., error: _Optional[str] = ..., overdue: _Optional[bool] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("simulated", "has_data", "has_events", "has_model", "has_lists", "has_clicks", "has_purchases", "sources")
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    HAS_DATA_FIELD_NUMBER: _ClassVar[int]
    HAS_EVENTS_FIELD_NUMBER: _ClassVar[int]
    HAS_MODEL_FIELD_NUMBER: _ClassVar[int]
    HAS_LISTS_FIELD_NUMBER: _ClassVar[int]
    HAS_CLICKS_FIELD_NUMBER: _ClassVar[int]
    HAS_PURCHASES_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    simulated: bool
    has_data: bool
    has_events: bool
    has_model: bool
    has_lists: bool
    has_clicks: bool
    has_purchases: bool
    sources: _containers.RepeatedCompositeFieldContainer[FollowedSource]
    def __init__(self, simulated: _Optional[bool] = ..., has_data: _Optional[bool] = ..., has_events: _Optional[bool] = ..., has_model: _Optional[bool] = ..., has_lists: _Optional[bool] = ..., has_clicks: _Optional[bool] = ..., has_purchases: _Optional[bool] = ..., sources: _Optional[_Iterable[_Union[FollowedSource, _Mapping]]] = ...) -> None: ...

class Verdict(_message.Message):
    __slots__ = ("questions", "ndcg", "coverage", "top_1_percent_share")
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    NDCG_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    TOP_1_PERCENT_SHARE_FIELD_NUMBER: _ClassVar[int]
    questions: int
    ndcg: float
    coverage: float
    top_1_percent_share: float
    def __init__(self, questions: _Optional[int] = ..., ndcg: _Optional[float] = ..., coverage: _Optional[float] = ..., top_1_percent_share: _Optional[float] = ...) -> None: ...

class TaskResult(_message.Message):
    __slots__ = ("task", "metrics", "champion", "baseline_ndcg", "learned")
    TASK_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    CHAMPION_FIELD_NUMBER: _ClassVar[int]
    BASELINE_NDCG_FIELD_NUMBER: _ClassVar[int]
    LEARNED_FIELD_NUMBER: _ClassVar[int]
    task: str
    metrics: Verdict
    champion: Verdict
    baseline_ndcg: float
    learned: bool
    def __init__(self, task: _Optional[str] = ..., metrics: _Optional[_Union[Verdict, _Mapping]] = ..., champion: _Optional[_Union[Verdict, _Mapping]] = ..., baseline_ndcg: _Optional[float] = ..., learned: _Optional[bool] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("version", "create_time", "training_seconds", "events", "items", "verdict", "rival", "rmse", "promoted", "reason", "kept", "tasks")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    TRAINING_SECONDS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    RIVAL_FIELD_NUMBER: _ClassVar[int]
    RMSE_FIELD_NUMBER: _ClassVar[int]
    PROMOTED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    version: str
    create_time: _timestamp_pb2.Timestamp
    training_seconds: float
    events: int
    items: int
    verdict: Verdict
    rival: Verdict
    rmse: float
    promoted: bool
    reason: str
    kept: bool
    tasks: _containers.RepeatedCompositeFieldContainer[TaskResult]
    def __init__(self, version: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., training_seconds: _Optional[float] = ..., events: _Optional[int] = ..., items: _Optional[int] = ..., verdict: _Optional[_Union[Verdict, _Mapping]] = ..., rival: _Optional[_Union[Verdict, _Mapping]] = ..., rmse: _Optional[float] = ..., promoted: _Optional[bool] = ..., reason: _Optional[str] = ..., kept: _Optional[bool] = ..., tasks: _Optional[_Iterable[_Union[TaskResult, _Mapping]]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models", "live_version", "training", "trains_here", "earlier_versions", "failure")
    class Training(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TRAINING_UNSPECIFIED: _ClassVar[ListModelsResponse.Training]
        IDLE: _ClassVar[ListModelsResponse.Training]
        ASKED: _ClassVar[ListModelsResponse.Training]
        UNANSWERED: _ClassVar[ListModelsResponse.Training]
        RUNNING: _ClassVar[ListModelsResponse.Training]
    TRAINING_UNSPECIFIED: ListModelsResponse.Training
    IDLE: ListModelsResponse.Training
    ASKED: ListModelsResponse.Training
    UNANSWERED: ListModelsResponse.Training
    RUNNING: ListModelsResponse.Training
    MODELS_FIELD_NUMBER: _ClassVar[int]
    LIVE_VERSION_FIELD_NUMBER: _ClassVar[int]
    TRAINING_FIELD_NUMBER: _ClassVar[int]
    TRAINS_HERE_FIELD_NUMBER: _ClassVar[int]
    EARLIER_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    live_version: str
    training: ListModelsResponse.Training
    trains_here: bool
    earlier_versions: _containers.RepeatedScalarFieldContainer[str]
    failure: str
    def __init__(self, models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., live_version: _Optional[str] = ..., training: _Optional[_Union[ListModelsResponse.Training, str]] = ..., trains_here: _Optional[bool] = ..., earlier_versions: _Optional[_Iterable[str]] = ..., failure: _Optional[str] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrainResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RollBackRequest(_message.Message):
    __slots__ = ("version", "live_version")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LIVE_VERSION_FIELD_NUMBER: _ClassVar[int]
    version: str
    live_version: str
    def __init__(self, version: _Optional[str] = ..., live_version: _Optional[str] = ...) -> None: ...

class RollBackResponse(_message.Message):
    __slots__ = ("message",)
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    message: str
    def __init__(self, message: _Optional[str] = ...) -> None: ...

class SampleUsersRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SampleUsersResponse(_message.Message):
    __slots__ = ("user_ids",)
    USER_IDS_FIELD_NUMBER: _ClassVar[int]
    user_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, user_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ExploreUserRequest(_message.Message):
    __slots__ = ("user_id", "recent_item_ids", "diversity", "limit")
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    RECENT_ITEM_IDS_FIELD_NUMBER: _ClassVar[int]
    DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    user_id: str
    recent_item_ids: _containers.RepeatedScalarFieldContainer[str]
    diversity: float
    limit: int
    def __init__(self, user_id: _Optional[str] = ..., recent_item_ids: _Optional[_Iterable[str]] = ..., diversity: _Optional[float] = ..., limit: _Optional[int] = ...) -> None: ...

class ExploreUserResponse(_message.Message):
    __slots__ = ("list", "user", "items", "default_diversity", "unlisted")
    LIST_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_DIVERSITY_FIELD_NUMBER: _ClassVar[int]
    UNLISTED_FIELD_NUMBER: _ClassVar[int]
    list: _recommender_pb2.RecommendResponse
    user: _recommender_pb2.GetUserResponse
    items: _containers.RepeatedCompositeFieldContainer[_recommender_pb2.Item]
    default_diversity: float
    unlisted: _containers.RepeatedCompositeFieldContainer[UnlistedItem]
    def __init__(self, list: _Optional[_Union[_recommender_pb2.RecommendResponse, _Mapping]] = ..., user: _Optional[_Union[_recommender_pb2.GetUserResponse, _Mapping]] = ..., items: _Optional[_Iterable[_Union[_recommender_pb2.Item, _Mapping]]] = ..., default_diversity: _Optional[float] = ..., unlisted: _Optional[_Iterable[_Union[UnlistedItem, _Mapping]]] = ...) -> None: ...

class UnlistedItem(_message.Message):
    __slots__ = ("item_id", "reason")
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    reason: str
    def __init__(self, item_id: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class ExploreItemRequest(_message.Message):
    __slots__ = ("item_id",)
    ITEM_ID_FIELD_NUMBER: _ClassVar[int]
    item_id: str
    def __init__(self, item_id: _Optional[str] = ...) -> None: ...

class ExploreItemResponse(_message.Message):
    __slots__ = ("neighbours", "items", "unlisted", "variant_ids", "variant_count", "degraded")
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    UNLISTED_FIELD_NUMBER: _ClassVar[int]
    VARIANT_IDS_FIELD_NUMBER: _ClassVar[int]
    VARIANT_COUNT_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_FIELD_NUMBER: _ClassVar[int]
    neighbours: _containers.RepeatedCompositeFieldContainer[_recommender_pb2.Neighbour]
    items: _containers.RepeatedCompositeFieldContainer[_recommender_pb2.Item]
    unlisted: _containers.RepeatedCompositeFieldContainer[UnlistedItem]
    variant_ids: _containers.RepeatedScalarFieldContainer[str]
    variant_count: int
    degraded: bool
    def __init__(self, neighbours: _Optional[_Iterable[_Union[_recommender_pb2.Neighbour, _Mapping]]] = ..., items: _Optional[_Iterable[_Union[_recommender_pb2.Item, _Mapping]]] = ..., unlisted: _Optional[_Iterable[_Union[UnlistedItem, _Mapping]]] = ..., variant_ids: _Optional[_Iterable[str]] = ..., variant_count: _Optional[int] = ..., degraded: _Optional[bool] = ...) -> None: ...

class PreviewListRequest(_message.Message):
    __slots__ = ("list", "scenario")
    LIST_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    list: _recommender_pb2.ListQuery
    scenario: _recommender_pb2.Scenario
    def __init__(self, list: _Optional[_Union[_recommender_pb2.ListQuery, _Mapping]] = ..., scenario: _Optional[_Union[_recommender_pb2.Scenario, _Mapping]] = ...) -> None: ...

class PreviewListResponse(_message.Message):
    __slots__ = ("list", "items", "unlisted")
    LIST_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    UNLISTED_FIELD_NUMBER: _ClassVar[int]
    list: _recommender_pb2.ListResult
    items: _containers.RepeatedCompositeFieldContainer[_recommender_pb2.Item]
    unlisted: _containers.RepeatedCompositeFieldContainer[UnlistedItem]
    def __init__(self, list: _Optional[_Union[_recommender_pb2.ListResult, _Mapping]] = ..., items: _Optional[_Iterable[_Union[_recommender_pb2.Item, _Mapping]]] = ..., unlisted: _Optional[_Iterable[_Union[UnlistedItem, _Mapping]]] = ...) -> None: ...

class AttributeSummary(_message.Message):
    __slots__ = ("name", "numeric", "values")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMERIC_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    name: str
    numeric: bool
    values: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., numeric: _Optional[bool] = ..., values: _Optional[_Iterable[str]] = ...) -> None: ...

class ListAttributesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListAttributesResponse(_message.Message):
    __slots__ = ("attributes",)
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    attributes: _containers.RepeatedCompositeFieldContainer[AttributeSummary]
    def __init__(self, attributes: _Optional[_Iterable[_Union[AttributeSummary, _Mapping]]] = ...) -> None: ...
