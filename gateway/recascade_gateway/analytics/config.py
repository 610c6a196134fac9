"""The settings of online quality and of experiments."""

from collections.abc import Container, Mapping
from typing import Self

from pydantic import Field, model_validator

from recascade.contracts.settings import Section


class QualityConfig(Section):
    clicks: tuple[str, ...] = ("view", "click", "browse", "watch", "play", "read", "listen")
    """The actions that count as a click on a listed item."""
    conversions: tuple[str, ...] = ("purchase",)
    """The actions that count as a purchase."""
    attribution_days: float = Field(default=7, gt=0)
    """A click is credited to a list up to this old, and a purchase to a click up to this old."""
    share_rise: float = Field(default=0.02, gt=0, le=1)
    """The dashboard flags a model change after which the top 1% of items gained this share of all places in lists."""


class Arm(Section):
    name: str = Field(min_length=1)
    scenario: str = ""
    """The scenario whose options this arm's users get. Empty means the server's defaults."""
    weight: float = Field(default=1, gt=0, le=1e9)
    external: bool = False
    """Its visitors get no items: the caller shows its own, or nothing."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.external and self.scenario:
            raise ValueError("an external arm gets no items, so it takes no scenario")
        return self


class Experiment(Section):
    scenario: str = ""
    """The requests that name this scenario take part. Empty means those that name none."""
    arms: list[Arm] = Field(min_length=2, max_length=16)
    """The first is the control."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ValueError("each arm needs a name of its own")
        return self


def check_experiments(experiments: Mapping[str, Experiment], scenarios: Container[str]) -> None:
    """Raises `ValueError`, as a validator does."""
    owners: dict[str, str] = {}
    for name, experiment in experiments.items():
        for scenario in (experiment.scenario, *(arm.scenario for arm in experiment.arms)):
            if scenario and scenario not in scenarios:
                raise ValueError(f"{name} names the scenario {scenario!r}, which does not exist")
        if (owner := owners.setdefault(experiment.scenario, name)) != name:
            raise ValueError(f"{owner} and {name} split the same requests; give each a scenario of its own")
