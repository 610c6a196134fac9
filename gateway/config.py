"""The settings that a gateway is made from."""

from collections.abc import Mapping
from typing import NamedTuple

from gateway.lists.config import ListsConfig, Scenario, StagingConfig
from gateway.quality.config import Experiment, QualityConfig
from recascade.users.rules import Rules


class GatewayConfig(NamedTuple):
    rules: Rules
    staging: StagingConfig
    lists: ListsConfig
    scenarios: Mapping[str, Scenario]
    quality: QualityConfig
    experiments: Mapping[str, Experiment]
    trains: bool
    """Whether a keeper runs beside this gateway."""
