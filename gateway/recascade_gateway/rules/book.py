"""The present scenarios and experiments. The stored ones are one document, so each edit sees and keeps all others."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from google.protobuf.json_format import ParseDict
from pydantic import BaseModel, ValidationError

from recascade.catalogue.values import text_of
from recascade.contracts.errors import DataLoss, InvalidArgument
from recascade.serving.background import every
from recascade.store.asking import ask
from recascade.store.protocol import Store
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.config import Experiment, check_experiments
from recascade_gateway.routes.config import Scenario

DOCUMENT = "rules"
MOST_RULES, MOST_BYTES = 1000, 4 * 1024 * 1024
"""Of all stored rules together, since every gateway reads them at each poll."""
_POLL_SECONDS = 0.4

log = logging.getLogger(__name__)


class StoredRules(BaseModel):
    scenarios: dict[str, Scenario] = {}
    experiments: dict[str, Experiment] = {}
    runs: dict[str, int] = {}

    def definition(self, name: str) -> object:
        """All that decides what the visitors of an experiment get."""
        experiment = self.experiments.get(name)
        return experiment and (experiment, [self.scenarios.get(arm.scenario) for arm in experiment.arms])


class RuleSet(NamedTuple):
    """Never changed: an edit gives a new one."""

    scenarios: Mapping[str, Scenario]
    presets: Mapping[str, pb.Scenario]
    """The same scenarios, with the fields of a request."""
    experiments: Mapping[str, Experiment]
    runs: Mapping[str, int]
    """For each stored experiment, a random number that changes with its definition, to keep old results apart."""
    suspended: Mapping[str, tuple[Experiment, str]]
    """The stored experiments that a change of the config has made impossible, and why."""


def request_fields(scenario: Scenario) -> dict[str, Any]:
    """The options as a request would give them."""
    fields = scenario.model_dump(mode="json", exclude_none=True)
    for condition in (*fields["filters"], *(boost["filter"] for boost in fields["boosts"])):
        for name in ("any_of", "none_of"):
            condition[name] = [text_of(value) for value in condition[name]]
    return fields


def _decoded(data: bytes | None) -> StoredRules:
    try:
        return StoredRules.model_validate_json(data or b"{}")
    except ValidationError as error:
        raise DataLoss("the stored scenarios and experiments are corrupt; restore a backup") from error


class RuleBook:
    """Where the config and the store use one name, the config's rule holds."""

    def __init__(self, store: Store, scenarios: Mapping[str, Scenario], experiments: Mapping[str, Experiment]) -> None:
        """Blocks while it reads the store."""
        self._store, self.config_scenarios, self.config_experiments = store, scenarios, experiments
        self._refreshing = asyncio.Lock()
        self._data = store.read_document(DOCUMENT)
        self.current = self._merged(self._data)

    async def follow(self) -> None:
        """Take up other gateways' edits until cancelled. While the store is away, the last known rules hold."""
        await every(_POLL_SECONDS, self.refresh)

    async def refresh(self) -> None:
        async with self._refreshing:
            if (data := await ask(self._store, self._store.read_document, DOCUMENT)) != self._data:
                self.current, self._data = await asyncio.to_thread(self._merged, data), data

    async def edit(self, change: Callable[[StoredRules], None]) -> None:
        """Store what `change` makes of the rules. It runs again if another editor got in first."""
        await asyncio.to_thread(self._swap, change)
        await self.refresh()

    def _swap(self, change: Callable[[StoredRules], None]) -> None:
        while True:
            data = self._store.read_document(DOCUMENT)
            before, after = _decoded(data), _decoded(data)
            change(after)
            after.runs = {
                name: before.runs[name] if after.definition(name) == before.definition(name) else secrets.randbits(52)
                for name in after.experiments
            }
            edited = after.model_dump_json(exclude_defaults=True).encode()
            if len(after.scenarios) + len(after.experiments) > MOST_RULES or len(edited) > MOST_BYTES:
                most = f"{MOST_RULES} scenarios and experiments, of {MOST_BYTES >> 20} MiB in all"
                raise InvalidArgument(f"at most {most}, can be stored; delete some first")
            if after == before or self._store.swap_document(DOCUMENT, data, edited):
                return

    def _merged(self, data: bytes | None) -> RuleSet:
        stored = _decoded(data)
        scenarios, experiments = {**stored.scenarios, **self.config_scenarios}, dict(self.config_experiments)
        runs, suspended = {}, {}
        for name in sorted(stored.experiments.keys() - experiments.keys()):
            try:
                check_experiments(experiments | {name: stored.experiments[name]}, scenarios)
                experiments[name], runs[name] = stored.experiments[name], stored.runs[name]
            except ValueError as error:
                log.warning("a stored experiment is suspended: %s", error)
                suspended[name] = stored.experiments[name], str(error)
        presets = {name: ParseDict(request_fields(one), pb.Scenario()) for name, one in scenarios.items()}
        return RuleSet(scenarios, presets, experiments, runs, suspended)
