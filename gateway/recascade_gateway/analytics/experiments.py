"""Splits visitors between an experiment's arms."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from pydantic import TypeAdapter
from xxhash import xxh3_64_intdigest

from recascade_gateway.analytics.config import Experiment
from recascade_gateway.analytics.journey import Assignment, assignment_in
from recascade_gateway.routes.config import Scenario

CLUSTERS = 64
"""Each arm's visitors are hashed into this many clusters, the independent units for rates per list or impression."""

_PLACE_BITS = 10
_DEFINITION = TypeAdapter(tuple[str, Experiment])


def defined(definition: str) -> tuple[str, Experiment]:
    """The name and the experiment in a `Split.definition`."""
    return _DEFINITION.validate_json(definition)


class Choice(NamedTuple):
    """What an experiment decides for one request."""

    split: "Split"
    scenario: str
    """The scenario whose options apply."""
    experiment: str = ""
    arm: str = ""
    """Both are empty for a request with no visitor's id, which takes no part."""
    external: bool = False
    place: int | None = None
    unstored: tuple[str, Assignment] | None = None
    """A visitor's stored name, and the assignment that their profile has yet to hold."""


class Split:
    """One run of an experiment. A visitor's *place* is `arm * CLUSTERS + cluster`, and their *cell* `code + place`."""

    def __init__(self, name: str, experiment: Experiment, scenarios: Mapping[str, Scenario], run: int = 0) -> None:
        self.name, self.experiment = name, experiment
        # A new run draws afresh, so that what the last one did to an arm's visitors does not carry over.
        self._seed = xxh3_64_intdigest(name.encode(), run % 2**64)
        totals = list(accumulate(arm.weight for arm in experiment.arms))
        self._bounds = [int(total / totals[-1] * 2**64) for total in totals[:-1]]
        presets = [scenarios.get(arm.scenario, Scenario()) for arm in experiment.arms]
        definition = "".join(part.model_dump_json(exclude_defaults=True) for part in (experiment, *presets))
        self.fingerprint = xxh3_64_intdigest(definition.encode(), self._seed)
        """Changes with the run, the arms or their options, so that a changed experiment counts from nothing."""
        self.code = (self.fingerprint >> 32 + _PLACE_BITS or 1) << _PLACE_BITS
        self.definition = _DEFINITION.dump_json((name, experiment), exclude_defaults=True).decode()
        """Stored with the results, for `defined` to read once the experiment has ended."""

    def choose(self, names: list[str], trackings: Sequence[bytes], now_ms: int) -> Choice:
        """The arm of the earliest assignment that a user or their session has, or else the one their id hashes to."""
        if not names:
            return Choice(self, self.experiment.scenario)
        stored = [assignment_in(tracking, self.fingerprint) for tracking in trackings]
        if first := min(filter(None, stored), key=lambda assignment: assignment.time, default=None):
            place = first.place
            new = None if first is stored[0] else Assignment(self.fingerprint, place, first.time, counted=False)
        else:
            hashed = xxh3_64_intdigest(names[0].partition(":")[2].encode(), self._seed)
            place = bisect_right(self._bounds, hashed) * CLUSTERS + hashed % CLUSTERS
            new = Assignment(self.fingerprint, place, now_ms)
        arm = self.experiment.arms[place // CLUSTERS]
        return Choice(self, arm.scenario, self.name, arm.name, arm.external, place, (names[0], new) if new else None)

    def place_of(self, cell: int) -> int | None:
        """None if the cell is not one of this run's."""
        place = cell - self.code
        return place if 0 <= place < len(self.experiment.arms) * CLUSTERS else None
