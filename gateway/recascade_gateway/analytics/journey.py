"""What is kept in one visitor's profile to join their clicks to their purchases and to keep them in their arms.

A journey's share of the statistics is a pure function of it, `entries`. So any write counts as the entries that it adds
less those that it takes away, and that one rule covers late events, repeats, merges and refunds.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recascade.interactions.records import VISIT_GAP_MS

MOST_ASSIGNMENTS, MOST_CLICKS = 16, 64
MOST_PURCHASES = 10_000
"""Only a line that is still held can be refunded. The largest wholesale buyers order about so many in a year."""


class _Record(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Stored by position, so a new field goes last and has a default. Times are Unix milliseconds."""


class Assignment(_Record, frozen=True):
    experiment: int
    """Its fingerprint."""
    place: int
    """The arm and the cluster within it, as `Split` numbers them."""
    time: int
    counted: bool = True
    """False for a copy that a user took from their session before a merge. The session counts as the visitor."""
    orders: int = 0
    revenue: float = 0.0
    """These two are of the purchases that the journey no longer holds."""


class Placement(_Record, frozen=True):
    """One item in one list."""

    list_checksum: int
    list_time: int
    item: int
    sources: int
    route: int
    stage: int
    scenario: str | None
    experiment: int
    """0 for none."""
    place: int


class Click(_Record, frozen=True):
    """An event that named the list which led to it."""

    key: int
    event_id: int
    time: int
    placement: Placement
    counted: bool
    """False for a cart, say, or for a copy: it may earn a purchase, but is no part of click-through."""


LIVE, IMPORTED, BOTH, REPEAT = range(4)
"""How a purchase was reported. Of one that came both ways, the imported line is `BOTH` and the live event a `REPEAT`,
which does not count."""


class Purchase(_Record, frozen=True):
    key: int
    event_id: int
    logged: int
    """Its time in the log, which may be rough or in the future."""
    time: int
    value: float
    click: Click | None = None
    """The click that it is credited to."""
    origin: int = LIVE


class Outcome(NamedTuple):
    """What an assigned visitor has bought since."""

    experiment: int
    place: int
    visitors: int
    orders: int
    revenue: float


Entry = Placement | Purchase | Outcome
"""A placement that was clicked, a purchase that is credited, or an outcome."""


class Journey(msgspec.Struct, array_like=True):
    """The lists are in time order."""

    assignments: list[Assignment] = []
    clicks: list[Click] = []
    purchases: list[Purchase] = []
    """Only those that are credited, came after an assignment, or are repeats."""
    settled: int = 0
    """The logged time of the last purchase that was dropped. Earlier purchases in the log are ignored."""

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self) if self.assignments or self.clicks or self.purchases else b""

    def entries(self) -> set[Entry]:
        return {
            *(click.placement for click in self.clicks if click.counted),
            *(purchase for purchase in self.purchases if purchase.click),
            *(self._outcome(assignment, self.purchases) for assignment in self.assignments),
        }

    def _outcome(self, assignment: Assignment, purchases: list[Purchase]) -> Outcome:
        since = [purchase for purchase in purchases if purchase.time >= assignment.time and purchase.origin != REPEAT]
        times = [self.settled if assignment.orders else 0, *(purchase.time for purchase in since)]
        orders = assignment.orders + sum(later - earlier > VISIT_GAP_MS for earlier, later in pairwise(times))
        revenue = assignment.revenue + sum(purchase.value for purchase in since)
        return Outcome(assignment.experiment, assignment.place, int(assignment.counted), orders, revenue)

    def uncounted(self) -> "Journey":
        """A copy of the assignments and clicks for another visitor. It earns their purchases and counts no further."""
        assignments = [Assignment(one.experiment, one.place, one.time, counted=False) for one in self.assignments]
        return Journey(assignments, [replace(click, counted=False) for click in self.clicks])

    def absorb(self, other: "Journey") -> None:
        """In each experiment the first assignment stays. Absorbing the same journey again changes nothing."""
        first: dict[int, Assignment] = {}
        for one in sorted(self.assignments + other.assignments, key=lambda one: (one.time, not one.counted)):
            kept = first.get(one.experiment, one)
            orders, revenue = max(kept.orders, one.orders), max(kept.revenue, one.revenue)
            first[one.experiment] = replace(kept, orders=orders, revenue=revenue)
        self.assignments, self.settled = list(first.values()), max(self.settled, other.settled)
        self.add_clicks(other.clicks)
        self.add_purchases(other.purchases)

    def add_clicks(self, clicks: Iterable[Click]) -> None:
        self.clicks = sorted(dict.fromkeys((*self.clicks, *clicks)), key=lambda click: click.time)

    def add_purchases(self, purchases: Iterable[Purchase]) -> None:
        known = {(purchase.key, purchase.event_id) for purchase in self.purchases}
        new = [purchase for purchase in purchases if (purchase.key, purchase.event_id) not in known]
        self.purchases = sorted(self.purchases + new, key=lambda purchase: purchase.time)

    def pair_repeats(self, family: Callable[[int], int]) -> None:
        """An imported line stands in for a live purchase of its item's family in the same visit, and takes its time.

        The line is the one that counts, since a later export refunds it by its order's id.
        """
        lines = defaultdict(list)
        for place, purchase in enumerate(self.purchases):
            if purchase.origin == IMPORTED:
                lines[family(purchase.key)].append(place)
        for place, live in enumerate(self.purchases if lines else ()):
            for other in lines[family(live.key)] if live.origin == LIVE else ():
                line = self.purchases[other]
                if line.origin == IMPORTED and line.logged - VISIT_GAP_MS <= live.time <= line.time + VISIT_GAP_MS:
                    value = line.value or live.value
                    self.purchases[other] = replace(line, time=live.time, value=value, click=live.click, origin=BOTH)
                    self.purchases[place] = replace(live, click=None, origin=REPEAT)
                    break
        self.purchases.sort(key=lambda purchase: purchase.time)

    def credit(self, family: Callable[[int], int], window_ms: float) -> None:
        """Give each purchase to the last click on its item's family within the window.

        A click earns one purchase of each variant, so an order that is reported twice is credited once. An export may
        give an order's variants as lines of one product, so imported lines of one time count as one here.
        """
        clicks = defaultdict(list)
        for click in self.clicks:
            clicks[family(click.key)].append(click)
        earned: dict[tuple[Placement, int], Purchase | int] = {}
        kept = []
        for purchase in self.purchases:
            last = purchase.click
            for click in clicks.get(family(purchase.key), ()):
                if 0 <= purchase.time - click.time <= window_ms and (last is None or click.time >= last.time):
                    last = click
            order = purchase if purchase.origin == LIVE else purchase.logged
            if purchase.origin == REPEAT:
                kept.append(purchase)
            elif last and earned.setdefault((last.placement, purchase.key), order) == order:
                kept.append(purchase if last is purchase.click else replace(purchase, click=last))
            elif self.assignments and purchase.time >= self.assignments[0].time:
                kept.append(replace(purchase, click=None) if purchase.click else purchase)
        self.purchases = kept

    def trim(self, clicks_before: float, purchases_before: float = 0) -> None:
        """Drop what is too old or too many. The statistics keep it, and assignments keep the sums of its purchases."""
        self.clicks = [click for click in self.clicks[-MOST_CLICKS:] if click.time >= clicks_before]
        self.assignments = self.assignments[-MOST_ASSIGNMENTS:]
        number = max(len(self.purchases) - MOST_PURCHASES, sum(one.time < purchases_before for one in self.purchases))
        if dropped := self.purchases[:number]:
            outcomes = [(assignment, self._outcome(assignment, dropped)) for assignment in self.assignments]
            self.assignments = [replace(one, orders=sums.orders, revenue=sums.revenue) for one, sums in outcomes]
            self.purchases, self.settled = self.purchases[number:], max(self.settled, *(one.logged for one in dropped))


class _Assignments(msgspec.Struct, array_like=True):
    """The start of a journey, which is all that a request for a list decodes."""

    assignments: list[Assignment] = []


_decode_journey = msgspec.msgpack.Decoder(Journey).decode
_decode_assignments = msgspec.msgpack.Decoder(_Assignments).decode


def unpack(tracking: bytes) -> Journey:
    return _decode_journey(tracking) if tracking else Journey()


def assignment_in(tracking: bytes, experiment: int) -> Assignment | None:
    for assignment in _decode_assignments(tracking).assignments if tracking else ():
        if assignment.experiment == experiment:
            return assignment
    return None
