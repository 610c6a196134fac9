"""What the client raises. All are kinds of `RecascadeError`."""

from recascade.contracts.errors import (
    DataLoss,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    RecascadeError,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "DataLoss",
    "FailedPrecondition",
    "InvalidArgument",
    "NotFound",
    "PermissionDenied",
    "RecascadeError",
    "ResourceExhausted",
    "Unauthenticated",
    "Unavailable",
]
