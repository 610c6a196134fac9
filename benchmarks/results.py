"""One line of the table."""

from dataclasses import asdict, dataclass, field
from typing import Any


class Invalid(Exception):
    """A run whose figures would mislead: errors, fallbacks or short lists."""


@dataclass(frozen=True)
class Result:
    work: str
    unit: str
    ours: float
    peer: float | None = None
    against: str = ""
    at_least: float | None = None
    at_most: float | None = None
    """The targets bound the ratio, or `ours` where there is no peer."""
    method: str = ""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        return self.ours / self.peer if self.peer else None

    @property
    def met(self) -> bool | None:
        value = self.ours if self.ratio is None else self.ratio
        if self.at_least is not None:
            return value >= self.at_least
        return None if self.at_most is None else value <= self.at_most

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio, "met": self.met}

    def cells(self) -> list[str]:
        suffix = "x" if self.peer else f" {self.unit}"
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = "".join(f"{sign} {bound:g}{suffix}" for sign, bound in bounds if bound is not None)
        return [
            self.work,
            f"{_number(self.ours)} {self.unit}",
            "" if self.peer is None else f"{_number(self.peer)} ({self.against})",
            "" if self.ratio is None else f"{self.ratio:.2f}x",
            target + {True: ", met", False: ", **missed**", None: ""}[self.met],
        ]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(results: list[Result]) -> str:
    rows = [["Work", "Ours", "Peer", "Ratio", "Target"], ["---"] * 5, *(result.cells() for result in results)]
    methods = [f"- **{result.work}.** {result.method}" for result in results if result.method]
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in rows), "", *methods])
