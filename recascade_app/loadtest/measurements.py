"""What one generator process counted, and the figures of a whole run."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from recascade_app.loadtest.senders import ANSWERED, DEGRADED, SHORT

PERCENTILES = (0, 10, 25, 50, 75, 90, 95, 99, 99.5, 99.9, 99.99, 100)
BUSY_CORE = 0.9
LATE_SECONDS, LATE_SHARE = 0.002, 0.1
"""The generator is the limit if it used this much of a core, or itself sent this share of requests this late."""


@dataclass
class RouteCounts:
    outcomes: Counter[str] = field(default_factory=Counter)
    latencies: Counter[float] = field(default_factory=Counter)
    """By milliseconds, to three significant figures, so that a long run takes little memory."""
    in_time: int = 0
    """Answers that arrived within the measured seconds."""

    def record_latency(self, seconds: float) -> None:
        self.latencies[float(f"{seconds * 1000:.3g}")] += 1

    def percentiles(self) -> dict[float, float]:
        latencies = sorted(self.latencies)
        ranks = list(accumulate(self.latencies[latency] for latency in latencies))
        return {point: latencies[bisect_left(ranks, ranks[-1] * point / 100)] for point in PERCENTILES if ranks}


@dataclass
class GeneratorCounts:
    routes: defaultdict[str, RouteCounts] = field(default_factory=lambda: defaultdict(RouteCounts))
    late: int = 0
    core_share: float = 0.0


@dataclass(frozen=True)
class Figures:
    requests: int
    per_second: float
    """Answers a second, errors left out."""
    errors: dict[str, int]
    degraded: int
    short: int
    """Lists with fewer items than were asked for."""
    latency_ms: dict[float, float]
    """By percentile, over answers and timeouts: a quick refusal must not flatter it. Empty if there were none."""

    @classmethod
    def of(cls, parts: Iterable[RouteCounts], seconds: float) -> "Figures":
        total = RouteCounts()
        for part in parts:
            total.outcomes += part.outcomes
            total.in_time += part.in_time
            total.latencies.update(part.latencies)
        return cls(
            requests=total.outcomes.total(),
            per_second=total.in_time / seconds,
            errors={name: count for name, count in total.outcomes.most_common() if name not in ANSWERED},
            degraded=total.outcomes[DEGRADED],
            short=total.outcomes[SHORT],
            latency_ms=total.percentiles(),
        )


@dataclass(frozen=True)
class Measurement:
    rate: float | None
    """The rate offered; None in a closed loop."""
    total: Figures
    routes: dict[str, Figures]
    generator_core_share: float
    """Of the busiest generator process."""
    generator_is_the_limit: bool

    @classmethod
    def of(cls, parts: Sequence[GeneratorCounts], rate: float | None, seconds: float) -> "Measurement":
        names = sorted({name for part in parts for name in part.routes})
        routes = {name: Figures.of((part.routes[name] for part in parts), seconds) for name in names}
        total = Figures.of((route for part in parts for route in part.routes.values()), seconds)
        core_share = max(part.core_share for part in parts)
        late = sum(part.late for part in parts) > LATE_SHARE * total.requests
        return cls(rate, total, routes, core_share, late or core_share > BUSY_CORE)
