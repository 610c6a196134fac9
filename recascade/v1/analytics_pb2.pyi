import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Funnel(_message.Message):
    __slots__ = ("name", "lists", "impressions", "clicks", "conversions", "click_through", "conversion", "clicks_per_list", "seen", "revenue", "seen_click_through", "revenue_per_list")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LISTS_FIELD_NUMBER: _ClassVar[int]
    IMPRESSIONS_FIELD_NUMBER: _ClassVar[int]
    CLICKS_FIELD_NUMBER: _ClassVar[int]
    CONVERSIONS_FIELD_NUMBER: _ClassVar[int]
    CLICK_THROUGH_FIELD_NUMBER: _ClassVar[int]
    CONVERSION_FIELD_NUMBER: _ClassVar[int]
    CLICKS_PER_LIST_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    REVENUE_FIELD_NUMBER: _ClassVar[int]
    SEEN_CLICK_THROUGH_FIELD_NUMBER: _ClassVar[int]
    REVENUE_PER_LIST_FIELD_NUMBER: _ClassVar[int]
    name: str
    lists: int
    impressions: int
    clicks: int
    conversions: int
    click_through: float
    conversion: float
    clicks_per_list: float
    seen: int
    revenue: float
    seen_click_through: float
    revenue_per_list: float
    def __init__(self, name: _Optional[str] = ..., lists: _Optional[int] = ..., impressions: _Optional[int] = ..., clicks: _Optional[int] = ..., conversions: _Optional[int] = ..., click_through: _Optional[float] = ..., conversion: _Optional[float] = ..., clicks_per_list: _Optional[float] = ..., seen: _Optional[int] = ..., revenue: _Optional[float] = ..., seen_click_through: _Optional[float] = ..., revenue_per_list: _Optional[float] = ...) -> None: ...

class Period(_message.Message):
    __slots__ = ("start_time", "requests", "refused_requests", "failed_requests", "degraded_lists", "median_latency_seconds", "p99_latency_seconds", "lag_seconds", "funnel", "distinct_items", "coverage", "top_1_percent_share", "seconds", "requests_per_second")
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    REFUSED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    DEGRADED_LISTS_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_LATENCY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    P99_LATENCY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LAG_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FUNNEL_FIELD_NUMBER: _ClassVar[int]
    DISTINCT_ITEMS_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    TOP_1_PERCENT_SHARE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    start_time: _timestamp_pb2.Timestamp
    requests: int
    refused_requests: int
    failed_requests: int
    degraded_lists: int
    median_latency_seconds: float
    p99_latency_seconds: float
    lag_seconds: float
    funnel: Funnel
    distinct_items: int
    coverage: float
    top_1_percent_share: float
    seconds: float
    requests_per_second: float
    def __init__(self, start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., requests: _Optional[int] = ..., refused_requests: _Optional[int] = ..., failed_requests: _Optional[int] = ..., degraded_lists: _Optional[int] = ..., median_latency_seconds: _Optional[float] = ..., p99_latency_seconds: _Optional[float] = ..., lag_seconds: _Optional[float] = ..., funnel: _Optional[_Union[Funnel, _Mapping]] = ..., distinct_items: _Optional[int] = ..., coverage: _Optional[float] = ..., top_1_percent_share: _Optional[float] = ..., seconds: _Optional[float] = ..., requests_per_second: _Optional[float] = ...) -> None: ...

class ModelChange(_message.Message):
    __slots__ = ("time", "version", "rollback", "share_before", "share_after", "share_rose")
    TIME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    SHARE_BEFORE_FIELD_NUMBER: _ClassVar[int]
    SHARE_AFTER_FIELD_NUMBER: _ClassVar[int]
    SHARE_ROSE_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    version: str
    rollback: bool
    share_before: float
    share_after: float
    share_rose: bool
    def __init__(self, time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., version: _Optional[str] = ..., rollback: _Optional[bool] = ..., share_before: _Optional[float] = ..., share_after: _Optional[float] = ..., share_rose: _Optional[bool] = ...) -> None: ...

class ServiceHealth(_message.Message):
    __slots__ = ("name", "up")
    NAME_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    name: str
    up: bool
    def __init__(self, name: _Optional[str] = ..., up: _Optional[bool] = ...) -> None: ...

class OverviewRequest(_message.Message):
    __slots__ = ("window",)
    class Window(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        WINDOW_UNSPECIFIED: _ClassVar[OverviewRequest.Window]
        QUARTER_HOUR: _ClassVar[OverviewRequest.Window]
        DAY: _ClassVar[OverviewRequest.Window]
        MONTH: _ClassVar[OverviewRequest.Window]
        YEAR: _ClassVar[OverviewRequest.Window]
    WINDOW_UNSPECIFIED: OverviewRequest.Window
    QUARTER_HOUR: OverviewRequest.Window
    DAY: OverviewRequest.Window
    MONTH: OverviewRequest.Window
    YEAR: OverviewRequest.Window
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    window: OverviewRequest.Window
    def __init__(self, window: _Optional[_Union[OverviewRequest.Window, str]] = ...) -> None: ...

class OverviewResponse(_message.Message):
    __slots__ = ("time", "step_seconds", "steps", "total", "stages", "sources", "scenarios", "routes", "model_changes", "health", "simulated")
    TIME_FIELD_NUMBER: _ClassVar[int]
    STEP_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    STAGES_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    SCENARIOS_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_CHANGES_FIELD_NUMBER: _ClassVar[int]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    step_seconds: int
    steps: _containers.RepeatedCompositeFieldContainer[Period]
    total: Period
    stages: _containers.RepeatedCompositeFieldContainer[Funnel]
    sources: _containers.RepeatedCompositeFieldContainer[Funnel]
    scenarios: _containers.RepeatedCompositeFieldContainer[Funnel]
    routes: _containers.RepeatedCompositeFieldContainer[Funnel]
    model_changes: _containers.RepeatedCompositeFieldContainer[ModelChange]
    health: _containers.RepeatedCompositeFieldContainer[ServiceHealth]
    simulated: bool
    def __init__(self, time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., step_seconds: _Optional[int] = ..., steps: _Optional[_Iterable[_Union[Period, _Mapping]]] = ..., total: _Optional[_Union[Period, _Mapping]] = ..., stages: _Optional[_Iterable[_Union[Funnel, _Mapping]]] = ..., sources: _Optional[_Iterable[_Union[Funnel, _Mapping]]] = ..., scenarios: _Optional[_Iterable[_Union[Funnel, _Mapping]]] = ..., routes: _Optional[_Iterable[_Union[Funnel, _Mapping]]] = ..., model_changes: _Optional[_Iterable[_Union[ModelChange, _Mapping]]] = ..., health: _Optional[_Iterable[_Union[ServiceHealth, _Mapping]]] = ..., simulated: _Optional[bool] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("metric", "difference", "low", "high", "significant", "relative")
    METRIC_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    SIGNIFICANT_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_FIELD_NUMBER: _ClassVar[int]
    metric: str
    difference: float
    low: float
    high: float
    significant: bool
    relative: float
    def __init__(self, metric: _Optional[str] = ..., difference: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., significant: _Optional[bool] = ..., relative: _Optional[float] = ...) -> None: ...

class ArmResult(_message.Message):
    __slots__ = ("scenario", "share", "funnel", "differences", "external", "visitors", "buyers", "orders", "revenue", "buyers_per_visitor", "orders_per_visitor", "revenue_per_visitor")
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    FUNNEL_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_FIELD_NUMBER: _ClassVar[int]
    VISITORS_FIELD_NUMBER: _ClassVar[int]
    BUYERS_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    REVENUE_FIELD_NUMBER: _ClassVar[int]
    BUYERS_PER_VISITOR_FIELD_NUMBER: _ClassVar[int]
    ORDERS_PER_VISITOR_FIELD_NUMBER: _ClassVar[int]
    REVENUE_PER_VISITOR_FIELD_NUMBER: _ClassVar[int]
    scenario: str
    share: float
    funnel: Funnel
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    external: bool
    visitors: int
    buyers: int
    orders: int
    revenue: float
    buyers_per_visitor: float
    orders_per_visitor: float
    revenue_per_visitor: float
    def __init__(self, scenario: _Optional[str] = ..., share: _Optional[float] = ..., funnel: _Optional[_Union[Funnel, _Mapping]] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ..., external: _Optional[bool] = ..., visitors: _Optional[int] = ..., buyers: _Optional[int] = ..., orders: _Optional[int] = ..., revenue: _Optional[float] = ..., buyers_per_visitor: _Optional[float] = ..., orders_per_visitor: _Optional[float] = ..., revenue_per_visitor: _Optional[float] = ...) -> None: ...

class ExperimentResult(_message.Message):
    __slots__ = ("name", "scenario", "start_time", "arms", "winner", "sample_ratio_mismatch", "lists_without_visitor", "last_list_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    WINNER_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATIO_MISMATCH_FIELD_NUMBER: _ClassVar[int]
    LISTS_WITHOUT_VISITOR_FIELD_NUMBER: _ClassVar[int]
    LAST_LIST_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    scenario: str
    start_time: _timestamp_pb2.Timestamp
    arms: _containers.RepeatedCompositeFieldContainer[ArmResult]
    winner: str
    sample_ratio_mismatch: bool
    lists_without_visitor: int
    last_list_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., scenario: _Optional[str] = ..., start_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., arms: _Optional[_Iterable[_Union[ArmResult, _Mapping]]] = ..., winner: _Optional[str] = ..., sample_ratio_mismatch: _Optional[bool] = ..., lists_without_visitor: _Optional[int] = ..., last_list_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListExperimentsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListExperimentsResponse(_message.Message):
    __slots__ = ("experiments", "ended")
    EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    experiments: _containers.RepeatedCompositeFieldContainer[ExperimentResult]
    ended: _containers.RepeatedCompositeFieldContainer[ExperimentResult]
    def __init__(self, experiments: _Optional[_Iterable[_Union[ExperimentResult, _Mapping]]] = ..., ended: _Optional[_Iterable[_Union[ExperimentResult, _Mapping]]] = ...) -> None: ...
