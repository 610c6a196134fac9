"""Where a gateway finds the other services."""

from pydantic import Field, field_validator

from recascade.contracts.settings import Section


class ServicesConfig(Section):
    candidates: list[str] = Field(default_factory=lambda: ["127.0.0.1:50052"], min_length=1)
    """For `serve gateway`: the candidate replicas, as host:port. One name may stand for many."""
    ranking: list[str] = Field(default_factory=lambda: ["127.0.0.1:50053"], min_length=1)
    """Likewise, the ranking replicas."""
    timeout_seconds: float = Field(default=0.5, gt=0)
    """How long a call to a service may take before a fallback answers."""

    @field_validator("candidates", "ranking")
    @classmethod
    def _check_addresses(cls, addresses: list[str]) -> list[str]:
        if any("/" in address for address in addresses):
            raise ValueError("give each replica's gRPC address as host:port, with no scheme or path")
        return addresses
