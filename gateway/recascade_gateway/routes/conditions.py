"""A request's filter, which may be relative to the first seed."""

import math
from typing import NamedTuple, Self

from msgspec.structs import replace

from recascade.catalogue.filters import NOTHING, ItemFilter
from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.validation import check_id
from recascade.catalogue.values import number_of, text_of
from recascade.contracts.errors import InvalidArgument
from recascade.v1 import recommender_pb2 as pb


class SeedRelation(NamedTuple):
    same: bool
    different: bool
    min_ratio: float | None
    max_ratio: float | None


_NO_RELATION = SeedRelation(False, False, None, None)


class Seed:
    """A list's first seed. Each attribute is read once, since it may take a pass over thousands of variants."""

    def __init__(self, catalogue: Catalogue, key: int) -> None:
        self._catalogue, self._row = catalogue, catalogue.row(key)
        self._read: dict[str, tuple[tuple[str, ...], float | None]] = {}

    def values(self, attribute: str) -> tuple[tuple[str, ...], float | None]:
        """Its values, and the lowest number among them. An unknown seed has none."""
        if attribute not in self._read:
            texts = self._catalogue.values(self._row, attribute) if self._row >= 0 else ()
            self._read[attribute] = texts, min(filter(math.isfinite, map(number_of, texts)), default=None)
        return self._read[attribute]


class Condition(NamedTuple):
    fixed: ItemFilter
    """The part that does not depend on the seed."""
    relation: SeedRelation | None

    @classmethod
    def from_proto(cls, message: pb.Filter, path: str) -> Self:
        relation = SeedRelation(
            message.same_as_seed,
            message.different_from_seed,
            message.min_seed_ratio if message.HasField("min_seed_ratio") else None,
            message.max_seed_ratio if message.HasField("max_seed_ratio") else None,
        )
        if relation == _NO_RELATION:
            return cls(ItemFilter.from_proto(message, path), None)
        if relation.same and relation.different:
            raise InvalidArgument(f"{path} has both same_as_seed and different_from_seed, which no item could pass")
        ratios = [ratio for ratio in relation[2:] if ratio is not None]
        if not all(0 <= ratio < math.inf for ratio in ratios) or ratios != sorted(ratios):
            raise InvalidArgument(f"{path}.min_seed_ratio and max_seed_ratio must be 0 or more, and in that order")
        if message.any_of or message.none_of or message.HasField("min") or message.HasField("max"):
            return cls(ItemFilter.from_proto(message, path), relation)
        check_id(message.attribute, f"{path}.attribute")
        return cls(ItemFilter(message.attribute), relation)

    def beside(self, seed: Seed | None) -> ItemFilter | None:
        """The plain filter, or none if it needs a seed. No item is like a seed that lacks the attribute."""
        fixed, relation = self
        if relation is None:
            return fixed
        if seed is None:
            return None
        values, lowest = seed.values(fixed.attribute)
        if relation.different:
            fixed = replace(fixed, none_of=fixed.none_of + values)
        if relation.same:
            wanted = set(map(text_of, fixed.any_of))
            shared = tuple(value for value in values if not wanted or value in wanted)
            if not shared:
                return NOTHING
            fixed = replace(fixed, any_of=shared)
        if relation.min_ratio is None and relation.max_ratio is None:
            return fixed
        if lowest is None:
            return NOTHING
        if relation.min_ratio is not None:
            low = _times(lowest, relation.min_ratio)
            fixed = replace(fixed, min=low if fixed.min is None else max(low, fixed.min))
        if relation.max_ratio is not None:
            high = _times(lowest, relation.max_ratio)
            fixed = replace(fixed, max=high if fixed.max is None else min(high, fixed.max))
        return fixed


def _times(number: float, ratio: float) -> float:
    """Rounded, since bounds are inclusive and 100 * 1.1 is a little over 110 in binary."""
    return float(f"{min(number * ratio, 1e300):.15g}")
