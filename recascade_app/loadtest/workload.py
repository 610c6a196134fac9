"""Draws the calls of a load test: a mix of routes over users and items with a Zipf skew."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from recascade.contracts import limits
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade_app.loadtest.load import Call

ROUTES = ("recommend", "similar", "trending", "rank", "events")
RANKED_ITEMS = 50
ACTIONS = ("view",) * 8 + ("cart", "purchase")
MOST_CALLS, MOST_EVENTS = 50_000, 1_000_000
"""A run repeats its calls once it has sent them all."""


def parse_mix(text: str) -> dict[str, float]:
    """`recommend=9,events=1`. A route with no weight has 1."""
    mix = {}
    for part in text.split(","):
        route, _, weight = part.strip().partition("=")
        try:
            mix[route] = float(weight or 1)
        except ValueError:
            raise InvalidArgument(f"--mix gives {route} the weight {weight!r}; write it as {route}=9") from None
    return mix


@dataclass(frozen=True)
class Workload:
    mix: Mapping[str, float]
    """Each route's weight among the requests."""
    skew: float = 1.0
    """The k-th user or item is drawn in proportion to 1 / k^skew; 0 is even."""
    limit: int = 10
    batch: int = 1
    """Events in one write."""
    writer_prefix: str = ""
    """Put before the user id of every event, to keep synthetic events out of real users' histories."""

    def __post_init__(self) -> None:
        for route, weight in self.mix.items():
            if route not in ROUTES:
                raise InvalidArgument(f"--mix names the route {route!r}; the routes are {', '.join(ROUTES)}")
            if not 0 < weight < math.inf:
                raise InvalidArgument(f"--mix gives {route} the weight {weight}; a weight must be above 0")
        for name, least, most in (("skew", 0, 5), ("limit", 1, limits.LIST_LENGTH), ("batch", 1, limits.BATCH_LENGTH)):
            if not least <= getattr(self, name) <= most:
                raise InvalidArgument(f"--{name} must be from {least} to {most}, not {getattr(self, name)}")

    @property
    def writes(self) -> bool:
        return "events" in self.mix

    def draw(self, users: Sequence[str], items: Sequence[str], most: int = MOST_CALLS) -> list[Call]:
        if not items and (item_routes := self.mix.keys() - {"recommend", "trending"}):
            raise FailedPrecondition(f"the server has no items, which {min(item_routes)} needs; import some first")
        rng = random.Random(0)
        user, item = self._zipf_sampler(rng, users), self._zipf_sampler(rng, items)

        def event() -> dict[str, str]:
            return {"user_id": self.writer_prefix + user(), "item_id": item(), "action": rng.choice(ACTIONS)}

        makers: dict[str, Callable[[], Call]] = {
            "recommend": lambda: Call("Recommend", {"user_id": user(), "limit": self.limit}),
            "similar": lambda: Call("Similar", {"item_ids": [item()], "limit": self.limit}),
            "trending": lambda: Call("Trending", {"user_id": user(), "limit": self.limit}),
            "rank": lambda: Call(
                "Rank", {"user_id": user(), "item_ids": rng.sample(items, min(RANKED_ITEMS, len(items)))}
            ),
            "events": lambda: Call("WriteEvents", {"events": [event() for _ in range(self.batch)]}),
        }
        events_per_call = self.batch * self.mix.get("events", 0) / sum(self.mix.values())
        count = min(most, int(MOST_EVENTS / max(events_per_call, 1)))
        return [makers[route]() for route in rng.choices(list(self.mix), list(self.mix.values()), k=count)]

    def _zipf_sampler(self, rng: random.Random, names: Sequence[str]) -> Callable[[], str]:
        sums = list(accumulate(rank**-self.skew for rank in range(1, len(names) + 1)))
        return lambda: rng.choices(names, cum_weights=sums)[0]
