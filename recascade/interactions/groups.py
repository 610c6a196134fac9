"""Demographic groups: which ones a set of attributes belongs to."""

import math
from collections.abc import Mapping

from pydantic import Field

from recascade.contracts.ids import short_hash
from recascade.contracts.settings import Section

USER_GROUPS = 8
"""A user belongs to at most this many groups."""
CONTEXT_GROUPS = 3
"""An event keeps at most this many groups of its context."""


class GroupsConfig(Section):
    by: list[str] | None = Field(default=None, max_length=USER_GROUPS)
    """Attributes that form groups, such as ["country", "gender+age"]; [] for none. Unset, each attribute does."""
    min_users: int = Field(default=10, ge=1)
    """A group with fewer active members has no counts of its own, and its members fall back on larger ones."""
    shrinkage: float = Field(default=5, gt=0)
    """A group's counts for an item weigh n / (n + this) against the global ones, where n members had the item."""


def band(value: object) -> str:
    """Numbers are banded by their first digit (ages 30 to 39), and years by decade."""
    if isinstance(value, str):
        return value.strip().casefold()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).lower()
    width = 10 if 1900 <= value < 2100 else 10 ** math.floor(math.log10(max(abs(value), 1e-9)))
    return f"{math.floor(value / width + 1e-9) * width:g}"


def groups_of(attributes: Mapping[str, object], config: GroupsConfig, most: int = USER_GROUPS) -> list[int]:
    """The hashes of up to `most` groups, in the config's order or else by name. A list counts by its first value.

    Of too many attributes, those with the shortest values are taken: a label is shorter than a name or an address.
    """
    values = {name: value[0] if isinstance(value, list) and value else value for name, value in attributes.items()}
    bands = {name: band(value) for name, value in values.items() if value not in (None, "", [])}
    shortest = sorted(bands, key=lambda name: (len(bands[name]), name))[:most]
    crosses = [[name] for name in sorted(shortest)] if config.by is None else [by.split("+") for by in config.by]
    known = [names for names in crosses if all(name in bands for name in names)]
    return [short_hash("\0".join(f"{name}={bands[name]}" for name in names)) for names in known[:most]]
