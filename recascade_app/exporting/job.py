"""What an export is asked to make."""

from dataclasses import dataclass
from enum import StrEnum

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument


class SimilarKind(StrEnum):
    ALIKE = "alike"
    BOUGHT_TOGETHER = "bought_together"


@dataclass(frozen=True)
class Job:
    scenario: str = ""
    limit: int | None = None
    similar: SimilarKind | None = None
    """None for users' recommendations."""
    include_items: bool = False
    recommendation_ids: bool = False

    def __post_init__(self) -> None:
        if self.limit is not None and not 0 < self.limit <= limits.LIST_LENGTH:
            raise InvalidArgument(f"--limit must be from 1 to {limits.LIST_LENGTH}")
