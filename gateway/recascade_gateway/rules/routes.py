"""The routes that read and edit scenarios and experiments."""

import logging
from collections.abc import Callable, Container, Iterator
from typing import Any, TypeVar

from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel, ValidationError
from xxhash import xxh3_64_hexdigest

from recascade.catalogue.mirror import Catalogue
from recascade.catalogue.validation import check_id
from recascade.contracts.errors import FailedPrecondition, InvalidArgument
from recascade.contracts.ids import item_key
from recascade.v1 import recommender_pb2 as pb
from recascade_gateway.analytics.config import Experiment, check_experiments
from recascade_gateway.routes.config import Scenario
from recascade_gateway.rules.book import RuleBook, StoredRules, request_fields

Rule = TypeVar("Rule", bound=BaseModel)
_Edit = pb.Scenario | pb.Experiment | pb.DeleteRuleRequest
_NOT_OPTIONS = ("name", "etag", "read_only", "warnings")

log = logging.getLogger(__name__)


class RuleHandlers:
    def __init__(self, book: RuleBook, catalogue: Catalogue, check: Callable[[pb.Scenario], object]) -> None:
        """`check` raises `InvalidArgument` for options that no request could use."""
        self._book, self._catalogue, self._check = book, catalogue, check
        for name, preset in book.current.presets.items():
            for warning in self._warnings(preset):
                log.warning("the scenario %r: %s", name, warning)

    async def list_scenarios(self, request: pb.ListScenariosRequest) -> dict[str, Any]:
        await self._book.refresh()
        await self._catalogue.refresh()
        rules = self._book.current
        experiments = {name: (one, "") for name, one in rules.experiments.items()} | dict(rules.suspended)
        return {
            "scenarios": [
                self._scenario(name, rules.scenarios[name], rules.presets[name]) for name in sorted(rules.scenarios)
            ],
            "experiments": [self._experiment(name, *experiments[name]) for name in sorted(experiments)],
        }

    async def put_scenario(self, request: pb.Scenario) -> dict[str, Any]:
        _check_editable(request, self._book.config_scenarios)
        self._check(request)
        scenario = _parsed(request, Scenario)

        def change(stored: StoredRules) -> None:
            _check_etag(request, stored.scenarios.get(request.name), scenario)
            stored.scenarios[request.name] = scenario

        await self._catalogue.refresh()
        await self._book.edit(change)
        return self._scenario(request.name, scenario, request)

    async def delete_scenario(self, request: pb.DeleteRuleRequest) -> dict[str, Any]:
        _check_editable(request, self._book.config_scenarios)

        def change(stored: StoredRules) -> None:
            _check_etag(request, stored.scenarios.pop(request.name, None), None)
            for name, experiment in stored.experiments.items():
                if request.name in (experiment.scenario, *(arm.scenario for arm in experiment.arms)):
                    raise FailedPrecondition(f"the experiment {name!r} uses {request.name!r}; delete it first")

        await self._book.edit(change)
        return {}

    async def put_experiment(self, request: pb.Experiment) -> dict[str, Any]:
        book = self._book
        _check_editable(request, book.config_experiments)
        experiment = _parsed(request, Experiment)

        def change(stored: StoredRules) -> None:
            _check_etag(request, stored.experiments.get(request.name), experiment)
            stored.experiments[request.name] = experiment
            experiments = {**stored.experiments, **book.config_experiments}
            competing = {name: one for name, one in experiments.items() if one.scenario == experiment.scenario}
            try:
                check_experiments(competing, {*stored.scenarios, *book.config_scenarios})
            except ValueError as error:
                raise InvalidArgument(str(error)) from None

        await book.edit(change)
        return self._experiment(request.name, experiment, "")

    async def delete_experiment(self, request: pb.DeleteRuleRequest) -> dict[str, Any]:
        _check_editable(request, self._book.config_experiments)
        await self._book.edit(lambda stored: _check_etag(request, stored.experiments.pop(request.name, None), None))
        return {}

    def _scenario(self, name: str, scenario: Scenario, preset: pb.Scenario) -> dict[str, Any]:
        read_only, warnings = name in self._book.config_scenarios, list(self._warnings(preset))
        return {"name": name, **request_fields(scenario), **_status(scenario, read_only, warnings)}

    def _experiment(self, name: str, experiment: Experiment, fault: str) -> dict[str, Any]:
        read_only, warnings = name in self._book.config_experiments, [f"suspended: {fault}"] if fault else []
        return {"name": name, **experiment.model_dump(), **_status(experiment, read_only, warnings)}

    def _warnings(self, preset: pb.Scenario) -> Iterator[str]:
        try:
            self._check(preset)
        except InvalidArgument as error:  # The config has changed since it was stored.
            yield str(error)
        yield from warnings_for(preset, self._catalogue)


def warnings_for(preset: pb.Scenario, catalogue: Catalogue) -> Iterator[str]:
    """What is probably a typo, but may only be ahead of the catalogue."""
    parts: list[pb.Filter | pb.MaxPer] = [*preset.filters, *(one.filter for one in preset.boosts), *preset.max_per]
    for attribute in dict.fromkeys(part.attribute for part in parts):
        try:
            catalogue.check_attribute(attribute)
        except InvalidArgument as error:
            yield str(error)
    for pin in preset.pins if catalogue.count else ():
        if catalogue.row(item_key(pin.item_id)) < 0:
            yield f"the pinned item {pin.item_id!r} is not in the catalogue"


def _status(rule: BaseModel, read_only: bool, warnings: list[str]) -> dict[str, Any]:
    return {"etag": _etag(rule), "read_only": read_only, "warnings": warnings}


def _etag(rule: BaseModel | None) -> str:
    return xxh3_64_hexdigest(rule.model_dump_json(exclude_defaults=True).encode()) if rule else ""


def _check_editable(request: _Edit, configured: Container[str]) -> None:
    check_id(request.name, "name")
    if request.name in configured:
        raise FailedPrecondition(f"{request.name!r} is in the config, so it is read-only; use another name")


def _check_etag(request: _Edit, stored: BaseModel | None, wanted: BaseModel | None) -> None:
    """An edit that would change nothing passes, so that a retry is safe."""
    if request.HasField("etag") and _etag(stored) not in (request.etag, _etag(wanted)):
        what = "was changed or deleted since you read it" if request.etag else "exists already"
        raise FailedPrecondition(f"{request.name!r} {what}, so nothing was stored; read it again and repeat the edit")


def _parsed(request: pb.Scenario | pb.Experiment, model: type[Rule]) -> Rule:
    fields = MessageToDict(request, preserving_proto_field_name=True)
    try:
        return model.model_validate({name: value for name, value in fields.items() if name not in _NOT_OPTIONS})
    except ValidationError as error:
        fault = error.errors()[0]
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
        raise InvalidArgument(f"{path or request.name}: {fault['msg'].removeprefix('Value error, ')}") from None
