"""Reads and checks the fields of a list request or a scenario, which have the same names."""

import math
from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np
from google.protobuf.message import Message

from recascade.catalogue.validation import check_id
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.contracts.ids import item_key, item_keys
from recascade.interactions.groups import groups_of
from recascade.interactions.rules import Rules
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.ingest.validation import action_code, attributes_of
from recascade_gateway.routes import page_tokens
from recascade_gateway.routes.conditions import Condition

Fields = dict[str, Any]

_LARGEST_BOOST = 1e6
_MOST_PAIRS, _MOST_VALUES = 10_000, 2 * limits.FILTER_VALUES
"""Blocked pairs, and the values of all the filters and boosts of one list."""

_READ_ELSEWHERE = frozenset(
    ("user_id", "session_id", "item_ids", "kind", "lists", "name", "etag", "read_only", "warnings")
)
_ABOVE_0 = math.ulp(0), 1e308, "above 0"
_RANGES = {
    "limit": (1, limits.LIST_LENGTH, f"from 1 to {limits.LIST_LENGTH}"),
    "diversity": (0, 1, "from 0 to 1"),
    "keep_order": (0, 1, "from 0 to 1"),
    "min_support": (0, math.inf, "0 or more"),
    "seen_within_days": _ABOVE_0,
    "max_age_hours": _ABOVE_0,
}


def _at_most(values: Sized, most: int, path: str) -> None:
    if len(values) > most:
        raise InvalidArgument(f"{path} has {len(values)} entries; send at most {most}")


def checked_keys(item_ids: Sequence[str], most: int, path: str) -> np.ndarray:
    _at_most(item_ids, most, path)
    for index, item_id in enumerate(item_ids):
        if not 0 < 4 * len(item_id) <= limits.ID_BYTES:
            check_id(item_id, f"{path}[{index}]")
    return np.array(item_keys(item_ids), np.int64)


def _boost(boost: pb.Boost, path: str) -> tuple[Condition, float]:
    if not 1 / _LARGEST_BOOST <= boost.factor <= _LARGEST_BOOST:
        raise InvalidArgument(f"{path}.factor must be from {1 / _LARGEST_BOOST:f} to {_LARGEST_BOOST:.0f}")
    return Condition.from_proto(boost.filter, f"{path}.filter"), boost.factor


def _cap(cap: pb.MaxPer, path: str) -> tuple[str, int]:
    check_id(cap.attribute, f"{path}.attribute")
    if cap.count < 1:
        raise InvalidArgument(f"{path}.count must be at least 1")
    return cap.attribute, cap.count


def _pin(pin: pb.Pin, path: str) -> tuple[int, int]:
    check_id(pin.item_id, f"{path}.item_id")
    if not 1 <= pin.position <= limits.PAGED_ITEMS:
        raise InvalidArgument(f"{path}.position must be from 1 to {limits.PAGED_ITEMS}")
    return item_key(pin.item_id), pin.position


def _pair(pair: pb.BlockedPair, path: str) -> tuple[int, int]:
    check_id(pair.seed_id, f"{path}.seed_id")
    check_id(pair.item_id, f"{path}.item_id")
    return item_key(pair.seed_id), item_key(pair.item_id)


_RULES: dict[str, tuple[Callable[[Any, str], Any], int]] = {
    "filters": (Condition.from_proto, limits.FILTERS),
    "boosts": (_boost, limits.FILTERS),
    "max_per": (_cap, limits.FILTERS),
    "pins": (_pin, limits.LIST_LENGTH),
    "blocked_pairs": (_pair, _MOST_PAIRS),
}


def fields_of(message: Message, rules: Rules) -> Fields:
    """The options that are set, by name. Raises `InvalidArgument`, whose message starts with the field's path."""
    fields: Fields = {}
    for descriptor, value in message.ListFields():
        if (name := descriptor.name) in _READ_ELSEWHERE:
            continue
        if name in _RANGES:
            least, most, wanted = _RANGES[name]
            if not least <= value <= most:
                raise InvalidArgument(f"{name} must be {wanted}")
        elif type(value) is not bool:
            value = _converted(name, value, rules)
        fields[name] = value
    if "filters" in fields or "boosts" in fields:
        filters = [condition.fixed for condition in conditions_in(fields).values()]
        if sum(len(each.any_of) + len(each.none_of) for each in filters) > _MOST_VALUES:
            raise InvalidArgument(f"filters and boosts have more than {_MOST_VALUES} values in all")
    return fields


def _converted(name: str, value: Any, rules: Rules) -> Any:
    if name in _RULES:
        read, most = _RULES[name]
        _at_most(value, most, name)
        entries = tuple([read(entry, f"{name}[{index}]") for index, entry in enumerate(value)])
        return np.array(entries, np.int64) if name == "blocked_pairs" else entries
    match name:
        case "page_token":
            return page_tokens.decode(value)
        case "recent_item_ids":
            return checked_keys(value, limits.LIST_LENGTH, name)
        case "context":
            return groups_of(attributes_of(value, name), rules.groups)
        case "exclude_item_ids":
            _at_most(value, limits.EXCLUSIONS, name)
            return np.array(item_keys(value), np.int64)
        case "seen_actions" | "actions":
            _at_most(value, limits.FILTERS, name)
            return np.array([action_code(text, rules.events, f"{name}[{i}]") for i, text in enumerate(value)], "u4")
    return value


def conditions_in(fields: Fields) -> dict[str, Condition]:
    """Those of the filters and the boosts, by their paths."""
    found = {f"filters[{index}]": each for index, each in enumerate(fields.get("filters", ()))}
    return found | {f"boosts[{index}].filter": each for index, (each, _) in enumerate(fields.get("boosts", ()))}


def overlaid(preset: Fields, own: Fields) -> Fields:
    """A request's own values win, and its rules and exclusions come before the scenario's."""
    fields = preset | own
    for name in preset.keys() & own.keys():
        if name in ("exclude_item_ids", "blocked_pairs"):
            fields[name] = np.concatenate((own[name], preset[name]))
        elif name in _RULES:
            fields[name] = own[name] + preset[name]
    return fields
