"""The settings that a gateway is made from."""

from collections.abc import Mapping
from typing import NamedTuple

from recascade.interactions.rules import Rules
from recascade_gateway.analytics.config import Experiment, QualityConfig
from recascade_gateway.routes.config import ListsConfig, Scenario, StagingConfig


class GatewayConfig(NamedTuple):
    rules: Rules
    staging: StagingConfig
    lists: ListsConfig
    scenarios: Mapping[str, Scenario]
    quality: QualityConfig
    experiments: Mapping[str, Experiment]
    trains: bool
    """Whether a scheduler runs beside this gateway."""
    public_attributes: tuple[str, ...]
    """What a page key may see of an item, and filter, boost and cap on."""
