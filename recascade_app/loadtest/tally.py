"""What one generator process counted, and the figures of a whole run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hdrh.histogram import HdrHistogram

from recascade_app.loadtest.lanes import ANSWERED, DEGRADED, SHORT

PERCENTILES = (0, 10, 25, 50, 75, 90, 95, 99, 99.5, 99.9, 99.99, 100)
BUSY_CORE = 0.9
LATE_SECONDS, LATE_SHARE = 0.002, 0.1
"""The generator is the limit if it used this much of a core, or itself sent this share of requests this late."""


def new_histogram() -> HdrHistogram:
    """Microseconds up to ten minutes, to three significant figures."""
    return HdrHistogram(1, 600_000_000, 3)


@dataclass
class RouteTally:
    outcomes: Counter[str] = field(default_factory=Counter)
    latencies: HdrHistogram = field(default_factory=new_histogram)
    in_time: int = 0
    """Answers that arrived within the measured seconds."""

    def __getstate__(self) -> tuple[Counter[str], bytes, int]:
        return self.outcomes, self.latencies.encode(), self.in_time

    def __setstate__(self, state: tuple[Counter[str], bytes, int]) -> None:
        self.outcomes, encoded, self.in_time = state
        self.latencies = HdrHistogram.decode(encoded)


@dataclass
class Tally:
    routes: defaultdict[str, RouteTally] = field(default_factory=lambda: defaultdict(RouteTally))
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
    def of(cls, tallies: Iterable[RouteTally], seconds: float) -> "Figures":
        total = RouteTally()
        for tally in tallies:
            total.outcomes += tally.outcomes
            total.in_time += tally.in_time
            if tally.latencies.get_total_count():
                total.latencies.add(tally.latencies)
        points = PERCENTILES if total.latencies.get_total_count() else ()
        return cls(
            requests=total.outcomes.total(),
            per_second=total.in_time / seconds,
            errors={name: count for name, count in total.outcomes.most_common() if name not in ANSWERED},
            degraded=total.outcomes[DEGRADED],
            short=total.outcomes[SHORT],
            latency_ms={point: total.latencies.get_value_at_percentile(point) / 1000 for point in points},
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
    def of(cls, tallies: Sequence[Tally], rate: float | None, seconds: float) -> "Measurement":
        names = sorted({name for tally in tallies for name in tally.routes})
        routes = {name: Figures.of((tally.routes[name] for tally in tallies), seconds) for name in names}
        total = Figures.of((route for tally in tallies for route in tally.routes.values()), seconds)
        core_share = max(tally.core_share for tally in tallies)
        late = sum(tally.late for tally in tallies) > LATE_SHARE * total.requests
        return cls(rate, total, routes, core_share, late or core_share > BUSY_CORE)
