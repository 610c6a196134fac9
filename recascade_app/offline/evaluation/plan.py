"""What an evaluation is asked to do."""

from dataclasses import dataclass

from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument

LEAST_QUESTIONS, MOST_QUESTIONS = 20, 100_000
_MOST_PLACES = 5_000_000
"""Every system's lists are held in memory."""


@dataclass(frozen=True)
class Plan:
    held_out: float = 0.1
    questions: int = 5000
    limit: int = 10

    def __post_init__(self) -> None:
        if not 0 < self.held_out <= 0.5:
            raise InvalidArgument("--held-out must be above 0 and at most 0.5")
        if not LEAST_QUESTIONS <= self.questions <= MOST_QUESTIONS:
            raise InvalidArgument(f"--questions must be from {LEAST_QUESTIONS} to {MOST_QUESTIONS:,}")
        if not 0 < self.limit <= limits.LIST_LENGTH:
            raise InvalidArgument(f"--limit must be from 1 to {limits.LIST_LENGTH}")
        if self.questions * self.limit > _MOST_PLACES:
            raise InvalidArgument(f"--questions times --limit must be at most {_MOST_PLACES:,}")
