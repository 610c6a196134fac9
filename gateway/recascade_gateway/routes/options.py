"""Reads and checks the options that every list route shares."""

import math
import time
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
from google.protobuf.json_format import ParseDict

from recascade.catalogue.filters import Filter
from recascade.catalogue.validation import check_id
from recascade.catalogue.values import text_of
from recascade.contracts import limits
from recascade.contracts.cascade import NO_KEYS, Task
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import SESSION, item_key, item_keys, user_name
from recascade.interactions.groups import groups_of
from recascade.interactions.rules import Rules
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.hydration.visitor import ANY_ACTION, EVER, NEVER
from recascade_gateway.ingest.validation import action_code, attributes_of
from recascade_gateway.routes import page_tokens
from recascade_gateway.routes.config import ListsConfig, Scenario

ListRequest = pb.RecommendRequest | pb.SimilarRequest | pb.TrendingRequest | pb.RankRequest
_LARGEST_BOOST = 1e6


class Options:
    """The defaults are the class's, so a plain request pays only for the fields that it sets."""

    route = "recommend"
    task = Task.RECOMMEND
    seeds = NO_KEYS
    given: Mapping[str, int] = {}
    """For `rank`: the key of each id, in the order given."""
    arm = 0
    user = session = scenario = ""
    """The first two are stored names."""
    recent = excluded = shown = NO_KEYS
    groups: Sequence[int] = ()
    """Those of the request's context."""
    limit = 10
    include_seen = explain = include_items = False
    seen_actions, seen_since = ANY_ACTION, EVER
    filters: tuple[Filter, ...] = ()
    boosts: tuple[tuple[Filter, float], ...] = ()
    max_per: tuple[tuple[str, int], ...] = ()
    diversity = 0.0

    def __init__(self, **values: Any) -> None:
        self.__dict__ = values


def _at_most(values: Sized, most: int, path: str) -> None:
    if len(values) > most:
        raise InvalidArgument(f"{path} has {len(values)} entries; send at most {most}")


def checked_keys(item_ids: Sequence[str], most: int, path: str) -> np.ndarray:
    _at_most(item_ids, most, path)
    for index, item_id in enumerate(item_ids):
        if not 0 < 4 * len(item_id) <= limits.ID_BYTES:
            check_id(item_id, f"{path}[{index}]")
    return np.array([item_key(item_id) for item_id in item_ids], np.int64)


def _preset(scenario: Scenario) -> dict[str, Any]:
    fields = scenario.model_dump(mode="json", exclude_none=True)
    for condition in (*fields["filters"], *(boost["filter"] for boost in fields["boosts"])):
        for name in ("any_of", "none_of"):
            condition[name] = [text_of(value) for value in condition[name]]
    return fields


class OptionReader:
    def __init__(self, config: ListsConfig, scenarios: Mapping[str, Scenario], rules: Rules) -> None:
        """Raises `InvalidArgument` for a scenario that no request could use."""
        self._config, self._rules = config, rules
        self._presets = {name: ParseDict(_preset(one), pb.Scenario()) for name, one in scenarios.items()}
        for name, preset in self._presets.items():
            try:
                self._read(preset, Options())
            except InvalidArgument as error:
                raise InvalidArgument(f"scenarios.{name}.{error}") from None

    def read(self, request: ListRequest, scenario: str, options: Options) -> Options:
        """Fill `options` from the scenario, if one is named, and then from the request."""
        options.diversity = self._config.diversity
        if scenario:
            if scenario not in self._presets:
                known = ", ".join(self._presets) or "none"
                raise InvalidArgument(
                    f"scenario {scenario[:64]!r} is not under [scenarios] in the config, which has {known}"
                )
            self._read(self._presets[scenario], options)
        self._read(request, options)
        if options.include_seen:
            options.seen_since = NEVER
        elif len(options.recent):
            options.excluded = np.concatenate((options.excluded, options.recent))
        return options

    def _read(self, request: ListRequest | pb.Scenario, options: Options) -> None:
        for descriptor, value in request.ListFields():
            match name := descriptor.name:
                case "user_id":
                    check_id(value, name)
                    options.user = user_name(value)
                case "limit":
                    if not 0 < value <= limits.LIST_LENGTH:
                        raise InvalidArgument(f"limit must be from 1 to {limits.LIST_LENGTH}")
                    options.limit = value
                case "session_id":
                    check_id(value, name)
                    options.session = SESSION + value
                case "include_seen" | "explain" | "include_items" | "scenario":
                    setattr(options, name, value)
                case "diversity":
                    if not 0 <= value <= 1:
                        raise InvalidArgument("diversity must be from 0 to 1")
                    options.diversity = value
                case "filters" | "boosts" | "max_per":
                    _at_most(value, limits.FILTERS, name)
                    read = {"filters": Filter.from_proto, "boosts": _boost, "max_per": _cap}[name]
                    added = tuple(read(entry, f"{name}[{index}]") for index, entry in enumerate(value))  # type: ignore[operator]
                    setattr(options, name, getattr(options, name) + added)
                case "page_token":
                    options.shown = page_tokens.decode(value)
                    # An exclusion covers a variant's whole family, whose other members `rank` has yet to show.
                    if not isinstance(request, pb.RankRequest):
                        options.excluded = np.concatenate((options.excluded, options.shown))
                case _:
                    self._read_history(name, value, options)

    def _read_history(self, name: str, value: Any, options: Options) -> None:
        match name:
            case "recent_item_ids":
                options.recent = checked_keys(value, limits.LIST_LENGTH, name)
            case "context":
                options.groups = groups_of(attributes_of(value, name), self._rules.groups)
            case "exclude_item_ids":
                _at_most(value, limits.EXCLUSIONS, name)
                options.excluded = np.concatenate((options.excluded, np.array(item_keys(value), np.int64)))
            case "seen_actions":
                _at_most(value, limits.FILTERS, name)
                codes = [action_code(action, self._rules.events, f"{name}[{i}]") for i, action in enumerate(value)]
                options.seen_actions = np.array(codes, np.uint32)
            case "seen_within_days":
                if not 0 < value < math.inf:
                    raise InvalidArgument("seen_within_days must be above 0")
                options.seen_since = int((time.time() - min(value, 1e6) * 86_400) * 1000)


def _boost(boost: pb.Boost, path: str) -> tuple[Filter, float]:
    if not 1 / _LARGEST_BOOST <= boost.factor <= _LARGEST_BOOST:
        raise InvalidArgument(f"{path}.factor must be from {1 / _LARGEST_BOOST:f} to {_LARGEST_BOOST:.0f}")
    return Filter.from_proto(boost.filter, f"{path}.filter"), boost.factor


def _cap(cap: pb.MaxPer, path: str) -> tuple[str, int]:
    check_id(cap.attribute, f"{path}.attribute")
    if cap.count < 1:
        raise InvalidArgument(f"{path}.count must be at least 1")
    return cap.attribute, cap.count
