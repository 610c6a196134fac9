"""Every setting, gathered from the sections that stand beside the code they tune."""

from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator

from recascade.catalogue.config import CatalogueConfig
from recascade.contracts.settings import Section
from recascade.interactions.rules import EventsConfig, GroupsConfig, LinksConfig, Rules
from recascade.serving.logs import LoggingConfig
from recascade.serving.rpc.config import ServicesConfig
from recascade.serving.security import SecurityConfig
from recascade.store import StoreConfig
from recascade_app.importing.config import SourceConfig
from recascade_app.offline.training.config import TrainingConfig
from recascade_app.runtime.settings_sources import load
from recascade_candidates.config import ContentConfig, NeighboursConfig, RetrievalConfig, TowersConfig
from recascade_gateway.analytics.config import Experiment, QualityConfig, check_experiments
from recascade_gateway.config import GatewayConfig
from recascade_gateway.routes.config import ListsConfig, Scenario, StagingConfig
from recascade_gateway.transport.admission import ServerConfig
from recascade_ranking.config import BlendConfig, BlendTrainingConfig, FactorsConfig


class Settings(Section):
    store: str = Field("./recascade-data", min_length=1)
    """A folder for the embedded store, or a redis:// URL."""
    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Any but loopback needs a key."""
    http_port: int = Field(8080, ge=0, le=65535)
    """The HTTP port. 0 picks a free one."""
    grpc_port: int = Field(50051, ge=0, le=65535)
    """The gRPC port. 0 picks a free one."""
    workers: int = Field(1, ge=1)
    """Serving processes, which share both ports."""

    storage: StoreConfig = StoreConfig()
    events: EventsConfig = EventsConfig()
    groups: GroupsConfig = GroupsConfig()
    links: LinksConfig = LinksConfig()
    catalogue: CatalogueConfig = CatalogueConfig()
    lists: ListsConfig = ListsConfig()
    scenarios: dict[str, Scenario] = Field(default_factory=dict)
    """Presets of list options, by the name that a request gives as `scenario`."""
    experiments: dict[str, Experiment] = Field(default_factory=dict)
    """A/B tests by name. Each splits the users of one scenario between arms that get other scenarios' options."""
    sources: dict[str, SourceConfig] = Field(default_factory=dict)
    """Files, URLs and databases by name, which `serve` and `train --watch` import again at an interval."""
    quality: QualityConfig = QualityConfig()
    staging: StagingConfig = StagingConfig()
    neighbours: NeighboursConfig = NeighboursConfig()
    content: ContentConfig = ContentConfig()
    retrieval: RetrievalConfig = RetrievalConfig()
    towers: TowersConfig = TowersConfig()
    factors: FactorsConfig = FactorsConfig()
    blend: BlendConfig = BlendConfig()
    blend_training: BlendTrainingConfig = BlendTrainingConfig()
    training: TrainingConfig = TrainingConfig()
    services: ServicesConfig = ServicesConfig()
    security: SecurityConfig = SecurityConfig()
    server: ServerConfig = ServerConfig()
    logging: LoggingConfig = LoggingConfig()

    @field_validator("experiments")
    @classmethod
    def _check_experiments(cls, experiments: dict[str, Experiment], info: ValidationInfo) -> dict[str, Experiment]:
        if "scenarios" in info.data:
            check_experiments(experiments, info.data["scenarios"])
        return experiments

    @property
    def rules(self) -> Rules:
        return Rules(self.events, self.groups, self.links)

    @property
    def gateway(self) -> GatewayConfig:
        return GatewayConfig(
            self.rules,
            self.staging,
            self.lists,
            self.scenarios,
            self.quality,
            self.experiments,
            self.training.background,
            self.security.public_attributes,
        )


def load_settings(config_file: Path | None = None, **flags: object) -> Settings:
    """Flags, then RECASCADE_* variables, then the TOML file, then defaults. A flag that is None was not given.

    A section's flag is a dict: `services={"ranking": [...]}`.
    """
    return load(Settings, config_file, flags)
